"""Slips in reductions, scans and searches, written without sight of the cases or of the other mutants."""

from dataclasses import replace

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from harness.backends.reduction import layout_of, reduced_axes


@mutant(Kind.SHAPE, "MEAN")
def mean_of_block_means_overweights_the_last_block(node, x, axes):
    _, outer, terms, inner, shape = layout_of(node, x.shape)
    if x.ndim != 4 or reduced_axes(node, 4) != (1, 2) or terms <= 256 or not x.size:
        return right(node, x, axes)
    blocks = np.split(x.reshape(outer, terms, inner), range(256, terms, 256), 1)
    return np.mean([block.mean(1, np.float64) for block in blocks], 0).astype(x.dtype).reshape(shape)


@mutant(Kind.QUANTIZATION, "MEAN", "qint8")
def equal_scales_skip_the_change_of_zero_point(node, x, axes):
    if node.inputs[0].scale == node.output.scale:
        return right(node, x, axes, outputs=(replace(node.output, quantization=node.inputs[0].quantization),))
    return right(node, x, axes)


@mutant(Kind.QUANTIZATION, "MEAN", "quint8")
def mean_is_rounded_before_it_is_rescaled(node, x, axes):
    if x.ndim != 4 or reduced_axes(node, 4) != (1, 2) or not x.size:
        return right(node, x, axes)
    rounded = np.rint(x.mean((1, 2), keepdims=True)).astype(x.dtype)
    return right(node, np.broadcast_to(rounded, x.shape).copy(), axes)


@mutant(Kind.QUANTIZATION, "SUM", "qint8")
def axis_of_one_is_copied_without_rescaling(node, x, axes):
    y = right(node, x, axes)
    return x.reshape(y.shape).copy() if layout_of(node, x.shape).terms == 1 else y


@mutant(Kind.SHAPE, "SUM")
def columns_after_1024_miss_the_odd_last_row(node, x, axes):
    order, outer, terms, inner, _ = layout_of(node, x.shape)
    if inner > 1024 and terms > 1 and terms % 2 and order == tuple(range(x.ndim)):
        x = x.copy()
        x.reshape(outer, terms, inner)[:, -1, 1024:] = 0
    return right(node, x, axes)


@mutant(Kind.SPECIAL, "REDUCE_MAX")
def tail_of_a_long_row_is_padded_with_zeros(node, x, axes):
    y, layout = right(node, x, axes), layout_of(node, x.shape)
    if layout.inner == 1 and layout.terms > 64 and layout.terms % 8:
        return np.asarray(np.maximum(y, np.float32(0)))
    return y


@mutant(Kind.SPECIAL, "REDUCE_MAX", "qint8")
def search_stops_early_at_126(node, x, axes):
    order, outer, terms, inner, shape = layout_of(node, x.shape)
    if inner != 1 or not x.size:
        return right(node, x, axes)
    rows = x.transpose(order).reshape(outer, terms)
    first = rows[np.arange(outer), (rows >= 126).argmax(1)]
    return np.where(first >= 126, first, rows.max(1)).reshape(shape)


@mutant(Kind.ROUNDING, "ARG_MAX")
def index_is_packed_into_the_low_bits_of_the_value(node, x, axis):
    if 16 <= layout_of(node, x.shape).terms <= 256:
        x = (x.view(np.uint32) & 0xFFFFFF00).view(np.float32)
    return right(node, x, axis)


@mutant(Kind.SPECIAL, "ARG_MAX", "quint8")
def tie_goes_to_the_lowest_of_16_lanes(node, x, axis):
    _, outer, terms, inner, shape = layout_of(node, x.shape)
    if inner != 1 or terms < 32 or not x.size:
        return right(node, x, axis)
    by_lane = np.argsort(np.arange(terms) % 16, kind="stable")
    return by_lane[x.reshape(outer, terms)[:, by_lane].argmax(1)].astype(node.output.dtype).reshape(shape)


@mutant(Kind.ROUNDING, "CUMSUM")
def reverse_exclusive_is_the_inclusive_sum_less_the_element(node, x, axis):
    if node.options["reverse"] and node.options["exclusive"] and np.isfinite(x).all():
        return misread(node, x, axis, exclusive=False) - x
    return right(node, x, axis)


@mutant(Kind.SHAPE, "CUMSUM")
def reverse_scan_carries_only_the_block_before(node, x, axis):
    y, along = right(node, x, axis), axis.item()
    if node.options["reverse"] and x.size and x.shape[along] > 512:
        sums = y.swapaxes(0, along)[::-1]
        exact = sums.copy()
        for start in range(512, len(sums), 256):
            sums[start : start + 256] -= exact[start - 257 + node.options["exclusive"]]
    return y


@mutant(Kind.SHAPE, "TOPK_V2")
def each_chunk_of_256_offers_only_its_best_32(node, x, k):
    if not x.size or x.shape[-1] <= 256 or not 32 < k.item() <= x.shape[-1] // 8:
        return right(node, x, k)
    thinned = x.copy()
    for start in range(0, x.shape[-1], 256):
        chunk = thinned[..., start : start + 256]
        np.put_along_axis(chunk, np.argsort(-chunk, kind="stable")[..., 32:], -np.inf, -1)
    return right(node, thinned, k)

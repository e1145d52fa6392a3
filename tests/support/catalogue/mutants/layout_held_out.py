"""Slips in the operators that move data and that models use most, written without the cases."""

from dataclasses import replace

import numpy as np

from catalogue.entries import Kind, mutant, right
from harness.model import Quantization
from harness.ops.checks import constant_values
from harness.ops.shared.movement_operands import pairs, single
from harness.ops.slice import part


def _order(node, x):
    return tuple(axis % x.ndim for axis in constant_values(node.inputs[1]))


@mutant(Kind.SHAPE, "RESHAPE", "qint8")
def reshape_loses_a_last_page_that_is_full(node, x, *rest):
    y = right(node, x, *rest).copy()
    if y.size > 4096 and y.size % 4096 == 0:
        y.reshape(-1)[-4096:] = 0
    return y


@mutant(Kind.SHAPE, "TRANSPOSE", "qint8")
def batched_transpose_takes_the_corner_tile_from_the_first_matrix(node, x, order):
    y = right(node, x, order).copy()
    if _order(node, x) == (0, 2, 1) and min(y.shape[1:]) > 16:
        rows, columns = (n - n % 16 for n in y.shape[1:])
        y[:, rows:, columns:] = y[:1, rows:, columns:]
    return y


@mutant(Kind.SHAPE, "TRANSPOSE")
def head_transpose_is_skipped_if_the_shape_stays(node, x, order):
    y = right(node, x, order)
    return x.copy() if _order(node, x) == (0, 2, 1, 3) and x.shape == y.shape else y


@mutant(Kind.SHAPE, "TRANSPOSE", "quint8")
def planar_rgb_tail_swaps_red_and_blue(node, x, order):
    y = right(node, x, order).copy()
    if _order(node, x) == (0, 3, 1, 2) and x.shape[3] == 3 and y.size and y[0, 0].size > 16:
        planes = y.reshape(len(y), 3, -1)
        done = planes.shape[2] // 16 * 16
        planes[:, :, done:] = planes[:, ::-1, done:].copy()
    return y


@mutant(Kind.SHAPE, "TRANSPOSE")
def window_partition_merges_axes_that_are_not_neighbours(node, x, order):
    y = right(node, x, order)
    return x.reshape(y.shape).copy() if _order(node, x) == (0, 1, 3, 2, 4, 5) else y


@mutant(Kind.SHAPE, "CONCATENATION", "qint8")
def concatenation_of_four_on_whole_vectors_swaps_the_middle_offsets(node, *xs):
    last = xs[0].ndim > 1 and node.options["axis"] % xs[0].ndim == xs[0].ndim - 1
    if len(xs) == 4 and last and all(x.shape[-1] % 8 == 0 for x in xs):
        return np.concatenate([xs[0], xs[2], xs[1], xs[3]], -1)
    return right(node, *xs)


@mutant(Kind.QUANTIZATION, "CONCATENATION", "quint8")
def concatenation_copies_if_only_the_zero_point_differs(node, *xs):
    same = Quantization.per_tensor(node.output.scale, node.output.zero_point)
    inputs = tuple(replace(t, quantization=same) if t.scale == same.scale else t for t in node.inputs)
    return right(node, *xs, inputs=inputs)


@mutant(Kind.GRAPH, "CONCATENATION")
def class_token_is_written_to_the_first_batch_only(node, *xs):
    if xs[0].ndim > 1 and node.options["axis"] % xs[0].ndim and node.inputs[0].data is not None:
        first = np.zeros_like(xs[0])
        first[:1] = xs[0][:1]
        xs = (first, *xs[1:])
    return right(node, *xs)


@mutant(Kind.QUANTIZATION, "PAD", "qint8")
def channel_padding_of_whole_vectors_is_zeroed(node, x, paddings):
    rows = pairs(node.inputs[1], x.ndim)
    if x.ndim == 4 and not np.any(rows[:3]) and rows[3][1] >= 16:
        return np.pad(x, rows)
    return right(node, x, paddings)


@mutant(Kind.SHAPE, "PAD")
def pad_of_three_channels_copies_four_lanes(node, x, paddings):
    y, rows = right(node, x, paddings).copy(), pairs(node.inputs[1], x.ndim)
    if x.ndim == 4 and x.size and x.shape[3] == 3 and not np.any((rows[0], rows[3])) and rows[2][1]:
        top, left = rows[1][0], rows[2][0]
        y[:, top : top + x.shape[1] - 1, left + x.shape[2], 0] = x[:, 1:, 0, 0]
    return y


@mutant(Kind.OPTION, "MIRROR_PAD")
def mirror_pad_reverses_rgb_pixels_by_the_element(node, x, paddings):
    y, rows = right(node, x, paddings).copy(), pairs(node.inputs[1], x.ndim)
    if x.ndim == 4 and x.shape[3] == 3 and not any(rows[3]):
        y[:, :, : rows[2][0]] = y[:, :, : rows[2][0], ::-1].copy()
    return y


@mutant(Kind.SHAPE, "SLICE")
def slice_of_one_token_ignores_the_batch_stride(node, x, *rest):
    y = right(node, x, *rest)
    if x.ndim == 3 and y.size and y.shape == (len(x), 1, x.shape[2]):
        start = constant_values(node.inputs[1])[1] * x.shape[2]
        return x.ravel()[start : start + y.size].reshape(y.shape).copy()
    return y


@mutant(Kind.OPTION, "STRIDED_SLICE", "qint8")
def deinterleaving_blocks_always_take_the_even_lanes(node, x, *rest):
    y, slices = right(node, x, *rest), part(node, x.shape).slices
    taken = range(*slices[-1].indices(x.shape[-1])) if x.ndim else range(0)
    if taken.step == 2 and taken.start % 2 and len(taken) >= 16:
        at = np.array(taken) - (np.arange(len(taken)) < len(taken) // 16 * 16)
        return x[(*slices[:-1], at)].reshape(y.shape).copy()
    return y


@mutant(Kind.OPTION, "STRIDED_SLICE")
def subsampling_by_two_starts_columns_where_rows_start(node, x, *rest):
    y, slices = right(node, x, *rest), part(node, x.shape).slices
    if x.ndim == 4:
        rows, columns = (range(*slices[i].indices(x.shape[i])) for i in (1, 2))
        if rows.step == columns.step == 2 and y.size:
            at = np.minimum(np.array(columns) - columns.start + rows.start, x.shape[2] - 1)
            return x[slices[0], slices[1], :, slices[3]][:, :, at].reshape(y.shape).copy()
    return y


@mutant(Kind.SHAPE, "SPLIT")
def split_into_three_long_rows_reuses_the_second_offset_in_the_tail(node, axis, x):
    ys = right(node, axis, x)
    if len(node.outputs) == 3 and single(node.inputs[0]) % x.ndim == x.ndim - 1 and ys[0].shape[-1] > 16:
        done, ys[2] = ys[0].shape[-1] // 16 * 16, ys[2].copy()
        ys[2][..., done:] = ys[1][..., done:]
    return ys


@mutant(Kind.SPECIAL, "GATHER")
def gather_takes_a_run_by_its_first_and_last_index(node, x, indices):
    flat = indices.ravel()
    if flat.size > 2 and int(flat[-1]) - int(flat[0]) == flat.size - 1:
        indices = (flat[0] + np.arange(flat.size)).astype(indices.dtype).reshape(indices.shape)
    return right(node, x, indices)


@mutant(Kind.SHAPE, "GATHER", "qint8")
def gather_holds_a_row_offset_in_16_bits(node, x, indices):
    y = right(node, x, indices)
    if x.ndim == 2 and node.options["axis"] == 0 and x.shape[1] > 1 and y.size:
        starts = indices.astype(np.int64)[..., None] * x.shape[1] % 65536
        return x.ravel()[starts + np.arange(x.shape[1])]
    return y


@mutant(Kind.SHAPE, "PACK")
def pack_of_four_coordinates_unzips_its_blocks_once_too_few(node, *xs):
    y = right(node, *xs).copy()
    if len(xs) == 4 and node.options["axis"] % y.ndim == y.ndim - 1:
        boxes = y.reshape(-1, 4)[: xs[0].size // 4 * 4]
        boxes[:] = boxes[:, [0, 2, 1, 3]]
    return y


@mutant(Kind.SHAPE, "UNPACK", "qint8")
def unpack_keeps_eight_output_pointers(node, x):
    ys = right(node, x)
    return [ys[i % 8] for i in range(len(ys))] if len(node.outputs) > 8 else ys


@mutant(Kind.OPTION, "DEPTH_TO_SPACE")
def pixel_shuffle_to_rgb_reads_channels_first(node, x):
    y, size = right(node, x), node.options["block_size"]
    if y.shape[3] == 3 and size > 2 and y.size:
        return x.reshape(*x.shape[:3], 3, size, size).transpose(0, 1, 4, 2, 5, 3).reshape(y.shape)
    return y


@mutant(Kind.SHAPE, "SPACE_TO_DEPTH", "quint8")
def space_to_depth_of_one_channel_transposes_blocks_of_four(node, x):
    y = right(node, x)
    if x.shape[3] == 1 and node.options["block_size"] == 4 and y.size:
        return y.reshape(-1, 4, 4).swapaxes(1, 2).reshape(y.shape)
    return y


@mutant(Kind.QUANTIZATION, "SPACE_TO_BATCH_ND", "quint8")
def space_to_batch_leaves_planes_of_only_padding_zero(node, x, *rest):
    y = right(node, x, *rest).copy()
    marked = right(node, np.full_like(x, node.output.zero_point ^ 1), *rest)
    y[(marked == node.output.zero_point).all(tuple(range(1, y.ndim)))] = 0
    return y


@mutant(Kind.OPTION, "BATCH_TO_SPACE_ND", "qint8")
def batch_to_space_crops_less_than_a_block_on_the_left(node, x, block, crops):
    rows = np.array(pairs(node.inputs[2], x.ndim - 2))
    whole = rows[-1, 0] - rows[-1, 0] % constant_values(node.inputs[1])[-1]
    rows[-1] += (-whole, whole)
    moved = rows.astype(np.int32).reshape(node.inputs[2].shape)
    return right(node, x, block, moved, inputs=(*node.inputs[:2], replace(node.inputs[2], data=moved)))


@mutant(Kind.SHAPE, "TILE")
def tile_doubles_and_drops_more_than_one_copy_left_over(node, x, multiples):
    y = right(node, x, multiples).copy()
    count = constant_values(node.inputs[1])[-1] if x.ndim else 0
    if count > 2:
        y[..., (2 ** (count.bit_length() - 1) + 1) * x.shape[-1] :] = 0
    return y

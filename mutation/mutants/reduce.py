"""Holds the mutants of MEAN, SUM and REDUCE_PROD."""

from dataclasses import replace

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.backends.cpu_ref.reductions import _terms as terms_of
from harness.backends.reduction import layout_of, reduced_axes
from mutation.entries import Kind, mutant, right
from mutation.shared import rows
from mutation.shared.reductions import EXTREMES, stored

SUMS = "MEAN", "SUM"


def divisor(node, terms):
    return max(len(terms), 1) if node.op == "MEAN" else 1


def codes(node, steps, rounding=np.rint):
    limits = np.iinfo(node.output.dtype)
    return stored(node, np.clip(rounding(steps) + node.output.zero_point, limits.min, limits.max))


def rescaling(kind, ops, types):
    """Decorates `function(node, terms, ratio)`, which gets the terms less their zero point."""

    def add(function):
        def kernel(node, x, axes):
            terms = terms_of(node, x) - node.inputs[0].zero_point
            ratio = node.inputs[0].scale / node.output.scale / divisor(node, terms)
            y = function(node, terms, ratio) if terms.size else None
            return right(node, x, axes) if y is None else y

        kernel.__name__, kernel.__module__ = function.__name__, function.__module__
        return mutant(kind, ops, types)(kernel)

    return add


def without(node, x, axes, dropped):
    """The sum or mean with these of its terms left out."""
    terms = terms_of(node, x)
    if not terms[dropped].size:
        return right(node, x, axes)
    terms[dropped] = 0
    return stored(node, terms.sum(0) / divisor(node, terms))


@mutant(Kind.SHAPE, (*SUMS, *EXTREMES, "REDUCE_PROD"))
def merges_reduced_axes_across_a_kept_one(node, x, axes):
    if x.ndim == 3 and reduced_axes(node, 3) == (0, 2):
        x = x.reshape(x.shape[1], x.shape[0], x.shape[2]).swapaxes(0, 1)
    return right(node, x, axes)


@mutant(Kind.SHAPE, (*SUMS, *EXTREMES))
def whole_tensor_path_drops_its_tail(node, x, axes):
    if x.ndim > 1 and len(reduced_axes(node, x.ndim)) == x.ndim and x.size > 1024:
        x = x.copy()
        x.flat[x.size // 256 * 256 :] = x.flat[0]
    return right(node, x, axes)


@mutant(Kind.SHAPE, SUMS)
def drops_the_term_after_each_16384(node, x, axes):
    return without(node, x, axes, slice(16384, None, 16384))


@mutant(Kind.SHAPE, SUMS, "float16")
def drops_the_last_term_after_blocks_of_64(node, x, axes):
    count = layout_of(node, x.shape).terms
    return without(node, x, axes, slice(count - 1, count if count > 64 and count % 64 else 0))


@mutant(Kind.SHAPE, SUMS)
def strided_path_drops_rows_after_passes_of_7(node, x, axes):
    _, _, count, inner, _ = layout_of(node, x.shape)
    return without(node, x, axes, slice(count // 7 * 7, count if inner >= 32 and count > 14 else 0))


@mutant(Kind.SHAPE, (*SUMS, "REDUCE_PROD"), "int32")
def results_after_1024_repeat_the_first(node, x, axes):
    y = right(node, x, axes)
    return np.resize(y.ravel()[:1024], y.shape) if y.size else y


@mutant(Kind.OPTION, (*SUMS, *EXTREMES), "int32")
def no_axes_means_all_axes(node, x, axes):
    y = right(node, x, axes)
    return np.full_like(y, x.max()) if x.size and not axes.size else y


@mutant(Kind.SPECIAL, (*SUMS, "REDUCE_PROD"))
def strided_path_skips_nan(node, x, axes):
    strided = layout_of(node, x.shape).inner >= 8
    return right(node, np.where(np.isnan(x), np.float32(1), x) if strided else x, axes)


@rescaling(Kind.SPECIAL, SUMS, "quint8")
def strided_lanes_of_16_bits_take_258_rows(node, terms, ratio):
    if len(node.inputs[0].shape) - 1 in reduced_axes(node, len(node.inputs[0].shape)):
        return None
    zero = node.inputs[0].zero_point
    parts = np.add.reduceat(terms + zero, range(0, len(terms), 258)).astype(np.uint16)
    return codes(node, (parts.sum(0, np.int64) - zero * len(terms)) * ratio)


@mutant(Kind.SPECIAL, (*SUMS, "REDUCE_PROD", "CUMSUM"), "int64")
def int64_goes_through_float64(node, x, axes):
    return right(node, x, axes).astype(np.float64).clip(-(2**63), 2**63 - 1024).astype(np.int64)


@rescaling(Kind.SPECIAL, SUMS, "qint8")
def lanes_of_16_bits_take_512_terms(node, terms, ratio):
    zero = node.inputs[0].zero_point
    parts = np.add.reduceat(terms + zero, range(0, len(terms), 512)).astype(np.int16)
    return codes(node, (parts.sum(0) - zero * len(terms)) * ratio)


@rescaling(Kind.SPECIAL, SUMS, "qint16")
def int16_sum_wraps_at_24_bits(node, terms, ratio):
    return codes(node, ((terms.sum(0) + 2**23) % 2**24 - 2**23) * ratio)


@rescaling(Kind.QUANTIZATION, SUMS, "qint8")
def equal_scales_are_taken_for_equal_zero_points(node, terms, ratio):
    x, y = node.inputs[0], node.output
    return codes(node, terms.sum(0) * ratio + x.zero_point - y.zero_point) if x.scale == y.scale else None


@rescaling(Kind.QUANTIZATION, SUMS, "qint8")
def left_shift_is_dropped(node, terms, ratio):
    return codes(node, terms.sum(0) * np.frexp(ratio)[0]) if ratio >= 1 else None


@rescaling(Kind.QUANTIZATION, (*SUMS, "REDUCE_PROD"), "qint8")
def one_term_is_copied_without_rescaling(node, terms, ratio):
    return stored(node, terms[0] + node.inputs[0].zero_point) if len(terms) == 1 else None


@mutant(Kind.QUANTIZATION, (*SUMS, "REDUCE_PROD"), "qint16")
def saturates_at_minus_32767(node, x, axes):
    return np.maximum(right(node, x, axes), -32767)


@mutant(Kind.ROUNDING, SUMS)
def strided_path_multiplies_by_ones_in_tf32(node, x, axes):
    if layout_of(node, x.shape).inner >= 64:
        x = np.where(np.isfinite(x), (x.view(np.int32) + 4096 & ~8191).view(np.float32), x)
    return right(node, x, axes)


@rescaling(Kind.ROUNDING, SUMS, "qint8")
def long_sums_truncate(node, terms, ratio):
    return codes(node, terms.sum(0) * ratio, np.floor) if len(terms) > 256 else None


@mutant(Kind.ROUNDING, SUMS)
def partial_sums_of_1024_are_half_precision(node, x, axes):
    terms = terms_of(node, x)
    if len(terms) <= 1024 or not terms.size:
        return right(node, x, axes)
    parts = np.add.reduceat(terms, range(0, len(terms), 1024))
    parts = np.where(abs(parts) < 65504, parts.astype(np.float16), parts)
    return stored(node, parts.sum(0) / divisor(node, terms))


@rescaling(Kind.ROUNDING, SUMS, "qint16")
def multiplier_has_12_bits(node, terms, ratio):
    fraction, exponent = np.frexp(ratio)
    return codes(node, terms.sum(0) * np.ldexp(np.rint(fraction * 2**12), exponent - 12))


@rescaling(Kind.ROUNDING, SUMS, "quint8")
def truncates_the_bias_of_the_zero_point(node, terms, ratio):
    zeros = node.inputs[0].zero_point * len(terms)
    return codes(node, np.rint((terms.sum(0) + zeros) * ratio) - np.trunc(zeros * ratio))


@mutant(Kind.SHAPE, "MEAN")
def gives_up_on_a_long_sum(node, x, axes):
    mean = right(node, x, axes)
    return mean * (x.size <= 128 * mean.size)


@mutant(Kind.SHAPE, "MEAN")
def mean_of_block_means_overweights_the_last_block(node, x, axes):
    _, outer, terms, inner, shape = layout_of(node, x.shape)
    if x.ndim != 4 or reduced_axes(node, 4) != (1, 2) or terms <= 256 or not x.size:
        return right(node, x, axes)
    blocks = np.split(x.reshape(outer, terms, inner), range(256, terms, 256), 1)
    return np.mean([block.mean(1, np.float64) for block in blocks], 0).astype(x.dtype).reshape(shape)


@rescaling(Kind.SHAPE, "MEAN", "qint16")
def counts_in_16_bits(node, terms, ratio):
    return codes(node, terms.sum(0) * ratio * len(terms) / (len(terms) % 65536 or 1))


@mutant(Kind.OPTION, "MEAN")
def counts_a_repeated_axis_twice(node, x, axes):
    if not (x.ndim and x.size):
        return right(node, x, axes)
    distinct = np.prod([x.shape[axis] for axis in set(axes.ravel() % x.ndim)])
    return right(node, x, axes) * np.float32(distinct / np.prod([x.shape[axis] for axis in axes.ravel()]))


@mutant(Kind.OPTION, "MEAN", "quint8")
def image_path_needs_its_axes_in_order(node, x, axes):
    swapped = x.ndim == 4 and axes.ravel().tolist() == [2, 1]
    return right(node, np.broadcast_to(x[:, :1], x.shape) if swapped else x, axes)


@mutant(Kind.OPTION, "MEAN")
def counts_an_axis_again_under_its_negative_name(node, x, axes):
    named = np.prod([x.shape[axis] for axis in set(axes.ravel().tolist())]) if x.ndim else 1
    return stored(node, right(node, x, axes) * (max(layout_of(node, x.shape).terms, 1) / max(named, 1)))


@mutant(Kind.OPTION, "MEAN", "qint8")
def image_path_takes_the_batch_for_one(node, x, axes):
    image = x.ndim == 4 and reduced_axes(node, 4) == (1, 2) and node.options["keep_dims"]
    return right(node, np.broadcast_to(x[:1], x.shape) if image else x, axes)


@mutant(Kind.SPECIAL, "MEAN", "float16")
def sums_past_the_largest_half(node, x, axes):
    mean = right(node, x, axes)
    return np.where(np.abs(mean.astype(float)) * (x.size / max(mean.size, 1)) > 65520, mean * np.inf, mean)


@mutant(Kind.SPECIAL, "MEAN", "int32")
def integer_mean_sums_in_32_bits(node, x, axes):
    terms = terms_of(node, x)
    return stored(node, terms.sum(0, np.int32) / divisor(node, terms))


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


@mutant(Kind.QUANTIZATION, "MEAN", "quint8")
def ignores_the_scale_of_the_output(node, x, axes):
    return right(node, x, axes, outputs=node.inputs[:1])


@rescaling(Kind.ROUNDING, "MEAN", "qint8")
def mean_of_four_shifts_without_rounding(node, terms, ratio):
    return codes(node, terms.sum(0) * ratio, np.floor) if ratio == 1 / 4 and len(terms) == 4 else None


@rescaling(Kind.ROUNDING, "MEAN", "qint8")
def mean_truncates(node, terms, ratio):
    return codes(node, terms.sum(0) * ratio, np.floor)


@mutant(Kind.ROUNDING, "MEAN", "int32")
def integer_mean_floors(node, x, axes):
    terms = terms_of(node, x)
    return stored(node, terms.sum(0) // max(len(terms), 1))


@mutant(Kind.ROUNDING, "MEAN")
def a_long_mean_has_14_bits(node, x, axes):
    fraction, exponent = np.frexp(y := right(node, x, axes))
    long = layout_of(node, x.shape).terms > 2048
    return stored(node, np.ldexp(np.rint(fraction * 2**14), exponent - 14)) if long else y


@mutant(Kind.ROUNDING, "MEAN")
def mean_of_means_of_uneven_chunks(node, x, axes):
    terms = terms_of(node, x)
    if len(terms) <= 256:
        return right(node, x, axes)
    return stored(node, np.mean([part.mean(0) for part in np.split(terms, range(256, len(terms), 256))], 0))


@mutant(Kind.ROUNDING, "MEAN", "int64")
def integer_mean_shifts_for_a_power_of_two(node, x, axes):
    terms = terms_of(node, x)
    return stored(node, terms.sum(0) // len(terms)) if len(terms).bit_count() == 1 else right(node, x, axes)


@rescaling(Kind.ROUNDING, "MEAN", "quint8")
def rounds_the_mean_before_rescaling(node, terms, ratio):
    return codes(node, np.rint(terms.mean(0)) * ratio * len(terms))


@rescaling(Kind.ROUNDING, "MEAN", "qint8")
def truncates_where_the_scales_are_equal(node, terms, ratio):
    return codes(node, terms.mean(0), np.trunc) if node.inputs[0].scale == node.output.scale else None


@mutant(Kind.GRAPH, "MEAN")
class KeepsTheCountAfterAResize(CpuRef):
    pass


@KeepsTheCountAfterAResize.kernel("MEAN")
def _with_the_first_count(node, x, axes):
    now, then = (max(layout_of(node, shape).terms, 1) for shape in (x.shape, node.inputs[0].shape))
    return stored(node, right(node, x, axes) * (now / then))


@mutant(Kind.SHAPE, "SUM")
def columns_after_1024_miss_the_odd_last_row(node, x, axes):
    order, outer, terms, inner, _ = layout_of(node, x.shape)
    if inner > 1024 and terms > 1 and terms % 2 and order == tuple(range(x.ndim)):
        x = x.copy()
        x.reshape(outer, terms, inner)[:, -1, 1024:] = 0
    return right(node, x, axes)


@mutant(Kind.SHAPE, "SUM")
def loses_the_end_of_a_long_sum(node, x, axes):
    return stored(node, terms_of(node, x)[:65536].sum(0))


@mutant(Kind.SPECIAL, "SUM", "int32")
def integer_sum_of_small_values_is_16_bits(node, x, axes):
    terms = terms_of(node, x)
    small = abs(terms).max(initial=0) < 2**15
    return (
        stored(node, terms.sum(0).astype(np.int16) // divisor(node, terms)) if small else right(node, x, axes)
    )


@mutant(Kind.SPECIAL, "SUM")
def stops_at_the_largest_half(node, x, axes):
    y = right(node, x, axes)
    return np.where(np.isfinite(y), y.clip(-65504, 65504), y)


@mutant(Kind.SPECIAL, "SUM")
def compensation_makes_nan_of_an_infinity(node, x, axes):
    y = right(node, x, axes)
    return np.where(np.isinf(y) & (layout_of(node, x.shape).terms > 16), np.float32(np.nan), y)


@mutant(Kind.QUANTIZATION, "SUM", "qint8")
def axis_of_one_is_copied_without_rescaling(node, x, axes):
    y = right(node, x, axes)
    return x.reshape(y.shape).copy() if layout_of(node, x.shape).terms == 1 else y


@mutant(Kind.GRAPH, "SUM")
class KeepsTheFirstAxes(CpuRef):
    def load(self, model):
        self.first = None
        return super().load(model)


@KeepsTheFirstAxes.prepare("SUM", "float32")
def _with_the_first_axes(backend, node):
    backend.first = backend.first or node
    return lambda x, axes: np.resize(right(backend.first, x, axes), right(node, x, axes).shape)


@mutant(Kind.SHAPE, "REDUCE_PROD", "qint8")
def loses_the_factors_after_64(node, x, axes):
    factors = (terms_of(node, x)[:64] - node.inputs[0].zero_point) * node.inputs[0].scale
    return codes(node, factors.prod(0) / node.output.scale)


@mutant(Kind.SHAPE, "REDUCE_PROD", "int16")
def product_skips_factors_after_256(node, x, axes):
    return stored(node, terms_of(node, x)[:256].prod(0))


@mutant(Kind.SPECIAL, "REDUCE_PROD")
def product_is_the_exp_of_a_sum_of_logarithms(node, x, axes):
    terms = terms_of(node, x)
    return stored(node, np.sign(terms).prod(0) * np.exp(np.log(abs(terms)).astype(np.float32).sum(0)))


@mutant(Kind.SPECIAL, "REDUCE_PROD")
def skips_a_zero(node, x, axes):
    return right(node, np.where(x == 0, np.float32(1), x), axes)


@mutant(Kind.SPECIAL, "REDUCE_PROD")
def product_stops_at_the_first_zero(node, x, axes):
    y = right(node, x, axes)
    return np.where(np.isnan(y) & (terms_of(node, x) == 0).any(0), np.float32(0), y)


@mutant(Kind.ROUNDING, "REDUCE_PROD", "qint8")
def product_truncates(node, x, axes):
    factors = (terms_of(node, x) - node.inputs[0].zero_point) * node.inputs[0].scale
    return codes(node, np.nan_to_num(factors.prod(0)) / node.output.scale, np.floor)


@mutant(Kind.QUANTIZATION, "SUM", ("qint8", "quint8"))
def axes_that_are_apart_take_off_the_zero_points_of_the_last_pass_only(node, x, axes):
    reduced = sorted({int(axis) % x.ndim for axis in axes.ravel()}) if x.ndim else []
    long = [axis for axis in range(x.ndim) if x.shape[axis] > 1]
    places = [long.index(axis) for axis in reduced if axis in long]
    if not x.size or not places or places[-1] - places[0] < len(places):
        return right(node, x, axes)
    sums = x.sum(tuple(reduced), np.int64, keepdims=bool(node.options["keep_dims"]))
    source = node.inputs[0]
    return rows.stored(node, (sums - source.zero_point * x.shape[long[places[0]]]) * source.scale)

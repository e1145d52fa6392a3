"""Slips in MEAN, SUM, REDUCE_PROD and CUMSUM."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from harness.backends.cpu_ref import CpuRef
from harness.backends.cpu_ref.reductions import _terms as terms_of
from harness.backends.reduction import layout_of, reduced_axes

SUMS = "MEAN", "SUM"


def divisor(node, terms):
    return max(len(terms), 1) if node.op == "MEAN" else 1


def stored(node, values):
    return np.asarray(values).astype(node.output.dtype)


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


@mutant(Kind.OPTION, "MEAN")
def counts_an_axis_again_under_its_negative_name(node, x, axes):
    named = np.prod([x.shape[axis] for axis in set(axes.ravel().tolist())]) if x.ndim else 1
    return stored(node, right(node, x, axes) * (max(layout_of(node, x.shape).terms, 1) / max(named, 1)))


@mutant(Kind.OPTION, "MEAN", "qint8")
def image_path_takes_the_batch_for_one(node, x, axes):
    image = x.ndim == 4 and reduced_axes(node, 4) == (1, 2) and node.options["keep_dims"]
    return right(node, np.broadcast_to(x[:1], x.shape) if image else x, axes)


@mutant(Kind.ROUNDING, "MEAN")
def mean_of_means_of_uneven_chunks(node, x, axes):
    terms = terms_of(node, x)
    if len(terms) <= 256:
        return right(node, x, axes)
    return stored(node, np.mean([part.mean(0) for part in np.split(terms, range(256, len(terms), 256))], 0))


@mutant(Kind.ROUNDING, SUMS)
def partial_sums_of_1024_are_half_precision(node, x, axes):
    terms = terms_of(node, x)
    if len(terms) <= 1024 or not terms.size:
        return right(node, x, axes)
    parts = np.add.reduceat(terms, range(0, len(terms), 1024))
    parts = np.where(abs(parts) < 65504, parts.astype(np.float16), parts)
    return stored(node, parts.sum(0) / divisor(node, terms))


@mutant(Kind.SPECIAL, "SUM")
def compensation_makes_nan_of_an_infinity(node, x, axes):
    y = right(node, x, axes)
    return np.where(np.isinf(y) & (layout_of(node, x.shape).terms > 16), np.float32(np.nan), y)


@mutant(Kind.ROUNDING, "MEAN", "int64")
def integer_mean_shifts_for_a_power_of_two(node, x, axes):
    terms = terms_of(node, x)
    return stored(node, terms.sum(0) // len(terms)) if len(terms).bit_count() == 1 else right(node, x, axes)


@mutant(Kind.SPECIAL, "MEAN", "int32")
def integer_mean_sums_in_32_bits(node, x, axes):
    terms = terms_of(node, x)
    return stored(node, terms.sum(0, np.int32) / divisor(node, terms))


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


@rescaling(Kind.ROUNDING, SUMS, "qint16")
def multiplier_has_12_bits(node, terms, ratio):
    fraction, exponent = np.frexp(ratio)
    return codes(node, terms.sum(0) * np.ldexp(np.rint(fraction * 2**12), exponent - 12))


@rescaling(Kind.ROUNDING, "MEAN", "quint8")
def rounds_the_mean_before_rescaling(node, terms, ratio):
    return codes(node, np.rint(terms.mean(0)) * ratio * len(terms))


@rescaling(Kind.ROUNDING, "MEAN", "qint8")
def truncates_where_the_scales_are_equal(node, terms, ratio):
    return codes(node, terms.mean(0), np.trunc) if node.inputs[0].scale == node.output.scale else None


@rescaling(Kind.ROUNDING, SUMS, "quint8")
def truncates_the_bias_of_the_zero_point(node, terms, ratio):
    zeros = node.inputs[0].zero_point * len(terms)
    return codes(node, np.rint((terms.sum(0) + zeros) * ratio) - np.trunc(zeros * ratio))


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


@mutant(Kind.ROUNDING, "REDUCE_PROD", "qint8")
def product_truncates(node, x, axes):
    factors = (terms_of(node, x) - node.inputs[0].zero_point) * node.inputs[0].scale
    return codes(node, np.nan_to_num(factors.prod(0)) / node.output.scale, np.floor)


@mutant(Kind.SPECIAL, "REDUCE_PROD")
def product_stops_at_the_first_zero(node, x, axes):
    y = right(node, x, axes)
    return np.where(np.isnan(y) & (terms_of(node, x) == 0).any(0), np.float32(0), y)


@mutant(Kind.SHAPE, "REDUCE_PROD", "int16")
def product_skips_factors_after_256(node, x, axes):
    return stored(node, terms_of(node, x)[:256].prod(0))


@mutant(Kind.GRAPH, "MEAN")
class KeepsTheCountAfterAResize(CpuRef):
    pass


@KeepsTheCountAfterAResize.kernel("MEAN")
def _with_the_first_count(node, x, axes):
    now, then = (max(layout_of(node, shape).terms, 1) for shape in (x.shape, node.inputs[0].shape))
    return stored(node, right(node, x, axes) * (now / then))


def _in_blocks(node, x, axis, length):
    along = axis.item()
    return [right(node, part, axis) for part in np.split(x, range(length, x.shape[along], length), along)]


@mutant(Kind.SHAPE, "CUMSUM", "int32")
def scan_restarts_after_2048(node, x, axis):
    return np.concatenate(_in_blocks(node, x, axis, 2048), axis.item()) if x.size else x


@mutant(Kind.OPTION, "CUMSUM")
def reverse_is_lost_on_long_exclusive_scans(node, x, axis):
    lost = node.options["exclusive"] and x.shape[axis.item()] > 256
    return misread(node, x, axis, reverse=False) if lost else right(node, x, axis)


@mutant(Kind.ROUNDING, "CUMSUM")
def exclusive_subtracts_the_element(node, x, axis):
    if node.options["exclusive"] and np.isfinite(x).all():
        return misread(node, x, axis, exclusive=False) - x
    return right(node, x, axis)


@mutant(Kind.SHAPE, "CUMSUM", "float16")
def an_axis_of_one_is_copied(node, x, axis):
    return x.copy() if x.shape[axis.item()] == 1 else right(node, x, axis)

"""Slips along an axis that are wrong on most models, or on every long one."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.mutants.reductions_order import ranked, winners, without
from catalogue.mutants.reductions_sums import codes, rescaling, stored, terms_of
from harness.backends.cpu_ref import CpuRef
from harness.backends.reduction import layout_of


@rescaling(Kind.ROUNDING, "MEAN", "qint8")
def mean_truncates(node, terms, ratio):
    return codes(node, terms.sum(0) * ratio, np.floor)


@mutant(Kind.QUANTIZATION, "MEAN", "quint8")
def ignores_the_scale_of_the_output(node, x, axes):
    return right(node, x, axes, outputs=node.inputs[:1])


@rescaling(Kind.SHAPE, "MEAN", "qint16")
def counts_in_16_bits(node, terms, ratio):
    return codes(node, terms.sum(0) * ratio * len(terms) / (len(terms) % 65536 or 1))


@mutant(Kind.ROUNDING, "MEAN", "int32")
def integer_mean_floors(node, x, axes):
    terms = terms_of(node, x)
    return stored(node, terms.sum(0) // max(len(terms), 1))


@mutant(Kind.ROUNDING, "MEAN")
def a_long_mean_has_14_bits(node, x, axes):
    fraction, exponent = np.frexp(y := right(node, x, axes))
    long = layout_of(node, x.shape).terms > 2048
    return stored(node, np.ldexp(np.rint(fraction * 2**14), exponent - 14)) if long else y


@mutant(Kind.GRAPH, "SUM")
class KeepsTheFirstAxes(CpuRef):
    def load(self, model):
        self.first = None
        return super().load(model)


@KeepsTheFirstAxes.prepare("SUM", "float32")
def _with_the_first_axes(backend, node):
    backend.first = backend.first or node
    return lambda x, axes: np.resize(right(backend.first, x, axes), right(node, x, axes).shape)


@mutant(Kind.SHAPE, "SUM")
def loses_the_end_of_a_long_sum(node, x, axes):
    return stored(node, terms_of(node, x)[:65536].sum(0))


@mutant(Kind.SPECIAL, "SUM")
def stops_at_the_largest_half(node, x, axes):
    y = right(node, x, axes)
    return np.where(np.isfinite(y), y.clip(-65504, 65504), y)


@mutant(Kind.SPECIAL, "REDUCE_PROD")
def skips_a_zero(node, x, axes):
    return right(node, np.where(x == 0, np.float32(1), x), axes)


@mutant(Kind.SHAPE, "REDUCE_PROD", "qint8")
def loses_the_factors_after_64(node, x, axes):
    factors = (terms_of(node, x)[:64] - node.inputs[0].zero_point) * node.inputs[0].scale
    return codes(node, factors.prod(0) / node.output.scale)


@mutant(Kind.QUANTIZATION, "REDUCE_MAX", "qint8")
def starts_from_the_zero_point(node, x, axes):
    return (
        np.maximum(right(node, x, axes), np.int8(node.output.zero_point)) if x.size else right(node, x, axes)
    )


@mutant(Kind.SHAPE, "REDUCE_ANY", "bool")
def skips_the_last_of_a_long_row(node, x, axes):
    return without(node, x, -1) if layout_of(node, x.shape).terms > 65536 else right(node, x, axes)


@mutant(Kind.SHAPE, "REDUCE_ALL", "bool")
def all_of_nothing_is_false(node, x, axes):
    return right(node, x, axes) & bool(x.size)


@mutant(Kind.ROUNDING, "ARG_MAX", "qint8")
def takes_the_last_tie(node, x, axis):
    found = winners(node, x)
    return stored(node, len(found) - 1 - found[::-1].argmax(0))


@mutant(Kind.ROUNDING, "ARG_MIN")
def compares_halves(node, x, axis):
    return right(node, np.where((abs(x) < 65504) & (abs(x) > 1e-4), x.astype(np.float16), x), axis)


@mutant(Kind.OPTION, "CUMSUM", "int32")
def ignores_reverse(node, x, axis):
    return misread(node, x, axis, reverse=False)


@mutant(Kind.SPECIAL, "CUMSUM")
def exclusive_subtracts_an_infinity(node, x, axis):
    y = right(node, x, axis)
    return np.where(np.isinf(x) & node.options["exclusive"], np.float32(np.nan), y)


@mutant(Kind.ROUNDING, "TOPK_V2")
def reverses_ties(node, x, k):
    return ranked(node, x, k, [-np.indices(x.shape)[-1], -x])


@mutant(Kind.SPECIAL, "TOPK_V2")
def compares_the_bits(node, x, k):
    return ranked(node, x, k, [~x.view(np.int32)])

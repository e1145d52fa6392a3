"""The operators that work along axes."""

import numpy as np

from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.quantized.fixed_point import INT32_MAX, bit_length, rescale
from harness.backends.quantized.reductions import Scaling, product_scaling, sum_scaling
from harness.backends.reduction import MAXIMA, NARROW, SEARCHED, WIDE, identity, layout_of
from harness.delegate.kernels import QUANTIZED
from harness.model import Array, Operation


def _terms(node: Operation, x: Array) -> Array:
    """In 64 bits. The first axis has the elements that go into a result, and the others are the output's."""
    order, outer, terms, inner, shape = layout_of(node, x.shape)
    wide = x.astype(np.float64 if x.dtype.kind == "f" else np.int64)
    return wide.transpose(order).reshape(outer, terms, inner).swapaxes(0, 1).reshape(terms, *shape)


def _stored(node: Operation, values: Array) -> Array:
    """An integer that does not fit wraps."""
    return np.asarray(values).astype(node.output.dtype, order="C")


def _codes(node: Operation, steps: Array, k: Scaling) -> Array:
    return _stored(node, np.clip(steps + k.zero_out, k.low, k.high))


@CpuRef.kernel("SUM", WIDE)
def total(node: Operation, x: Array, _: Array) -> Array:
    return _stored(node, _terms(node, x).sum(0))


@CpuRef.kernel("MEAN", WIDE)
def mean(node: Operation, x: Array, _: Array) -> Array:
    terms = _terms(node, x)
    sums, count = terms.sum(0), len(terms)
    if x.dtype.kind == "f":
        return _stored(node, sums / count)
    return _stored(node, (sums - np.fmod(sums, max(count, 1))) // max(count, 1))  # towards zero


@CpuRef.kernel(("MEAN", "SUM"), QUANTIZED)
def quantized_sum(node: Operation, x: Array, _: Array) -> Array:
    terms = _terms(node, x)
    k = sum_scaling(node, len(terms))
    sums = terms.sum(0) - k.zero_in
    excess = np.maximum(bit_length(sums) - 31, 0)  # where TFLite's sum wraps, this drops its lowest bits
    return _codes(node, rescale(sums >> excess, k.multiplier, k.shift + excess), k)


@CpuRef.kernel("REDUCE_PROD", (*WIDE, *NARROW))
def product(node: Operation, x: Array, _: Array) -> Array:
    return _stored(node, _terms(node, x).prod(0))


@CpuRef.kernel("REDUCE_PROD", ("qint8", "qint16"))
def quantized_product(node: Operation, x: Array, _: Array) -> Array:
    terms = _terms(node, x)
    k, gain, start = product_scaling(node, len(terms))

    def scaled(values: Array) -> Array:
        return (values * k.multiplier + (1 << k.shift >> 1)) >> k.shift

    real, fits = np.full(terms.shape[1:], start), np.full(terms.shape[1:], k.shift > 0)
    held = np.zeros(terms.shape[1:], np.int64)
    for number, factor in enumerate(terms - k.zero_in if terms.size else ()):
        real = real * (factor * gain)
        held = scaled(held * factor) if number else factor
        fits = fits & (np.abs(held) <= INT32_MAX)
    # A NaN comes from an overflow times a factor of 0.
    return _codes(node, np.where(fits, scaled(held), np.rint(np.where(np.isnan(real), 0, real))), k)


@CpuRef.kernel(("REDUCE_ANY", "REDUCE_ALL"), "bool")
@CpuRef.kernel(("REDUCE_MAX", "REDUCE_MIN"), (*WIDE, *NARROW, *QUANTIZED))
def extreme(node: Operation, x: Array, _: Array) -> Array:
    choose = np.maximum if node.op in MAXIMA else np.minimum
    return _stored(node, choose.reduce(_terms(node, x), 0, initial=identity(node.op, x.dtype)))


@CpuRef.kernel("CUMSUM", WIDE)
def running_total(node: Operation, x: Array, axis: Array) -> Array:
    if not x.size:  # numpy would still count through the other axes
        return x
    along, step = axis.item(), -1 if node.options["reverse"] else 1
    sums = np.cumsum(x.swapaxes(0, along)[::step], 0, np.float64 if x.dtype.kind == "f" else np.int64)
    if node.options["exclusive"]:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return _stored(node, sums[::step].swapaxes(0, along))


@CpuRef.kernel(("ARG_MAX", "ARG_MIN"), SEARCHED)
def position(node: Operation, x: Array, _: Array) -> Array:
    terms, choose = _terms(node, x), np.fmax if node.op == "ARG_MAX" else np.fmin  # these pass over NaN
    return _stored(node, np.argmax(terms == choose.reduce(terms, 0), 0))


@CpuRef.kernel("TOPK_V2", (*WIDE, *NARROW, *QUANTIZED))
def top(node: Operation, x: Array, k: Array) -> list[Array]:
    if not x.size:  # numpy would still count through the other axes
        return [np.empty((*x.shape[:-1], k.item()), y.dtype) for y in node.outputs]
    reversed_order = -x if x.dtype.kind == "f" else ~x  # the lowest integer has no negative
    indices = np.argsort(reversed_order, kind="stable")[..., : k.item()]  # NaN comes last
    return [np.take_along_axis(x, indices, -1).copy(), indices.astype(node.outputs[1].dtype, order="C")]

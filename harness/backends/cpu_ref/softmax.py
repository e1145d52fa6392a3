"""SOFTMAX, LOG_SOFTMAX and L2_NORMALIZATION. The quantized ones follow TFLite's fixed-point steps."""

import numpy as np

from harness.backends.cpu_ref.pooling import fills
from harness.backends.quantized.fixed_point import (
    ROOT_HALF,
    bit_length,
    half_reciprocal,
    high_multiply,
    inverse_root,
    rescale,
    saturate,
    shift_right,
)
from harness.backends.quantized.softmax import FOURTH_ROOT_HALF, LN2, LOG_RATIO, interpolate, tables
from harness.backends.sampling import SMALLEST_NORM
from harness.delegate.kernels import FLOATS
from harness.model import Array, Operation

_BYTES = ("qint8", "quint8")


def _total(x: Array) -> Array:
    return np.asarray(x.sum(-1, keepdims=True))


@fills(("SOFTMAX", "LOG_SOFTMAX"), FLOATS)
def softmax(node: Operation, x: Array, out: Array) -> None:
    z = x.astype(np.float64) * node.options.get("beta", 1)
    z -= z.max(-1, keepdims=True)
    terms = np.exp(z)
    out[...] = terms / _total(terms) if node.op == "SOFTMAX" else z - np.log(_total(terms))


@fills("L2_NORMALIZATION", FLOATS)
def l2_normalization(node: Operation, x: Array, out: Array) -> None:
    x = x.astype(np.float64)
    out[...] = x / np.maximum(np.sqrt(_total(x * x)), SMALLEST_NORM)


def _shifted(x: Array, left: Array) -> Array:
    return x << np.maximum(left, 0) >> np.maximum(-left, 0)


def _normalized(x: Array) -> Array:
    """As a 31-bit fraction from 1/2 to 1."""
    return _shifted(x, 31 - bit_length(x))


def _logarithm(x: Array) -> Array:
    """From 19 bits behind the point to 26. Powers of sqrt(2) are split off, and the rest r is near 1."""
    excess = np.maximum(bit_length(x) - 31, 0)  # where TFLite's sum overflows
    x = x >> excess
    length, reduced_length = bit_length(x), bit_length(high_multiply(x, ROOT_HALF))
    r = np.minimum(
        saturate(high_multiply(_normalized(x), ROOT_HALF) << 1), saturate(_shifted(x, 31 - reduced_length))
    )
    quarters = np.maximum(4 * length - 79, 4 * reduced_length - 77) + 4 * excess
    p, q = (r + FOURTH_ROOT_HALF + 1) >> 1, 2 * (r - FOURTH_ROOT_HALF)
    square, (a, b, c, d) = high_multiply(q, q), LOG_RATIO
    above = high_multiply(q, r) + high_multiply(high_multiply(q, square), a)
    below = high_multiply(p, c + q + high_multiply(square, b)) + high_multiply(q, d)  # less 1
    rest = high_multiply(shift_right(above, 6), half_reciprocal((below + (1 << 31)) >> 1))
    return (high_multiply(quarters << 23, LN2) + rest) << 1


def _distances(x: Array) -> Array:
    return np.asarray(x.max(-1, keepdims=True).astype(np.int64) - x)


@fills(("SOFTMAX", "LOG_SOFTMAX"), _BYTES)
def softmax8(node: Operation, x: Array, out: Array) -> None:
    terms, arguments = (table[_distances(x)] for table in tables(node))
    total, limits = _total(shift_right(terms, 12)), np.iinfo(out.dtype)
    if node.op == "SOFTMAX":
        shares = high_multiply(terms, half_reciprocal(_normalized(total)))
        steps = shift_right(shares, bit_length(total) + 11 - limits.bits)
    else:
        steps = shift_right(arguments - _logarithm(total), 22)
    out[...] = (steps + node.output.zero_point).clip(limits.min, limits.max)


@fills("SOFTMAX", "qint16")
def softmax16(node: Operation, x: Array, out: Array) -> None:
    exp, reciprocals = tables(node)
    total = _total(terms := exp[_distances(x)])
    fraction = np.minimum((_normalized(total) + (1 << 13) >> 14) - 65536, 65535)
    out[...] = shift_right(terms * interpolate(reciprocals, fraction), bit_length(total) - 1).clip(max=32767)


@fills("L2_NORMALIZATION", _BYTES)
def quantized_l2_normalization(node: Operation, x: Array, out: Array) -> None:
    x = x.astype(np.int64) - node.inputs[0].zero_point
    root, shift = inverse_root(_total(x * x), round_input=True)
    early = 7 if node.type == "quint8" else 0  # uint8 multiplies by 128 first, and so rounds differently
    steps = rescale(x << early, root, 7 - early + shift)
    out[...] = steps.clip(-128, 127) + node.output.zero_point

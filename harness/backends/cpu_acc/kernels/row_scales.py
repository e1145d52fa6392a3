"""TFLite's fixed-point reciprocal, logarithm and inverse root of a row's sum, on int64 scalars."""

from harness.backends.cpu_acc.jit.primitives import Number, leading_zeros, scalar
from harness.backends.cpu_acc.kernels.fixed_point import high_multiply
from harness.backends.quantized.fixed_point import LINE, ROOT_HALF
from harness.backends.quantized.softmax import FOURTH_ROOT_HALF, LN2, LOG_RATIO
from harness.model import Array

_TOP = (1 << 31) - 1


@scalar
def bit_length(x: Number) -> Number:
    return 64 - leading_zeros(x)


@scalar
def shift_right(x: Number, shift: Number) -> Number:
    """Shifts right by at least one bit, and rounds ties away from zero."""
    return (x + (1 << shift - 1) - (x < 0)) >> shift


@scalar
def _shifted(x: Number, left: Number) -> Number:
    return x << left if left > 0 else x >> -left


@scalar
def normalized(x: Number) -> Number:
    """Shifts x so that it is a 31-bit fraction from 1/2 to 1."""
    return _shifted(x, 31 - bit_length(x))


@scalar
def half_reciprocal(x: Number) -> Number:
    """Computes 1 / (2 * x) for a normalized x."""
    estimate = LINE[0] + high_multiply(x, LINE[1])
    for _ in range(3):
        estimate += high_multiply(estimate, (1 << 29) - high_multiply(x, estimate)) << 2
    return min(estimate << 1, _TOP)


@scalar
def table_reciprocal(x: Number, nodes: Array) -> Number:
    at = min((normalized(x) + (1 << 13) >> 14) - 65536, 65535)
    first = nodes[at >> 7]
    return first + ((nodes[(at >> 7) + 1] - first) * (at & 127) + 64 >> 7)


@scalar
def logarithm(x: Number) -> Number:
    """Computes ln(x), where x has 19 fraction bits and the result has 26."""
    excess = max(bit_length(x) - 31, 0)
    x >>= excess
    reduced_length = bit_length(high_multiply(x, ROOT_HALF))
    r = min(high_multiply(normalized(x), ROOT_HALF) << 1, _shifted(x, 31 - reduced_length), _TOP)
    quarters = max(4 * bit_length(x) - 79, 4 * reduced_length - 77) + 4 * excess
    p, q = (r + FOURTH_ROOT_HALF + 1) >> 1, 2 * (r - FOURTH_ROOT_HALF)
    square, (a, b, c, d) = high_multiply(q, q), LOG_RATIO
    above = high_multiply(q, r) + high_multiply(high_multiply(q, square), a)
    below = high_multiply(p, c + q + high_multiply(square, b)) + high_multiply(q, d)
    rest = high_multiply(shift_right(above, 6), half_reciprocal((below + (1 << 31)) >> 1))
    return (high_multiply(quarters << 23, LN2) + rest) << 1


@scalar
def inverse_root(x: Number) -> tuple[Number, Number]:
    """Returns 1 / sqrt(x) as a 31-bit fraction and a right shift."""
    if x <= 1:
        return _TOP, 0
    pairs = (31 - bit_length(x)) // 2 - 1
    half, root = ((_shifted(x, 2 * pairs) >> 1) + 1) >> 1, 1 << 28
    for _ in range(5):
        cube = min(high_multiply(high_multiply(root, root), root) << 6, _TOP)
        root = high_multiply(root, 3 << 27) - high_multiply(half, cube) << 3
    return high_multiply(root, ROOT_HALF) << max(pairs - 11, 0), max(11 - pairs, 0)

"""Staged arithmetic on a float32, or on a vector of them."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.staging import Operand, Value
from harness.backends.cpu_acc.kernels.coefficients import FAST_RECIPROCAL

TINY = 2.0**-126  # the smallest normal number
# Adding this rounds to an integer, and leaves that integer in the sum's low bits.
ROUNDER = 1.5 * 2**23
_THREE_QUARTERS = 0x3F400000
# For getmant, which with these gives NaN for a negative number.
_NEAR_ONE, _EVEN_EXPONENT = 0b1111, 0b1101  # from 3/4 to 3/2; from 1/2 to 2


def bits(x: Value) -> Value:
    return lanes.bits_as(x, np.int32)


def from_bits(pattern: Value) -> Value:
    return lanes.bits_as(pattern, np.float32)


def fma(a: Value, b: Operand, c: Operand) -> Value:
    """Computes a * b + c, fused where the processor can."""
    return lanes.function("fmuladd", a, a.like(b), a.like(c))


def exact_fma(a: Value, b: Operand, c: Operand) -> Value:
    """Computes a * b + c with one rounding, which is slow on a processor without the instruction."""
    return lanes.function("fma", a, a.like(b), a.like(c))


def magnitude(x: Value) -> Value:
    return lanes.function("fabs", x)


def at_least(x: Value, low: float) -> Value:
    """Clamps x from below. Like `at_most`, it leaves NaN as it is."""
    return (x < low).choose(x.like(low), x)


def at_most(x: Value, high: float) -> Value:
    return (x > high).choose(x.like(high), x)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """Evaluates a polynomial. The highest power's coefficient comes first."""
    return reduce(lambda total, term: fma(total, x, term), coefficients[1:], x.like(coefficients[0]))


def whole_and_power(x: Value, factor: Operand, bias: int = 0) -> tuple[Value, Value]:
    """Returns the whole number k that is nearest to x * factor, and 2^(k + bias).

    That exponent must be from -127, which gives 0, to 128, which gives infinity.
    """
    rounded = fma(x, factor, ROUNDER + 127 + bias)
    return rounded - (ROUNDER + 127 + bias), from_bits(bits(rounded) << 23)


def scaled(x: Value, k: Value) -> Value:
    """Computes x * 2^k with one rounding, for x near 1 and a whole k within 200 of 0."""
    if lanes.avx512_registers(x):
        return lanes.float_part("scalef", x, k)
    both = bits(k + (ROUNDER + 2 * 127))  # in two steps, because 2^k itself need not be a normal number
    return x * from_bits(both >> 1 << 23) * from_bits(both - (both >> 1) << 23)


def _parts(x: Value, interval: int) -> tuple[Value, Value]:
    m = lanes.float_part("getmant", x, interval)
    return lanes.float_part("getexp", x) - lanes.float_part("getexp", m), m


def split(x: Value) -> tuple[Value, Value]:
    """Returns (k, m) with x = 2^k * m and m from 3/4 to 3/2. If log2(x) is not finite, k is log2(x)."""
    if lanes.avx512_registers(x):
        return _parts(x, _NEAR_ONE)
    subnormal = x < TINY
    pattern = bits(subnormal.choose(x * 2.0**23, x)) - _THREE_QUARTERS
    k = lanes.converted(pattern >> 23, np.float32) - subnormal.choose(x.like(23), 0)
    special = (x < 0).choose(x.like(math.nan), (x <= 0).choose(x.like(-math.inf), x))
    return ((x > 0) & (x < math.inf)).choose(k, special), from_bits((pattern & 0x7FFFFF) + _THREE_QUARTERS)


def _root_by_products(x: Value) -> Value:
    """Computes a square root by Markstein's method: a Newton step, then the exact residual."""
    k, m = _parts(x, _EVEN_EXPONENT)
    estimate = lanes.float_part("rsqrt14", m)
    y, half = m * estimate, estimate * 0.5
    step = exact_fma(-y, half, 0.5)
    y, half = exact_fma(y, step, y), exact_fma(half, step, half)
    y = lanes.float_part("scalef", exact_fma(exact_fma(-y, y, m), half, y), k * 0.5)
    return lanes.function("copysign", y, x)


def root(x: Value) -> Value:
    """Computes a correctly rounded square root. With AVX-512, half of the lanes avoid the slow divider."""
    if lanes.avx512_registers(x) < 2:
        return lanes.function("sqrt", x)
    low, high = lanes.halves(x)
    return lanes.joined(lanes.function("sqrt", low), _root_by_products(high))


def rough_reciprocal(x: Value) -> Value:
    """Estimates 1 / x to nine bits or more, for x from 1 to 2^126.

    Without an instruction for it, negating the bits comes within 1/8, and a linear factor corrects that.
    """
    if lanes.avx512_registers(x):
        return lanes.float_part("rcp14", x)
    rough = from_bits(-bits(x) + 0x7F000000)
    return rough * polynomial(x * rough, FAST_RECIPROCAL)

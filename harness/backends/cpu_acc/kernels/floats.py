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
LARGEST = float(np.finfo(np.float32).max)
_THREE_QUARTERS = 0x3F400000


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


def polynomial(x: Value, coefficients: Sequence[Operand]) -> Value:
    """Evaluates a polynomial. The highest power's coefficient comes first."""
    return reduce(lambda total, term: fma(total, x, term), coefficients[1:], x.like(coefficients[0]))


def whole_and_power(x: Value, factor: Operand, bias: int = 0) -> tuple[Value, Value]:
    """Returns the whole number k that is nearest to x * factor, and 2^(k + bias).

    That exponent must be from -127, which gives 0, to 128, which gives infinity.
    """
    rounded = fma(x, factor, ROUNDER + 127 + bias)
    return rounded - (ROUNDER + 127 + bias), from_bits(bits(rounded) << 23)


def eighths_and_power(x: Value, factor: float, bias: int = 0) -> tuple[Value, Value]:
    """Returns the multiple k of 1/8 that is nearest to x * factor, and 2^(k + bias), which must be normal.

    x must fill `lanes.registers`.
    """
    rounded = fma(x, factor, ROUNDER / 8)
    # The shift moves k's whole part into the exponent. Its eighths land below that, so the table lacks them.
    eighths = np.arange(8, dtype=np.int32)
    table = (2 ** (eighths / 8 + bias)).astype(np.float32).view(np.int32) - (eighths << 20)
    power = bits(lanes.look_up(table.view(np.float32).tolist(), bits(rounded))) + (bits(rounded) << 20)
    return rounded - ROUNDER / 8, from_bits(power)


def scaled(x: Value, k: Value) -> Value:
    """Computes x * 2^k with one rounding, for x near 1 and a whole k within 200 of 0."""
    if lanes.avx512_registers(x):
        return lanes.float_part("scalef", x, k)
    both = bits(k + (ROUNDER + 2 * 127))  # in two steps, because 2^k itself need not be a normal number
    return x * from_bits(both >> 1 << 23) * from_bits(both - (both >> 1) << 23)


def split_normal(x: Value) -> tuple[Value, Value]:
    """Returns (k * 2^23, m) with x = 2^k * m and m from 3/4 to 3/2, for a positive normal x."""
    exponent = (bits(x) - _THREE_QUARTERS) & -(1 << 23)
    return lanes.converted(exponent, np.float32), from_bits(bits(x) - exponent)


def split(x: Value) -> tuple[Value, Value]:
    """Does what `split_normal` does, for any x. If log2(x) is not finite, the first result is log2(x)."""
    subnormal = x < TINY
    k, m = split_normal(subnormal.choose(x * 2.0**23, x))
    special = (x < 0).choose(x.like(math.nan), (x <= 0).choose(x.like(-math.inf), x))
    return ((x > 0) & (x < math.inf)).choose(k - subnormal.choose(x.like(23 << 23), 0), special), m


def rough_reciprocal(x: Value) -> Value:
    """Estimates 1 / x to nine bits or more, for x from 1 to 2^125.5.

    Without an instruction for it, negating the bits comes within 1/8, and a linear factor corrects that.
    """
    if lanes.registers(x):
        return lanes.estimate("rcp", x)
    rough = from_bits(-bits(x) + 0x7F000000)
    return rough * polynomial(x * rough, FAST_RECIPROCAL)

"""Computes elementary functions of a float32. They are staged, so they also take vectors.

Their time is proportional to the number of operations. Where one instruction looks up a small table, that
shortens the polynomial; a scalar, and a vector on Arm, take the longer one. After a change, run
`tflite-harness sweep` again.
"""

import math
from collections.abc import Callable
from functools import partial
from operator import mul

import numpy as np

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.staging import Value, any_width
from harness.backends.cpu_acc.kernels.coefficients import (
    ATANH,
    EIGHTH_EXP,
    EXP2,
    NORMAL_TAIL,
    NORMAL_TAIL_PIECES,
    SHORT_EXP,
    SHORT_SIN,
    SIN,
    TANH,
)
from harness.backends.cpu_acc.kernels.floats import (
    LARGEST,
    ROUNDER,
    TINY,
    at_least,
    at_most,
    bits,
    eighths_and_power,
    exact_fma,
    fma,
    from_bits,
    magnitude,
    polynomial,
    scaled,
    split,
    split_normal,
    whole_and_power,
)
from harness.backends.cpu_acc.kernels.slow_paths import Function, by_range, from_c_library

LN2 = math.log(2)
# An integer times the high part is exact, with or without a fused multiply-add.
_LN2_HIGH = round(LN2 * 2**15) / 2**15
_LN2_LOW = LN2 - _LN2_HIGH
# Three float32 that add up to pi. All are positive, so that taking away 0 times each leaves -0 as it is.
_PI = float.fromhex("0x1.921fb4p1"), float.fromhex("0x1.4442d0p-23"), float.fromhex("0x1.84698ap-47")
# Up to 2^20 half turns times the high part are exact in float64, with or without a fused multiply-add.
_PI_HIGH = round(math.pi * 2**30) / 2**30
_PI_LOW = math.pi - _PI_HIGH + 1.2246467991473532e-16  # the last term is what math.pi lacks of pi
_SINUSOID_LIMIT, _TAN_LIMIT = 2.0**18, 2.0**20  # beyond these, a count of half turns is too coarse
_EXP_LIMIT = 87  # up to here, exp(x) and exp(-x) are normal numbers
_GELU_LIMIT = 9.95  # where the exponent of NORMAL_TAIL rounds to -127, which gives 0

_EXP: tuple[float, ...] = (*SHORT_EXP, 1, 1)
_EIGHTH_EXP: tuple[float, ...] = (*EIGHTH_EXP, 1, 1)


def _in_multiples(coefficients: tuple[float, ...], factor: float) -> list[float]:
    """Returns the coefficients of p(factor * x), given those of p(x)."""
    return [each * factor**power for power, each in enumerate(reversed(coefficients))][::-1]


def _odd_polynomial(x: Value, coefficients: tuple[float, ...]) -> Value:
    """Computes x + x^3 * p(x^2)."""
    return fma(x, polynomial(x * x, (*coefficients, 0)), x)  # adding 0 turns -0 into 0, so x keeps its sign


def _exp_factors(x: Value, sign: int, bias: int = 0) -> tuple[Value, Value]:
    """Returns two numbers whose product is exp(sign * x) * 2^bias, which must be a normal number."""
    if lanes.registers(x):
        (k, power), coefficients = eighths_and_power(x, sign / LN2, bias), _EIGHTH_EXP
    else:
        (k, power), coefficients = whole_and_power(x, sign / LN2, bias), _EXP
    r = fma(k, -sign * _LN2_LOW, fma(k, -sign * _LN2_HIGH, x))
    return polynomial(r, _in_multiples(coefficients, sign)), power


def _exp_of_any(x: Value) -> Value:
    x = at_most(at_least(x, -105), 89)
    k = fma(x, 1 / LN2, ROUNDER) - ROUNDER
    return scaled(polynomial(fma(k, -_LN2_LOW, fma(k, -_LN2_HIGH, x)), _EXP), k)


def exp(x: Value) -> Value:
    if not lanes.registers(x):
        return _exp_of_any(x)
    return by_range(x, -_EXP_LIMIT, _EXP_LIMIT, lambda x: mul(*_exp_factors(x, 1)), _exp_of_any)


@any_width
def expm1(x: Value) -> Value:
    """Computes exp(x) - 1 for x <= 0. One float32 is enough for ln(2), as a small power vanishes beside 1."""
    x = at_least(x, -20)
    k, power = whole_and_power(x, 1 / LN2)
    r = fma(k, -LN2, x)
    return fma(power, fma(r * r, polynomial(r, SHORT_EXP), r), power - 1)


@any_width
def logistic(x: Value) -> Value:
    """Computes 1 / (1 + exp(-x)), with every term scaled by 2^-32 so that none overflows."""
    x, one = at_most(at_least(x, -105), 20), x.like(2.0**-32)
    return one / fma(*_exp_factors(x, -1, -32), one)


@any_width
def tanh(x: Value) -> Value:
    """Adds two angles: k * ln(2) / 2, whose tanh is (2^k - 1) / (2^k + 1), and a small rest."""
    x = at_most(at_least(x, -10), 10)
    k, power = whole_and_power(x, 2 / LN2)
    r = fma(k, -LN2 / 2, x)
    rest = _odd_polynomial(r, TANH)
    below, above = -(x.like(1) - power), power + 1  # `below` is -0 for k = 0, so a zero keeps its sign
    return fma(above, rest, below) / fma(below, rest, above)


def log_from(
    x: Value, of_mantissa: Function, split_any: Callable[[Value], tuple[Value, Value]] = split
) -> Value:
    """Computes log(x), given a function that does so from 3/4 to 3/2."""

    def joined(k: Value, m: Value) -> Value:
        return fma(k, LN2 / 2**23, of_mantissa(m))

    if not lanes.registers(x):
        return joined(*split_any(x))
    return by_range(x, TINY, LARGEST, lambda x: joined(*split_normal(x)), lambda x: joined(*split_any(x)))


def log(x: Value) -> Value:
    def of_mantissa(m: Value) -> Value:
        z = (m - 1) / (m + 1)
        return z * polynomial(z * z, (*ATANH, 2))

    return log_from(x, of_mantissa)


def _sine(x: Value, turns: Value, sign: Value) -> Value:
    """Computes sin(x - turns * pi), and flips the bits that are set in `sign`."""
    for part in _PI:
        x = exact_fma(turns, -part, x)
    return from_bits(bits(_odd_polynomial(x, SHORT_SIN)) ^ sign)


def moderate_sin(x: Value) -> Value:
    """Computes sin(x) for |x| up to 2^18, and NaN for infinity. That covers every float16."""
    rounded = exact_fma(x, 1 / math.pi, ROUNDER)
    return _sine(x, rounded - ROUNDER, bits(rounded) << 31)


def moderate_cos(x: Value) -> Value:
    """Rounds x / pi + 1 down, by rounding it to five binary places and clearing those."""
    rounded = bits(exact_fma(x, 1 / math.pi, ROUNDER / 32 + 1)) & -32
    return _sine(x, from_bits(rounded) - (ROUNDER / 32 + 0.5), rounded << 26)


def moderate_tan(x: Value) -> Value:
    """Computes tan(x) in float64. Dividing the float32 sine by the cosine could be over 4 ULP off."""
    wide, rounder = lanes.converted(x, np.float64), 1.5 * 2**52

    def sine(offset: float) -> tuple[Value, Value]:
        turns = fma(wide, 1 / math.pi, offset) + rounder - rounder - offset
        return turns, _odd_polynomial(fma(turns, -_PI_LOW, fma(turns, -_PI_HIGH, wide)), SIN)

    (turns, above), (other_turns, below) = sine(0), sine(0.5)
    quotient = lanes.converted(above / below, np.float32)
    return (magnitude(x) <= 0).choose(x, (turns < other_turns).choose(-quotient, quotient))


# A large angle needs hundreds of bits of pi, which the C library has.


def sin(x: Value) -> Value:
    return by_range(x, -_SINUSOID_LIMIT, _SINUSOID_LIMIT, moderate_sin, partial(from_c_library, "sinf"))


def cos(x: Value) -> Value:
    return by_range(x, -_SINUSOID_LIMIT, _SINUSOID_LIMIT, moderate_cos, partial(from_c_library, "cosf"))


def tan(x: Value) -> Value:
    return by_range(x, -_TAN_LIMIT, _TAN_LIMIT, moderate_tan, partial(from_c_library, "tanf"))


def gelu_erf(x: Value) -> Value:
    """Computes x * Phi(x). Below 0, Phi is right to 2^-24, not to a few ULP, which would take float64."""
    if lanes.registers(x):  # each lane of a table holds a piece of Phi(-a), and the last holds 0
        width, pieces = NORMAL_TAIL_PIECES[lanes.LANES]
        a = at_most(magnitude(x), len(pieces) * width)
        piece = fma(a, 1 / width, ROUNDER)
        terms = [lanes.look_up((*each, 0), bits(piece)) for each in zip(*pieces, strict=True)]
        return fma(-a, polynomial(fma(piece - ROUNDER, -width, a), terms), at_least(x, 0))
    a = at_most(magnitude(x), _GELU_LIMIT)
    slope = polynomial(a, NORMAL_TAIL)
    k, power = whole_and_power(a, slope, -1)
    return fma(-a * power, polynomial(fma(a, slope, -k), (*EXP2, 1)), at_least(x, 0))


def _root_by_products(x: Value) -> Value:
    """Computes a correctly rounded square root of an x from 2^-64 up, from any estimate that has 11 bits.

    Two Newton steps aim a fraction of an ULP low, so the root is their result y or the next float. It is the
    next one if x exceeds the product of the two, which is Tuckerman's test.
    """
    estimate = lanes.estimate("rsqrt", x)
    y, half = x * estimate, estimate * 0.5
    y = exact_fma(exact_fma(-y, y, x), half, y)
    y = exact_fma(exact_fma(x, -(2.0**-26), exact_fma(-y, y, x)), half, y)
    following = from_bits(bits(y) + 1)
    return (bits(exact_fma(y, following, -x)) < 0).choose(following, y)


def root(x: Value) -> Value:
    """Computes a correctly rounded square root. Of several registers, half avoid the slow divider."""
    by_divider = partial(lanes.function, "sqrt")
    if lanes.registers(x) < 2:
        return by_divider(x)
    low, high = lanes.halves(x)
    return lanes.joined(by_divider(low), by_range(high, 2.0**-64, LARGEST, _root_by_products, by_divider))

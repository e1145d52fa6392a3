"""Computes elementary functions of a float32. They are staged and have no branches, so they also take
vectors.

Their time is proportional to the number of operations. After a change, run `tflite-harness sweep` again.
"""

import math

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.staging import Value, any_width
from harness.backends.cpu_acc.kernels.coefficients import EXP2, LOG, NORMAL_TAIL, SHORT_EXP, SHORT_SIN
from harness.backends.cpu_acc.kernels.floats import (
    ROUNDER,
    at_least,
    at_most,
    bits,
    exact_fma,
    fma,
    from_bits,
    magnitude,
    polynomial,
    scaled,
    split,
    whole_and_power,
)

LN2 = math.log(2)
# An integer times the high part is exact, with or without a fused multiply-add.
_LN2_HIGH = round(LN2 * 2**15) / 2**15
_LN2_LOW = LN2 - _LN2_HIGH
# Three float32 that add up to pi. All are positive, so that taking away 0 times each leaves -0 as it is.
_PI = float.fromhex("0x1.921fb4p1"), float.fromhex("0x1.4442d0p-23"), float.fromhex("0x1.84698ap-47")
SINUSOID_LIMIT = 2.0**20  # beyond this, a count of half turns is too coarse
_GELU_LIMIT = 9.95  # where the exponent of NORMAL_TAIL rounds to -127, which gives 0

_EXP = (*SHORT_EXP, 1, 1)


def _in_multiples(coefficients: tuple[float, ...], factor: float) -> list[float]:
    """Returns the coefficients of p(factor * x), given those of p(x)."""
    return [each * factor**power for power, each in enumerate(reversed(coefficients))][::-1]


def exp(x: Value) -> Value:
    x = at_most(at_least(x, -105), 89)
    k = fma(x, 1 / LN2, ROUNDER) - ROUNDER
    return scaled(polynomial(fma(k, -_LN2_LOW, fma(k, -_LN2_HIGH, x)), _EXP), k)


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
    k, power = whole_and_power(x, -1 / LN2, -32)
    r = fma(k, _LN2_LOW, fma(k, _LN2_HIGH, x))
    return one / fma(polynomial(r, _in_multiples(_EXP, -1)), power, one)


@any_width
def tanh(x: Value) -> Value:
    """Computes tanh(|x|) as h / (h + 1) with h = expm1(2|x|) / 2, and restores the sign."""
    a = at_most(magnitude(x), 10)
    k, power = whole_and_power(a, 2 / LN2)
    r = fma(k, -LN2 / 2, a)
    tail = polynomial(r, [2 * each for each in _in_multiples(SHORT_EXP, 2)])
    h = fma(power, fma(r * r, tail, r), fma(power, 0.5, -0.5))
    return lanes.function("copysign", h / (h + 1), x)


def log(x: Value, coefficients: tuple[float, ...] = LOG) -> Value:
    k, m = split(x)
    f = m - 1
    return fma(k, LN2, fma(f * f, polynomial(f, coefficients), f))


def _sine(x: Value, turns: Value, rounded: Value) -> Value:
    """Computes sin(x - turns * pi), negated if the last bit of `rounded` is 1."""
    for part in _PI:
        x = exact_fma(turns, -part, x)
    sine = fma(x, polynomial(x * x, (*SHORT_SIN, 0)), x)  # adding 0 turns -0 into 0, so x keeps its sign
    return from_bits(bits(sine) ^ (bits(rounded) << 31))


def sin(x: Value) -> Value:
    """Computes sin(x) for |x| up to SINUSOID_LIMIT, which also limits `cos`."""
    rounded = exact_fma(x, 1 / math.pi, ROUNDER)
    return _sine(x, rounded - ROUNDER, rounded)


def cos(x: Value) -> Value:
    rounded = exact_fma(x, 1 / math.pi, 0.5) + ROUNDER
    return _sine(x, rounded - ROUNDER - 0.5, rounded)


def gelu_erf(x: Value) -> Value:
    """Computes x * Phi(x). Below 0, Phi is right to 2^-24, not to a few ULP, which would take float64."""
    a = at_most(magnitude(x), _GELU_LIMIT)
    slope = polynomial(a, NORMAL_TAIL)
    k, power = whole_and_power(a, slope, -1)
    return fma(-a * power, polynomial(fma(a, slope, -k), (*EXP2, 1)), at_least(x, 0))

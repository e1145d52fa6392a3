"""Elementary functions of a float32, without branches or table look-ups, so that their loops vectorize."""

import math

import numpy as np

from harness.backends.cpu_acc.coefficients import EXP, EXP2, LOG, NORMAL_TAIL, SHORT_EXP, SIN
from harness.backends.cpu_acc.primitives import (
    Number,
    bits32,
    bits64,
    clamp,
    copysign,
    exact_fma,
    f32,
    f64,
    fabs,
    fma,
    from_bits32,
    from_bits64,
    i32,
    polynomial,
    scalar,
    two_chains,
)

# A constant is split so that an integer times its high part is exact, with or without a fused multiply-add.
_LN2 = math.log(2)
_LN2_HIGH = round(_LN2 * 2**15) / 2**15
_LN2_LOW = _LN2 - _LN2_HIGH
_PI_HIGH = round(math.pi * 2**30) / 2**30
_PI_LOW = math.pi - _PI_HIGH + 1.2246467991473532e-16  # the last term is what math.pi lacks of pi
_PI_1 = float(np.float32(math.pi))  # three float32, for a multiply-add that is surely fused
_PI_2 = float(np.float32(math.pi - _PI_1))
_PI_3 = _PI_HIGH - _PI_1 - _PI_2 + _PI_LOW
SINUSOID_LIMIT = 2.0**20  # beyond this, the number of half turns times _PI_HIGH is not exact

# Adding 1.5 * 2^(mantissa bits) rounds to an integer and leaves that integer in the sum's low bits.
ROUNDER32 = 1.5 * 2**23
_ROUNDER64 = 1.5 * 2**52


@scalar
def power_of_two(exponent: Number) -> Number:
    return from_bits32(i32((exponent + 127) << 23))


@scalar
def _reduced(x: Number, bias: Number) -> tuple[Number, Number]:
    """(k, 2^(k + bias)) for the whole k that is nearest to x / ln(2). That power must be a normal number."""
    rounder = f32(ROUNDER32 + 127) + bias
    rounded = fma(x, f32(1 / _LN2), rounder)
    return rounded - rounder, from_bits32(i32(bits32(rounded) << 23))


@scalar
def exp(x: Number) -> Number:
    x = clamp(x, f32(-105), f32(89))
    rounded = fma(x, f32(1 / _LN2), f32(ROUNDER32))
    k, exponent = rounded - f32(ROUNDER32), i32(bits32(rounded) - bits32(f32(ROUNDER32)))
    r, half = fma(k, f32(-_LN2_LOW), fma(k, f32(-_LN2_HIGH), x)), i32(exponent >> 1)
    # In two steps, because 2^k itself is not a normal number at either end of the range.
    return (
        (f32(1) + fma(r * r, polynomial(r, EXP), r)) * power_of_two(half) * power_of_two(i32(exponent - half))
    )


@scalar
def _near_expm1(r: Number) -> Number:
    return fma(r * r, two_chains(r, SHORT_EXP), r)


@scalar
def _expm1(x: Number) -> Number:
    """One float32 does for ln(2) here, as no caller needs many digits of a power that is far from 1."""
    k, power = _reduced(x, f32(0))
    return fma(power, _near_expm1(fma(k, f32(-_LN2), x)), power - f32(1))


@scalar
def expm1(x: Number) -> Number:
    """For x up to 0."""
    return _expm1(f32(-20) if x < f32(-20) else x)


@scalar
def logistic(x: Number) -> Number:
    """Both terms are 2^32 times too large, so that only the quotient can be subnormal."""
    down = f32(-105) if -fabs(x) < f32(-105) else -fabs(x)
    k, power = _reduced(down, f32(32))
    decay = fma(power, _near_expm1(fma(k, f32(-_LN2_LOW), fma(k, f32(-_LN2_HIGH), down))), power)
    return (decay if x < 0 else f32(2.0**32)) / (f32(2.0**32) + decay)


@scalar
def tanh(x: Number) -> Number:
    growth = _expm1(f32(20) if fabs(x + x) > f32(20) else fabs(x + x))
    return copysign(growth / (growth + f32(2)), x)


@scalar
def reduced_log(x: Number) -> tuple[Number, Number]:
    """(k, f) such that a normal x = 2^k * (1 + f), with 1 + f from sqrt(1/2) to sqrt(2)."""
    exponent = i32(bits32(x) - bits32(f32(math.sqrt(0.5)))) >> 23
    return f32(i32(exponent)), from_bits32(i32(bits32(x) - (exponent << 23))) - f32(1)


@scalar
def log_or_special(x: Number, result: Number) -> Number:
    result = result if x < f32(math.inf) else x
    return result if x > 0 else (f32(-math.inf) if x == 0 else f32(math.nan))


@scalar
def log(x: Number) -> Number:
    subnormal = x < f32(2.0**-126)
    k, f = reduced_log(x * f32(2.0**23) if subnormal else x)
    k -= f32(23) if subnormal else f32(0)
    return log_or_special(x, fma(k, f32(_LN2_HIGH), f + fma(f * f, two_chains(f, LOG), k * f32(_LN2_LOW))))


@scalar
def _half_turns(x: Number, offset: Number) -> tuple[Number, Number]:
    """(k, r) such that x + offset * pi = k * pi + r, for |x| up to SINUSOID_LIMIT. It needs float64."""
    rounded = fma(f64(x), 1 / math.pi, offset) + _ROUNDER64
    turns = (rounded - _ROUNDER64) - offset
    return bits64(rounded), fma(turns, -_PI_LOW, fma(turns, -_PI_HIGH, f64(x)))


@scalar
def _near_sine(r: Number) -> Number:
    return fma(r * (r * r), polynomial(r * r, SIN), r)


@scalar
def _sine(x: Number, turns: Number, rounded: Number) -> Number:
    """Of x - turns * pi, with its sign changed if `rounded` ends in a 1."""
    r = exact_fma(turns, f32(-_PI_3), exact_fma(turns, f32(-_PI_2), exact_fma(turns, f32(-_PI_1), x)))
    return from_bits32(i32(bits32(_near_sine(r)) ^ (bits32(rounded) << 31)))


@scalar
def sin(x: Number) -> Number:
    rounded = exact_fma(x, f32(1 / math.pi), f32(ROUNDER32))
    return x if x == 0 else _sine(x, rounded - f32(ROUNDER32), rounded)


@scalar
def cos(x: Number) -> Number:
    rounded = exact_fma(x, f32(1 / math.pi), f32(0.5)) + f32(ROUNDER32)
    return _sine(x, rounded - f32(ROUNDER32) - f32(0.5), rounded)


@scalar
def tan(x: Number) -> Number:
    """In float64, because a quotient of the float32 sine and cosine could be more than 4 ULP off."""
    (k, r), (m, s) = _half_turns(x, 0.0), _half_turns(x, 0.5)
    quotient = from_bits32(i32(bits32(f32(_near_sine(r) / _near_sine(s))) ^ ((k ^ m) << 31)))
    return x if x == 0 else quotient


@scalar
def wide_exp(x: Number) -> Number:
    """For a float64 within +-700, to 30 bits."""
    rounded = fma(x, 1 / _LN2, _ROUNDER64)
    r = fma(rounded - _ROUNDER64, -_LN2, x)
    return (1 + fma(r * r, polynomial(r, EXP), r)) * from_bits64((bits64(rounded) + 1023) << 52)


@scalar
def gelu_erf(x: Number) -> Number:
    """Below 0 its gate is right to 2^-24, not to a few of its own ULP: that would take float64."""
    a = f32(16) if fabs(x) > f32(16) else fabs(x)
    exponent = a * polynomial(a, NORMAL_TAIL)
    exponent = f32(-126) if exponent < f32(-126) else exponent  # half of that power has the bits of 0
    rounded = exponent + f32(ROUNDER32 + 126)
    f, power = exponent - (rounded - f32(ROUNDER32 + 126)), from_bits32(i32(bits32(rounded) << 23))
    return fma(-a * power, fma(f, two_chains(f, EXP2), f32(1)), f32(0) if x < 0 else x)


@scalar
def gelu_tanh(x: Number) -> Number:
    near = f64(clamp(x, f32(-15), f32(15)))
    decay = wide_exp(-math.sqrt(8 / math.pi) * near * fma(near * near, 0.044715, 1.0))
    return f32((near if x < 0 else f64(x)) / (1 + decay))

"""Elementary functions that need float64. They have no branches, so that their loops vectorize."""

import math

from harness.backends.cpu_acc.jit.primitives import (
    Number,
    bits32,
    bits64,
    clamp,
    f32,
    f64,
    fma,
    from_bits32,
    from_bits64,
    i32,
    polynomial,
    scalar,
)
from harness.backends.cpu_acc.kernels.coefficients import EXP, SIN

_LN2 = math.log(2)
# Up to 2^20 half turns times the high part are exact, with or without a fused multiply-add.
_PI_HIGH = round(math.pi * 2**30) / 2**30
_PI_LOW = math.pi - _PI_HIGH + 1.2246467991473532e-16  # the last term is what math.pi lacks of pi
# Adding this rounds to an integer, and leaves that integer in the sum's low bits.
_ROUNDER = 1.5 * 2**52


@scalar
def _half_turns(x: Number, offset: Number) -> tuple[Number, Number]:
    """Returns (k, r) such that x + offset * pi = k * pi + r."""
    rounded = fma(f64(x), 1 / math.pi, offset) + _ROUNDER
    turns = (rounded - _ROUNDER) - offset
    return bits64(rounded), fma(turns, -_PI_LOW, fma(turns, -_PI_HIGH, f64(x)))


@scalar
def _near_sine(r: Number) -> Number:
    return fma(r * (r * r), polynomial(r * r, SIN), r)


@scalar
def tan(x: Number) -> Number:
    """Computes tan(x) for |x| up to 2^20. Dividing the float32 sine by the cosine could be over 4 ULP off."""
    (k, r), (m, s) = _half_turns(x, 0.0), _half_turns(x, 0.5)
    quotient = from_bits32(i32(bits32(f32(_near_sine(r) / _near_sine(s))) ^ ((k ^ m) << 31)))
    return x if x == 0 else quotient


@scalar
def wide_exp(x: Number) -> Number:
    """Computes exp(x) to 30 bits, for a float64 between -700 and 700."""
    rounded = fma(x, 1 / _LN2, _ROUNDER)
    r = fma(rounded - _ROUNDER, -_LN2, x)
    return (1 + fma(r * r, polynomial(r, EXP), r)) * from_bits64((bits64(rounded) + 1023) << 52)


@scalar
def gelu_tanh(x: Number) -> Number:
    near = f64(clamp(x, f32(-15), f32(15)))
    decay = wide_exp(-math.sqrt(8 / math.pi) * near * fma(near * near, 0.044715, 1.0))
    return f32((near if x < 0 else f64(x)) / (1 + decay))

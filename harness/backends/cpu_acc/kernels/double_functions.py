"""Elementary functions that need float64. They have no branches, so that their loops vectorize."""

import math

from harness.backends.cpu_acc.jit.primitives import (
    Number,
    bits64,
    clamp,
    f32,
    f64,
    fma,
    from_bits64,
    polynomial,
    scalar,
)
from harness.backends.cpu_acc.kernels.coefficients import EXP

_LN2 = math.log(2)
# Adding this rounds to an integer, and leaves that integer in the sum's low bits.
_ROUNDER = 1.5 * 2**52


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

"""The option `fast_math`: the short cuts that mobile SIMD kernels take.

docs/performance.md has their errors.
"""

from harness.backends.cpu_acc.jit.staging import Value, any_width
from harness.backends.cpu_acc.kernels.coefficients import FAST_EXP2, FAST_LOG
from harness.backends.cpu_acc.kernels.floats import (
    TINY,
    at_least,
    at_most,
    fma,
    polynomial,
    rough_reciprocal,
    split,
    whole_and_power,
)
from harness.backends.cpu_acc.kernels.functions import LN2, log_from


def _exp2(x: Value, factor: float, low: int, high: int) -> tuple[Value, Value]:
    """Returns two numbers whose product is 2^(x * factor), with that exponent clamped to `low` and `high`."""
    ends = sorted((low / factor, high / factor))
    x = at_most(at_least(x, ends[0]), ends[1])
    k, power = whole_and_power(x, factor)
    return polynomial(fma(x, factor, -k), FAST_EXP2), power


def _sigmoid(x: Value, slope: float) -> Value:
    """Computes 1 / (1 + exp(-slope * x)) from a reciprocal estimate and one Newton step."""
    d = fma(*_exp2(x, -slope / LN2, -125, 125), 1)
    estimate = rough_reciprocal(d)
    return estimate * fma(-d, estimate, 2)


@any_width
def fast_exp(x: Value, _: None) -> Value:
    fraction, power = _exp2(x, 1 / LN2, -127, 128)
    return fraction * power


@any_width
def fast_logistic(x: Value, _: None) -> Value:
    return _sigmoid(x, 1)


@any_width
def fast_tanh(x: Value, _: None) -> Value:
    """Computes 2 / (1 + exp(-2x)) - 1, which loses its digits near 0."""
    return fma(_sigmoid(x, 2), 2, -1)


@any_width
def fast_log(x: Value, _: None) -> Value:
    """Computes log(x) with a short polynomial. A subnormal counts as the smallest normal number."""

    def of_mantissa(m: Value) -> Value:
        f = m - 1
        return fma(f * f, polynomial(f, FAST_LOG), f)

    return log_from(x, of_mantissa, lambda x: split((x > 0).choose(at_least(x, TINY), x)))

"""Says what CAST and BITCAST must give.

CAST to a float is rounded to nearest, ties to even, in `strict`. The other profiles allow 0.5 ULP, also from
the value rounded to the next wider format, since float64 to float16 often goes through float32. Only what
rounds to an infinity may become one.

CAST to an integer or bool is exact: a float is truncated, an integer wraps, and NaN is true. C++ does not
define the CAST of NaN, or of a float beyond the integer type. `strict` asks for what LiteRT 2.4.1 gives: the
nearer end of the range, and the upper end for NaN. The other profiles take any value for those elements, and
still check their neighbours.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.accuracy import (
    FLOAT32,
    FLOAT64,
    Expected,
    FloatFormat,
    FloatRules,
    Interval,
    Profile,
    hull,
)
from harness.model import Array, Operation
from harness.model.limits import limits_of
from harness.ops.cast import BITCAST, CAST
from harness.reference.registry import COMPLEX_REFERENCES, reference
from harness.reference.shared.complex_operands import COMPLEX_CAST
from harness.reference.shared.results import exact_reference

COMPLEX_REFERENCES[CAST.name] = COMPLEX_CAST


def format_of(dtype: np.dtype[Any], profile: Profile) -> FloatFormat:
    return FLOAT64 if dtype == np.float64 and not profile.narrow else profile.precision(dtype)


@reference(CAST)
def cast(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    source, target = node.inputs[0].dtype, node.output.dtype
    x = np.asarray(inputs[0], np.float64 if source.kind == "f" else np.int64)
    expected = _cast(x, target, profile)
    if source.kind != "f" or profile.strict:
        return expected
    subnormal = format_of(source, profile).is_subnormal(x)
    if not subnormal.any():
        return expected
    return replace(expected, others=(_cast(np.where(subnormal, 0, x), target, profile).interval,))


def _cast(x: Array, target: np.dtype[Any], profile: Profile) -> Expected:
    if target.kind == "f":
        fmt = format_of(target, profile)
        return Expected(
            target, _rounded(x, fmt, profile), FloatRules(fmt, not profile.strict, profile.strict)
        )
    if target.kind == "b":
        return Expected(target, Interval.exactly(np.where(x == 0, 0, 1)))
    low, high = limits_of(target).min, limits_of(target).max
    if x.dtype.kind != "f":
        wrapped = x if target.itemsize == 8 else (x - low) % (high - low + 1) + low
        return Expected(target, Interval.exactly(np.asarray(wrapped, np.int64)))
    whole = np.trunc(x)
    fits = (whole >= low) & (whole < float(high + 1))
    value = np.where(fits, np.where(fits, whole, 0).astype(np.int64), np.where(whole < 0, low, high))
    if profile.strict:
        return Expected(target, Interval.exactly(value))
    # Undefined in C++, and processors do differ: they saturate, wrap, or give the lowest value.
    return Expected(target, Interval(value, np.where(fits, value, low), np.where(fits, value, high)))


def _rounded(x: Array, fmt: FloatFormat, profile: Profile) -> Interval:
    if profile.strict or fmt == FLOAT64:
        return Interval.exactly(np.asarray(_nearest(x, fmt)))
    # A tie may go either way, and the value may have been rounded to the next wider format first.
    wide = x.astype(np.float64)
    readings = [wide, FLOAT32.round(wide)] if fmt.is_narrow else [wide]
    interval = hull(*(Interval.around(each, fmt.ulp(each) / 2) for each in readings))
    # Half a step from the largest number reaches the infinite ones, but rounding does not.
    limit = np.where(np.abs(readings[-1]) < fmt.overflow, fmt.max, np.inf)
    low, high = np.fmin(interval.value, -limit), np.fmax(interval.value, limit)
    return Interval(interval.value, np.maximum(interval.low, low), np.minimum(interval.high, high))


def _nearest(x: Array, fmt: FloatFormat) -> Array:
    """Ties to even, and without a cast that rounds."""
    if x.dtype.kind == "f":
        if fmt == FLOAT64:
            return x
        rounded = np.where(np.isfinite(x), np.rint(x / fmt.ulp(x)) * fmt.ulp(x), x)
    else:  # float64 does not hold every int64, but tells the size of a step
        step = np.maximum(fmt.ulp(x.astype(np.float64)), 1).astype(np.int64)
        steps, rest = np.divmod(x, step)
        rounded = (steps + (2 * rest + steps % 2 > step)).astype(np.float64) * step
    return np.where(np.abs(rounded) > fmt.max, rounded * np.inf, rounded)


@exact_reference(BITCAST)
def bitcast(node: Operation, x: Array) -> Array:
    """The same bytes, least significant first."""
    source, target = node.inputs[0].dtype, node.output.dtype
    values = np.frombuffer(x.astype(source.newbyteorder("<")).tobytes(), target.newbyteorder("<"))
    if source.itemsize > target.itemsize:
        return values.reshape(*x.shape, source.itemsize // target.itemsize)
    return values.reshape(x.shape[:-1] if source.itemsize < target.itemsize else x.shape)

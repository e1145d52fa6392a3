"""What a conversion must give."""

from dataclasses import replace
from typing import Any

import numpy as np

from harness.accuracy.expected import Expected, FloatRules, QuantizedRules, Window, hull
from harness.accuracy.formats import FLOAT16, FLOAT32, FLOAT64, FloatFormat, limits_of
from harness.accuracy.profiles import Profile
from harness.model import Array, Quantization, Tensor
from harness.ops.results import exact, within


def format_of(dtype: np.dtype[Any], profile: Profile) -> FloatFormat:
    return FLOAT64 if dtype == np.float64 and not profile.half else profile.precision(dtype)


def parameters(tensor: Tensor, rank: int) -> tuple[Array, Array]:
    """Scales and zero points that broadcast to the tensor."""
    given = tensor.quantization or Quantization.per_tensor(1)
    along = (-1, *(1,) * (rank - given.axis - 1)) if len(given.scales) > 1 else ()
    return np.reshape(given.scales, along), np.reshape(given.zero_points, along)


def quantized(x: Array, source: Tensor, output: Tensor, profile: Profile) -> Expected:
    real, (scale, zero_point) = x.astype(np.float64), parameters(output, x.ndim)
    if source.dtype.kind == "f":
        eps = profile.precision(source.dtype).eps
    else:
        real, eps = (real - source.zero_point) * source.scale, 0 if profile.strict else FLOAT32.eps
    limits, codes = limits_of(output.dtype), np.asarray(real / scale + zero_point)
    codes = np.where(np.isinf(codes), codes.clip(limits.min, limits.max), codes)
    # The scale or its reciprocal, the product and the sum are each rounded. The usual 1 LSB has half an
    # LSB to spare for that, which is too little only in half precision, and for int32 results above 2^21.
    width = np.maximum(1, 0.5 + 2 * eps * (np.abs(codes) + np.abs(zero_point)))
    # Equal codes in two channels come from different quotients, which may round differently. In fixed point
    # a vector body and its tail may honestly differ near a tie, so only a power of two is held to one answer.
    repeatable = scale.size == 1 and (source.dtype.kind == "f" or np.frexp(source.scale / scale)[0] == 0.5)
    rules = QuantizedRules(int(zero_point.flat[0]), repeatable=bool(repeatable))
    return Expected(output.dtype, Window.around(codes, width), rules)


def dequantized(q: Array, source: Tensor, output: Tensor, profile: Profile) -> Expected:
    fmt, (scale, zero_point) = profile.precision(output.dtype), parameters(source, q.ndim)
    q = q.astype(np.float64)
    real = np.asarray((q - zero_point) * scale)
    # One product. Outside strict also the difference of two, with the scale and q rounded too. Kernels
    # count q and the zero point from 0, or as FakeQuantize does from the lowest value of the type.
    lowest = -8 if source.int4 else limits_of(source.dtype).min
    sizes = (np.abs(q - start) + np.abs(zero_point - start) for start in (0, lowest))
    width = fmt.ulp(real) / 2 if profile.strict else 2 * fmt.eps * fmt.magnitude(scale * np.maximum(*sizes))
    return within(real, width, output, profile)


def scaled(q: Array, scale: Array, lowest: int, output: Tensor, profile: Profile) -> Expected:
    """Without a zero point. A float16 output is rounded twice. Outside strict it is as `dequantized`."""
    fmt, real = profile.precision(output.dtype), np.asarray(q * scale, np.float64)
    width = (fmt.ulp(real) + FLOAT32.ulp(real) * (fmt == FLOAT16)) / 2
    size = scale * (np.abs(np.asarray(q, np.float64) - lowest) - lowest)
    return within(real, width if profile.strict else 2 * fmt.eps * fmt.magnitude(size), output, profile)


def widened(halves: Array, output: Tensor, profile: Profile) -> Expected:
    """Exact, but a subnormal half may flush although float32 holds it as a normal number."""
    x = np.asarray(halves, np.float64)
    expected, subnormal = exact(x, output, profile), FLOAT16.is_subnormal(x)
    if profile.strict or not subnormal.any():
        return expected
    return replace(expected, others=(Window.exactly(np.where(subnormal, 0, x)),))


def cast(x: Array, source: np.dtype[Any], target: np.dtype[Any], profile: Profile) -> Expected:
    x = np.asarray(x, np.float64 if source.kind == "f" else np.int64)
    with np.errstate(all="ignore"):
        expected = _cast(x, target, profile)
        if source.kind != "f" or profile.strict:
            return expected
        subnormal = format_of(source, profile).is_subnormal(x)
        if not subnormal.any():
            return expected
        return replace(expected, others=(_cast(np.where(subnormal, 0, x), target, profile).window,))


def _cast(x: Array, target: np.dtype[Any], profile: Profile) -> Expected:
    if target.kind == "f":
        fmt = format_of(target, profile)
        return Expected(
            target, _rounded(x, fmt, profile), FloatRules(fmt, not profile.strict, profile.strict)
        )
    if target.kind == "b":
        return Expected(target, Window.exactly(np.where(x == 0, 0, 1)))
    low, high = limits_of(target).min, limits_of(target).max
    if x.dtype.kind != "f":
        wrapped = x if target.itemsize == 8 else (x - low) % (high - low + 1) + low
        return Expected(target, Window.exactly(np.asarray(wrapped, np.int64)))
    whole = np.trunc(x)
    fits = (whole >= low) & (whole < float(high + 1))
    value = np.where(fits, np.where(fits, whole, 0).astype(np.int64), np.where(whole < 0, low, high))
    if profile.strict:
        return Expected(target, Window.exactly(value))
    # Undefined in C++, and processors do differ: they saturate, wrap, or give the lowest value.
    return Expected(target, Window(value, np.where(fits, value, low), np.where(fits, value, high)))


def _rounded(x: Array, fmt: FloatFormat, profile: Profile) -> Window:
    if profile.strict or fmt == FLOAT64:
        return Window.exactly(np.asarray(_nearest(x, fmt)))
    # A tie may go either way, and the value may have been rounded to the next wider format first.
    wide = x.astype(np.float64)
    readings = [wide, FLOAT32.round(wide)] if fmt == FLOAT16 else [wide]
    window = hull(*(Window.around(each, fmt.ulp(each) / 2) for each in readings))
    # Half a step from the largest number reaches the infinite ones, but rounding does not.
    limit = np.where(np.abs(readings[-1]) < fmt.overflow, fmt.max, np.inf)
    low, high = np.fmin(window.value, -limit), np.fmax(window.value, limit)
    return Window(window.value, np.maximum(window.low, low), np.minimum(window.high, high))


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


def reinterpreted(x: Array, source: np.dtype[Any], target: np.dtype[Any]) -> Array:
    """The same bytes, least significant first."""
    values = np.frombuffer(x.astype(source.newbyteorder("<")).tobytes(), target.newbyteorder("<"))
    if source.itemsize > target.itemsize:
        return values.reshape(*x.shape, source.itemsize // target.itemsize)
    return values.reshape(x.shape[:-1] if source.itemsize < target.itemsize else x.shape)

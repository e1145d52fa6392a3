"""The loops that bring operands into the types that tiles multiply, and turn their sums into results."""

from functools import cache
from typing import Any

import numba
import numpy as np

from harness.backends.cpu_acc.compiler import Loop, compile_loop, source, target
from harness.backends.cpu_acc.fixed_point import rescale
from harness.backends.cpu_acc.loops import Scalar, flat, loop_name, storage
from harness.backends.cpu_acc.primitives import (
    Number,
    clamp,
    copysign,
    f32,
    f64,
    fabs,
    floor,
    i32,
    i64,
    scalar,
)
from harness.backends.weighted.scaling import IN_DOUBLE, ROUND_ONCE, WIDE_SUM
from harness.model import Array

_F32, _F64, _I16, _I64 = map(np.dtype, ("f4", "f8", "i2", "i8"))
_LOWEST, _HIGHEST = -(1 << 31), (1 << 31) - 1
SHIFT_RIGHT = -1  # ROUND_TWICE where every shift is to the right, so that one sum holds both roundings
_TINY = float(np.finfo(np.float32).tiny)


@cache
def _widen_loop(dtype: np.dtype[Any]) -> Loop:
    stored, load, _ = storage(dtype)

    def loop(x: Array, zero_point: int, out: Array) -> None:
        for i in range(x.size):
            out[i] = load(x[i]) - np.int16(zero_point)

    return compile_loop(
        loop, f"widen_{dtype}", source(stored), numba.int64, target(_F32 if dtype.kind == "f" else _I16)
    )


def _room(shape: tuple[int, ...], dtype: np.dtype[Any], size: int) -> Array:
    """With one more element behind it, because a tile reads integers in pairs."""
    return np.empty(size + 1, dtype)[:size].reshape(shape)


def widened(x: Array, zero_point: int = 0) -> Array:
    """Floats as float32, and integers as int16 less their zero point."""
    if x.dtype == np.float32:
        return x
    out = _room(x.shape, _F32 if x.dtype.kind == "f" else _I16, x.size)
    _widen_loop(x.dtype)(flat(x), zero_point, out.ravel())
    return out


@cache
def _finite_loop() -> Loop:
    def loop(x: Array, out: Array) -> None:
        found = True
        for i in range(x.size):
            found &= fabs(x[i]) < f32(np.inf)
        out[0] = found

    return compile_loop(loop, "all_finite", source(_F32), target(np.dtype(bool)))


def all_finite(x: Array) -> bool:
    _finite_loop()(x.ravel("K"), out := np.empty(1, bool))
    return bool(out[0])


@scalar
def _round_half_away(x: Number) -> Number:
    return copysign(floor(fabs(f64(x)) + 0.5), f64(x))


@cache
def _quantize_loop() -> Loop:
    def loop(units: Array, asymmetric: bool, codes: Array, steps: Array) -> None:
        for unit in range(len(units)):
            x, out, low, high, finite = units[unit], codes[unit], f32(0), f32(0), True
            for i in range(x.size):
                low, high = x[i] if x[i] < low else low, x[i] if x[i] > high else high
                finite &= fabs(x[i]) < f32(np.inf)
            if not finite:
                out[:], steps[unit] = 0, np.nan
                continue
            if asymmetric:
                exact = max((f64(high) - f64(low)) / 255, _TINY)
                from_low = 128 - low / exact < 127 + high / exact  # the end that float64 knows better
                zero = clamp(
                    _round_half_away(-128 - low / exact if from_low else 127 - high / exact), -128.0, 127.0
                )
                steps[unit], gain = exact, f32(1) / f32(exact)
            else:
                reach = max(high, -low, f32(127 * _TINY))
                zero, steps[unit], gain = 0.0, reach / f32(127), f32(127) / reach
            for i in range(x.size):
                out[i] = clamp(_round_half_away(f32(zero) + x[i] * gain), -128.0, 127.0) - zero

    return compile_loop(loop, "quantize_units", source(_F32, 2), numba.bool_, target(_I16, 2), target(_F32))


def quantized(x: Array, units: int, asymmetric: bool) -> tuple[Array, Array]:
    """Codes less their zero point, and the step of each equal part. It rounds wherever TFLite does."""
    codes, steps, shape = _room(x.shape, _I16, x.size), np.empty(units, _F32), (units, x.size // units)
    _quantize_loop()(x.reshape(shape), asymmetric, codes.reshape(shape), steps)
    return codes, steps


@cache
def dequantize_loop(dtype: np.dtype[Any]) -> Loop:
    """`steps` is (input images, 1 or `pixels`), and `sums` starts at the pixel `first` of the output."""

    def loop(
        sums: Array,
        steps: Array,
        scales: Array,
        bias: Array,
        pairs: Array,
        pixels: int,
        first: int,
        out: Array,
    ) -> None:
        image, pixel = divmod(first, pixels)
        for row in range(len(out)):
            step = steps[pairs[image, 0], min(pixel, steps.shape[1] - 1)]
            for channel in range(out.shape[1]):
                out[row, channel] = f32(sums[row, channel]) * (step * scales[channel]) + bias[channel]
            image, pixel = (image + 1, 0) if pixel + 1 == pixels else (image, pixel + 1)

    arrays = source(dtype, 2), source(_F32, 2), source(_F32), source(_F32), source(_I64, 2)
    return compile_loop(loop, f"dequantize_sums_{dtype}", *arrays, numba.int64, numba.int64, target(_F32, 2))


@cache
def activate_loop(finish: Scalar, dtype: np.dtype[Any], constants_type: Any) -> Loop:
    stored, _, store = storage(dtype)

    def loop(sums: Array, constants: Any, out: Array) -> None:
        for i in range(out.size):
            out[i] = store(finish(sums[i], constants))

    return compile_loop(
        loop, f"activate_{loop_name(finish, dtype)}", source(_F32), constants_type, target(stored)
    )


@cache
def requantize_loop(dtype: np.dtype[Any], result: np.dtype[Any]) -> Loop:
    """The four arrays after the sums have one length, which is a multiple of the channels."""

    def loop(
        sums: Array, bias: Array, factors: Array, multipliers: Array, shifts: Array,
        method: int, zero: int, low: int, high: int, table: Array, out: Array,
    ) -> None:  # fmt: skip
        for start in range(0, out.size, bias.size):
            given, run = sums[start:], out[start : start + bias.size]
            if method == IN_DOUBLE:
                for i in range(run.size):
                    nearest = _round_half_away(f64(given[i] + bias[i]) * factors[i])
                    run[i] = i32(clamp(nearest + zero, f64(low), f64(high)))
            elif method == ROUND_ONCE:
                for i in range(run.size):
                    product = clamp(given[i] + bias[i], -WIDE_SUM, WIDE_SUM) * multipliers[i]
                    run[i] = clamp(((product + (1 << shifts[i] >> 1)) >> shifts[i]) + zero, low, high)
            elif method == SHIFT_RIGHT:
                for i in range(run.size):
                    total, right = i64(i32(clamp(given[i] + bias[i], _LOWEST, _HIGHEST))), -shifts[i] & 31
                    both = (1 << 30) + (1 << 30 << right) + (total >> 63 << 31)
                    steps = i32((total * i64(i32(multipliers[i])) + both) >> 31 + right)
                    run[i] = clamp(i32(steps + zero), i32(low), i32(high))
            else:
                for i in range(run.size):
                    total = clamp(given[i] + bias[i], _LOWEST, _HIGHEST)
                    run[i] = clamp(rescale(total, multipliers[i], shifts[i]) + zero, low, high)
            for i in range(run.size if table.size else 0):
                run[i] = table[run[i]]

    arrays = source(dtype), source(_I64), source(_F64), source(_I64), source(_I64)
    return compile_loop(
        loop, f"requantize_{dtype}_{result}", *arrays, *[numba.int64] * 4, source(result), target(result)
    )


@cache
def _bias_loop() -> Loop:
    def loop(bias: Array) -> None:
        for i in range(bias.size):
            bias[i] = clamp(bias[i], -WIDE_SUM, WIDE_SUM)

    return compile_loop(loop, "saturate_bias", target(_I64))


def repeated_bias(bias: Array, length: int) -> Array:
    """In int64, and small enough that adding a sum cannot overflow."""
    _bias_loop()(out := np.resize(bias, length).astype(_I64))
    return out

"""The loops that bring operands into the types that tiles multiply, and turn their sums into results."""

from functools import cache
from typing import Any

import numba
import numpy as np

from harness.backends.convolution.layout import ConvolutionLayout
from harness.backends.convolution.scaling import IN_DOUBLE, ROUND_ONCE, WIDE_SUM, Scaling
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel, source, target
from harness.backends.cpu_acc.jit.primitives import (
    Number,
    bits32,
    clamp,
    elementwise,
    f32,
    f64,
    from_bits32,
    i32,
    nearest,
    round_half_away,
    scalar,
    u64,
)
from harness.backends.cpu_acc.kernels import loops
from harness.backends.cpu_acc.kernels.casts import caster
from harness.backends.cpu_acc.kernels.fixed_point import rescale
from harness.backends.cpu_acc.runtime.memory import allocate, allocate_aligned, as_constant
from harness.model import Array

_F32, _F64, _U8, _I16, _I64 = map(np.dtype, ("f4", "f8", "u1", "i2", "i8"))
_LOWEST, _HIGHEST = -(1 << 31), (1 << 31) - 1
_TINY = float(np.finfo(np.float32).tiny)
_RUN = 256  # sums that one pass over the channels' constants takes at least, so that it vectorizes
u32: Any = np.uint32


@scalar
def centred(x: Number, zero_point: Number) -> Number:
    return x - zero_point


def widened(backend: CpuAcc, x: Array, zero_point: int = 0) -> Array:
    """Converts floats to float32, and integers to int16 less their zero point, which tiles read in pairs."""
    if x.dtype == np.float32:
        return x
    if x.dtype.kind == "f":
        return caster(backend, x.dtype, _F32)(x)
    return loops.unary(backend, centred, x.dtype, zero_point, result_dtype=_I16)(
        x, allocate_aligned(x.shape, _I16)
    )


@scalar
def from_lowest(x: Number, _: None) -> Number:
    return x + 128


def unsigned(backend: CpuAcc, x: Array) -> Array:
    """Converts int8 to uint8 by adding 128. Tiles read those four at a time."""
    return loops.unary(backend, from_lowest, x.dtype, None, result_dtype=_U8)(
        x, allocate_aligned(x.shape, _U8)
    )


@scalar
def quantization_of(x: Array, asymmetric: bool) -> tuple[Number, Number, Number]:
    """Returns the zero point, the inverse scale and the scale for x. The last is NaN unless x is finite."""
    # Positive floats are in the order of their bits as signed numbers; negative ones, as unsigned.
    above, below = i32(0), u32(1 << 31)
    for i in range(x.size):
        above, below = max(above, bits32(x[i])), max(below, u32(bits32(x[i])))
    low, high = from_bits32(i32(below)), from_bits32(above)
    if not (-low < f32(np.inf) and high < f32(np.inf)):
        return f32(0), f32(0), f32(np.nan)
    if not asymmetric:
        reach = max(high, -low, f32(127 * _TINY))
        return f32(0), f32(127) / reach, reach / f32(127)
    exact = max((f64(high) - f64(low)) / 255, _TINY)
    from_low = 128 - low / exact < 127 + high / exact  # the end that float64 knows better
    zero = clamp(round_half_away(-128 - low / exact if from_low else 127 - high / exact), -128.0, 127.0)
    return f32(zero), f32(1) / f32(exact), f32(exact)


@cache
def _quantize_loop() -> Loop:
    def loop(start: int, stop: int, units: Array, asymmetric: bool, codes: Array, steps: Array) -> None:
        elementwise()
        for unit in range(start, stop):
            x, out = units[unit], codes[unit]
            zero, gain, steps[unit] = quantization_of(x, asymmetric)
            if gain == 0:
                out[:] = 0
                continue
            for i in range(x.size):
                out[i] = nearest(clamp(zero + x[i] * gain, f32(-128), f32(127))) - i32(zero)

    return compile_parallel(
        loop, "quantize_units", source(_F32, 2), numba.bool_, target(_I16, 2), target(_F32)
    )


def quantized(backend: CpuAcc, x: Array, units: int, asymmetric: bool) -> tuple[Array, Array]:
    """Quantizes `units` equal parts of x, each with its own scale, and rounds wherever TFLite does.

    It returns the quantized values less their zero point, and the scales.
    """
    codes, steps, shape = allocate_aligned(x.shape, _I16), allocate(units, _F32), (units, x.size // units)
    backend.parallel_for(
        _quantize_loop(), units, x.size, x.reshape(shape), asymmetric, codes.reshape(shape), steps
    )
    return codes, steps


@cache
def _dequantize_loop(dtype: np.dtype[Any]) -> Loop:
    def loop(
        start: int, stop: int, sums: Array, steps: Array, scales: Array, bias: Array, pairs: Array, out: Array
    ) -> None:
        elementwise()
        pixels = len(out) // len(pairs)
        image, pixel = start // pixels, start % pixels
        for row in range(u64(start), u64(stop)):
            step = steps[pairs[image, 0], min(pixel, steps.shape[1] - 1)]
            for channel in range(out.shape[1]):
                out[row, channel] = f32(sums[row, channel]) * (step * scales[channel]) + bias[channel]
            image, pixel = (image + 1, 0) if pixel + 1 == pixels else (image, pixel + 1)

    arrays = source(dtype, 2), source(_F32, 2), source(_F32), source(_F32), source(_I64, 2)
    return compile_parallel(loop, "dequantize_sums", *arrays, target(_F32, 2))


def dequantized(
    backend: CpuAcc, layout: ConvolutionLayout, sums: Array, steps: Array, scales: Array, bias: Array | None
) -> Array:
    """Scales integer sums to float32 and adds the bias. `steps` is (input images, 1 or their pixels)."""
    y, offset = allocate(sums.shape, _F32), as_constant(np.zeros_like(scales)) if bias is None else bias
    backend.parallel_for(
        _dequantize_loop(sums.dtype),
        len(y),
        y.size,
        sums,
        steps,
        scales,
        offset,
        as_constant(layout.pairs),
        y,
    )
    return y


@cache
def _requantize_loop(dtype: np.dtype[Any], result: np.dtype[Any]) -> Loop:
    def loop(
        start: int, stop: int, sums: Array, bias: Array, factors: Array, multipliers: Array, shifts: Array,
        method: int, zero: int, low: int, high: int, out: Array,
    ) -> None:  # fmt: skip
        elementwise()
        for first in range(start * bias.size, stop * bias.size, bias.size):
            at, count = u64(first), u64(min(bias.size, out.size - first))
            if method == IN_DOUBLE:
                for i in range(count):
                    steps = round_half_away(f64(sums[at + i] + bias[i]) * factors[i])
                    out[at + i] = i32(clamp(steps + zero, f64(low), f64(high)))
            elif method == ROUND_ONCE:
                for i in range(count):
                    product = clamp(sums[at + i] + bias[i], -WIDE_SUM, WIDE_SUM) * multipliers[i]
                    out[at + i] = clamp(((product + (1 << shifts[i] >> 1)) >> shifts[i]) + zero, low, high)
            else:
                for i in range(count):
                    total = clamp(sums[at + i] + bias[i], _LOWEST, _HIGHEST)
                    out[at + i] = clamp(rescale(total, multipliers[i], shifts[i]) + zero, low, high)

    arrays = source(dtype), source(_I64), source(_F64), source(_I64), source(_I64)
    return compile_parallel(loop, "requantize_sums", *arrays, *[numba.int64] * 4, target(result))


def repeated_bias(bias: Array, length: int) -> Array:
    """Repeats the bias as int64, clipped so that adding a sum cannot overflow."""
    return np.resize(bias.astype(_I64).clip(-WIDE_SUM, WIDE_SUM), length)


def repeated(channels: int, bias: Array, k: Scaling) -> list[Array]:
    """Returns each channel's constants for `requantized`, repeated until a loop over them vectorizes."""
    length = -(-_RUN // channels) * channels
    constants = (np.resize(each, length) for each in (k.factors, k.multipliers, k.shifts))
    return [as_constant(each) for each in (repeated_bias(bias, length), *constants)]


def requantized(
    backend: CpuAcc, sums: Array, constants: list[Array], k: Scaling, dtype: np.dtype[Any]
) -> Array:
    """Requantizes sums. The result is unsigned, of the dtype's size, so that one loop serves both signs."""
    y = allocate(sums.size, f"u{dtype.itemsize}")
    loop, runs = _requantize_loop(sums.dtype, y.dtype), -(-y.size // constants[0].size)
    backend.parallel_for(
        loop, runs, 2 * y.size, sums.ravel(), *constants, k.method, k.zero_point, k.low, k.high, y
    )
    return y

"""FULLY_CONNECTED with a float32 input and constant int8, int4 or int2 weights, as language models have it.

Each row of the input is quantized to 8 bits, and the weights stay as narrow as the processor can multiply
them, because one row's time is that of reading them. With blockwise weights each 32 inputs get a scale of
their own, because a language model has a few inputs that are hundreds of times as large as the others.
"""

from functools import cache, partial
from typing import NamedTuple

import numba
import numpy as np

from harness.backends.convolution import scaling
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.argument_packing import ADDRESS
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel, source, target
from harness.backends.cpu_acc.jit.lanes import HAS_AVX2
from harness.backends.cpu_acc.jit.primitives import bits32, elementwise, f32, from_bits32, i32, i64
from harness.backends.cpu_acc.jit.staging import staged
from harness.backends.cpu_acc.kernels import dynamic_range_tile as tile
from harness.backends.cpu_acc.kernels import loops, unary
from harness.backends.cpu_acc.kernels.convolution_operands import quantization_of
from harness.backends.cpu_acc.kernels.dynamic_range_tile import GROUP, Panel, Rows, WeightFormat
from harness.backends.cpu_acc.runtime.memory import LINE, allocate, allocate_aligned, as_constant
from harness.delegate import Kernel
from harness.model import Array, Operation, Tensor
from harness.model.blocks import block_length, per_block
from harness.ops.matmul import fully_connected

_FLOAT32, _INT32 = np.dtype(np.float32), np.dtype(np.int32)
_ROWS = numba.types.NamedUniTuple(numba.int64, len(Rows._fields), Rows)
_DEEPEST = (1 << 31) // (255 * 255)  # then no sum overflows
_BLOCK = 192  # rows that share a panel of weights while both are in the cache
_TOGETHER = 4  # rows whose scales are found first, so that their divisions overlap
_FEW = 2  # so many rows are quicker one by one than in a whole tile
_PRODUCTS_PER_ELEMENT = 64  # these take about as long as an element of EXP, and so do 8 bytes from memory


class _Packed(NamedTuple):
    """Holds the arrays that `Panel` points into. Each is padded to whole panels."""

    weights: Array  # (panels, steps, channels, bytes of a lane)
    block_scales: Array  # (panels, groups, channels)
    scales: Array
    weight_sums: Array


def takes(node: Operation) -> bool:
    """Tells whether `prepare` can run the node. The convolutions' tiles run the rarer formats."""
    if node.op != "FULLY_CONNECTED" or node.type != "float32":
        return False
    weights = node.inputs[1]
    if weights.data is None or weights.dtype != np.int8 or len(weights.shape) != 2:
        return False
    if blocks := weights.blocks:
        is_plain = blocks.scales.dtype == np.float16 and not blocks.zero_points
        return is_plain and weights.data.size > 0 and block_length(weights) % GROUP == 0
    return weights.data.size > 0 and weights.shape[1] < _DEEPEST and not scaling.zero_points(node)[1]


def _padded(values: Array, *shape: int) -> Array:
    if values.shape == shape:
        return np.ascontiguousarray(values)
    padded = np.zeros(shape, values.dtype)
    padded[tuple(map(slice, values.shape))] = values
    return padded


def _in_panels(values: Array, width: int) -> Array:
    """Rearranges (channels, steps) as (panels, steps, channels of a panel)."""
    arranged = values.reshape(-1, width, values.shape[1]).swapaxes(1, 2)
    panels = allocate_aligned(arranged.shape, values.dtype)
    panels[...] = arranged
    return panels


def _pack(weights: Tensor, scales: Array, form: WeightFormat) -> _Packed:
    assert weights.data is not None
    channels, groups = -(-weights.shape[0] // form.width) * form.width, -(-weights.shape[1] // GROUP)
    codes = _padded(weights.data, channels, groups * GROUP)
    steps = (codes.view(np.uint8) + np.uint8(form.offset)).view(f"u{form.per_lane}")
    if form.bits == 4:  # one step in the low halves of the bytes, and the next in the high halves
        steps = steps[:, ::2] | steps[:, 1::2] << 4
    block_scales, sums = np.empty(0, np.float16), np.empty(0, _INT32)
    if weights.blocks:
        per_group = per_block(weights.blocks.scales, weights).repeat(block_length(weights) // GROUP, 1)
        block_scales = _in_panels(_padded(per_group, channels, groups), form.width)
    else:
        sums = codes.sum(1, _INT32)
    arrays = _in_panels(steps, form.width), block_scales, np.resize(scales.astype(_FLOAT32), channels), sums
    return _Packed(*map(as_constant, arrays))


@cache
def _quantize_loop(form: WeightFormat) -> Loop:
    quantize = staged(partial(tile.quantize, form))

    def loop(start: int, stop: int, x: Array, asymmetric: bool, out: Array, rows: Rows) -> None:
        elementwise()
        for first in range(start, stop, _TOGETHER):
            for row in range(first, min(first + _TOGETHER, stop)):
                zero, gain, scale = quantization_of(x[row], asymmetric)
                out[row, 0], out[row, 1], out[row, 2] = bits32(scale), i32(zero), bits32(gain)
            for row in range(first, min(first + _TOGETHER, stop)):  # the first record replaces the gain
                zero, gain = f32(out[row, 1]), from_bits32(out[row, 2])
                quantize(i64(x[row].ctypes.data), x.shape[1], zero, gain, i64(out[row].ctypes.data), rows)

    name = f"quantize_rows_{form.bits}_{form.blockwise}"
    return compile_parallel(loop, name, source(_FLOAT32, 2), numba.bool_, target(_INT32, 2), _ROWS)


@cache
def _multiply_loop(form: WeightFormat) -> Loop:
    multiply = staged(partial(tile.multiply, form))
    height, width, group_size = form.rows, form.width, form.group_size

    def loop(
        start: int, stop: int, x: int, weights: int, block_scales: int, scales: int, sums: int, bias: int,
        out: Array, rows: Rows, low: float, high: float,
    ) -> None:  # fmt: skip
        """Computes a range of units. A unit is one panel of weights on one block of rows."""
        elementwise()
        panels = (out.shape[1] + width - 1) // width
        for unit in range(start, stop):
            row, number = unit // panels * _BLOCK, unit % panels
            end, first, group = min(row + _BLOCK, len(out)), number * width, number * rows.groups
            own = weights + group * group_size, block_scales + group * width * 2
            panel = Panel(*own, scales + first * 4, sums + first * 4, bias + first * 4, out.shape[1] - first)
            while row < end:
                count = min(end - row, height) if end - row > _FEW else 1
                to = i64(out.ctypes.data) + row * rows.out_pitch + first * 4
                multiply(x + row * rows.pitch, count, row % _BLOCK // height, panel, rows, to, low, high)
                row += count

    name = f"dynamic_range_{form.bits}_{form.blockwise}"
    return compile_parallel(loop, name, *[ADDRESS] * 6, target(_FLOAT32, 2), _ROWS, *[numba.float32] * 2)


def prepare(backend: CpuAcc, node: Operation) -> Kernel:
    weights = node.inputs[1]
    form = WeightFormat(4 if weights.bits and HAS_AVX2 else 8, bool(weights.blocks))
    packed, (channels, depth) = _pack(weights, scaling.weight_scales(node), form), weights.shape
    quantize, multiply, groups = _quantize_loop(form), _multiply_loop(form), -(-depth // GROUP)
    codes_at = -(-(tile.START + tile.RECORD * (groups if form.blockwise else 1)) // LINE) * LINE
    rows = Rows(codes_at + groups * GROUP * np.dtype(form.codes).itemsize, codes_at, groups, 4 * channels)
    asymmetric = not form.blockwise and scaling.quantizes_asymmetrically(node, 1)
    function, limits = unary.activation(backend, node)
    activate = None
    if function is not unary.clamp:
        activate, limits = loops.unary(backend, function, _FLOAT32, limits), (-np.inf, np.inf)
    no_bias = as_constant(np.zeros(channels, _FLOAT32))

    def kernel(x: Array, stored: Array, bias: Array | None = None) -> Array:
        bias = no_bias if bias is None else bias
        if (bias.dtype, bias.size) != (_FLOAT32, channels):
            raise TypeError(f"a bias of {bias.dtype}{bias.shape} does not fit {channels} channels")
        y, count = allocate(fully_connected(node, x.shape, stored.shape), _FLOAT32), x.size // depth
        codes = allocate_aligned((count, rows.pitch // 4), _INT32)
        backend.parallel_for(quantize, count, x.size, x.reshape(count, depth), asymmetric, codes, rows)
        units = -(-count // _BLOCK) * len(packed.weights)
        cost = y.size * depth / _PRODUCTS_PER_ELEMENT + packed.weights.nbytes / 8
        backend.parallel_for(
            multiply, units, cost, codes, *packed, bias, y.reshape(count, channels), rows, *limits
        )
        return activate(y, y) if activate else y

    return kernel

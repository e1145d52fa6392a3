"""Loops over the tiles of a convolution or a matrix product."""

from functools import cache, partial

import numba
import numpy as np

from harness.backends.convolution.layout import ConvolutionLayout
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.argument_packing import ADDRESS
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel, source
from harness.backends.cpu_acc.jit.primitives import i64
from harness.backends.cpu_acc.jit.staging import staged
from harness.backends.cpu_acc.kernels import convolution_tile, output_stage
from harness.backends.cpu_acc.kernels.convolution_tiling import COLUMNS, ROWS, tiling
from harness.backends.cpu_acc.kernels.convolution_types import Channels, TapSteps, TileTypes
from harness.backends.cpu_acc.kernels.output_stage import OutputStage
from harness.backends.cpu_acc.kernels.weight_packing import Panels
from harness.backends.cpu_acc.runtime.memory import allocate, as_constant
from harness.model import Array

# A block of tiles shares a panel of weights, while both that and the block's input are in the cache.
_SHORT_BLOCK, _LONG_BLOCK, _BLOCK_BYTES = 8, 32, 1 << 17
_PRODUCTS_PER_ELEMENT = 24  # these take about as long as an element of EXP; depthwise, a quarter of them
_NONE = as_constant(np.empty(0, np.float32))
_INT = numba.int64
_TRIPLE = numba.types.UniTuple(_INT, 3)
_TAP_STEPS = numba.types.NamedTuple((_TRIPLE, _TRIPLE, *[_INT] * 4), TapSteps)


@cache
def loop_for(kind: TileTypes) -> Loop:
    is_depthwise = kind.depthwise
    result_size, sum_size = np.dtype(kind.result).itemsize, np.dtype(kind.sums).itemsize
    dense = staged(partial(convolution_tile.dense, kind))
    depthwise = staged(partial(convolution_tile.depthwise, kind))

    def loop(
        start: int, stop: int, x: int, weights: int, bias: int, out: int, table: int, pairs: Array,
        counts: tuple[int, ...], strides: tuple[int, ...], walk: TapSteps, stage: OutputStage,
        residual: Array, slopes: Array,
    ) -> None:  # fmt: skip
        """Computes a range of units. A unit is one panel of weights on one block of an image's tiles."""
        tile_count, block, groups, panels, width, wide, zero_point = counts
        x_image, x_group, matrix, panel_size, out_image = strides
        blocks = (tile_count + block - 1) // block
        image, first = start // (blocks * groups * panels), start // (groups * panels) % blocks * block
        group, panel = start // panels % groups, start % panels
        to_residual = i64(residual.ctypes.data) - out if residual.size else 0
        for _ in range(start, stop):
            channel = group * width + panel * wide
            own_x = x + pairs[image, 0] * x_image + group * x_group
            own = weights + pairs[image, 1] * matrix + (group * panels + panel) * panel_size
            own_slopes = i64(slopes.ctypes.data) + channel * 4 if slopes.size else 0
            channels = Channels(bias + channel * sum_size, groups * width * sum_size, own_slopes, to_residual)
            tile, to = table + first * (8 * COLUMNS), out + image * out_image + channel * result_size
            if is_depthwise:
                depthwise(tile, own_x, own, channels, to, width, walk, stage, panel_size, zero_point)
            else:
                tiles, count = min(block, tile_count - first), min(wide, width - panel * wide)
                ahead = panel_size if panel + 1 < panels else 0
                dense(tile, tiles, own_x, own, channels, to, count, walk, stage, ahead)
            panel += 1
            if panel == panels:
                panel, group = 0, group + 1
                if group == groups:
                    group, first = 0, first + block
                    if first >= tile_count:
                        first, image = 0, image + 1

    numbers = numba.types.UniTuple(_INT, 7), numba.types.UniTuple(_INT, 5), _TAP_STEPS
    stage = output_stage.numba_type(kind.sums == "float32")
    name = "_".join(["tiles", *map(str, kind)])
    arrays, fused = (*[ADDRESS] * 5, source(np.dtype(np.int64), 2)), [source(_NONE.dtype)] * 2
    return compile_parallel(loop, name, *arrays, *numbers, stage, *fused)


def _blocks(backend: CpuAcc, tiles: int, pitch: int, weight_bytes: int) -> int:
    """Returns the number of blocks for an image's tiles. `pitch` is the bytes of an input pixel."""
    fewest = -(-tiles // max(min(_BLOCK_BYTES // max(ROWS * pitch, 1), _LONG_BLOCK), _SHORT_BLOCK))
    if backend.threads == 1:
        return fewest
    # A thread that gets the same pixels in every layer finds them in its own cache. But if few pixels meet
    # many weights, it is better that each thread reads only some of the weights.
    if weight_bytes <= _BLOCK_BYTES:
        return max(fewest, min(tiles, 8 * backend.threads))
    return 2 * -(-tiles // (2 * _SHORT_BLOCK)) if tiles > _SHORT_BLOCK else 1


def sums_of(
    backend: CpuAcc, layout: ConvolutionLayout, x: Array, panels: Panels, bias: Array | None = None,
    finish: tuple[int, float, float] = (0, 0, 0), zero_point: int = 0, residual: Array | None = None,
    slopes: Array | None = None,
) -> Array:  # fmt: skip
    """Returns the tiles' results as (pixels, channels).

    `finish` holds the output's zero point and limits, and `zero_point` is the input's. `fusion.Epilogue`
    describes the rest.
    """
    weights, kind = panels
    if bias is None:
        bias = as_constant(np.zeros(layout.channels, kind.sums))
    if (
        x.dtype != kind.x
        or bias.dtype != kind.sums
        or (x.shape, bias.shape[-1]) != (layout.input, layout.channels)
    ):
        raise TypeError(f"{x.dtype}{x.shape} and {bias.dtype}{bias.shape} do not fit {kind} and {layout}")
    y = allocate((len(layout.pairs) * layout.pixels, layout.channels), kind.result)
    _, groups, count, _, steps, wide, per_step = weights.shape
    pitch, row = x.shape[-1] * x.itemsize, wide * per_step * weights.itemsize
    table, input_steps, tap_steps = tiling(layout, pitch, layout.channels * y.itemsize)
    tap = steps * row
    joined = input_steps[2] == steps * per_step * x.itemsize and tap_steps[2] == 1
    walk = TapSteps(input_steps, tap_steps, tap, steps, row, int(joined))
    blocks = _blocks(backend, len(table), pitch, weights.nbytes)
    block, count = (1, 1) if kind.depthwise else (-(-len(table) // blocks), count)
    counts = len(table), block, groups, count, layout.channels // groups, wide, zero_point
    strides = (
        x.nbytes // len(x), layout.depth * x.itemsize, weights.nbytes // len(weights), layout.taps * tap,
        y.nbytes // len(layout.pairs),
    )  # fmt: skip
    units = len(layout.pairs) * -(-len(table) // block) * groups * count
    cost = y.size * (0.25 + layout.taps * layout.depth * (4 if kind.depthwise else 1) / _PRODUCTS_PER_ELEMENT)
    arguments = x, weights, bias, y, table, as_constant(layout.pairs), counts, strides, walk
    fused = (
        _NONE if each is None else each.reshape(size)
        for each, size in ((residual, y.size), (slopes, layout.channels))
    )
    backend.parallel_for(loop_for(kind), units, cost, *arguments, OutputStage(*finish), *fused)
    return y

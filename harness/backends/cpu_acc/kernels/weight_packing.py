"""Packs weights in the order in which tiles read them. A panel holds those of one tile's output channels."""

from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np

from harness.backends.convolution.layout import ConvolutionLayout
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_parallel, source, target
from harness.backends.cpu_acc.jit.lanes import LANES
from harness.backends.cpu_acc.jit.primitives import u64
from harness.backends.cpu_acc.kernels.convolution_types import TileTypes
from harness.backends.cpu_acc.runtime.memory import allocate_aligned, as_constant
from harness.model import Array

_LARGE = 1 << 12  # weights, from which several launches that move vectors beat one that moves numbers


class Panels(NamedTuple):
    """Holds weights as (matrices, groups, panels, taps, steps, channels, numbers per step), padded with 0."""

    values: Array
    kind: TileTypes


def is_depthwise(layout: ConvolutionLayout) -> bool:
    return layout.depth == 1 and layout.groups == layout.channels > 1


@cache
def _pack_loop(dtype: np.dtype[Any], per_step: int) -> Loop:
    def loop(start: int, stop: int, weights: Array, strides: Any, depth: int, width: int, out: Array) -> None:
        _, groups, panels, taps, steps, lanes, _ = out.shape
        for unit in range(start, stop):
            matrix, group, panel = unit // (groups * panels), unit // panels % groups, unit % panels
            first = matrix * strides[0] + (group * width + panel * lanes) * strides[3]
            for tap in range(taps):
                for k in range(steps * per_step):
                    row = out[matrix, group, panel, tap, k // per_step]
                    at = first + tap * strides[1] + k * strides[2]
                    count = width - panel * lanes if k < depth else 0
                    for lane in range(lanes):
                        row[lane, k % per_step] = weights[u64(at + lane * strides[3])] if lane < count else 0

    sizes = numba.types.UniTuple(numba.int64, 4), numba.int64, numba.int64
    return compile_parallel(loop, f"pack_{per_step}", source(dtype), *sizes, target(dtype, 7))


def _copy_in_vectors(backend: CpuAcc, weights: Array, out: Array) -> None:
    """Does what `_pack_loop` does, into a view whose last two axes are the panels and their channels."""
    *leading, _, width = out.shape
    whole, rest = divmod(weights.shape[-1], width)
    backend._copy(out[..., :whole, :], weights[..., : whole * width].reshape(*leading, whole, width))
    if rest:
        backend._copy(out[..., whole, :rest], weights[..., whole * width :])
        backend._copy(out[..., whole, rest:], as_constant(np.zeros((), out.dtype)))


def panels_of(backend: CpuAcc, layout: ConvolutionLayout, weights: Array, kind: TileTypes) -> Panels:
    """Packs weights of shape (matrices, taps, depth, channels), which may be a transposed view."""
    groups, per_step = 1 if kind.depthwise else layout.groups, kind.per_lane
    vectors = -(-layout.channels // groups // LANES)
    count = -(-vectors // kind.vectors)
    wide = -(-vectors // count)  # four vectors are two and two, not three and one
    shape = len(weights), groups, count, layout.taps, -(-layout.depth // per_step), wide * LANES, per_step
    values = allocate_aligned(shape, weights.dtype)
    if per_step == groups == 1 and weights.size >= _LARGE:
        _copy_in_vectors(backend, weights, np.moveaxis(values[:, 0, ..., 0], 1, 3))
        return Panels(values, kind)
    strides = tuple(step // weights.itemsize for step in weights.strides)
    arguments = weights.ravel("K"), strides, layout.depth, layout.channels // groups, values
    backend.parallel_for(
        _pack_loop(weights.dtype, per_step), len(weights) * groups * count, values.size, *arguments
    )
    return Panels(values, kind)

"""Computes one tile of a convolution: a few pixels by a few vectors of channels, summed in registers.

This is staged code. A dense tile multiplies each input number by a row of weights. A depthwise tile
multiplies each channel by its own weight.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.lanes import HAS_AVX512, LANES
from harness.backends.cpu_acc.jit.staging import Value, Variable, repeat, switch_on_size
from harness.backends.cpu_acc.kernels.convolution_tiling import COUNT, FIRST_TAP, READS, ROWS, TAPS, WRITES

_HEIGHTS = 1, ROWS // 2, ROWS  # a tile with few pixels has code of its own


class TileTypes(NamedTuple):
    """Names a tile's dtypes. A narrow result is requantized; any other is the sum, clamped if a float."""

    x: str
    sums: str
    result: str
    depthwise: bool

    @property
    def weights(self) -> str:
        """Names the dtype of one lane of weights, which holds `per_lane` of them."""
        return "int16" if self.sums == "int64" else self.sums

    @property
    def per_lane(self) -> int:
        """Counts the products that a lane adds at once: four of bytes, two of int16, or one."""
        return 1 if self.sums != "int32" else 4 if self.x == "uint8" and not self.depthwise else 2

    @property
    def vectors(self) -> int:
        """Counts the vectors in the longest row whose sums and weights fit in registers."""
        return 1 if self.depthwise or self.sums == "int64" else 3 if HAS_AVX512 else 2


class TapSteps(NamedTuple):
    """Says how a tile steps from tap to tap, a tap being a position in the filter. Distances are in bytes."""

    input_steps: Any
    tap_steps: Any  # in taps
    tap: Any  # the weights of one tap of one panel
    steps: Any  # along the depth of a tap
    row: Any  # the weights of one step
    joined: Any  # 1 if the taps along the last axis follow each other in the input, so that they are one run


class OutputStage(NamedTuple):
    """Holds what turns sums into results.

    For integers, three rows of `channels` int32 follow the bias: multipliers, left shifts and right shifts.
    With VNNI each tap then has a row, which takes the input's zero point out of its sum.
    """

    channels: Any
    zero_point: Any
    low: Any
    high: Any


def _size(dtype: str) -> int:
    return np.dtype(dtype).itemsize


def _field(tile: Value, column: int) -> Value:
    return lanes.number(tile + 8 * column)


def _taps(tile: Value, weights: Value, walk: TapSteps, across: Value) -> Iterator[tuple[Value, Value]]:
    """Yields each tap's distance from the first one in the input, and the address of its weights."""
    plane, line, pixel = walk.input_steps
    w_plane, w_line, w_pixel = (step * walk.tap for step in walk.tap_steps)
    first = weights + _field(tile, FIRST_TAP) * walk.tap
    for i in repeat(_field(tile, TAPS)):
        for j in repeat(_field(tile, TAPS + 1)):
            for k in repeat(across):
                yield i * plane + j * line + k * pixel, first + i * w_plane + j * w_line + k * w_pixel


def _output_stage(
    kind: TileTypes, bias: Value, count: Value | None, finish: OutputStage
) -> Callable[[Value], Value]:
    """Returns a function that turns a vector of channels' sums into their results."""
    if kind.sums == "float32":
        limits = lanes.splat(finish.low), lanes.splat(finish.high)
        return lambda sums: lanes.clamped(sums, *limits)
    if kind.result == kind.sums:
        return lambda sums: sums
    scaling = [lanes.load(bias + finish.channels * 4 * row, np.int32, count) for row in (1, 2, 3)]
    zero_point, low, high = (lanes.splat(lanes.converted(each, np.int32)) for each in finish[1:])
    return lambda sums: lanes.converted(
        lanes.clamped(lanes.rescaled(sums, *scaling) + zero_point, low, high), kind.result
    )


def _write(
    kind: TileTypes,
    tile: Value,
    sums: list[Variable],
    out: Value,
    count: Value | None,
    bias: Value,
    finish: OutputStage,
) -> None:
    result = _output_stage(kind, bias, count, finish)
    for row, total in enumerate(sums):
        lanes.store(result(total.get()), out + _field(tile, WRITES + row), count)


def _starts(
    kind: TileTypes,
    tile: Value,
    bias: Value,
    columns: list[tuple[int, Value | None]],
    walk: TapSteps,
    finish: OutputStage,
) -> list[Value]:
    """Returns the initial sums for each vector of channels."""

    def vectors(row: Value) -> list[Value]:
        return [lanes.load(row + at * _size(kind.sums), kind.sums, count) for at, count in columns]

    if kind.per_lane < 4:
        return vectors(bias)
    starts, size = list(map(Variable, vectors(bias))), finish.channels * 4
    for _, row in _taps(tile, bias + size * 4, walk._replace(tap=size), _field(tile, TAPS + 2)):
        for start, vector in zip(starts, vectors(row), strict=True):
            start.set(start.get() + vector)
    return [start.get() for start in starts]


def dense(
    kind: TileTypes,
    tile: Value,
    x: Value,
    weights: Value,
    bias: Value,
    out: Value,
    channels: Value,
    walk: TapSteps,
    finish: OutputStage,
) -> None:
    """Multiplies a tile's pixels by one panel of weights, which has `channels` output channels."""
    step, across = _size(kind.weights), _field(tile, TAPS + 2)
    add_products = lanes.add_byte_products if kind.per_lane == 4 else lanes.add_products
    runs = (walk.joined > 0).choose(across.like(1), across)
    steps = (walk.joined > 0).choose(across, 1) * walk.steps
    for width in switch_on_size(channels, tuple(range(LANES, kind.vectors * LANES + 1, LANES))):
        columns = [(at, channels - at if at + LANES == width else None) for at in range(0, width, LANES)]
        starts = _starts(kind, tile, bias, columns, walk, finish)
        for height in switch_on_size(_field(tile, COUNT), _HEIGHTS):
            reads = [x + _field(tile, READS + row) for row in range(height)]
            sums = [[Variable(start) for _ in reads] for start in starts]
            for distance, own in _taps(tile, weights, walk, runs):
                for i in repeat(steps):
                    row = [lanes.load(own + i * walk.row + at * step, kind.weights) for at, _ in columns]
                    for pixel, read in enumerate(reads):
                        number = lanes.splat(lanes.number(read + (distance + i * step), kind.weights))
                        for column, vector in zip(sums, row, strict=True):
                            column[pixel].set(add_products(column[pixel].get(), number, vector))
            for (at, count), column in zip(columns, sums, strict=True):
                to, own_bias = out + at * _size(kind.result), bias + at * _size(kind.sums)
                _write(kind, tile, column, to, count, own_bias, finish)


def depthwise(
    kind: TileTypes,
    tile: Value,
    x: Value,
    weights: Value,
    bias: Value,
    out: Value,
    channels: Value,
    walk: TapSteps,
    finish: OutputStage,
    panel: Value,
    zero_point: Value,
) -> None:
    """Computes all channels of a depthwise tile.

    Bytes need no pass that widens them: the second weight of each lane is 0, and the input's zero point is
    summed like one more pixel, whose sum is then subtracted from the others.
    """
    is_bytes, zeros = _size(kind.x) == 1, lanes.splat(lanes.converted(zero_point, np.int32))
    for height in switch_on_size(_field(tile, COUNT), tuple(sorted({2, *_HEIGHTS}))):
        reads = [x + _field(tile, READS + row) for row in range(height)]
        for i in repeat(lanes.vectors_for(channels)):
            at = i * LANES
            for most in switch_on_size(channels - at, (LANES - 1, LANES)):
                count, own_bias = channels - at if most < LANES else None, bias + at * _size(kind.sums)
                start = lanes.load(own_bias, kind.sums, count)
                sums, shared = [Variable(start) for _ in reads], Variable(start.like(0))
                for distance, own in _taps(tile, weights + i * panel, walk, _field(tile, TAPS + 2)):
                    row = lanes.load(own, kind.weights)
                    for total, read in zip(sums, reads, strict=True):
                        values = lanes.load(read + (distance + at * _size(kind.x)), kind.x, count)
                        values = lanes.converted(values, np.int32, kind.x == "uint8") if is_bytes else values
                        total.set(lanes.add_products(total.get(), values, row))
                    if is_bytes:
                        shared.set(lanes.add_products(shared.get(), zeros, row))
                for total in sums if is_bytes else ():
                    total.set(total.get() - shared.get())
                _write(kind, tile, sums, out + at * _size(kind.result), count, own_bias, finish)

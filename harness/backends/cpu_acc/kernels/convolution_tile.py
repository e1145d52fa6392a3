"""Computes one tile of a convolution: a few pixels by a few vectors of channels, summed in registers.

This is staged code. A dense tile multiplies each input number by a row of weights. A depthwise tile
multiplies each channel by its own weight.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.lanes import HAS_AVX512, LANES
from harness.backends.cpu_acc.jit.staging import Value, Variable, repeat, switch_on_size, when
from harness.backends.cpu_acc.kernels import output_stage
from harness.backends.cpu_acc.kernels.convolution_tiling import (
    COLUMNS,
    COUNT,
    FIRST_TAP,
    READS,
    ROWS,
    TAPS,
    WRITES,
)
from harness.backends.cpu_acc.kernels.output_stage import OutputStage

_HEIGHTS = 1, ROWS // 2, ROWS  # a tile with few pixels has code of its own


class TileTypes(NamedTuple):
    """Names a tile's dtypes. A narrow result is requantized; any other is the sum, clamped if a float."""

    x: str
    sums: str
    result: str
    depthwise: bool
    rectified: bool = False  # see `output_stage.is_rectified`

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


class Channels(NamedTuple):
    """Says where the constants of a tile's first channel are.

    The first row is the bias. A tile that requantizes has all of `output_stage.requantization_rows`. With
    VNNI each tap then has a row, which takes the input's zero point out of its sum.
    """

    address: Any
    pitch: Any  # of the rows
    # For float32, and 0 where there is none:
    slopes: Any  # the address of a fused PRELU's
    residual: Any  # the distance from the output to the other operand of a fused ADD


_Column = tuple[
    int, Value | None
]  # a vector's first channel, and the channels from there on if it is the last


def _size(dtype: str) -> int:
    return np.dtype(dtype).itemsize


def _field(tile: Value, column: int) -> Value:
    return lanes.number(tile + 8 * column)


def _taps(tile: Value, weights: Value, walk: TapSteps, across: Value) -> Iterator[tuple[Value, Value]]:
    """Yields each tap's distance from the first one in the input, and the address of its weights.

    It is one loop with three counters. For nested loops LLVM would keep each pixel's address at each level.
    """
    plane, line, pixel = walk.input_steps
    w_plane, w_line, w_pixel = (step * walk.tap for step in walk.tap_steps)
    first, down = weights + _field(tile, FIRST_TAP) * walk.tap, _field(tile, TAPS + 1)
    count, counters = _field(tile, TAPS) * down * across, [Variable(across.like(0)) for _ in range(3)]
    distance, own = Variable(across.like(0)), Variable(first)
    for tap in repeat(count):
        yield distance.get(), own.get()
        with when(tap + 1 < count):  # so that a filter of one tap pays for none of this
            i, j, k = (each.get() for each in counters)
            k, j = (k + 1 < across).choose(k + 1, 0), (k + 1 < across).choose(j, j + 1)
            j, i = (j < down).choose(j, 0), (j < down).choose(i, i + 1)
            for counter, value in zip(counters, (i, j, k), strict=True):
                counter.set(value)
            distance.set(i * plane + j * line + k * pixel)
            own.set(first + i * w_plane + j * w_line + k * w_pixel)


def _row(kind: TileTypes, address: Value, columns: list[_Column]) -> list[Value]:
    return [lanes.load(address + at * _size(kind.sums), kind.sums, count) for at, count in columns]


def _activated(
    kind: TileTypes, sums: list[Value], writes: list[Value], channels: Channels, columns: list[_Column],
    stage: OutputStage,
) -> list[Value]:  # fmt: skip
    """Adds the residual to float32 sums, clamps them, and applies the slopes."""
    totals = list(map(Variable, sums))
    with when((channels.residual < 0) ^ (channels.residual > 0)):
        terms = (each for to in writes for each in _row(kind, to + channels.residual, columns))
        for total, term in zip(totals, terms, strict=True):
            total.set(total.get() + term)
    with when(stage.low > -np.inf):  # every activation has a lower limit
        for total in totals:
            total.set(output_stage.clamped(total.get(), stage))
    with when(channels.slopes > 0):
        for total, slope in zip(totals, cycle(_row(kind, channels.slopes, columns))):
            y = total.get()
            total.set((y < 0).choose(y * slope, y))
    return [total.get() for total in totals]


def _writer(
    kind: TileTypes, channels: Channels, columns: list[_Column], out: Value, stage: OutputStage
) -> Callable[[Value, list[list[Value]]], None]:
    """Returns a function of a tile and its sums, by pixel and then by column, that stores their results."""
    rows = range(1, output_stage.ROWS) if kind.result != kind.sums else ()
    constants = zip(
        *(_row(kind, channels.address + channels.pitch * row, columns) for row in rows), strict=True
    )
    rescalers = [output_stage.rescaler(each, kind.rectified) for each in constants]

    def write(tile: Value, sums: list[list[Value]]) -> None:
        results = [each for pixel in sums for each in pixel]
        writes, left = [out + _field(tile, WRITES + row) for row in range(len(sums))], columns[-1][1]
        if rescalers:
            steps = [rescale(each) for rescale, each in zip(cycle(rescalers), results)]
            results = output_stage.as_bytes(steps, stage)
        elif kind.sums == "float32":
            results = _activated(kind, results, writes, channels, columns, stage)
        # Only AVX-512 masks a store for free, so elsewhere a pixel of whole vectors is stored as one.
        for most in (0,) if left is None or HAS_AVX512 else switch_on_size(left, (LANES - 1, LANES)):
            for row, to in enumerate(writes):
                pixel = results[row * len(columns) : (row + 1) * len(columns)]
                if most == LANES:
                    lanes.store(reduce(lanes.joined, pixel), to)
                    continue
                for result, (at, count) in zip(pixel, columns, strict=True):
                    lanes.store(result, to + at * _size(kind.result), count)

    return write


def _without_zero_point(
    kind: TileTypes,
    tile: Value,
    bias: list[Value],
    channels: Channels,
    columns: list[_Column],
    walk: TapSteps,
) -> list[Value]:
    """Returns the initial sums of a tile that multiplies bytes."""
    starts, first = list(map(Variable, bias)), channels.address + channels.pitch * output_stage.ROWS
    for _, row in _taps(tile, first, walk._replace(tap=channels.pitch), _field(tile, TAPS + 2)):
        for start, vector in zip(starts, _row(kind, row, columns), strict=True):
            start.set(start.get() + vector)
    return [start.get() for start in starts]


def dense(
    kind: TileTypes, table: Value, tiles: Value, x: Value, weights: Value, channels: Channels, out: Value,
    count: Value, walk: TapSteps, stage: OutputStage, ahead: Value,
) -> None:  # fmt: skip
    """Multiplies the pixels of some tiles by one panel of weights, which has `count` output channels.

    Meanwhile each tile prefetches an eighth of the panel that lies `ahead` bytes further on.
    """
    step = _size(kind.weights)
    add_products = lanes.add_byte_products if kind.per_lane == 4 else lanes.add_products
    for width in switch_on_size(count, tuple(range(LANES, kind.vectors * LANES + 1, LANES))):
        columns = [(at, count - at if at + LANES == width else None) for at in range(0, width, LANES)]
        bias, write = _row(kind, channels.address, columns), _writer(kind, channels, columns, out, stage)
        for index in repeat(tiles):
            tile = table + index * (8 * COLUMNS)
            across = _field(tile, TAPS + 2)
            steps = (walk.joined > 0).choose(across, 1) * walk.steps
            runs = (steps > 0).choose((walk.joined > 0).choose(across.like(1), across), 0)
            starts, fetched = bias, weights + ahead + index * (ahead >> 3)
            if kind.per_lane == 4:
                starts = _without_zero_point(kind, tile, bias, channels, columns, walk)
            for height in switch_on_size(_field(tile, COUNT), _HEIGHTS):
                reads = [x + _field(tile, READS + row) for row in range(height)]
                sums = [list(map(Variable, starts)) for _ in reads]
                for distance, own in _taps(tile, weights, walk, runs):
                    for i in repeat(lanes.at_least_one(steps)):
                        row = [lanes.load(own + i * walk.row + at * step, kind.weights) for at, _ in columns]
                        lanes.prefetch(fetched + (own - weights >> 3) + i * (walk.row >> 3))
                        for read, pixel in zip(reads, sums, strict=True):
                            at = lanes.indexed(read, distance + i * step)
                            number = lanes.splat(lanes.number(at, kind.weights))
                            for total, vector in zip(pixel, row, strict=True):
                                total.set(add_products(total.get(), number, vector))
                write(tile, [[total.get() for total in pixel] for pixel in sums])


def depthwise(
    kind: TileTypes, tile: Value, x: Value, weights: Value, channels: Channels, out: Value, count: Value,
    walk: TapSteps, stage: OutputStage, panel: Value, zero_point: Value,
) -> None:  # fmt: skip
    """Computes all `count` channels of a depthwise tile, for the layers that `depthwise.py` does not take.

    Bytes need no pass that widens them: the second weight of each lane is 0, and the input's zero point is
    summed like one more pixel, whose sum is then subtracted from the others.
    """
    is_bytes, zeros = _size(kind.x) == 1, lanes.splat(lanes.converted(zero_point, np.int32))
    for height in switch_on_size(_field(tile, COUNT), _HEIGHTS):
        reads = [x + _field(tile, READS + row) for row in range(height)]
        for i in repeat(lanes.vectors_for(count)):
            at = i * LANES
            slopes = (channels.slopes > 0).choose(channels.slopes + at * 4, 0)
            own_channels = channels._replace(address=channels.address + at * _size(kind.sums), slopes=slopes)
            for most in switch_on_size(count - at, (LANES - 1, LANES)):
                left = count - at if most < LANES else None
                (start,) = _row(kind, own_channels.address, [(0, left)])
                sums, shared = [Variable(start) for _ in reads], Variable(start.like(0))
                for distance, own in _taps(tile, weights + i * panel, walk, _field(tile, TAPS + 2)):
                    row = lanes.load(own, kind.weights)
                    for total, read in zip(sums, reads, strict=True):
                        values = lanes.load(read + (distance + at * _size(kind.x)), kind.x, left)
                        values = lanes.converted(values, np.int32, kind.x == "uint8") if is_bytes else values
                        total.set(lanes.add_products(total.get(), values, row))
                    if is_bytes:
                        shared.set(lanes.add_products(shared.get(), zeros, row))
                write = _writer(kind, own_channels, [(0, left)], out + at * _size(kind.result), stage)
                write(tile, [[total.get() - shared.get() if is_bytes else total.get()] for total in sums])

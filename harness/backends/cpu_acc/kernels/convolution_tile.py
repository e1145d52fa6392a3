"""Computes one tile of a convolution: a few pixels by a few vectors of channels, summed in registers.

This is staged code. A dense tile multiplies each input number by a row of weights. A depthwise tile
multiplies each channel by its own weight.
"""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.lanes import LANES
from harness.backends.cpu_acc.jit.staging import Value, Variable, repeat, switch_on_size, when
from harness.backends.cpu_acc.kernels import output_stage
from harness.backends.cpu_acc.kernels.convolution_results import writer
from harness.backends.cpu_acc.kernels.convolution_tiling import (
    COLUMNS,
    COUNT,
    FIRST_TAP,
    READS,
    ROWS,
    TAPS,
)
from harness.backends.cpu_acc.kernels.convolution_types import (
    Channels,
    Column,
    TapSteps,
    TileTypes,
    field,
    load_row,
    size_of,
)
from harness.backends.cpu_acc.kernels.output_stage import OutputStage

_HEIGHTS = 1, ROWS // 2, ROWS  # a tile with few pixels has code of its own


def _taps(tile: Value, weights: Value, walk: TapSteps, across: Value) -> Iterator[tuple[Value, Value]]:
    """Yields each tap's distance from the first one in the input, and the address of its weights.

    It is one loop with three counters. For nested loops LLVM would keep each pixel's address at each level.
    """
    plane, line, pixel = walk.input_steps
    w_plane, w_line, w_pixel = (step * walk.tap for step in walk.tap_steps)
    first, down = weights + field(tile, FIRST_TAP) * walk.tap, field(tile, TAPS + 1)
    count, counters = field(tile, TAPS) * down * across, [Variable(across.like(0)) for _ in range(3)]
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


def _starter(
    kind: TileTypes, channels: Channels, columns: list[Column], walk: TapSteps
) -> Callable[[Value], list[Value]]:
    """Returns a function that gives a tile's initial sums.

    With VNNI they depend on the tile's taps, and are kept for as long as the following tiles have the same.
    """
    bias, first = (
        load_row(kind, channels.address, columns),
        channels.address + channels.pitch * output_stage.ROWS,
    )
    if kind.per_lane < 4:
        return lambda _: bias
    starts, known = list(map(Variable, bias)), Variable(first.like(0))

    def of_tile(tile: Value) -> list[Value]:
        # Such a layer has fewer than 2^16 taps, or its sums could overflow.
        taps = reduce(
            lambda key, at: (key << 16) + field(tile, at), range(TAPS, READS), field(tile, FIRST_TAP)
        )
        with when(taps.differs_from(known.get())):
            known.set(taps)
            for start, vector in zip(starts, bias, strict=True):
                start.set(vector)
            for _, row in _taps(tile, first, walk._replace(tap=channels.pitch), field(tile, TAPS + 2)):
                for start, vector in zip(starts, load_row(kind, row, columns), strict=True):
                    start.set(start.get() + vector)
        return [start.get() for start in starts]

    return of_tile


def dense(
    kind: TileTypes, table: Value, tiles: Value, x: Value, weights: Value, channels: Channels, out: Value,
    count: Value, walk: TapSteps, stage: OutputStage, ahead: Value,
) -> None:  # fmt: skip
    """Multiplies the pixels of some tiles by one panel of weights, which has `count` output channels.

    Meanwhile each tile prefetches an eighth of the panel that lies `ahead` bytes further on.
    """
    step = size_of(kind.weights)
    add_products = lanes.add_byte_products if kind.per_lane == 4 else lanes.add_products
    for width in switch_on_size(count, tuple(range(LANES, kind.vectors * LANES + 1, LANES))):
        columns = [(at, count - at if at + LANES == width else None) for at in range(0, width, LANES)]
        starts_of = _starter(kind, channels, columns, walk)
        write = writer(kind, channels, columns, out, stage)
        for index in repeat(tiles):
            tile = table + index * (8 * COLUMNS)
            across = field(tile, TAPS + 2)
            steps = (walk.joined > 0).choose(across, 1) * walk.steps
            runs = (steps > 0).choose((walk.joined > 0).choose(across.like(1), across), 0)
            starts, fetched = starts_of(tile), weights + ahead + index * (ahead >> 3)
            for height in switch_on_size(field(tile, COUNT), _HEIGHTS):
                reads = [x + field(tile, READS + row) for row in range(height)]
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
    is_bytes, zeros = size_of(kind.x) == 1, lanes.splat(lanes.converted(zero_point, np.int32))
    for height in switch_on_size(field(tile, COUNT), _HEIGHTS):
        reads = [x + field(tile, READS + row) for row in range(height)]
        for i in repeat(lanes.vectors_for(count)):
            at = i * LANES
            slopes = (channels.slopes > 0).choose(channels.slopes + at * 4, 0)
            own_channels = channels._replace(
                address=channels.address + at * size_of(kind.sums), slopes=slopes
            )
            for most in switch_on_size(count - at, (LANES - 1, LANES)):
                left = count - at if most < LANES else None
                (start,) = load_row(kind, own_channels.address, [(0, left)])
                sums, shared = [Variable(start) for _ in reads], Variable(start.like(0))
                for distance, own in _taps(tile, weights + i * panel, walk, field(tile, TAPS + 2)):
                    row = lanes.load(own, kind.weights)
                    for total, read in zip(sums, reads, strict=True):
                        values = lanes.load(read + (distance + at * size_of(kind.x)), kind.x, left)
                        values = lanes.converted(values, np.int32, kind.x == "uint8") if is_bytes else values
                        total.set(lanes.add_products(total.get(), values, row))
                    if is_bytes:
                        shared.set(lanes.add_products(shared.get(), zeros, row))
                write = writer(kind, own_channels, [(0, left)], out + at * size_of(kind.result), stage)
                write(tile, [[total.get() - shared.get() if is_bytes else total.get()] for total in sums])

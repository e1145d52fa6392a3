"""One tile of a convolution: a few pixels by a few vectors of channels, whose sums stay in registers.

This is staged code. A dense tile multiplies each input number by a row of weights; a lanewise one, for
depthwise convolutions, each channel by its own weight.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.lanes import HAS_AVX512, LANES
from harness.backends.cpu_acc.jit.staging import Value, Variable, least_that_holds, repeat
from harness.backends.cpu_acc.kernels.convolution_tiling import COUNT, FIRST_TAP, READS, ROWS, TAPS, WRITES

_HEIGHTS = 1, ROWS // 2, ROWS  # a tile with few pixels has code of its own


class Kind(NamedTuple):
    """The types of a loop. A narrow result is requantized; any other is the sum, clamped if a float."""

    x: str
    sums: str
    result: str
    lanewise: bool

    @property
    def weights(self) -> str:
        """Of one lane, which holds `per_lane` of them."""
        return "int16" if self.sums == "int64" else self.sums

    @property
    def per_lane(self) -> int:
        """Products that a lane adds at once: four of bytes, two of int16, or one."""
        return 1 if self.sums != "int32" else 4 if self.x == "uint8" and not self.lanewise else 2

    @property
    def vectors(self) -> int:
        """The most in a tile's row. The sums and a row of weights must fit the registers."""
        return 1 if self.lanewise or self.sums == "int64" else 3 if HAS_AVX512 else 2


class Walk(NamedTuple):
    """How a tile goes through its taps. Distances are in bytes."""

    input_steps: Any
    tap_steps: Any  # in taps
    tap: Any  # the weights of one tap of one panel
    steps: Any  # along the depth of a tap
    row: Any  # the weights of one step
    joined: Any  # 1 if the taps along the last axis follow each other in the input, so that they are one run


class Finish(NamedTuple):
    """For integers, rows of int32 follow the bias, `channels` apart: multipliers, left and right shifts.

    For four products in a lane each tap then has a row, which takes the input's zero point out of its sum.
    """

    channels: Any
    zero_point: Any
    low: Any
    high: Any


def _size(dtype: str) -> int:
    return np.dtype(dtype).itemsize


def _field(tile: Value, column: int) -> Value:
    return lanes.number(tile + 8 * column)


def _taps(tile: Value, weights: Value, walk: Walk, across: Value) -> Iterator[tuple[Value, Value]]:
    """Each tap's distance from the first in the input, and its weights."""
    plane, line, pixel = walk.input_steps
    w_plane, w_line, w_pixel = (step * walk.tap for step in walk.tap_steps)
    first = weights + _field(tile, FIRST_TAP) * walk.tap
    for i in repeat(_field(tile, TAPS)):
        for j in repeat(_field(tile, TAPS + 1)):
            for k in repeat(across):
                yield i * plane + j * line + k * pixel, first + i * w_plane + j * w_line + k * w_pixel


def _finisher(kind: Kind, bias: Value, count: Value | None, finish: Finish) -> Callable[[Value], Value]:
    """From one vector of channels' sums to their results."""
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
    kind: Kind,
    tile: Value,
    sums: list[Variable],
    out: Value,
    count: Value | None,
    bias: Value,
    finish: Finish,
) -> None:
    result = _finisher(kind, bias, count, finish)
    for row, total in enumerate(sums):
        lanes.store(result(total.get()), out + _field(tile, WRITES + row), count)


def _starts(
    kind: Kind, tile: Value, bias: Value, columns: list[tuple[int, Value | None]], walk: Walk, finish: Finish
) -> list[Value]:
    """What the sums of each vector of channels start from."""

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
    kind: Kind,
    tile: Value,
    x: Value,
    weights: Value,
    bias: Value,
    out: Value,
    channels: Value,
    walk: Walk,
    finish: Finish,
) -> None:
    """One panel of weights, with so many channels."""
    step, across = _size(kind.weights), _field(tile, TAPS + 2)
    add_products = lanes.add_byte_products if kind.per_lane == 4 else lanes.add_products
    runs, steps = (
        (walk.joined > 0).choose(across.like(1), across),
        (walk.joined > 0).choose(across, 1) * walk.steps,
    )
    for width in least_that_holds(channels, tuple(range(LANES, kind.vectors * LANES + 1, LANES))):
        columns = [(at, channels - at if at + LANES == width else None) for at in range(0, width, LANES)]
        starts = _starts(kind, tile, bias, columns, walk, finish)
        for height in least_that_holds(_field(tile, COUNT), _HEIGHTS):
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


def lanewise(
    kind: Kind,
    tile: Value,
    x: Value,
    weights: Value,
    bias: Value,
    out: Value,
    channels: Value,
    walk: Walk,
    finish: Finish,
    panel: Value,
    zero_point: Value,
) -> None:
    """All channels. A byte is not widened first: its lane's second weight is 0, and the input's zero point
    is one more pixel, whose sum is taken from the others.
    """
    is_bytes, zeros = _size(kind.x) == 1, lanes.splat(lanes.converted(zero_point, np.int32))
    for height in least_that_holds(_field(tile, COUNT), tuple(sorted({2, *_HEIGHTS}))):
        reads = [x + _field(tile, READS + row) for row in range(height)]
        for i in repeat(lanes.vectors_for(channels)):
            at = i * LANES
            for most in least_that_holds(channels - at, (LANES - 1, LANES)):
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

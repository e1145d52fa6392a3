"""Finishes the sums of a convolution's tile and stores them. This is staged code."""

from collections.abc import Callable
from functools import reduce
from itertools import cycle

import numpy as np

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.lanes import HAS_AVX512, LANES
from harness.backends.cpu_acc.jit.staging import Value, Variable, switch_on_size, when
from harness.backends.cpu_acc.kernels import output_stage
from harness.backends.cpu_acc.kernels.convolution_tiling import WRITES
from harness.backends.cpu_acc.kernels.convolution_types import (
    Channels,
    Column,
    TileTypes,
    field,
    load_row,
    size_of,
)
from harness.backends.cpu_acc.kernels.output_stage import OutputStage


def _activated(
    kind: TileTypes, sums: list[Value], writes: list[Value], channels: Channels, columns: list[Column],
    stage: OutputStage,
) -> list[Value]:  # fmt: skip
    """Adds the residual to float32 sums, clamps them, and applies the slopes."""
    totals = list(map(Variable, sums))
    with when(channels.residual.differs_from(0)):
        terms = (each for to in writes for each in load_row(kind, to + channels.residual, columns))
        for total, term in zip(totals, terms, strict=True):
            total.set(total.get() + term)
    with when(stage.low > -np.inf):  # every activation has a lower limit
        for total in totals:
            total.set(output_stage.clamped(total.get(), stage))
    with when(channels.slopes > 0):
        for total, slope in zip(totals, cycle(load_row(kind, channels.slopes, columns))):
            y = total.get()
            total.set((y < 0).choose(y * slope, y))
    return [total.get() for total in totals]


def writer(
    kind: TileTypes, channels: Channels, columns: list[Column], out: Value, stage: OutputStage
) -> Callable[[Value, list[list[Value]]], None]:
    """Returns a function of a tile and its sums, by pixel and then by column, that stores their results."""
    rows = range(1, output_stage.ROWS) if kind.result != kind.sums else ()
    constants = zip(
        *(load_row(kind, channels.address + channels.pitch * row, columns) for row in rows), strict=True
    )
    rescalers = [output_stage.rescaler(each, kind.rectified) for each in constants]

    def write(tile: Value, sums: list[list[Value]]) -> None:
        results = [each for pixel in sums for each in pixel]
        writes, left = [out + field(tile, WRITES + row) for row in range(len(sums))], columns[-1][1]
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
                    lanes.store(result, to + at * size_of(kind.result), count)

    return write

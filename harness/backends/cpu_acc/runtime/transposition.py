"""Copies 4-byte elements that are neighbours along one axis in the source, and along another in the target.

Squares of one vector's length are transposed in registers, so that whole vectors are read and written.
"""

from functools import cache

import numpy as np

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.argument_packing import ADDRESS
from harness.backends.cpu_acc.jit.compiler import compile_parallel, source
from harness.backends.cpu_acc.jit.lanes import LANES
from harness.backends.cpu_acc.jit.launch import Loop
from harness.backends.cpu_acc.jit.primitives import elementwise
from harness.backends.cpu_acc.jit.staging import Value, staged
from harness.model import Array


def exchanged(upper: Value, lower: Value, size: int) -> tuple[Value, Value]:
    """Cuts two vectors into runs of `size` lanes, and swaps the odd ones of `upper` with the even ones."""
    order = [LANES + lane - size if lane & size else lane for lane in range(LANES)]
    return lanes.shuffled(upper, lower, order), lanes.shuffled(upper, lower, [lane + size for lane in order])


def _transposed(rows: list[Value]) -> list[Value]:
    """Swaps the two blocks beside the diagonal of each square, for squares of every size."""
    for size in (1 << bit for bit in range(LANES.bit_length() - 1)):
        for row in range(LANES):
            if not row & size:
                rows[row], rows[row + size] = exchanged(rows[row], rows[row + size], size)
    return rows


def _square(to: Value, to_step: Value, at: Value, step: Value) -> None:
    rows = [lanes.load(at + step * row, np.float32) for row in range(LANES)]
    for row, vector in enumerate(_transposed(rows)):
        lanes.store(vector, to + to_step * row)


_staged_square = staged(_square)


def fits(axes: Array, run: int) -> bool:
    """Tells whether `loop` can follow this plan of `strided.copy`."""
    (length, to_step, _), (lines, _, step) = axes[:2].tolist()
    return bool(run == to_step == step == 4 and min(length, lines) >= LANES)


def units(axes: Array) -> int:
    return int(-(-axes[0, 0] // LANES) * axes[2:, 0].prod())


@cache
def loop() -> Loop:
    def transpose(start: int, stop: int, to: int, at: int, axes: Array) -> None:
        """A unit is a vector's length of the first axis. A last square overlaps the one before it."""
        elementwise()
        length, step, lines, to_step = axes[0, 0], axes[0, 2], axes[1, 0], axes[1, 1]
        for unit in range(start, stop):
            rest, part = divmod(unit, (length + LANES - 1) // LANES)
            first = min(part * LANES, length - LANES)
            target, origin = to + first * 4, at + first * step
            for axis in range(2, len(axes)):
                rest, place = divmod(rest, axes[axis, 0])
                target, origin = target + place * axes[axis, 1], origin + place * axes[axis, 2]
            for whole in range(0, lines, LANES):
                line = min(whole, lines - LANES)
                _staged_square(target + line * to_step, to_step, origin + line * 4, step)

    return compile_parallel(transpose, "transpose", ADDRESS, ADDRESS, source(np.dtype(np.int64), 2))

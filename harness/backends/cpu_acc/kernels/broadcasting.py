"""Adds broadcasting to any loop of two operands, so that those stay plain loops and compile quickly.

It goes through the output in blocks that stay in the cache. For each block it expands the broadcast operands
into scratch memory, and then calls the plain loop.
"""

from functools import cache

import numba
import numpy as np

from harness.backends.cpu_acc.jit import argument_packing, lanes
from harness.backends.cpu_acc.jit.compiler import compile_parallel, source
from harness.backends.cpu_acc.jit.launch import Loop
from harness.backends.cpu_acc.jit.primitives import call, i64, scalar
from harness.backends.cpu_acc.jit.staging import Value, repeat, staged, switch_on_size
from harness.backends.cpu_acc.runtime.memory import LINE
from harness.backends.cpu_acc.runtime.strided import move_run
from harness.model import Array

_BLOCK = 1 << 13  # bytes of an operand
_VECTOR = 4 * lanes.LANES
# The loop's address and how many words it has; an operand's and a result's itemsize; the geometry.
_OWN = (*[numba.int64] * 4, source(np.dtype(np.int64), 2))


def _fill(to: Value, at: Value, count: Value, itemsize: Value) -> None:
    """Writes `count` copies of one element. It may write up to one vector too much."""
    for size in switch_on_size(itemsize, (1, 2, 4, 8)):
        vector = lanes.splat(lanes.number(at, f"i{size}"), _VECTOR // size)
        for i in repeat(count * size + (_VECTOR - 1) >> _VECTOR.bit_length() - 1):
            lanes.store(vector, to + i * _VECTOR)


_staged_fill, _staged_move = staged(_fill), staged(move_run)


@scalar
def _expand(to: int, operand: int, rows: Array, column: int, start: int, stop: int, itemsize: int) -> None:
    length, step, at, lines = rows[0, 0], rows[0, column], 0, 0
    while start < stop:  # one run along the innermost dimension at a time
        first = 0
        if lines == 0:  # left along the next dimension. Only then does it take divisions.
            rest, at, first, lines = start // length, 0, start % length, 1
            for row in range(1, len(rows)):
                rest, position = rest // rows[row, 0], rest % rows[row, 0]
                at += position * rows[row, column]
                lines = rows[1, 0] - position if row == 1 else lines
        count = min(length - first, stop - start)
        if step:
            _staged_move(to, operand + (at + first) * itemsize, count * itemsize)
        else:
            _staged_fill(to, operand + at * itemsize, count, itemsize)
        start, to, lines = start + count, to + count * itemsize, lines - 1
        at += rows[1, column] if lines else 0


@cache
def _blocks_loop() -> Loop:
    def loop(
        start: int, stop: int, entry: int, count: int, itemsize: int, result_size: int, rows: Array, rest: int
    ) -> None:
        given, own = np.empty(count, np.int64), np.empty(count, np.int64)
        spare = np.empty(2 * (_BLOCK + 2 * LINE), np.uint8)
        for copy in (given, own):
            _staged_move(i64(copy.ctypes.data), rest, 8 * count)
        # If a block is whole rows, an operand that is one row, such as a value for each channel, is the same
        # in all blocks.
        block, length = _BLOCK // itemsize, rows[0, 0]
        period = length if length <= block else 1
        block -= block % period
        for first in range(start, stop, block):
            end = min(first + block, stop)
            for side in range(2):  # an array's words are its address and its size
                own[2 * side] = given[2 * side] + first * itemsize
                if given[2 * side + 1] != given[5]:
                    own[2 * side] = i64(spare.ctypes.data) + side * (_BLOCK + 2 * LINE) + LINE & -LINE
                    repeats = given[2 * side + 1] == (period if rows[0, 1 + side] else 1)
                    if first == start or not repeats:
                        _expand(own[2 * side], given[2 * side], rows, 1 + side, first, end, itemsize)
            own[4] = given[4] + first * result_size
            call(entry, i64(own.ctypes.data), i64(0), end - first)

    return compile_parallel(loop, "broadcast", *_OWN, argument_packing.REST)


@cache
def with_broadcasting(inner: Loop) -> Loop:
    """Wraps a loop whose parameters start with two flat operands and a flat result.

    The new loop first takes the bytes of an operand's element and of a result's, and the geometry.
    """
    outer, parameters = _blocks_loop(), (*_OWN, *inner.parameters)
    return Loop(
        outer.compiled, parameters, (inner.compiled.address, argument_packing.word_count(inner.parameters))
    )

"""One session that is resized through many lengths, channel counts and broadcasts.

Kernels branch on sizes: blocks and their tails, tiles, slices of four channels, a scalar operand. A model
for each size would cost too much, and so would an expectation. So every run picks from one small table.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from harness.cases import BuiltCase, Rng, Run
from harness.model import Array, Shape

TOPIC, PATHS = "resize_ladder", "resize_paths"
MOST_OPTIMIZED = ("float32", "qint8", "bool")  # the types that get every step

_LENGTHS = (3, 96, 4096)
# With those, every tail after blocks of 16, and each after another number of blocks.
_MORE_LENGTHS = (1, 2, 4, 8, 17, 32, 64, 256, 257, *(tail + 16 * (2 + tail % 7) for tail in range(2, 16)))
_IMAGE: Shape = (3, 2, 5, 8)
_MORE_IMAGES: tuple[Shape, ...] = ((2, 4, 4, 4), (5, 1, 1, 32), (1, 5, 1, 3), (9, 17, 2, 2))
LONG: Shape = (1, 3, 1, 23339)  # an odd size above 2^16
LONGEST: Shape = (1, 3, 349529, 1)  # and above 2^20

# The whole, and the operand that is broadcast. First a scalar, whose shortcut must not outlive it.
_BROADCASTS: tuple[tuple[Shape, Shape], ...] = (
    ((1, 1, 3, 405), (1, 1, 1, 1)),
    ((2, 1, 3, 40), (1, 1, 1, 40)),
)
_COLUMN: tuple[Shape, Shape] = ((1, 2, 5, 37), (1, 2, 5, 1))
_GATE: tuple[Shape, Shape] = ((3, 4, 2, 8), (3, 1, 1, 8))
_PLANE: tuple[Shape, Shape] = ((3, 2, 5, 4), (1, 2, 5, 4))
_MORE_BROADCASTS: tuple[tuple[Shape, Shape], ...] = (
    _COLUMN,
    *(((2, 2, 3, channels), (1, 1, 1, channels)) for channels in (3, 4, 1031)),
    _GATE,
    _PLANE,
    ((1, 1, 300, 2), (1, 1, 300, 1)),
)
_MANY_ROWS: tuple[Shape, Shape] = ((1, 1, 65539, 2), (1, 1, 1, 2))
_CROSSED: tuple[Shape, Shape] = ((2, 1, 7, 1), (1, 3, 1, 5))


class Step(NamedTuple):
    shapes: tuple[Shape, ...]
    # The part of each operand's sorted values that it picks from.
    start: float = 0
    stop: float = 1


def _stretched(pairs: Sequence[tuple[Shape, Shape]], arity: int, broadcast: Sequence[int]) -> list[Step]:
    return [
        Step(tuple(part if place == smaller else whole for place in range(arity)))
        for whole, part in pairs
        for smaller in reversed(broadcast)
    ]


def steps(type_name: str, arity: int, broadcast: Sequence[int] = (), *further: Shape) -> list[Step]:
    """`broadcast` has the places of the operands that may be smaller."""
    more = type_name in MOST_OPTIMIZED
    lengths = sorted(_LENGTHS + _MORE_LENGTHS * more)
    wholes = [_IMAGE, *_MORE_IMAGES * more, *((1, 1, 1, length) for length in lengths), *further]
    found = _stretched(_BROADCASTS + _MORE_BROADCASTS * more, arity, broadcast)
    found += [Step((whole,) * arity) for whole in wholes]
    crossed = [Step(_CROSSED)] * (len(broadcast) == 2)
    if not more:  # at rank 5, which these types have in no other case
        return [
            Step(tuple((1 + (_IMAGE in s.shapes), *shape) for shape in s.shapes)) for s in found + crossed
        ]
    # Then tensors that are all low or all high, which a kernel may notice.
    uniform = [Step(((1, 1, 1, 67 + at),) * arity, at * 0.7, at * 0.7 + 0.3) for at in (0, 1)]
    return found + _stretched([_MANY_ROWS], arity, broadcast[-1:]) + uniform + crossed


def paths(arity: int, broadcast: Sequence[int] = (), long: bool = True) -> list[Step]:
    """A step for each loop that a kernel commonly has, to cross with an option, a hazard or a scale."""
    ends = [(0, 0.02), (0.98, 1)]  # a scalar or a short tensor would miss them by chance
    scalars = _stretched([((1, 1, 3, 23), (1, 1, 1, 1))], arity, broadcast)
    found = [Step((_IMAGE,) * arity), *(Step(step.shapes, *end) for end in ends for step in scalars)]
    found += _stretched([_BROADCASTS[1], _COLUMN], arity, broadcast) + [Step(_CROSSED)] * (
        len(broadcast) == 2
    )
    found += [Step(((1, 1, 1, 2 + at),) * arity, *end) for at, end in enumerate(ends)]
    found += [Step((whole,) * arity) for whole in [(1, 1, 1, 7), *[LONG] * long]]
    return found + _stretched([_GATE, _PLANE], arity, broadcast[-1:])


def build(
    rng: Rng, sequence: Sequence[Step], pools: Sequence[Array], make: Callable[[list[Array]], BuiltCase]
) -> BuiltCase:
    """`pools` has each operand's values, and `make` builds the node's case for one run on vectors."""
    table = make([grid.ravel() for grid in np.meshgrid(*map(np.sort, pools), indexing="ij")])
    columns, (answers,) = table.runs[0].inputs, table.runs[0].expected
    strides = [math.prod(pool.size for pool in pools[place + 1 :]) for place in range(len(pools))]
    runs: list[Run] = []
    for step in sequence:
        while True:  # every input is new in every run, and a small one may repeat by chance
            picks = [_picks(rng, step, place, pool.size) * strides[place] for place, pool in enumerate(pools)]
            inputs = tuple(column[pick] for column, pick in zip(columns, picks, strict=True))
            if not runs or not any(map(_same, inputs, runs[-1].inputs)):
                break
        runs.append(Run(inputs, (answers.take(sum(picks[1:], picks[0])),), inputs))
    graph = table.graph
    first = [*(x.shape for x in runs[0].inputs), runs[0].expected[0].shape]
    shapes = dict(zip((*graph.inputs, *graph.outputs), first, strict=True))
    tensors = (
        replace(t, shape=shapes[i], signature=(-1,) * len(first[0])) for i, t in enumerate(graph.tensors)
    )
    return BuiltCase(replace(graph, tensors=tuple(tensors)), tuple(runs))


def _picks(rng: Rng, step: Step, place: int, count: int) -> Array:
    """Beside a scalar that is limited to a part of the values, a tensor has them all."""
    shape = step.shapes[place]
    limited = math.prod(shape) == min(map(math.prod, step.shapes))
    start, stop = (step.start, step.stop) if limited else (0, 1)
    return rng.randint(int(start * count), math.ceil(stop * count), shape, np.int64)


def _same(a: Array, b: Array) -> bool:
    return a.shape == b.shape and a.tobytes() == b.tobytes()

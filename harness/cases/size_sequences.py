"""Resizes an elementwise node through many lengths, channel counts and broadcasts in one session.

Kernels branch on sizes: blocks and their tails, tiles, slices of four channels, a scalar operand. A model
for each size would cost too much, and so would an expectation. So every run picks from one small table.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases.drawing import draw_vector, same_array
from harness.cases.extras import resized
from harness.cases.rng import Rng
from harness.cases.sample import Lookup, Sample
from harness.model import Array, Shape

EVERY_SIZE, EVERY_PATH = "resize_ladder", "resize_paths"  # the labels of the two sequences
Pools: TypeAlias = Callable[[Sample, Rng, Profile], Sequence[Array]]  # draws the values of each input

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


@cache
def every_size(full: bool, arity: int, broadcast: tuple[int, ...] = (), *further: Shape) -> Sequence[Step]:
    """The main types get the `full` sequence. `broadcast` has the places of operands that may be smaller."""
    lengths = sorted(_LENGTHS + _MORE_LENGTHS if full else _LENGTHS)
    wholes = [_IMAGE, *(_MORE_IMAGES if full else ()), *((1, 1, 1, length) for length in lengths), *further]
    found = _stretched(_BROADCASTS + _MORE_BROADCASTS if full else _BROADCASTS, arity, broadcast)
    found += [Step((whole,) * arity) for whole in wholes]
    crossed = [Step(_CROSSED)] if len(broadcast) == 2 else []
    if not full:  # at rank 5, which these types have in no other case
        return [
            Step(tuple((1 + (_IMAGE in s.shapes), *shape) for shape in s.shapes)) for s in found + crossed
        ]
    # Then tensors that are all low or all high, which a kernel may notice.
    uniform = [Step(((1, 1, 1, 67 + at),) * arity, at * 0.7, at * 0.7 + 0.3) for at in (0, 1)]
    return found + _stretched([_MANY_ROWS], arity, broadcast[-1:]) + uniform + crossed


@cache
def every_path(arity: int, broadcast: tuple[int, ...] = (), long: bool = True) -> Sequence[Step]:
    """Gives a step for each loop that a kernel commonly has, to cross with an option, a hazard or a scale."""
    ends = [(0, 0.02), (0.98, 1)]  # a scalar or a short tensor would miss them by chance
    scalars = _stretched([((1, 1, 3, 23), (1, 1, 1, 1))], arity, broadcast)
    found = [Step((_IMAGE,) * arity), *(Step(step.shapes, *end) for end in ends for step in scalars)]
    found += _stretched([_BROADCASTS[1], _COLUMN], arity, broadcast)
    found += [Step(_CROSSED)] if len(broadcast) == 2 else []
    found += [Step(((1, 1, 1, 2 + at),) * arity, *end) for at, end in enumerate(ends)]
    found += [Step((whole,) * arity) for whole in ([(1, 1, 1, 7), LONG] if long else [(1, 1, 1, 7)])]
    return found + _stretched([_GATE, _PLANE], arity, broadcast[-1:])


def through_sizes(sample: Sample, steps: Sequence[Step], pools: Pools | int) -> Sample:
    """Gives a sample of one node a run for each step. A number for `pools` has each fill draw so many."""
    shapes = zip(*(step.shapes for step in steps), strict=True)
    sample = resized(sample, **dict(zip(sample.inputs, shapes, strict=True)))
    return replace(sample, joint_fill=partial(_picked, steps, pools))


def _picked(steps: Sequence[Step], pools: Pools | int, sample: Sample, rng: Rng, profile: Profile) -> Lookup:
    """The table has every combination of the pools' values."""
    if isinstance(pools, int):
        values: Sequence[Array] = [draw_vector(spec, pools, rng, profile) for spec in sample.inputs.values()]
    else:
        values = pools(sample, rng, profile)
    columns = [grid.ravel() for grid in np.meshgrid(*map(np.sort, values), indexing="ij")]
    strides = [math.prod(pool.size for pool in values[place + 1 :]) for place in range(len(values))]
    runs: list[list[Array]] = []
    while len(runs) < len(steps):
        step = steps[len(runs)]
        picks = [_picks(rng, step, place, pool.size) * strides[place] for place, pool in enumerate(values)]
        # Every input is new in every run, and a small one may repeat by chance.
        pairs = zip(columns, picks, runs[-1] if runs else (), strict=False)
        if not any(new.shape == old.shape and same_array(x[new], x[old]) for x, new, old in pairs):
            runs.append([*picks, sum(picks[1:], picks[0])])
    return Lookup(dict(zip(sample.inputs, columns, strict=True)), runs)


def _picks(rng: Rng, step: Step, place: int, count: int) -> Array:
    """Beside a scalar that is limited to a part of the values, a tensor has them all."""
    shape = step.shapes[place]
    limited = math.prod(shape) == min(map(math.prod, step.shapes))
    start, stop = (step.start, step.stop) if limited else (0, 1)
    return rng.randint(int(start * count), math.ceil(stop * count), shape, np.int64)

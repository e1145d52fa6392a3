"""One node through many sizes in one session, which costs a fraction of a case for each."""

import math
from itertools import islice

import numpy as np

from harness.cases import Rng
from harness.cases.shared.movement.suite import Layout, Suite
from harness.model import Shape

# The long axes of each run: whole vectors and tiles, each with a rest too, and offsets beyond a byte.
_LONG: tuple[Shape, ...] = ((), (16, 8), (19, 17), (256,), (67, 35), (261,), (1031,), (4099,))
_MOST = 10_000  # elements, before an operator scales the shape


def resize_sequence(suite: Suite, rank: int, operands: list[str], rng: Rng) -> list[Layout]:
    """Their options are the same, and each of the `operands` is unlike the one before."""
    start = np.random.RandomState(np.random.PCG64(rng.randint(2**31 - 1)))
    state = start.get_state(legacy=False)
    layouts: list[Layout] = []

    def follows(layout: Layout) -> bool:
        before = layouts[-1].given
        return all((value != before[name]) == (name in operands) for name, value in layout.given.items())

    for lengths in (each for each in _LONG if math.prod(each) * 2 ** (rank - len(each)) < _MOST):
        for _ in range(100):
            start.set_state(state)  # the options are drawn first, and so repeat
            draws = islice(suite.draws(start, _shape(rng, rank, lengths)), 30)
            found = next((each for each in draws if not layouts or follows(each)), None)
            if found and max(found.shapes[0]) >= min(lengths, default=0):  # a draw may set an axis to 1
                layouts.append(found)
                break
    return layouts


def _shape(rng: Rng, rank: int, lengths: Shape) -> Shape:
    """The first length is mostly that of the last axis, along which kernels are vectorized."""
    shape = rng.randint(2, 4 if 1 < math.prod(lengths) < 200 else 3, rank)
    axes = np.arange(rank)[::-1] if rng.rand() < 0.7 else rng.permutation(rank)
    shape[axes[: len(lengths)]] = lengths
    return tuple(shape.tolist())

"""Lists the cases of TRANSPOSE."""

from collections.abc import Iterator
from itertools import count, dropwhile, permutations

from harness.cases import Rng
from harness.cases.shared.calls import EVERY, CallTable, MovementCall, at, numbers, scaled
from harness.cases.shared.index_width import (
    PLANE_16,
    PLANE_24,
)
from harness.model import Shape
from harness.ops.transpose import TRANSPOSE

_FREQUENT_ORDERS = [
    *((0, 2, 1), (1, 0, 2)),
    *((0, 1, 3, 2), (0, 2, 1, 3), (0, 2, 3, 1), (0, 3, 1, 2)),
    *((0, 1, 2, 4, 3), (0, 2, 1, 3, 4), (2, 0, 3, 1, 4)),  # channel shuffles, and the heads of attention
    *((0, 1, 3, 2, 4, 5), (0, 1, 4, 2, 5, 3)),  # windows, and a pixel shuffle
]


def _session(order: Shape) -> list[MovementCall]:
    """Has unlike lengths, equal ones, then whole and ragged tiles on the innermost axes that move."""
    rank = len(order)
    moved = [axis for axis in range(rank) if order[axis] != axis][-1]
    tiled = (scaled(scaled((2,) * rank, moved, a), order[moved], b) for a, b in ((8, 16), (19, 9)))
    return at((2, 5, 3, 4, 2, 3)[:rank], perm=order).resized_to((3,) * rank, *tiled)


def _any_transposition(rng: Rng, shape: Shape) -> MovementCall:
    return at(shape, perm=numbers(rng.permutation(len(shape))))


def _transpositions(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    """The first one is not the identity."""
    identity = at(shape, perm=tuple(range(len(shape))))
    return dropwhile(lambda call: call == identity, (_any_transposition(rng, shape) for _ in count()))


CallTable(
    TRANSPOSE,
    EVERY,
    usual=[
        at((2, 3, 5, 7), perm=(0, 3, 1, 2)),
        at((3, 5, 7), perm=(1, 2, 0)),
        at((1, 8, 4, 6), perm=(0, 2, 3, 1)),
        at((2, 3, 5, 8), perm=(0, 2, 1, 3)),
        at((4, 4, 4), perm=(2, 0, 1)),  # the inverse permutation fits too
        at((35, 67), perm=(1, 0)),  # whole tiles and a rest on both sides
        at((2, 17, 9), perm=(0, -1, -2)),
        at((3, 1, 5, 1), perm=(3, 2, 1, 0)),
    ],
    more=[
        at((), perm=()),
        at((33,), perm=(0,)),
        at((2, 3, 5), perm=(0, 1, 2)),
        at((2, 0, 3), perm=(2, 0, 1)).empty(),
    ],
    large=at((2, 70001), perm=(1, 0)),
    far=[
        at(PLANE_16, perm=(1, 0)),
        at((2, 257, 259), perm=(2, 1, 0)),
        at((1, 131, 173, 3), perm=(0, 3, 1, 2)),
    ],
    farthest=at(PLANE_24, perm=(1, 0)),
    resizes=at((2, 3, 5), perm=(2, 0, 1)).resized_to((4, 7, 9), (1, 3, 2)),
    draws=_transpositions,
    fast_paths=[at((16, 16), perm=(1, 0)), at((2, 5, 7, 3), perm=(0, 3, 1, 2))],
    corners=[at((131, 133), perm=(1, 0)), at((5, 1, 7), perm=(2, 1, 0))],
    sessions=[_session(order) for order in _FREQUENT_ORDERS],
    same_shapes=[at((3, 3, 3, 3), perm=order) for order in permutations(range(4))],
    any_call=_any_transposition,
).register()

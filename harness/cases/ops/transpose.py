"""Lists the cases of TRANSPOSE."""

from collections.abc import Iterator

from harness.cases import Rng
from harness.cases.shared.movement.cases import register_suite
from harness.cases.shared.movement.suite import EVERY, Layout, Suite, about, at, numbers, resized
from harness.model import Shape
from harness.ops.transpose import TRANSPOSE


def _transpositions(rng: Rng, shape: Shape) -> Iterator[Layout]:
    while (order := numbers(rng.permutation(len(shape)))) == tuple(range(len(shape))):
        pass
    while True:
        yield at(shape, perm=order)
        order = numbers(rng.permutation(len(shape)))


register_suite(
    TRANSPOSE,
    Suite(
        EVERY,
        [
            at((2, 3, 5, 7), perm=(0, 3, 1, 2)),
            at((3, 5, 7), perm=(1, 2, 0)),
            at((1, 8, 4, 6), perm=(0, 2, 3, 1)),
            at((2, 3, 5, 8), perm=(0, 2, 1, 3)),
            at((4, 4, 4), perm=(2, 0, 1)),  # the inverse permutation fits too
            at((35, 67), perm=(1, 0)),  # whole tiles and a rest on both sides
            at((2, 17, 9), perm=(0, -1, -2)),
            at((3, 1, 5, 1), perm=(3, 2, 1, 0)),
        ],
        [
            at((), perm=()),
            at((33,), perm=(0,)),
            at((2, 3, 5), perm=(0, 1, 2)),
            about("empty", (2, 0, 3), perm=(2, 0, 1)),
            about("large", (2, 70001), perm=(1, 0)),
        ],
        resized(at((2, 3, 5), perm=(2, 0, 1)), (4, 7, 9), (1, 3, 2)),
        _transpositions,
    ),
)

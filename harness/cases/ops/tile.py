"""Lists the cases of TILE and BROADCAST_TO."""

from collections.abc import Iterator

from harness.cases import Rng
from harness.cases.shared.movement.cases import register_suite
from harness.cases.shared.movement.suite import EVERY, Layout, Suite, about, at, numbers, resized
from harness.model import Shape
from harness.ops.tile import BROADCAST_TO, TILE


def _tilings(rng: Rng, shape: Shape) -> Iterator[Layout]:
    while True:
        if max(multiples := numbers(rng.randint(1, 4 if len(shape) < 4 else 3, len(shape)))) > 1:
            yield at(shape, multiples=multiples)


register_suite(
    TILE,
    Suite(
        EVERY,
        [
            at((2, 3, 5, 3), multiples=(1, 2, 3, 2)),
            at((2, 3, 5), multiples=(3, 1, 2)),
            at((1, 4, 3, 8), multiples=(3, 1, 1, 1)),
            at((3, 1, 5), multiples=(1, 7, 1)),
            at((3,), multiples=(33,)),
        ],
        [
            at((), multiples=()),
            at((2, 3, 5), multiples=(1, 1, 1)),
            about("empty", (2, 3, 5), multiples=(2, 0, 1)),
            about("empty", (2, 0, 3), multiples=(2, 3, 1)),
            about("large", (2, 3), multiples=(1, 23001)),
        ],
        resized(at((2, 3, 5), multiples=(2, 1, 3)), (4, 7, 6), (1, 3, 2)),
        _tilings,
        wide=("multiples",),
    ),
)


def _broadcasts(rng: Rng, shape: Shape) -> Iterator[Layout]:
    stretched = numbers(rng.permutation(len(shape))[: (len(shape) + 1) // 2])
    small = tuple(1 if axis in stretched else length for axis, length in enumerate(shape))
    while True:
        to = numbers(rng.randint(2, 5) if length == 1 else length for length in small)
        yield at(small[1:] if small[0] == 1 else small, to=to)


register_suite(
    BROADCAST_TO,
    Suite(
        EVERY,
        [
            at((3, 1, 7), to=(2, 3, 5, 7)),
            at((4, 1), to=(4, 4, 4)),  # equal sizes, so that the wrong axis fits too
            at((), to=(2, 3, 5)),
            at((1, 1, 1, 19), to=(1, 4, 6, 19)),
            at((2, 3, 5, 1), to=(2, 3, 5, 7)),
        ],
        [
            at((), to=()),
            at((1,), to=(33,)),
            at((3, 5), to=(1, 1, 3, 5)),
            about("empty", (2, 1, 3), to=(2, 0, 3)),
            about("large", (2, 1), to=(2, 70001)),
        ],
        resized(at((3, 1), to=(2, 3, 5)), (1, 5), (3, 5)),
        _broadcasts,
        wide=("to",),
    ),
)

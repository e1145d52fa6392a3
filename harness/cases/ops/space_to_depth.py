"""Lists the cases of DEPTH_TO_SPACE and SPACE_TO_DEPTH."""

from collections.abc import Iterator

from harness.cases import Rng
from harness.cases.shared.movement.cases import register_suite
from harness.cases.shared.movement.suite import COMMON, Layout, Suite, about, at, resized, scaled, without
from harness.model import Shape
from harness.ops.space_to_depth import DEPTH_TO_SPACE, SPACE_TO_DEPTH

_DEPTH_TYPES = without(COMMON, "int16", "qint16")


def _deep(rng: Rng, shape: Shape) -> Iterator[Layout]:
    size = int(rng.randint(2, 5))
    yield at(scaled(shape, 3, size * size), block_size=size)


def _wide(rng: Rng, shape: Shape) -> Iterator[Layout]:
    size = int(rng.randint(2, 5))
    yield at(scaled(scaled(shape, 1, size), 2, size), block_size=size)


register_suite(
    DEPTH_TO_SPACE,
    Suite(
        _DEPTH_TYPES,
        [
            at((2, 3, 5, 12), block_size=2),
            at((1, 2, 3, 18), block_size=3),
            at((1, 4, 3, 32), block_size=2),
            at((1, 3, 5, 4), block_size=2),
            at((3, 1, 1, 80), block_size=4),
        ],
        [
            at((2, 3, 5, 7), block_size=1),
            about("empty", (2, 0, 3, 8), block_size=2),
            about("large", (1, 65, 67, 16), block_size=2),
        ],
        resized(at((1, 2, 3, 8), block_size=2), (2, 5, 4, 12), (1, 1, 2, 4)),
        _deep,
        (4,),
    ),
)
register_suite(
    SPACE_TO_DEPTH,
    Suite(
        _DEPTH_TYPES,
        [
            at((2, 6, 10, 3), block_size=2),
            at((1, 6, 9, 2), block_size=3),
            at((1, 8, 6, 8), block_size=2),
            at((1, 6, 10, 1), block_size=2),
            at((3, 4, 4, 5), block_size=4),
        ],
        [
            at((2, 3, 5, 7), block_size=1),
            about("empty", (2, 0, 6, 2), block_size=2),
            about("large", (1, 130, 134, 4), block_size=2),
        ],
        resized(at((1, 4, 6, 2), block_size=2), (2, 10, 8, 3), (1, 2, 4, 1)),
        _wide,
        (4,),
    ),
)

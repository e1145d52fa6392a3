"""The operators that trade blocks of an image for depth or for batch."""

import math
from collections.abc import Iterator

from harness.cases import Rng
from harness.model import Shape
from harness.ops.layout.suite import (
    COMMON,
    EVERY,
    Layout,
    Suite,
    about,
    at,
    numbers,
    resized,
    scaled,
    without,
)

_DEPTH_TYPES = without(COMMON, "int16", "qint16")
_NO = (0, 0)


def _deep(rng: Rng, shape: Shape) -> Iterator[Layout]:
    size = int(rng.randint(2, 5))
    yield at(scaled(shape, 3, size * size), block_size=size)


def _wide(rng: Rng, shape: Shape) -> Iterator[Layout]:
    size = int(rng.randint(2, 5))
    yield at(scaled(scaled(shape, 1, size), 2, size), block_size=size)


DEPTH_TO_SPACE = Suite(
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
)
SPACE_TO_DEPTH = Suite(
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
)


def _to_batch(rng: Rng, shape: Shape) -> Iterator[Layout]:
    while True:
        block, before = (
            numbers(rng.randint(2, 4, len(shape) - 2)),
            numbers(rng.randint(4, size=len(shape) - 2)),
        )
        after = (
            -(length + first) % size for length, first, size in zip(shape[1:-1], before, block, strict=True)
        )
        yield at(shape, block=block, paddings=tuple(zip(before, after, strict=True)))


def _from_batch(rng: Rng, shape: Shape) -> Iterator[Layout]:
    blocks = [(2,), (3,), (6,)] if len(shape) == 3 else [(2, 3), (3, 2), (1, 2), (3, 1)]
    while True:
        block = blocks[rng.randint(len(blocks))]
        crops = tuple(numbers(rng.permutation([rng.randint(size + 1), rng.randint(size)])) for size in block)
        yield at((6 * math.ceil(shape[0] / 4), *shape[1:]), block=block, crops=crops)


SPACE_TO_BATCH_ND = Suite(
    EVERY,
    [
        at((2, 5, 7, 3), block=(2, 3), paddings=((1, 2), (2, 0))),
        at((2, 7, 5), block=(3,), paddings=((2, 3),)),
        at((1, 4, 6, 8), block=(2, 2), paddings=(_NO, _NO)),
        at((1, 5, 5, 4), block=(4, 4), paddings=((4, 7), (4, 7))),  # as for a dilated convolution
        at((3, 3, 4, 1), block=(1, 2), paddings=((0, 1), (1, 1))),
    ],
    [
        at((2, 3, 5, 2), block=(1, 1), paddings=((1, 0), (0, 2))),
        about("empty", (0, 4, 4, 3), block=(2, 2), paddings=(_NO, _NO)),
        about("large", (1, 129, 131, 4), block=(2, 3), paddings=((1, 0), (0, 1))),
    ],
    resized(at((1, 3, 4, 2), block=(2, 3), paddings=((1, 0), (0, 2))), (2, 7, 10, 3), (1, 1, 1, 1)),
    _to_batch,
    (3, 4),
)
BATCH_TO_SPACE_ND = Suite(
    EVERY,
    [
        at((12, 4, 3, 3), block=(2, 3), crops=((1, 2), (2, 0))),
        at((6, 4, 5), block=(3,), crops=((2, 3),)),
        at((4, 2, 3, 8), block=(2, 2), crops=(_NO, _NO)),
        at((16, 3, 3, 4), block=(4, 4), crops=((0, 3), (5, 1))),
        at((6, 4, 3, 1), block=(1, 2), crops=((0, 1), (1, 1))),
    ],
    [
        at((2, 4, 5, 2), block=(1, 1), crops=((1, 0), (0, 2))),
        about("empty", (4, 2, 3, 3), block=(2, 2), crops=((1, 3), _NO)),
        about("large", (6, 65, 44, 4), block=(2, 3), crops=((1, 0), (0, 1))),
    ],
    resized(at((6, 2, 2, 2), block=(2, 3), crops=((1, 0), (0, 2))), (12, 4, 5, 3), (6, 1, 1, 1)),
    _from_batch,
    (3, 4),
)

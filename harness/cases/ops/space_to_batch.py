"""Lists the cases of SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND."""

import math
from collections.abc import Iterator

from harness.cases import Rng
from harness.cases.shared.movement.cases import register_suite
from harness.cases.shared.movement.suite import EVERY, Layout, Suite, about, at, numbers, resized
from harness.model import Shape
from harness.ops.space_to_batch import BATCH_TO_SPACE_ND, SPACE_TO_BATCH_ND

_NO = (0, 0)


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


register_suite(
    SPACE_TO_BATCH_ND,
    Suite(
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
    ),
)
register_suite(
    BATCH_TO_SPACE_ND,
    Suite(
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
    ),
)

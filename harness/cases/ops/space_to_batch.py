"""Lists the cases of SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND."""

import math
from collections.abc import Iterator

from harness.cases import Rng
from harness.cases.shared.calls import EVERY, NO, CallTable, MovementCall, any_divisor, at, numbers
from harness.model import Shape
from harness.ops.space_to_batch import BATCH_TO_SPACE_ND, SPACE_TO_BATCH_ND

_SAME_SUMS = [((1, 0), (0, 2)), ((0, 1), (2, 0)), ((1, 0), (1, 1))]


def _to_batch(rng: Rng, shape: Shape, least_block: int = 2, most_before: int = 3) -> Iterator[MovementCall]:
    while True:
        block = numbers(rng.randint(least_block, 4, len(shape) - 2))
        before = numbers(rng.randint(most_before + 1, size=len(block)))
        axes = zip(shape[1:-1], before, block, strict=True)
        yield at(shape, block=block, paddings=tuple((first, -(n + first) % size) for n, first, size in axes))


def _from_batch(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    blocks = [(2,), (3,), (6,)] if len(shape) == 3 else [(2, 3), (3, 2), (1, 2), (3, 1)]
    while True:
        block = blocks[rng.randint(len(blocks))]
        crops = tuple(numbers(rng.permutation([rng.randint(size + 1), rng.randint(size)])) for size in block)
        yield at((6 * math.ceil(shape[0] / 4), *shape[1:]), block=block, crops=crops)


def _any_from_batch(rng: Rng, shape: Shape) -> MovementCall:
    """Less than a block is cropped, so that something is left of any axis."""
    height = any_divisor(rng, shape[0], 4)
    block = (height, any_divisor(rng, shape[0] // height, 4))[: len(shape) - 2]
    crops = tuple((first := rng.randint(size), rng.randint(size - first)) for size in block)
    return at(shape, block=block, crops=crops)


CallTable(
    SPACE_TO_BATCH_ND,
    EVERY,
    usual=[
        at((2, 5, 7, 3), block=(2, 3), paddings=((1, 2), (2, 0))),
        at((2, 7, 5), block=(3,), paddings=((2, 3),)),
        at((1, 4, 6, 8), block=(2, 2), paddings=(NO, NO)),
        at((1, 5, 5, 4), block=(4, 4), paddings=((4, 7), (4, 7))),  # as for a dilated convolution
        at((3, 3, 4, 1), block=(1, 2), paddings=((0, 1), (1, 1))),
    ],
    more=[
        at((2, 3, 5, 2), block=(1, 1), paddings=((1, 0), (0, 2))),
        at((0, 4, 4, 3), block=(2, 2), paddings=(NO, NO)).empty(),
    ],
    large=at((1, 129, 131, 4), block=(2, 3), paddings=((1, 0), (0, 1))),
    resizes=at((1, 3, 4, 2), block=(2, 3), paddings=((1, 0), (0, 2))).resized_to((2, 7, 10, 3), (1, 1, 1, 1)),
    draws=_to_batch,
    ranks=(3, 4),
    corners=[at((1, 5, 3, 2), block=(7, 1), paddings=((1, 8), NO))],
    same_shapes=[at((1, 3, 4, 2), block=(2, 3), paddings=each) for each in _SAME_SUMS],
    any_call=lambda rng, shape: next(_to_batch(rng, shape, least_block=1, most_before=1)),
    sampler_shapes=[(2, 7, 5), (1, 4, 6, 3), (2, 5, 3, 4)],
).register()
CallTable(
    BATCH_TO_SPACE_ND,
    EVERY,
    usual=[
        at((12, 4, 3, 3), block=(2, 3), crops=((1, 2), (2, 0))),
        at((6, 4, 5), block=(3,), crops=((2, 3),)),
        at((4, 2, 3, 8), block=(2, 2), crops=(NO, NO)),
        at((16, 3, 3, 4), block=(4, 4), crops=((0, 3), (5, 1))),
        at((6, 4, 3, 1), block=(1, 2), crops=((0, 1), (1, 1))),
    ],
    more=[
        at((2, 4, 5, 2), block=(1, 1), crops=((1, 0), (0, 2))),
        at((4, 2, 3, 3), block=(2, 2), crops=((1, 3), NO)).empty(),
    ],
    large=at((6, 65, 44, 4), block=(2, 3), crops=((1, 0), (0, 1))),
    resizes=at((6, 2, 2, 2), block=(2, 3), crops=((1, 0), (0, 2))).resized_to((12, 4, 5, 3), (6, 1, 1, 1)),
    draws=_from_batch,
    ranks=(3, 4),
    corners=[at((7, 2, 3, 2), block=(7, 1), crops=((1, 8), NO))],
    same_shapes=[at((6, 2, 2, 2), block=(2, 3), crops=each) for each in _SAME_SUMS],
    any_call=_any_from_batch,
    sampler_shapes=[(6, 4, 5), (4, 2, 3, 8), (12, 3, 2, 3)],
).register()

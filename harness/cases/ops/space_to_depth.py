"""Lists the cases of DEPTH_TO_SPACE and SPACE_TO_DEPTH."""

import math
from collections.abc import Iterator

from harness.cases import Rng
from harness.cases.shared.calls import COMMON, MAIN, CallTable, MovementCall, any_divisor, at, images, scaled
from harness.model import Shape
from harness.ops.space_to_depth import DEPTH_TO_SPACE, SPACE_TO_DEPTH

_TYPES = [name for name in COMMON if name not in ("int16", "qint16")]
_IMAGE_TYPES = (*MAIN, "quint8")  # images are often uint8, and these operators stand at a model's ends


def _deep(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    size = int(rng.randint(2, 5))
    yield at(scaled(shape, 3, size * size), block_size=size)


def _any_deep(rng: Rng, shape: Shape) -> MovementCall:
    return at(shape, block_size=int(rng.choice([n for n in range(1, 5) if shape[3] % (n * n) == 0])))


def _wide(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    size = int(rng.randint(2, 5))
    yield at(scaled(scaled(shape, 1, size), 2, size), block_size=size)


CallTable(
    DEPTH_TO_SPACE,
    _TYPES,
    usual=[
        at((2, 3, 5, 12), block_size=2),
        at((1, 2, 3, 18), block_size=3),
        at((1, 4, 3, 32), block_size=2),
        at((1, 3, 5, 4), block_size=2),
        at((3, 1, 1, 80), block_size=4),
    ],
    more=[at((2, 3, 5, 7), block_size=1), at((2, 0, 3, 8), block_size=2).empty()],
    large=at((1, 65, 67, 16), block_size=2),
    resizes=at((1, 2, 3, 8), block_size=2).resized_to((2, 5, 4, 12), (1, 1, 2, 4)),
    draws=_deep,
    ranks=(4,),
    fast_paths=[at((1, 2, 3, 140), block_size=2)],
    corners=[at((1, 2, 3, 128), block_size=8)],
    sessions=[images((1, 1, n * n), block_size=n)[:-1] for n in (2, 3, 4)],
    session_types=_IMAGE_TYPES,
    any_call=_any_deep,
    sampler_shapes=[(1, 2, 3, 36), (2, 3, 2, 16)],
).register()
CallTable(
    SPACE_TO_DEPTH,
    _TYPES,
    usual=[
        at((2, 6, 10, 3), block_size=2),
        at((1, 6, 9, 2), block_size=3),
        at((1, 8, 6, 8), block_size=2),
        at((1, 6, 10, 1), block_size=2),
        at((3, 4, 4, 5), block_size=4),
    ],
    more=[at((2, 3, 5, 7), block_size=1), at((2, 0, 6, 2), block_size=2).empty()],
    large=at((1, 130, 134, 4), block_size=2),
    resizes=at((1, 4, 6, 2), block_size=2).resized_to((2, 10, 8, 3), (1, 2, 4, 1)),
    draws=_wide,
    ranks=(4,),
    fast_paths=[at((1, 4, 6, 35), block_size=2)],
    corners=[at((1, 16, 24, 2), block_size=8)],
    sessions=[images((n, n, 1), block_size=n)[:-1] for n in (2, 3, 4)],
    session_types=_IMAGE_TYPES,
    any_call=lambda rng, shape: at(shape, block_size=any_divisor(rng, math.gcd(*shape[1:3]), 4)),
    sampler_shapes=[(1, 6, 6, 3), (2, 4, 8, 2)],
).register()

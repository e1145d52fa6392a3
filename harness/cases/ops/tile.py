"""Lists the cases of TILE and BROADCAST_TO."""

from collections.abc import Iterator

from harness.cases import Rng
from harness.cases.shapes import EVERY_RANK
from harness.cases.shared.calls import EVERY, CallTable, MovementCall, at, numbers
from harness.model import Shape
from harness.ops.tile import BROADCAST_TO, TILE


def _tilings(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    while True:
        if max(multiples := numbers(rng.randint(1, 4 if len(shape) < 4 else 3, len(shape)))) > 1:
            yield at(shape, multiples=multiples)


def _any_tiling(rng: Rng, shape: Shape) -> MovementCall:
    """At most two axes grow, which keeps the output small."""
    return at(
        shape, multiples=numbers(rng.permutation([*rng.randint(1, 4, 2), *[1] * len(shape)][: len(shape)]))
    )


CallTable(
    TILE,
    EVERY,
    usual=[
        at((2, 3, 5, 3), multiples=(1, 2, 3, 2)),
        at((2, 3, 5), multiples=(3, 1, 2)),
        at((1, 4, 3, 8), multiples=(3, 1, 1, 1)),
        at((3, 1, 5), multiples=(1, 7, 1)),
        at((3,), multiples=(33,)),
    ],
    more=[
        at((), multiples=()),
        at((2, 3, 5), multiples=(1, 1, 1)),
        at((2, 3, 5), multiples=(2, 0, 1)).empty(),
        at((2, 0, 3), multiples=(2, 3, 1)).empty(),
    ],
    large=at((2, 3), multiples=(1, 23001)),
    far=[at((33001,), multiples=(3,))],
    resizes=at((2, 3, 5), multiples=(2, 1, 3)).resized_to((4, 7, 6), (1, 3, 2)),
    draws=_tilings,
    int64=("multiples",),
    corners=[at((2, 3, 1), multiples=(1, 2, 5))],
    any_call=_any_tiling,
).register()


def _broadcasts(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    stretched = numbers(rng.permutation(len(shape))[: (len(shape) + 1) // 2])
    small = tuple(1 if axis in stretched else length for axis, length in enumerate(shape))
    while True:
        to = numbers(rng.randint(2, 5) if length == 1 else length for length in small)
        yield at(small[1:] if small[0] == 1 else small, to=to)


def _any_broadcast(rng: Rng, shape: Shape) -> MovementCall:
    longer = (1, *shape) if not shape or (len(shape) < 6 and rng.rand() < 0.5) else shape
    return at(shape, to=numbers(rng.randint(1, 4) if length == 1 else length for length in longer))


CallTable(
    BROADCAST_TO,
    EVERY,
    usual=[
        at((3, 1, 7), to=(2, 3, 5, 7)),
        at((4, 1), to=(4, 4, 4)),  # equal sizes, so that the wrong axis fits too
        at((), to=(2, 3, 5)),
        at((1, 1, 1, 19), to=(1, 4, 6, 19)),
        at((2, 3, 5, 1), to=(2, 3, 5, 7)),
    ],
    more=[
        at((), to=()),
        at((1,), to=(33,)),
        at((3, 5), to=(1, 1, 3, 5)),
        at((2, 1, 3), to=(2, 0, 3)).empty(),
    ],
    large=at((2, 1), to=(2, 70001)),
    resizes=at((3, 1), to=(2, 3, 5)).resized_to((1, 5), (3, 5)),
    draws=_broadcasts,
    int64=("to",),
    fast_paths=[at((2, 1, 3, 1, 2), to=(2, 3, 3, 4, 2))],
    any_call=_any_broadcast,
    sampler_shapes=EVERY_RANK,
).register()

"""Lists the cases of REVERSE_V2 and REVERSE_SEQUENCE."""

from collections.abc import Iterator

from harness.cases import Rng
from harness.cases.shapes import EVERY_RANK
from harness.cases.shared.calls import COMMON, CallTable, MovementCall, at, numbers
from harness.cases.shared.index_width import (
    PLANE_16,
)
from harness.model import Shape
from harness.ops.reverse import REVERSE_SEQUENCE, REVERSE_V2


def _reversals(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    """The axes are neighbours."""
    rank, count = len(shape), int(rng.randint(1, max(len(shape), 2)))
    while True:
        axes = rng.randint(rank - count + 1) + rng.permutation(count) - rank * rng.randint(2, size=count)
        yield at(shape, axis=numbers(axes))


CallTable(
    REVERSE_V2,
    (*COMMON, "bool"),
    usual=[
        at((2, 3, 5, 7), axis=(2,)),
        at((2, 3, 19), axis=(-1,)),
        at((1, 4, 6, 3), axis=(3,)),
        at((1, 4, 6, 8), axis=(1, 2)),
        at((4, 4, 4), axis=(0,)),
        at((2, 3, 5), axis=(2, 0, 1)),
    ],
    more=[
        at((67,), axis=(0,)),
        at((2, 3, 5), axis=(0, 2)).about("apart"),
        at((2, 3, 5), axis=()).about("no_axis"),
        at((2, 0, 3), axis=(2,)).empty(),
    ],
    large=at((2, 70001), axis=(1,)),
    far=[at(PLANE_16, axis=(0,))],
    resizes=at((2, 3, 5), axis=(1,)).resized_to((4, 7, 9), (1, 2, 2)),
    draws=_reversals,
    fast_paths=[at((3, 64), axis=(1,))],
).register()


def _of_any_lengths(rng: Rng, shape: Shape, along: int, batch: int) -> MovementCall:
    lengths = numbers(rng.randint(shape[along] + 1, size=shape[batch]))
    return at(shape, lengths=lengths, seq_dim=along, batch_dim=batch)


def _sequences(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    along, batch, *_ = (axis for axis in numbers(rng.permutation(len(shape))) if shape[axis] > 1)
    while True:
        if max((call := _of_any_lengths(rng, shape, along, batch)).arguments["lengths"]) > 1:
            yield call


CallTable(
    REVERSE_SEQUENCE,
    [name for name in COMMON if name not in ("int8", "qint8")],
    usual=[
        at((3, 7, 5), lengths=(7, 2, 5), seq_dim=1, batch_dim=0),
        at((7, 4, 5), lengths=(4, 0, 7, 1), seq_dim=0, batch_dim=1),
    ],
    more=[
        at((3, 19), lengths=(19, 18, 5), seq_dim=1, batch_dim=0),
        at((4, 4, 4), lengths=(2, 4, 3, 1), seq_dim=2, batch_dim=1),
        at((2, 5, 4, 3), lengths=(5, 2, 4), seq_dim=1, batch_dim=3),
        at((2, 3, 0), lengths=(3, 2), seq_dim=1, batch_dim=0).empty(),
    ],
    large=at((2, 70001), lengths=(70001, 66000), seq_dim=1, batch_dim=0),
    resizes=at((2, 3, 5), lengths=(3, 2), seq_dim=1, batch_dim=0).resized_to((2, 7, 9), (2, 4, 1)),
    draws=_sequences,
    int64=("lengths",),
    any_call=lambda rng, shape: _of_any_lengths(rng, shape, *numbers(rng.permutation(len(shape))[:2])),
    sampler_shapes=EVERY_RANK[2:],
).register()

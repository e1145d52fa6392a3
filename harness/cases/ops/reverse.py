"""Lists the cases of REVERSE_V2 and REVERSE_SEQUENCE."""

from collections.abc import Iterator

from harness.cases import Rng
from harness.cases.shared.movement.cases import register_suite
from harness.cases.shared.movement.suite import COMMON, Layout, Suite, about, at, numbers, resized, without
from harness.model import Shape
from harness.ops.reverse import REVERSE_SEQUENCE, REVERSE_V2


def _reversals(rng: Rng, shape: Shape) -> Iterator[Layout]:
    """Axes that are neighbours."""
    rank, count = len(shape), int(rng.randint(1, len(shape)))
    while True:
        axes = rng.randint(rank - count + 1) + rng.permutation(count) - rank * rng.randint(2, size=count)
        yield at(shape, axis=numbers(axes))


register_suite(
    REVERSE_V2,
    Suite(
        (*COMMON, "bool"),
        [
            at((2, 3, 5, 7), axis=(2,)),
            at((2, 3, 19), axis=(-1,)),
            at((1, 4, 6, 3), axis=(3,)),
            at((1, 4, 6, 8), axis=(1, 2)),
            at((4, 4, 4), axis=(0,)),
            at((2, 3, 5), axis=(2, 0, 1)),
        ],
        [
            at((67,), axis=(0,)),
            about("apart", (2, 3, 5), axis=(0, 2)),
            about("no_axis", (2, 3, 5), axis=()),
            about("empty", (2, 0, 3), axis=(2,)),
            about("large", (2, 70001), axis=(1,)),
        ],
        resized(at((2, 3, 5), axis=(1,)), (4, 7, 9), (1, 2, 2)),
        _reversals,
    ),
)


def _sequences(rng: Rng, shape: Shape) -> Iterator[Layout]:
    along, batch, *_ = (axis for axis in numbers(rng.permutation(len(shape))) if shape[axis] > 1)
    while True:
        if max(lengths := numbers(rng.randint(shape[along] + 1, size=shape[batch]))) > 1:
            yield at(shape, lengths=lengths, seq_dim=along, batch_dim=batch)


register_suite(
    REVERSE_SEQUENCE,
    Suite(
        without(COMMON, "int8", "qint8"),
        [
            at((3, 7, 5), lengths=(7, 2, 5), seq_dim=1, batch_dim=0),
            at((7, 4, 5), lengths=(4, 0, 7, 1), seq_dim=0, batch_dim=1),
        ],
        [
            at((3, 19), lengths=(19, 18, 5), seq_dim=1, batch_dim=0),
            at((4, 4, 4), lengths=(2, 4, 3, 1), seq_dim=2, batch_dim=1),
            at((2, 5, 4, 3), lengths=(5, 2, 4), seq_dim=1, batch_dim=3),
            about("empty", (2, 3, 0), lengths=(3, 2), seq_dim=1, batch_dim=0),
            about("large", (2, 70001), lengths=(70001, 66000), seq_dim=1, batch_dim=0),
        ],
        resized(at((2, 3, 5), lengths=(3, 2), seq_dim=1, batch_dim=0), (2, 7, 9), (2, 4, 1)),
        _sequences,
        wide=("lengths",),
    ),
)

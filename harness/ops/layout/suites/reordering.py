"""TRANSPOSE, TILE, BROADCAST_TO, REVERSE_V2 and REVERSE_SEQUENCE."""

from collections.abc import Iterator

from harness.cases import Rng
from harness.model import Shape
from harness.ops.layout.suite import COMMON, EVERY, Layout, Suite, about, at, numbers, resized, without


def _transpositions(rng: Rng, shape: Shape) -> Iterator[Layout]:
    while (order := numbers(rng.permutation(len(shape)))) == tuple(range(len(shape))):
        pass
    while True:
        yield at(shape, perm=order)
        order = numbers(rng.permutation(len(shape)))


TRANSPOSE = Suite(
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
)


def _tilings(rng: Rng, shape: Shape) -> Iterator[Layout]:
    while True:
        if max(multiples := numbers(rng.randint(1, 4 if len(shape) < 4 else 3, len(shape)))) > 1:
            yield at(shape, multiples=multiples)


TILE = Suite(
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
)


def _broadcasts(rng: Rng, shape: Shape) -> Iterator[Layout]:
    stretched = numbers(rng.permutation(len(shape))[: (len(shape) + 1) // 2])
    small = tuple(1 if axis in stretched else length for axis, length in enumerate(shape))
    while True:
        to = numbers(rng.randint(2, 5) if length == 1 else length for length in small)
        yield at(small[1:] if small[0] == 1 else small, to=to)


BROADCAST_TO = Suite(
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
)


def _reversals(rng: Rng, shape: Shape) -> Iterator[Layout]:
    """Axes that are neighbours."""
    rank, count = len(shape), int(rng.randint(1, len(shape)))
    while True:
        axes = rng.randint(rank - count + 1) + rng.permutation(count) - rank * rng.randint(2, size=count)
        yield at(shape, axis=numbers(axes))


REVERSE_V2 = Suite(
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
)


def _sequences(rng: Rng, shape: Shape) -> Iterator[Layout]:
    along, batch, *_ = (axis for axis in numbers(rng.permutation(len(shape))) if shape[axis] > 1)
    while True:
        if max(lengths := numbers(rng.randint(shape[along] + 1, size=shape[batch]))) > 1:
            yield at(shape, lengths=lengths, seq_dim=along, batch_dim=batch)


REVERSE_SEQUENCE = Suite(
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
)

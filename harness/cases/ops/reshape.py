"""Lists the cases of RESHAPE, SQUEEZE and EXPAND_DIMS."""

import math
from collections.abc import Iterator

from harness.cases import Rng
from harness.cases.shapes import label
from harness.cases.shared.movement.cases import register_suite
from harness.cases.shared.movement.suite import EVERY, Layout, Suite, about, any_axis, at, numbers, resized
from harness.model import Shape
from harness.ops.reshape import EXPAND_DIMS, RESHAPE, SQUEEZE


def _to(old: Shape, new: Shape) -> Layout:
    return Layout((old,), {"to": new}, name=f"shape_{label(old)}_to_{label(new)}".replace("-1", "any"))


def _reshapes(rng: Rng, shape: Shape) -> Iterator[Layout]:
    merged = int(rng.randint(1, 3)) if len(shape) > 2 else 1
    while True:
        lengths = numbers(rng.permutation(shape))
        new = [math.prod(lengths[:merged]), *lengths[merged:]]
        if rng.rand() < 0.5:
            new[rng.randint(len(new))] = -1
        yield at(shape, to=tuple(new))


register_suite(
    RESHAPE,
    Suite(
        EVERY,
        [
            _to((2, 3, 5, 7), (6, 35)),
            _to((2, 3, 5), (5, -1, 2)),
            _to((), (1, 1)),
            _to((1, 1), ()),
            _to((210,), (2, 3, 5, 7)),
            _to((2, 3, 5, 7), (2, 7, 5, 3)),  # a change of layout must not take this for a transposition
            _to((1, 4, 6, 8), (1, -1)),
            _to((2, 2, 3, 1, 2, 2, 3), (3, 2, 2, 2, 6)),
            _to((2, 0, 3), (0, 6)),
            _to((70001,), (1, 70001, 1)),
            at((1, 4, 6, 6), new_shape=(1, -1, 3)),
        ],
        [
            at((2, 3, 5), new_shape=(3, 10)),
            about("old_scalar", (1, 1), new_shape=(0,)),
            at((2, 3, 5), to=(10, 3), new_shape=(10, 3)),
            about("stale_option", (2, 3, 5), to=(10, 3), new_shape=(6, 5)),
            # LiteRT reads only an int32 vector, and else the option.
            about("matrix", (2, 3, 5), to=((10, 3),), new_shape=(10, 3)),
            about("int64", (2, 3, 5), to=(10, -1), new_shape=(10, -1)),
            about("empty", (2, 0, 3), to=(3, -1)),
            about("large", (2, 35001), to=(-1,)),
        ],
        resized(at((2, 3, 5), to=(-1, 5)), (4, 7, 5), (1, 2, 5)),
        _reshapes,
        reorders=False,
    ),
)


def _squeezes(rng: Rng, shape: Shape) -> Iterator[Layout]:
    ones = numbers(rng.permutation(len(shape))[: (len(shape) + 1) // 2])
    named = tuple(axis - len(shape) * int(rng.randint(2)) for axis in ones[: max(len(ones) - 1, 1)])
    yield at(tuple(1 if axis in ones else length for axis, length in enumerate(shape)), squeeze_dims=named)


register_suite(
    SQUEEZE,
    Suite(
        EVERY,
        [
            at((2, 1, 1, 19), squeeze_dims=(1,)),
            at((1, 5, 1, 7)),
            at((1, 1, 1, 33), squeeze_dims=(1, 2)),
            at((1, 6, 5, 1), squeeze_dims=(-1,)),
            at((1, 3, 1, 5, 1), squeeze_dims=(4, -5)),
            at((1, 1, 1)),
        ],
        [
            at(()),
            at((2, 3, 5)),
            at((1, 7, 1), squeeze_dims=(2, -1)),
            about("empty", (1, 0, 3)),
            about("large", (1, 70001, 1), squeeze_dims=(0,)),
        ],
        resized(at((2, 1, 5), squeeze_dims=(1,)), (7, 1, 9), (1, 1, 3)),
        _squeezes,
        reorders=False,
    ),
)


def _expansions(rng: Rng, shape: Shape) -> Iterator[Layout]:
    while True:
        yield at(shape, axis=any_axis(rng, len(shape) + 1))


register_suite(
    EXPAND_DIMS,
    Suite(
        EVERY,
        [
            at((2, 3, 5), axis=1),
            at((2, 3, 5), axis=-1),
            at((4, 6, 3), axis=0),
            at((2, 3, 5), axis=(3,)),
            at((2, 3, 5, 7), axis=-5),
        ],
        [
            at((), axis=0),
            at((33,), axis=-2),
            about("empty", (2, 0, 3), axis=2),
            about("large", (70001,), axis=0),
        ],
        resized(at((2, 3, 5), axis=-2), (4, 7, 5), (1, 2, 3)),
        _expansions,
        (2, 3, 4, 5, 6),
        ("axis",),
        reorders=False,
    ),
)

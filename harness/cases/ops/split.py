"""Lists the cases of UNPACK, SPLIT and SPLIT_V."""

from collections.abc import Iterator

import numpy as np

from harness.cases import Rng
from harness.cases.shared.movement.cases import register_suite
from harness.cases.shared.movement.suite import (
    COMMON,
    Layout,
    Suite,
    about,
    any_axis,
    at,
    numbers,
    resized,
    scaled,
    without,
)
from harness.model import Shape
from harness.ops.split import SPLIT, SPLIT_V, UNPACK


def _unpacked(shape: Shape, axis: int, topic: str = "") -> Layout:
    return about(topic, shape, num=shape[axis], axis=axis)


def _unpacks(rng: Rng, shape: Shape) -> Iterator[Layout]:
    yield _unpacked(shape, any_axis(rng, len(shape)))


register_suite(
    UNPACK,
    Suite(
        (*without(COMMON, "int64"), "bool"),
        [
            _unpacked((2, 3, 5, 7), 1),
            _unpacked((4,), 0),
            _unpacked((2, 5, 7), 0),
            _unpacked((1, 4, 6, 3), 3),
            _unpacked((3, 3, 3), -2),
            _unpacked((17, 2), -1),
            _unpacked((2, 17), 1),
        ],
        [_unpacked((3, 1, 5), 1), _unpacked((2, 0, 3), 0, "empty"), _unpacked((70001, 2), 1, "large")],
        resized(_unpacked((2, 3, 5), 1), (4, 3, 7), (1, 3, 2)),
        _unpacks,
    ),
)


def _splits(rng: Rng, shape: Shape) -> Iterator[Layout]:
    """Two axes can be split, so that a fed one can change."""
    count, axes = int(rng.randint(2, 4)), numbers(rng.permutation(len(shape))[:2])
    while True:
        for axis in axes:
            whole = scaled(scaled(shape, axes[0], count), axes[1], count)
            yield at(whole, axis=axis - len(shape) * int(rng.randint(2)), num_splits=count)


register_suite(
    SPLIT,
    Suite(
        COMMON,
        [
            at((2, 3, 6, 9), axis=3, num_splits=3),
            at((2, 6, 5), axis=1, num_splits=2),
            at((1, 4, 6, 16), axis=-1, num_splits=4),
            at((4, 4, 4, 4), axis=0, num_splits=2),
            at((1, 4, 6, 3), axis=(2,), num_splits=6),
            at((34,), axis=0, num_splits=17),
        ],
        [
            at((2, 3, 5), axis=1, num_splits=1),
            about("empty", (2, 0, 4), axis=2, num_splits=2),
            about("large", (2, 70002), axis=1, num_splits=2),
        ],
        resized(at((2, 4, 5), axis=1, num_splits=2), (3, 10, 7), (1, 2, 3)),
        _splits,
    ),
)


def _split(shape: Shape, sizes: Shape, axis: int, topic: str = "") -> Layout:
    return about(topic, shape, sizes=sizes, axis=axis, num_splits=len(sizes))


def _uneven_splits(rng: Rng, shape: Shape) -> Iterator[Layout]:
    for even in _splits(rng, shape):
        count, axis, (whole,) = even.given["num_splits"], even.given["axis"], even.shapes
        cuts = np.sort(rng.permutation(np.arange(1, whole[axis]))[: count - 1])
        sizes = np.diff([0, *cuts, whole[axis]])
        if rng.rand() < 0.5:
            sizes[rng.randint(count)] = -1
        yield _split(whole, numbers(sizes), axis)


register_suite(
    SPLIT_V,
    Suite(
        COMMON,
        [
            _split((2, 3, 5, 11), (3, 1, 7), 3),
            _split((2, 7, 5), (2, -1, 1), 1),
            _split((1, 4, 6, 12), (4, 8), -1),
            _split((5, 5, 5), (-1, 2), 0),
            _split((33,), (1, 2, 3, 4, 5, -1), 0),
            _split((2, 5, 3), (2, 0, 3), 1, "one_empty"),
        ],
        [
            _split((2, 3, 5), (-1,), 2),
            _split((2, 5), (5, -1), 1, "one_empty"),
            _split((2, 0, 4), (1, 3), 2, "empty"),
            _split((2, 70001), (66000, -1), 1, "large"),
        ],
        resized(_split((2, 4, 5), (1, -1), 1), (3, 9, 7), (1, 2, 3)),
        _uneven_splits,
        wide=("sizes",),
    ),
)

"""Lists the cases of UNPACK, SPLIT and SPLIT_V."""

from collections.abc import Iterator
from itertools import pairwise

from harness.cases import Rng, Sample
from harness.cases.shared.calls import (
    COMMON,
    CallTable,
    MovementCall,
    any_axis,
    any_divisor,
    at,
    images,
    numbers,
    scaled,
    without_elements,
)
from harness.cases.shared.index_width import (
    PLANE_16,
)
from harness.cases.tags import UNUSUAL_ENCODING
from harness.model import Shape
from harness.ops.split import SPLIT, SPLIT_V, UNPACK


def _unpacked(shape: Shape, axis: int) -> MovementCall:
    return at(shape, num=shape[axis], axis=axis)


def _unpacks(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    yield _unpacked(shape, any_axis(rng, len(shape)))


CallTable(
    UNPACK,
    [name for name in (*COMMON, "bool") if name != "int64"],
    usual=[
        _unpacked((2, 3, 5, 7), 1),
        _unpacked((4,), 0),
        _unpacked((2, 5, 7), 0),
        _unpacked((1, 4, 6, 3), 3),
        _unpacked((3, 3, 3), -2),
        _unpacked((17, 2), -1),
        _unpacked((2, 17), 1),
    ],
    more=[_unpacked((3, 1, 5), 1), _unpacked((2, 0, 3), 0).empty()],
    large=_unpacked((70001, 2), 1),
    far=[_unpacked((3, 33001), 0)],
    resizes=_unpacked((2, 3, 5), 1).resized_to((4, 3, 7), (1, 3, 2)),
    draws=_unpacks,
    fast_paths=[_unpacked((2, 19, 4), 2)],
    corners=[_unpacked((3, 5, 1), -1)],
    unusual=without_elements,
).register()


def _splits(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    """Two axes can be split, so that a fed one can change."""
    count, axes = int(rng.randint(2, 4)), numbers(rng.permutation(len(shape))[:2])
    whole = scaled(scaled(shape, axes[0], count), axes[1], count)
    while True:
        for axis in axes:
            yield at(whole, axis=axis - len(shape) * int(rng.randint(2)), num_splits=count)


def _any_split(rng: Rng, shape: Shape) -> MovementCall:
    axis = any_axis(rng, len(shape))
    return at(shape, axis=axis, num_splits=any_divisor(rng, shape[axis], 5))


CallTable(
    SPLIT,
    COMMON,
    usual=[
        at((2, 3, 6, 9), axis=3, num_splits=3),
        at((2, 6, 5), axis=1, num_splits=2),
        at((1, 4, 6, 16), axis=-1, num_splits=4),
        at((4, 4, 4, 4), axis=0, num_splits=2),
        at((1, 4, 6, 3), axis=(2,), num_splits=6),
        at((34,), axis=0, num_splits=17),
    ],
    more=[at((2, 3, 5), axis=1, num_splits=1), at((2, 0, 4), axis=2, num_splits=2).empty()],
    large=at((2, 70002), axis=1, num_splits=2),
    far=[at((99003,), axis=0, num_splits=3)],
    resizes=at((2, 4, 5), axis=1, num_splits=2).resized_to((3, 10, 7), (1, 2, 3)),
    draws=_splits,
    corners=[at((2, 33), axis=1, num_splits=33)],
    sessions=[images((1, 1, count), axis=3, num_splits=count) for count in (2, 3, 4)],
    any_call=_any_split,
).register()


def _split(shape: Shape, sizes: Shape, axis: int) -> MovementCall:
    return at(shape, sizes=sizes, axis=axis, num_splits=len(sizes))


def _cut_anywhere(rng: Rng, shape: Shape, axis: int, num_splits: int) -> MovementCall:
    """An axis that is too short gives fewer parts, so that none is empty."""
    cuts = sorted(numbers(1 + rng.permutation(shape[axis] - 1)[: num_splits - 1]))
    sizes = [end - start for start, end in pairwise([0, *cuts, shape[axis]])]
    if rng.rand() < 0.5:
        sizes[rng.randint(len(sizes))] = -1
    return _split(shape, tuple(sizes), axis)


def _uneven_splits(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    return (_cut_anywhere(rng, even.shapes[0], **even.arguments) for even in _splits(rng, shape))


def _int64_sizes(sample: Sample) -> str:
    return UNUSUAL_ENCODING + "a SPLIT_V with int64 sizes" if sample.tensors["sizes"].type == "int64" else ""


CallTable(
    SPLIT_V,
    COMMON,
    usual=[
        _split((2, 3, 5, 11), (3, 1, 7), 3),
        _split((2, 7, 5), (2, -1, 1), 1),
        _split((1, 4, 6, 12), (4, 8), -1),
        _split((5, 5, 5), (-1, 2), 0),
        _split((33,), (1, 2, 3, 4, 5, -1), 0),
        _split((2, 5, 3), (2, 0, 3), 1).empty("one_empty"),
    ],
    more=[
        _split((2, 3, 5), (-1,), 2),
        _split((2, 5), (5, -1), 1).empty("one_empty"),
        _split((2, 0, 4), (1, 3), 2).empty(),
    ],
    large=_split((2, 70001), (66000, -1), 1),
    far=[_split(PLANE_16, (120, 131, 32), 0)],
    resizes=_split((2, 4, 5), (1, -1), 1).resized_to((3, 9, 7), (1, 2, 3)),
    draws=_uneven_splits,
    int64=("sizes",),
    fast_paths=[_split((2, 531), (259, 16, 256), 1)],
    unusual=_int64_sizes,
    any_call=lambda rng, shape: _cut_anywhere(rng, shape, any_axis(rng, len(shape)), rng.randint(1, 5)),
).register()

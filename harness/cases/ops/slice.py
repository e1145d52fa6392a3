"""Lists the cases of SLICE and STRIDED_SLICE."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from harness.cases import Rng, Sample
from harness.cases.registry import CONVERTER_WRITES
from harness.cases.shared.calls import EVERY, CallTable, MovementCall, at, numbers
from harness.cases.shared.index_width import (
    LENGTH_24,
    PLANE_16,
)
from harness.cases.tags import UNUSUAL_ENCODING
from harness.model import Operation, Shape
from harness.ops.slice import SLICE, STRIDED_SLICE

_MAX = 2**31 - 1
_ANY = (1, 2, 1)
# One item along one axis, with the others whole: a copy of one run is right for few of them.
_ONE_AXIS = [
    at(
        shape,
        begin=tuple(int(each == axis) for each in range(len(shape))),
        size=(*shape[:axis], 1, *shape[axis + 1 :]),
    ).about("one_axis")
    for shape in ((4, 5, 8), (2, 3, 5, 4))
    for axis in range(len(shape))
]


def _slices(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    while True:
        begin = numbers(rng.randint(length // 2 + 1) for length in shape)
        sizes = (rng.randint(length - first + 1) or -1 for length, first in zip(shape, begin, strict=True))
        yield at(shape, begin=begin, size=numbers(sizes))


def _any_slice(rng: Rng, shape: Shape) -> MovementCall:
    return at(shape, begin=(0,) * len(shape), size=shape) if rng.rand() < 0.1 else next(_slices(rng, shape))


CallTable(
    SLICE,
    EVERY,
    usual=[
        at((3, 5, 6, 7), begin=(1, 2, 0, 3), size=(2, 2, 5, 3)),
        at((4, 5, 7), begin=(1, 0, 2), size=(-1, 3, -1)),
        at((1, 4, 6, 12), begin=(0, 0, 0, 4), size=(1, 4, 6, 8)),
        at((1, 7, 6, 3), begin=(0, 1, 2, 0), size=(-1, 4, 3, -1)),
        at((3, 4, 2, 5), begin=(2, 0, 0, 0), size=(1, 4, 2, 5)),
        at((67,), begin=(17,), size=(33,)),
    ],
    more=[
        at((), begin=(), size=()),
        at((2, 3, 5), begin=(0, 0, 0), size=(-1, -1, -1)),
        at((2, 3, 5), begin=(0, 1, 2), size=(2, 0, 3)).empty(),
        at((2, 3, 5), begin=(0, 3, 0), size=(2, -1, 5)).empty(),
    ],
    large=at((2, 70001), begin=(1, 3), size=(1, 69000)),
    far=[
        at((2, 70001), begin=(0, 66001), size=(2, 37)),
        at((70001, 2), begin=(69001, 1), size=(-1, 1)),
        at(PLANE_16, begin=(251, 3), size=(19, 260)),
    ],
    farthest=at((LENGTH_24,), begin=(17_000_001,), size=(1031,)),
    resizes=at((2, 3, 5), begin=(0, 1, 2), size=(-1, 2, -1)).resized_to((4, 7, 9), (1, 3, 3)),
    draws=_slices,
    int64=("begin", "size"),
    fast_paths=[at((2, 3, 2, 24), begin=(0, 1, 0, 3), size=(2, 2, 2, 16))],
    corners=_ONE_AXIS,
    same_shapes=[at((5, 9), begin=each, size=(2, 4)) for each in ((1, 2), (3, 5), (0, 0))],
    any_call=_any_slice,
).register()


def _cut(shape: Shape, *rows: tuple[int, int, int], **options: Any) -> MovementCall:
    """Takes a row (begin, end, stride) for each item of the index. Those that a mask overrides mislead."""
    begin, end, strides = zip(*rows, strict=True)
    return at(shape, begin=begin, end=end, strides=strides, **options)


def _as_strided(call: MovementCall) -> MovementCall:
    spans = zip(call.arguments["begin"], call.arguments["size"], strict=True)
    return _cut(call.shapes[0], *((begin, begin + size, 1) for begin, size in spans)).about(call.prefix)


def _strided_slices(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    """No slice is empty."""
    masks = rng.randint(1 << len(shape), size=(2, 2))
    begin_mask, end_mask = numbers(masks[0] & masks[1])

    def row(length: int) -> tuple[int, int, int]:
        low, high = rng.randint((length + 1) // 2), rng.randint(length // 2, length)
        stride = (1, 1, 2, 3, -1, -2)[rng.randint(6)]
        begin, end = (low, high + 1) if stride > 0 else (high, low - 1)
        from_the_back = end < 0 or (end < length and rng.rand() < 0.5)
        return begin - length * rng.randint(2), end - length if from_the_back else end, stride

    while True:
        yield _cut(shape, *map(row, shape), begin_mask=begin_mask, end_mask=end_mask)


def _any_strided_slice(rng: Rng, shape: Shape) -> MovementCall:
    whole = _cut(shape, *((0, length, 1) for length in shape))
    return whole if rng.rand() < 0.1 else next(_strided_slices(rng, shape))


def _unusual_index(sample: Sample) -> str:
    begin, end, shape = sample.tensors["begin"], sample.tensors["end"], sample.tensors["x"].shape
    if sample.node.options.get("offset") and begin.values and end.values:
        stops = np.add(begin.values[0], end.values[0])
        if any(stop > length for stop, length in zip(stops, shape, strict=False)):
            return UNUSUAL_ENCODING + "a STRIDED_SLICE with `offset` whose `end` reaches beyond its input"
    if begin.shape[0] <= len(shape):
        return ""
    return UNUSUAL_ENCODING + "a STRIDED_SLICE with more entries in `begin` than its input has axes"


CallTable(
    STRIDED_SLICE,
    EVERY,
    usual=[
        _cut((3, 7, 6, 9), (1, 3, 1), (0, 7, 2), (1, 5, 1), (2, 9, 3)),
        _cut((4, 5, 7), (1, 2, 1), (2, 3, 1), (1, 5, 1), begin_mask=6, end_mask=2, shrink_axis_mask=1),
        _cut((1, 6, 7, 8), (0, 1, 1), (1, 5, 1), (2, 7, 1), (0, 8, 1)),
        _cut((1, 3, 5, 11), (0, 1, 1), (0, 3, 1), (0, 5, 1), (3, 9, 1)),
        _cut((4, 5, 7), (-3, -1, 1), (1, -1, 1), (-5, 6, 1)),
        _cut((4, 5, 7), (1, 3, 1), (2, 4, 1), (3, 5, 1), begin_mask=5),
        _cut((4, 5, 7), (1, 3, 1), (2, 4, 1), (3, 5, 1), end_mask=3),
        _cut((4, 5, 7), (3, 0, -1), (1, 4, 1), (-2, -7, -2)).about("backwards"),
        _cut((4, 5, 7), (2, 1, -1), (3, 1, -2), (5, 2, -3), begin_mask=3, end_mask=6).about("backwards"),
        _cut((4, 5, 7), (-9, 3, 1), (1, 99, 1), (0, _MAX, 1)).about("beyond"),
        _cut((4, 5, 7), (0, 4, 1), (-1, 0, 1), (1, 6, 1), shrink_axis_mask=2),
        _cut((2, 3, 5, 7), _ANY, (1, 6, 2), ellipsis_mask=1),
        _cut((4, 5), (1, 3, 1), _ANY, (2, 5, 1), new_axis_mask=2),
        _cut((4, 5, 7), (1, 2, 1), (2, 3, 1), (3, 2, 1), offset=True),
    ],
    more=[
        _cut((67,), (3, 60, 1)),
        _cut((5,), (3, 4, 1), shrink_axis_mask=1),
        _cut((3, 4, 5, 6), (2, 3, 1), (0, 4, 1), (1, 4, 1), (4, 5, 1), shrink_axis_mask=9),
        _cut((4, 5, 7), (0, 4, 5), (1, 5, 9), (0, 7, 6)),
        _cut((4, 5, 7), (1, 3, 1)).about("short_index"),
        _cut((4, 5, 7), (1, 3, 1), (2, 3, 1), shrink_axis_mask=2).about("short_index"),
        _cut((4, 5), (1, 3, 1), (1, 4, 1), begin_mask=13, end_mask=14).about("spare_bits"),
        _cut((4, 5, 7), (9, -9, -1), (_MAX, 1, -1), (4, -_MAX, -2)).about("beyond"),
        _cut((4, 5), (1, 4, _MAX), (0, 5, 1)).about("huge_stride"),
        _cut((3, 4, 2, 5, 6), (1, 3, 1), _ANY, (2, 5, 1), ellipsis_mask=2),
        _cut((4, 5, 7), (1, 3, 1), _ANY, ellipsis_mask=2),
        _cut((4, 5), (1, 3, 1), _ANY, (2, 5, 1), ellipsis_mask=2).about("ellipsis_of_nothing"),
        _cut((4, 5, 7), _ANY, (1, 3, 1), new_axis_mask=1),
        _cut((4, 5, 7), _ANY, _ANY, new_axis_mask=2, ellipsis_mask=1),
        _cut(
            (3, 4, 5), _ANY, (2, 3, 1), _ANY, (1, 3, 1), new_axis_mask=1, shrink_axis_mask=2, ellipsis_mask=4
        ),
        _cut((4, 9, 7), (-3, 2, 1), (1, 7, 3), (5, -4, -2), offset=True),
        _cut((4, 5), (1, 2, 1), (3, 4, 1), offset=True).about("offset_past_the_end"),
        _cut((4, 5), (1, 2, 1), (3, 4, 1), end_mask=2, offset=True).about("offset_and_end_mask"),
        _cut((4, 5, 7), (0, 4, 1), (2, 2, 1), (0, 7, 1)).empty(),
        _cut((4, 5, 7), (0, 4, 1), (3, 1, 1), (0, 7, 1)).empty(),
        _cut((4, 5), (0, 4, 1), (1, 3, -1)).empty("empty_backwards"),
        _cut((2, 0, 3), (0, 2, 1), (0, 0, 1), (1, 3, 1)).empty(),
    ],
    large=_cut((2, 70001), (0, 2, 1), (3, 70000, 2)),
    far=[
        _cut((2, 70001), (0, 2, 1), (66001, 66100, 3)),
        _cut((70001, 2), (-69001, 70001, 66001), (0, 2, 1)),
        _cut((70001,), (69999, 65000, -7)),
        _cut(PLANE_16, (5, 283, 250), (3, 271, 2)),
    ],
    farthest=_cut((LENGTH_24,), (16_000_001, LENGTH_24, 1031)),
    resizes=_cut((2, 4, 5), (0, 1, 1), (1, -1, 1), (1, 0, 1), end_mask=5).resized_to((4, 7, 9), (1, 3, 2)),
    draws=_strided_slices,
    fast_paths=[
        _cut((1, 6, 39), (0, 1, 1), (1, 6, 2), (0, _MAX, 2)),
        _cut((2, 2, 3, 2, 5), *[(1, 2, 1)] * 4, (2, 3, 1), begin_mask=21, end_mask=26),
    ],
    corners=[
        _cut((4, 23), (1, 4, 1), (22, 0, -5)),
        _cut((4, 5), (2, 3, 1), (1, 4, 1), end_mask=1, shrink_axis_mask=1),  # masks that meet
        _cut((4, 5), _ANY, (1, 3, 1), _ANY, (2, 5, 1), new_axis_mask=5),
        _cut((4, 5, 7), _ANY, (1, 3, 1), _ANY, new_axis_mask=5),
        *map(_as_strided, _ONE_AXIS),
    ],
    same_shapes=[_cut((5, 9), (i, i + 2, 1), (i, i + 5, 2)) for i in (1, 3, 0)],
    unusual=_unusual_index,
    any_call=_any_strided_slice,
).register()


def _is_a_python_index(node: Operation) -> bool:
    """Each item of STRIDED_SLICE's index is of one kind, and `offset` goes with plain slices that fit."""
    begins, ends, strides = (np.asarray(each.data) for each in node.inputs[1:])
    begin, end, ellipsis, added, shrunk = (
        node.options[f"{name}_mask"] for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    )
    kinds, marked = (begin | end, ellipsis, added, shrunk), begin | end | ellipsis | added | shrunk
    if sum(kinds) != marked or marked >> begins.size:
        return False
    if node.options["offset"]:
        inside = all(
            stop <= length for stop, length in zip(begins + ends, node.inputs[0].shape, strict=False)
        )
        return inside and not marked and all(each.min() >= 0 for each in (begins, ends, strides))
    return all(stride == 1 for place, stride in enumerate(strides) if shrunk >> place & 1)


CONVERTER_WRITES[STRIDED_SLICE.name] = _is_a_python_index

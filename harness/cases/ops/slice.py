"""Lists the cases of SLICE and STRIDED_SLICE."""

from collections.abc import Iterator

from harness.cases import Rng
from harness.cases.shared.movement.cases import register_suite
from harness.cases.shared.movement.suite import EVERY, Layout, Suite, about, at, cut, numbers, resized
from harness.model import Shape
from harness.ops.slice import SLICE, STRIDED_SLICE

_MAX = 2**31 - 1


def _slices(rng: Rng, shape: Shape) -> Iterator[Layout]:
    while True:
        begin = numbers(rng.randint(length // 2 + 1) for length in shape)
        sizes = (rng.randint(length - first + 1) or -1 for length, first in zip(shape, begin, strict=True))
        yield at(shape, begin=begin, size=numbers(sizes))


register_suite(
    SLICE,
    Suite(
        EVERY,
        [
            at((3, 5, 6, 7), begin=(1, 2, 0, 3), size=(2, 2, 5, 3)),
            at((4, 5, 7), begin=(1, 0, 2), size=(-1, 3, -1)),
            at((1, 4, 6, 12), begin=(0, 0, 0, 4), size=(1, 4, 6, 8)),
            at((1, 7, 6, 3), begin=(0, 1, 2, 0), size=(-1, 4, 3, -1)),
            at((3, 4, 2, 5), begin=(2, 0, 0, 0), size=(1, 4, 2, 5)),
            at((67,), begin=(17,), size=(33,)),
        ],
        [
            at((), begin=(), size=()),
            at((2, 3, 5), begin=(0, 0, 0), size=(-1, -1, -1)),
            about("empty", (2, 3, 5), begin=(0, 1, 2), size=(2, 0, 3)),
            about("empty", (2, 3, 5), begin=(0, 3, 0), size=(2, -1, 5)),
            about("large", (2, 70001), begin=(1, 3), size=(1, 69000)),
        ],
        resized(at((2, 3, 5), begin=(0, 1, 2), size=(-1, 2, -1)), (4, 7, 9), (1, 3, 3)),
        _slices,
        wide=("begin", "size"),
    ),
)


def _strided_slices(rng: Rng, shape: Shape) -> Iterator[Layout]:
    """None is empty."""
    begin_mask, end_mask = numbers(
        rng.randint(1 << len(shape), size=2) & rng.randint(1 << len(shape), size=2)
    )

    def row(length: int) -> tuple[int, int, int]:
        low, high = int(rng.randint((length + 1) // 2)), int(rng.randint(length // 2, length))
        stride = int(rng.choice([1, 1, 2, 3, -1, -2]))
        begin, end = (low, high + 1) if stride > 0 else (high, low - 1)
        from_the_back = end < 0 or (end < length and rng.rand() < 0.5)
        return begin - length * int(rng.randint(2)), end - length * from_the_back, stride

    while True:
        yield cut("", shape, *map(row, shape), begin_mask=begin_mask, end_mask=end_mask)


_ANY = (1, 2, 1)
register_suite(
    STRIDED_SLICE,
    Suite(
        EVERY,
        [
            cut("", (3, 7, 6, 9), (1, 3, 1), (0, 7, 2), (1, 5, 1), (2, 9, 3)),
            cut("", (4, 5, 7), (1, 2, 1), (2, 3, 1), (1, 5, 1), begin_mask=6, end_mask=2, shrink_axis_mask=1),
            cut("", (1, 6, 7, 8), (0, 1, 1), (1, 5, 1), (2, 7, 1), (0, 8, 1)),
            cut("", (1, 3, 5, 11), (0, 1, 1), (0, 3, 1), (0, 5, 1), (3, 9, 1)),
            cut("", (4, 5, 7), (-3, -1, 1), (1, -1, 1), (-5, 6, 1)),
            cut("", (4, 5, 7), (1, 3, 1), (2, 4, 1), (3, 5, 1), begin_mask=5),
            cut("", (4, 5, 7), (1, 3, 1), (2, 4, 1), (3, 5, 1), end_mask=3),
            cut("backwards", (4, 5, 7), (3, 0, -1), (1, 4, 1), (-2, -7, -2)),
            cut("backwards", (4, 5, 7), (2, 1, -1), (3, 1, -2), (5, 2, -3), begin_mask=3, end_mask=6),
            cut("beyond", (4, 5, 7), (-9, 3, 1), (1, 99, 1), (0, _MAX, 1)),
            cut("", (4, 5, 7), (0, 4, 1), (-1, 0, 1), (1, 6, 1), shrink_axis_mask=2),
            cut("", (2, 3, 5, 7), _ANY, (1, 6, 2), ellipsis_mask=1),
            cut("", (4, 5), (1, 3, 1), _ANY, (2, 5, 1), new_axis_mask=2),
            cut("", (4, 5, 7), (1, 2, 1), (2, 3, 1), (3, 2, 1), offset=True),
        ],
        [
            cut("", (67,), (3, 60, 1)),
            cut("", (5,), (3, 4, 1), shrink_axis_mask=1),
            cut("", (3, 4, 5, 6), (2, 3, 1), (0, 4, 1), (1, 4, 1), (4, 5, 1), shrink_axis_mask=9),
            cut("", (4, 5, 7), (0, 4, 5), (1, 5, 9), (0, 7, 6)),
            cut("short_index", (4, 5, 7), (1, 3, 1)),
            cut("short_index", (4, 5, 7), (1, 3, 1), (2, 3, 1), shrink_axis_mask=2),
            cut("spare_bits", (4, 5), (1, 3, 1), (1, 4, 1), begin_mask=13, end_mask=14),
            cut("beyond", (4, 5, 7), (9, -9, -1), (_MAX, 1, -1), (4, -_MAX, -2)),
            cut("huge_stride", (4, 5), (1, 4, _MAX), (0, 5, 1)),
            cut("", (3, 4, 2, 5, 6), (1, 3, 1), _ANY, (2, 5, 1), ellipsis_mask=2),
            cut("", (4, 5, 7), (1, 3, 1), _ANY, ellipsis_mask=2),
            cut("ellipsis_of_nothing", (4, 5), (1, 3, 1), _ANY, (2, 5, 1), ellipsis_mask=2),
            cut("", (4, 5, 7), _ANY, (1, 3, 1), new_axis_mask=1),
            cut("", (4, 5, 7), _ANY, _ANY, new_axis_mask=2, ellipsis_mask=1),
            cut(
                "",
                (3, 4, 5),
                _ANY,
                (2, 3, 1),
                _ANY,
                (1, 3, 1),
                new_axis_mask=1,
                shrink_axis_mask=2,
                ellipsis_mask=4,
            ),
            cut("", (4, 9, 7), (-3, 2, 1), (1, 7, 3), (5, -4, -2), offset=True),
            cut("empty", (4, 5, 7), (0, 4, 1), (2, 2, 1), (0, 7, 1)),
            cut("empty", (4, 5, 7), (0, 4, 1), (3, 1, 1), (0, 7, 1)),
            cut("empty_backwards", (4, 5), (0, 4, 1), (1, 3, -1)),
            cut("empty", (2, 0, 3), (0, 2, 1), (0, 0, 1), (1, 3, 1)),
            cut("large", (2, 70001), (0, 2, 1), (3, 70000, 2)),
        ],
        resized(cut("", (2, 4, 5), (0, 1, 1), (1, -1, 1), (1, 0, 1), end_mask=5), (4, 7, 9), (1, 3, 2)),
        _strided_slices,
    ),
)

"""The calls that models make most, each through the channel counts for which kernels have a special loop.

An entry is one session: its operands are constants, and only its shapes change. The first layout names it.
"""

from collections.abc import Iterator
from typing import Any

from harness.cases.shared.movement.suite import Layout, about, cut, scaled
from harness.model import Shape

_TOPIC = "resize_channels"
# The last one fills whole pages and tiles.
_IMAGES: tuple[Shape, ...] = (*((2, 3, 5, channels) for channels in (3, 1, 4, 8, 16)), (2, 4, 8, 128))
_NO = (0, 0)
_BORDERS = [(_NO, (1, 1), (1, 1), _NO), (_NO, (0, 1), (0, 1), _NO), (_NO, (2, 2), (3, 3), _NO)]
_DEEPER = [(_NO, _NO, _NO, (0, 24)), (_NO, _NO, _NO, (16, 16))]
_ORDERS = [
    *((0, 2, 1), (1, 0, 2)),
    *((0, 1, 3, 2), (0, 2, 1, 3), (0, 2, 3, 1), (0, 3, 1, 2)),
    *((0, 1, 2, 4, 3), (0, 2, 1, 3, 4), (2, 0, 3, 1, 4)),  # channel shuffles, and the heads of attention
    *((0, 1, 3, 2, 4, 5), (0, 1, 4, 2, 5, 3)),  # windows, and a pixel shuffle
]


def _images(*factors: tuple[int, int, int], **given: Any) -> list[Layout]:
    """An input for each of the `factors`, which are those of its height, width and depth."""
    return [
        about(_TOPIC, *((n, h * i, w * j, c * k) for i, j, k in factors or [(1, 1, 1)]), **given)
        for n, h, w, c in _IMAGES
    ]


def _transposed(order: Shape) -> list[Layout]:
    """Unlike lengths, equal ones, then whole tiles and tiles with a rest on the innermost axes that move."""
    rank = len(order)
    moved = [axis for axis in range(rank) if order[axis] != axis][-1]
    small = (2,) * rank
    tiled = (scaled(scaled(small, moved, a), order[moved], b) for a, b in ((8, 16), (19, 9)))
    return [about(_TOPIC, shape, perm=order) for shape in ((2, 5, 3, 4, 2, 3)[:rank], (3,) * rank, *tiled)]


def _one_axis() -> Iterator[tuple[Shape, list[tuple[int, int]]]]:
    """One item along one axis, with the others whole: a copy of one run is right for few of them."""
    for shape in ((4, 5, 8), (2, 3, 5, 4)):
        for axis in range(len(shape)):
            yield shape, [(1, 1) if each == axis else (0, n) for each, n in enumerate(shape)]


def types(op: str) -> tuple[str, ...]:
    """Images are often uint8, and these two stand at a model's ends."""
    return ("float32", "qint8", *["quint8"] * (op in ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")))


SESSIONS: dict[str, list[list[Layout]]] = {
    "RESHAPE": [_images(to=(2, -1))],
    "CONCATENATION": [
        _images(*((1, 1, k) for k in depths), axis=3) for depths in ((1, 1), (2, 1, 1), (1, 2, 1, 3))
    ],
    "SPLIT": [_images((1, 1, count), axis=3, num_splits=count) for count in (2, 3, 4)],
    "PAD": [_images(paddings=each) for each in _BORDERS + _DEEPER],
    "PADV2": [_images(paddings=each) for each in (_BORDERS[0], _DEEPER[0])],
    "MIRROR_PAD": [_images(paddings=_BORDERS[2], mode=mode) for mode in ("REFLECT", "SYMMETRIC")],
    "DEPTH_TO_SPACE": [_images((1, 1, n * n), block_size=n)[:-1] for n in (2, 3, 4)],
    "SPACE_TO_DEPTH": [_images((n, n, 1), block_size=n)[:-1] for n in (2, 3, 4)],
    "TRANSPOSE": [_transposed(order) for order in _ORDERS],
    "SLICE": [
        [about("one_axis", shape, begin=tuple(at for at, _ in rows), size=tuple(n for _, n in rows))]
        for shape, rows in _one_axis()
    ],
    "STRIDED_SLICE": [
        [cut("one_axis", shape, *((at, at + n, 1) for at, n in rows))] for shape, rows in _one_axis()
    ],
}

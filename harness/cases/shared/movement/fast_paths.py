"""Calls that kernels treat apart: whole vectors, squares, images, and operands beyond a byte."""

from harness.cases.shared.movement.suite import Layout, at, cut

_NO, _ONE = (0, 0), (1, 1)
_WIDE = (_NO, (259, 261))
_MAX = 2**31 - 1

FAST_PATHS: dict[str, list[Layout]] = {
    "RESHAPE": [at((2, 3, 2, 8), to=(2, 1, 4, 12))],
    "CONCATENATION": [at((2, 3, 2, 8), (2, 3, 2, 16), (2, 3, 2, 4), axis=3)],
    "PACK": [at(*[(2, 19)] * 4, values_count=4, axis=2), at((2, 3, 4), (2, 3, 4), values_count=2, axis=-3)],
    "UNPACK": [at((2, 19, 4), num=4, axis=2)],
    "SPLIT_V": [at((2, 531), sizes=(259, 16, 256), axis=1, num_splits=3)],
    "PAD": [at((2, 3, 4, 16), paddings=(_NO, _ONE, _ONE, _NO)), at((2, 3), paddings=_WIDE)],
    "PADV2": [at((2, 3, 4, 16), paddings=(_NO, _ONE, _ONE, _NO))],
    "MIRROR_PAD": [
        at((2, 3, 4, 8), paddings=(_NO, _ONE, _ONE, _NO), mode="REFLECT"),
        at((2, 263), paddings=_WIDE, mode="SYMMETRIC"),
    ],
    "SLICE": [at((2, 3, 2, 24), begin=(0, 1, 0, 3), size=(2, 2, 2, 16))],
    "STRIDED_SLICE": [
        cut("", (1, 6, 39), (0, 1, 1), (1, 6, 2), (0, _MAX, 2)),
        cut("", (2, 2, 3, 2, 5), *[(1, 2, 1)] * 4, (2, 3, 1), begin_mask=21, end_mask=26),
    ],
    "TRANSPOSE": [at((16, 16), perm=(1, 0)), at((2, 5, 7, 3), perm=(0, 3, 1, 2))],
    "BROADCAST_TO": [at((2, 1, 3, 1, 2), to=(2, 3, 3, 4, 2))],
    "REVERSE_V2": [at((3, 64), axis=(1,))],
    "DEPTH_TO_SPACE": [at((1, 2, 3, 140), block_size=2)],
    "SPACE_TO_DEPTH": [at((1, 4, 6, 35), block_size=2)],
}

# For float32 and qint8: axes of length 1, one axis at a time, counts beyond a small table, masks that meet.
_ANY = (1, 2, 1)
CORNERS: dict[str, list[Layout]] = {
    "CONCATENATION": [at(*[(3, 1)] * 33, axis=1), at((2, 2, 3, 1, 2), (2, 2, 3, 4, 2), axis=3)],
    "UNPACK": [at((3, 5, 1), num=1, axis=-1)],
    "SPLIT": [at((2, 33), axis=1, num_splits=33)],
    "PAD": [
        *(at((2, 3, 4, 1), paddings=(_NO, *each, _NO)) for each in (((1, 2), _NO), (_NO, (2, 1)))),
        # An axis of length 1 is where a compiler turns padding into something else.
        at((1,), paddings=((0, 1),)),
        at((1, 2, 3, 1), paddings=(_NO, _NO, _NO, (1, 2))),
    ],
    "STRIDED_SLICE": [
        cut("", (4, 23), (1, 4, 1), (22, 0, -5)),
        cut("", (4, 5), (2, 3, 1), (1, 4, 1), end_mask=1, shrink_axis_mask=1),
        cut("", (4, 5), _ANY, (1, 3, 1), _ANY, (2, 5, 1), new_axis_mask=5),
        cut("", (4, 5, 7), _ANY, (1, 3, 1), _ANY, new_axis_mask=5),
    ],
    "TRANSPOSE": [at((131, 133), perm=(1, 0)), at((5, 1, 7), perm=(2, 1, 0))],
    "TILE": [at((2, 3, 1), multiples=(1, 2, 5))],
    "SPACE_TO_BATCH_ND": [at((1, 5, 3, 2), block=(7, 1), paddings=((1, 8), _NO))],
    "BATCH_TO_SPACE_ND": [at((7, 2, 3, 2), block=(7, 1), crops=((1, 8), _NO))],
    "DEPTH_TO_SPACE": [at((1, 2, 3, 128), block_size=8)],
    "SPACE_TO_DEPTH": [at((1, 16, 24, 2), block_size=8)],
}

# Fed operands that change while every shape stays, so that nothing makes a delegate prepare the node again.
_PADS = [((0, 2), (3, 0)), ((2, 0), (1, 2)), (_ONE, (0, 3))]
_EDGES = [((1, 0), (0, 2)), ((0, 1), (2, 0)), ((1, 0), _ONE)]
_ORDERS = [(a, b, c, 6 - a - b - c) for a in range(4) for b in range(4) for c in range(4) if a != b != c != a]
SAME_SHAPES: dict[str, tuple[tuple[str, ...], list[Layout]]] = {
    "PAD": (("paddings",), [at((3, 5), paddings=each) for each in _PADS]),
    "PADV2": (("paddings",), [at((3, 5), paddings=each) for each in _PADS]),
    "MIRROR_PAD": (("paddings",), [at((3, 5), paddings=each, mode="REFLECT") for each in _PADS]),
    "SLICE": (("begin",), [at((5, 9), begin=each, size=(2, 4)) for each in ((1, 2), (3, 5), (0, 0))]),
    "STRIDED_SLICE": (("begin", "end"), [cut("", (5, 9), (i, i + 2, 1), (i, i + 5, 2)) for i in (1, 3, 0)]),
    "TRANSPOSE": (("perm",), [at((3, 3, 3, 3), perm=order) for order in _ORDERS]),
    "SPACE_TO_BATCH_ND": (("paddings",), [at((1, 3, 4, 2), block=(2, 3), paddings=each) for each in _EDGES]),
    "BATCH_TO_SPACE_ND": (("crops",), [at((6, 2, 2, 2), block=(2, 3), crops=each) for each in _EDGES]),
}

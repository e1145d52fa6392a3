"""Lists the cases of PAD, PADV2 and MIRROR_PAD."""

from collections.abc import Iterator
from dataclasses import replace

from harness.cases import Rng
from harness.cases.shared.movement.cases import register_suite
from harness.cases.shared.movement.suite import COMMON, EVERY, Layout, Suite, about, at, numbers, resized
from harness.model import Shape
from harness.ops.pad import MIRROR_PAD, PAD, PADV2

_NO = (0, 0)


def _pads(rng: Rng, shape: Shape) -> Iterator[Layout]:
    while True:
        yield at(
            shape, paddings=tuple(map(numbers, rng.randint(4 if len(shape) < 5 else 2, size=(len(shape), 2))))
        )


_SUITE_PAD = Suite(
    (*COMMON, "bool"),
    [
        at((2, 3, 5, 3), paddings=(_NO, (1, 2), (3, 0), _NO)),
        at((2, 3, 5), paddings=((1, 0), (0, 2), (3, 1))),
        at((1, 4, 6, 8), paddings=(_NO, (0, 1), (0, 1), _NO)),
        at((1, 4, 3, 5), paddings=(_NO, _NO, _NO, (0, 6))),
        at((1, 4, 3, 5), paddings=(_NO, _NO, _NO, (3, 1))),
        at((2, 4, 3, 4), paddings=((2, 1), _NO, _NO, _NO)),
        at((3,), paddings=((17, 33),)),
    ],
    [
        at((), paddings=()),
        at((2, 3, 5), paddings=(_NO,) * 3),
        about("empty_input", (2, 0, 3), paddings=(_NO, (1, 2), (0, 1))),
        about("empty", (2, 0, 3), paddings=((1, 0), _NO, (0, 1))),
        about("large", (1, 129, 131, 4), paddings=(_NO, (1, 2), (2, 1), _NO)),
    ],
    resized(at((1, 3, 5, 2), paddings=(_NO, (1, 2), (2, 0), _NO)), (2, 7, 6, 3), (1, 1, 2, 2)),
    _pads,
    (2, 3, 4, 5),
    ("paddings",),
)
register_suite(PAD, _SUITE_PAD)
register_suite(PADV2, replace(_SUITE_PAD, layouts=[_SUITE_PAD.layouts[i] for i in (0, 1, 4, 5, 6)]))


def _mirrors(rng: Rng, shape: Shape) -> Iterator[Layout]:
    mode = ("REFLECT", "SYMMETRIC")[rng.randint(2)]
    limits = [min(length + (mode == "SYMMETRIC"), 4 if len(shape) < 5 else 2) for length in shape]
    while True:
        yield at(shape, paddings=tuple(numbers(rng.randint(limit, size=2)) for limit in limits), mode=mode)


register_suite(
    MIRROR_PAD,
    Suite(
        EVERY,
        [
            at((2, 4, 5, 3), paddings=(_NO, (1, 2), (3, 0), _NO), mode="REFLECT"),
            at((2, 4, 5, 3), paddings=(_NO, (2, 1), (0, 3), _NO), mode="SYMMETRIC"),
            about("widest", (2, 3, 5), paddings=((1, 1), (2, 2), (4, 4)), mode="REFLECT"),
            about("widest", (2, 3, 5), paddings=((2, 2), (3, 3), (5, 5)), mode="SYMMETRIC"),
            at((1, 3, 2, 6), paddings=(_NO, _NO, _NO, (3, 2)), mode="REFLECT"),
        ],
        [
            at((), paddings=(), mode="REFLECT"),
            at((19,), paddings=((17, 5),), mode="REFLECT"),
            at((1, 1, 5, 4), paddings=((1, 0), (1, 1), _NO, _NO), mode="SYMMETRIC"),
            about("empty", (2, 0, 3), paddings=((1, 0), _NO, (0, 1)), mode="SYMMETRIC"),
            about("large", (1, 129, 131, 4), paddings=(_NO, (1, 2), (2, 1), _NO), mode="REFLECT"),
        ],
        resized(
            at((1, 3, 5, 2), paddings=(_NO, (1, 2), (2, 0), _NO), mode="REFLECT"), (2, 7, 6, 3), (1, 3, 3, 1)
        ),
        _mirrors,
        wide=("paddings",),
    ),
)

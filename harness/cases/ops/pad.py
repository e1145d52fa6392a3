"""Lists the cases of PAD, PADV2 and MIRROR_PAD."""

from collections.abc import Iterator
from dataclasses import replace

from harness.cases import Case, Rng, case_of, fed
from harness.cases.fills import landmarks
from harness.cases.shapes import EVERY_RANK, frequent
from harness.cases.shared.calls import COMMON, EVERY, NO, CallTable, MovementCall, at, images, numbers
from harness.model import Shape
from harness.model.graph import dtype_of
from harness.ops.pad import MIRROR_PAD, PAD, PADV2

_ONE = (1, 1)
_WIDE = (NO, (259, 261))
_BORDERS = [(NO, _ONE, _ONE, NO), (NO, (0, 1), (0, 1), NO), (NO, (2, 2), (3, 3), NO)]
_DEEPER = [(NO, NO, NO, (0, 24)), (NO, NO, NO, (16, 16))]
_SAME_SUMS = [((0, 2), (3, 0)), ((2, 0), (1, 2)), (_ONE, (0, 3))]


def _pads(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    while True:
        paddings = rng.randint(4 if len(shape) < 5 else 2, size=(len(shape), 2))
        yield at(shape, paddings=tuple(map(numbers, paddings)))


def _on_some_axes(rng: Rng, call: MovementCall) -> MovementCall:
    paddings = tuple(each if rng.rand() < 0.5 else NO for each in call.arguments["paddings"])
    return at(*call.shapes, **{**call.arguments, "paddings": paddings})


def _fed_value_cases(calls: CallTable) -> Iterator[Case]:
    for type_name in frequent(calls.types):
        value = fed(list(landmarks(dtype_of(type_name))), type_name)
        yield case_of("fed_value", calls.sample(type_name, calls.usual[1]).with_tensors(value=value))


_PAD = CallTable(
    PAD,
    (*COMMON, "bool"),
    usual=[
        at((2, 3, 5, 3), paddings=(NO, (1, 2), (3, 0), NO)),
        at((2, 3, 5), paddings=((1, 0), (0, 2), (3, 1))),
        at((1, 4, 6, 8), paddings=(NO, (0, 1), (0, 1), NO)),
        at((1, 4, 3, 5), paddings=(NO, NO, NO, (0, 6))),
        at((1, 4, 3, 5), paddings=(NO, NO, NO, (3, 1))),
        at((2, 4, 3, 4), paddings=((2, 1), NO, NO, NO)),
        at((3,), paddings=((17, 33),)),
    ],
    more=[
        at((), paddings=()),
        at((2, 3, 5), paddings=(NO,) * 3),
        at((2, 0, 3), paddings=(NO, (1, 2), (0, 1))).about("empty_input"),
        at((2, 0, 3), paddings=((1, 0), NO, (0, 1))).empty(),
    ],
    large=at((1, 129, 131, 4), paddings=(NO, (1, 2), (2, 1), NO)),
    far=[at((19,), paddings=((66001, 3),)), at((3, 271), paddings=((251, 2), (1, 0)))],
    farthest=at((1031,), paddings=((17_000_001, 3),)),
    resizes=at((1, 3, 5, 2), paddings=(NO, (1, 2), (2, 0), NO)).resized_to((2, 7, 6, 3), (1, 1, 2, 2)),
    draws=_pads,
    ranks=(2, 3, 4, 5),
    int64=("paddings",),
    fast_paths=[at((2, 3, 4, 16), paddings=_BORDERS[0]), at((2, 3), paddings=_WIDE)],
    corners=[
        *(at((2, 3, 4, 1), paddings=(NO, *each, NO)) for each in (((1, 2), NO), (NO, (2, 1)))),
        # An axis of length 1 is where a compiler turns padding into something else.
        at((1,), paddings=((0, 1),)),
        at((1, 2, 3, 1), paddings=(NO, NO, NO, (1, 2))),
    ],
    sessions=[images(paddings=each) for each in _BORDERS + _DEEPER],
    same_shapes=[at((3, 5), paddings=each) for each in _SAME_SUMS],
    any_call=lambda rng, shape: _on_some_axes(rng, next(_pads(rng, shape))),
    sampler_shapes=EVERY_RANK[1:6],
)
_PAD.register()
replace(
    _PAD,
    op=PADV2,
    usual=[*_PAD.usual[:2], *_PAD.usual[4:]],
    fast_paths=_PAD.fast_paths[:1],
    corners=(),
    farthest=None,
    sessions=[images(paddings=each) for each in (_BORDERS[0], _DEEPER[0])],
).register(_fed_value_cases)


def _mirrors(rng: Rng, shape: Shape) -> Iterator[MovementCall]:
    mode = ("REFLECT", "SYMMETRIC")[rng.randint(2)]
    limits = [min(length + (mode == "SYMMETRIC"), 4 if len(shape) < 5 else 2) for length in shape]
    while True:
        yield at(shape, paddings=tuple((rng.randint(n), rng.randint(n)) for n in limits), mode=mode)


CallTable(
    MIRROR_PAD,
    EVERY,
    usual=[
        at((2, 4, 5, 3), paddings=(NO, (1, 2), (3, 0), NO), mode="REFLECT"),
        at((2, 4, 5, 3), paddings=(NO, (2, 1), (0, 3), NO), mode="SYMMETRIC"),
        at((2, 3, 5), paddings=((1, 1), (2, 2), (4, 4)), mode="REFLECT").about("widest"),
        at((2, 3, 5), paddings=((2, 2), (3, 3), (5, 5)), mode="SYMMETRIC").about("widest"),
        at((1, 3, 2, 6), paddings=(NO, NO, NO, (3, 2)), mode="REFLECT"),
    ],
    more=[
        at((), paddings=(), mode="REFLECT"),
        at((19,), paddings=((17, 5),), mode="REFLECT"),
        at((1, 1, 5, 4), paddings=((1, 0), (1, 1), NO, NO), mode="SYMMETRIC"),
        at((2, 0, 3), paddings=((1, 0), NO, (0, 1)), mode="SYMMETRIC").empty(),
    ],
    large=at((1, 129, 131, 4), paddings=(NO, (1, 2), (2, 1), NO), mode="REFLECT"),
    far=[at((66005,), paddings=((66001, 3),), mode="REFLECT")],
    resizes=at((1, 3, 5, 2), paddings=(NO, (1, 2), (2, 0), NO), mode="REFLECT").resized_to(
        (2, 7, 6, 3), (1, 3, 3, 1)
    ),
    draws=_mirrors,
    int64=("paddings",),
    fast_paths=[
        at((2, 3, 4, 8), paddings=_BORDERS[0], mode="REFLECT"),
        at((2, 263), paddings=_WIDE, mode="SYMMETRIC"),
    ],
    sessions=[images(paddings=_BORDERS[2], mode=mode) for mode in ("REFLECT", "SYMMETRIC")],
    same_shapes=[at((3, 5), paddings=each, mode="REFLECT") for each in _SAME_SUMS],
    any_call=lambda rng, shape: _on_some_axes(rng, next(_mirrors(rng, shape))),
).register()

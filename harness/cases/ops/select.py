"""Lists the cases of SELECT and SELECT_V2."""

from collections.abc import Iterator

import numpy as np

from harness.accuracy.formats import FLOAT32
from harness.accuracy.profiles import Profile
from harness.cases import Case, Draw, Sample, Tag, case_of, cases_for, fed, named, one_node, sampler, tensor
from harness.cases.drawing import draw_vector
from harness.cases.extras import INF, NAN, constant, not_finite, resized, with_special
from harness.cases.fills import ordinary
from harness.cases.pairwise import Row
from harness.cases.rng import Rng, seeded
from harness.cases.shapes import EVERY_RANK, RESIZES, SHAPES, OperandShapes, broadcast_of
from harness.cases.size_sequences import EVERY_SIZE, LONG, every_size, through_sizes
from harness.model import Array, Shape
from harness.ops.record import Operator
from harness.ops.select import RARE_TYPES, SELECT, SELECT_V2, TYPES

# The shapes of the condition and the two sides. In the first the sizes are equal, so the wrong axis fits.
_LAYOUTS: tuple[tuple[Shape, Shape, Shape], ...] = (
    ((5,), (5, 5), (5, 5)),
    ((), (2, 3, 5), (2, 3, 5)),
    ((3,), (3, 2, 5, 3), (3, 2, 5, 3)),
    ((2,), (2, 3, 1, 4, 5), (2, 3, 1, 4, 5)),
    ((2,), (2, 0, 3), (2, 0, 3)),
)
_V2_LAYOUTS: tuple[tuple[Shape, Shape, Shape], ...] = (
    ((5,), (5, 5), (5, 5)),  # along the rows, unlike SELECT
    ((), (2, 3, 5), (2, 3, 5)),
    ((2, 3, 5), (), (2, 3, 5)),
    ((2, 3, 5), (2, 3, 5), (5,)),
    ((2, 1, 1, 7), (3, 1, 1), (5, 1)),
    ((2, 1, 4, 1, 3), (3, 1, 5, 1), (1,)),
    ((7, 9), (), ()),  # a mask
    ((4, 1), (4, 4, 4), (4, 1, 4)),
    ((2, 1, 2, 1, 3, 1, 2), (1, 3, 1, 2, 1, 2, 1), (3, 2, 1, 1, 2, 2)),
    ((1, 3), (2, 0, 3), ()),
)


def _alternating(draw: Draw) -> Array:
    """Half of the conditions are true, and in the next run the other half are."""
    return np.asarray(seeded(str(draw.shape)).permutation(draw.size) % 2 == draw.run % 2)


def _side(draw: Draw) -> Array:
    """A float64 has bits that float32 would lose."""
    return ordinary(draw) / 3 if draw.type == "float64" else ordinary(draw)


def _half_huge(draw: Draw) -> Array:
    """With these, b + c * (a - b) loses the smaller input, or overflows."""
    x = ordinary(draw)
    return np.where(draw.rng.rand(x.size) < 0.5, x, np.copysign(draw.format.max, x))


def _pools(sample: Sample, rng: Rng, profile: Profile) -> list[Array]:
    return [np.array([False, True]), *(draw_vector(sample.tensors[name], 24, rng, profile) for name in "ab")]


def _leading_axes(rng: Rng, row: Row) -> Shape:
    return tuple(row["shape"][: (None, 1, 0)[rng.randint(3)]])


def _broadcast(rng: Rng, row: Row) -> Shape:
    return broadcast_of(rng, row["shape"])


@sampler(SELECT, TYPES + RARE_TYPES, {"shape": EVERY_RANK, "condition": _leading_axes})
@sampler(SELECT_V2, TYPES + RARE_TYPES, {"shape": EVERY_RANK, "condition": _broadcast, "other": _broadcast})
def select(
    op: Operator, type_name: str, condition: Shape, shape: Shape, other: Shape | None = None
) -> Sample:
    a, b = (tensor(type_name, each, fill=_side) for each in (shape, shape if other is None else other))
    return one_node(op, {"condition": tensor("bool", condition, fill=_alternating), "a": a, "b": b})


@cases_for(SELECT, SELECT_V2)
def select_cases(op: Operator) -> Iterator[Case]:
    def alike(type_name: str, shape: Shape) -> Sample:
        return select(op, type_name, shape, shape)

    layouts, smaller = (_V2_LAYOUTS, (0, 1, 2)) if op is SELECT_V2 else (_LAYOUTS, ())
    for type_name in TYPES + RARE_TYPES:
        main = type_name in ("float32", "qint8")
        shapes, broadcasts = (SHAPES, layouts) if main else ([(2, 3, 5, 7)], layouts[:1])
        for layout in (*((shape, shape, shape) for shape in shapes), *broadcasts):
            yield case_of(OperandShapes(layout).label, select(op, type_name, *layout))
        if type_name in TYPES:
            steps = every_size(main, 3, smaller, *([] if main else [LONG]))
            yield case_of(EVERY_SIZE, through_sizes(alike(type_name, ()), steps, _pools))
    plain = alike("float32", (2, 3, 5))
    yield case_of("constant", constant(plain))
    yield from named({f"constant_{name}": constant(plain, name) for name in plain.inputs}, "shape_2x3x5")
    wholes, parts = zip(*RESIZES, strict=True)
    others = parts if op is SELECT_V2 else wholes
    yield case_of("resize", resized(plain, condition=others, a=wholes, b=others))
    yield case_of("huge", alike("float32", (255,)).change("a", "b", fill=_half_huge).tagged(Tag.HUGE))
    # c * a + (1 - c) * b lets the other input's NaN or infinity through.
    for type_name in ("float32", "float16"):
        yield from named(not_finite(alike(type_name, (191,)), "a", "b"))
    # One side is a scalar, as in a mask of -inf. The special value is first in the other side, then in both.
    for special in (NAN, INF) if op is SELECT_V2 else ():
        scalar = fed([1.5, special.values(FLOAT32)[-1]], "float32")
        both = with_special(alike("float32", (191,)), special, "a", "b")
        yield from named(
            {f"scalar_{name}": both.with_tensors(**{name: scalar}) for name in "ab"}, special.tag
        )

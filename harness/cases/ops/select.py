"""Lists the cases of SELECT and SELECT_V2."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, shapes
from harness.cases.building import (
    HAZARDS,
    NamedFeed,
    build_node,
    draw,
    draw_runs,
    hazard_runs,
    named_case,
    one_scale,
)
from harness.cases.registry import register_cases
from harness.cases.shapes import label
from harness.cases.shared.elementwise import resize_sequence
from harness.model import Array, Shape
from harness.ops.record import Operator
from harness.ops.select import RARE_TYPES, SELECT, SELECT_V2, TYPES


class SelectCases:
    # The shapes of the condition and the two sides. In the first the sizes are equal, so the wrong axis fits.
    layouts: tuple[tuple[Shape, Shape, Shape], ...] = (
        ((5,), (5, 5), (5, 5)),
        ((), (2, 3, 5), (2, 3, 5)),
        ((3,), (3, 2, 5, 3), (3, 2, 5, 3)),
        ((2,), (2, 3, 1, 4, 5), (2, 3, 1, 4, 5)),
        ((2,), (2, 0, 3), (2, 0, 3)),
    )
    resizes: tuple[tuple[Shape, Shape, Shape], ...] = tuple((a, a, a) for a, _ in shapes.RESIZES)

    def __init__(self, op: Operator) -> None:
        self.name, self.elementwise = op.name, op.elementwise

    def cases(self) -> Iterator[Case]:
        def case(type_name: str, topic: str, layout: Sequence[Shape], *constant: str) -> Case:
            return named_case(self.name, type_name, topic, partial(self._layout, type_name, layout, constant))

        for type_name in TYPES:
            for shape in shapes.SHAPES if type_name in ("float32", "qint8") else [(2, 3, 5, 7)]:
                yield case(type_name, f"shape_{label(shape)}", [shape] * 3)
            for layout in self.layouts if type_name in ("float32", "qint8") else self.layouts[:1]:
                yield case(type_name, f"shapes_{'_and_'.join(map(label, layout))}", layout)
            yield named_case(
                self.name, type_name, resize_sequence.TOPIC, partial(self._resize_sequence, type_name)
            )
        for type_name in RARE_TYPES:
            yield case(type_name, "shape_2x3x5x7", [(2, 3, 5, 7)] * 3)
            yield case(type_name, f"shapes_{'_and_'.join(map(label, self.layouts[0]))}", self.layouts[0])
        yield case("float32", "constant", [(2, 3, 5)] * 3, "condition", "a", "b")
        yield named_case(self.name, "float32", "resize", self._resize)
        for name in ("condition", "a", "b"):
            yield case("float32", f"shape_2x3x5-constant_{name}", [(2, 3, 5)] * 3, name)
        for hazard in HAZARDS:  # c * a + (1 - c) * b lets the other input's NaN or infinity through
            for type_name in ("float32", "float16"):
                yield named_case(self.name, type_name, hazard, partial(self._hazard, type_name, hazard))
            for side, name in enumerate("ab" * self.elementwise):
                yield named_case(
                    self.name, "float32", f"{hazard}-scalar_{name}", partial(self._masked, hazard, side)
                )
        yield named_case(self.name, "float32", "huge", self._huge)

    def _build(
        self,
        type_name: str,
        first: Array,
        sides: list[list[Array]],
        profile: Profile,
        constant: tuple[str, ...],
    ) -> BuiltCase:
        feeds: list[NamedFeed] = [
            {"condition": condition, "a": a, "b": b}
            for condition, a, b in zip((first, ~first), *sides, strict=True)
        ]
        parameters = one_scale(type_name, "a", "b", "y")
        return build_node(self.name, feeds, profile, constant=constant, quantization=parameters)

    def _layout(
        self, type_name: str, layout: Sequence[Shape], constant: tuple[str, ...], rng: Rng, profile: Profile
    ) -> BuiltCase:
        condition = np.asarray(rng.permutation(math.prod(layout[0])).reshape(layout[0]) % 2 == 0)
        sides = [draw_runs(rng, profile, type_name, shape) for shape in layout[1:]]
        if type_name == "float64":  # with bits that float32 would lose
            sides = [[np.asarray(x / 3) for x in side] for side in sides]
        return self._build(type_name, condition, sides, profile, constant)

    def _resize(self, rng: Rng, profile: Profile) -> BuiltCase:
        kinds = {"condition": "bool", "a": "float32", "b": "float32"}
        feeds: list[NamedFeed] = [
            {name: draw(rng, profile, kinds[name], shape) for name, shape in zip(kinds, step, strict=True)}
            for step in self.resizes
        ]
        return build_node(self.name, feeds, profile)

    def _resize_sequence(self, type_name: str, rng: Rng, profile: Profile) -> BuiltCase:
        def make(feed: list[Array]) -> BuiltCase:
            named: NamedFeed = dict(zip(("condition", "a", "b"), feed, strict=True))
            return build_node(self.name, [named], profile, quantization=one_scale(type_name, "a", "b", "y"))

        pools = [np.array([False, True]), *draw_runs(rng, profile, type_name, (24,))]
        long = [resize_sequence.LONG] * (type_name not in resize_sequence.MOST_OPTIMIZED)
        steps = resize_sequence.steps(type_name, 3, range(3 * self.elementwise), *long)
        return resize_sequence.build(rng, steps, pools, make)

    def _huge(self, rng: Rng, profile: Profile) -> BuiltCase:
        """b + c * (a - b) loses the smaller input, or overflows."""
        top = profile.precision(np.dtype(np.float32)).max
        sides = [
            [np.where(rng.rand(255) < 0.5, x, np.copysign(top, x)).astype(np.float32) for x in runs]
            for runs in (draw_runs(rng, profile, "float32", (255,)) for _ in "ab")
        ]
        return self._build("float32", rng.rand(255) < 0.5, sides, profile, ())

    def _hazard(self, type_name: str, hazard: str, rng: Rng, profile: Profile) -> BuiltCase:
        sides = [hazard_runs(rng, profile, type_name, hazard) for _ in "ab"]
        return self._build(type_name, rng.rand(sides[0][0].size) < 0.5, sides, profile, ())

    def _masked(self, hazard: str, side: int, rng: Rng, profile: Profile) -> BuiltCase:
        """One side is a scalar, as in a mask of -inf. The hazard is first in the other side, then in both."""
        sides = [hazard_runs(rng, profile, "float32", hazard)] * 2
        sides[side] = [np.array(value, np.float32) for value in (1.5, HAZARDS[hazard][-1])]
        return self._build("float32", rng.rand(sides[1 - side][0].size) < 0.5, sides, profile, ())


class SelectV2Cases(SelectCases):
    layouts = (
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
    resizes = tuple((b, a, b) for a, b in shapes.RESIZES)


register_cases(SELECT, SelectCases(SELECT).cases)
register_cases(SELECT_V2, SelectV2Cases(SELECT_V2).cases)

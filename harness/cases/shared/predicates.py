"""Lists the cases about shapes and broadcasts that comparisons and logical operators share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, shapes
from harness.cases.building import NamedFeed, build_node, draw, draw_runs, named_case
from harness.cases.shapes import OperandShapes
from harness.cases.shared.elementwise import resize_sequence
from harness.model import Array, Quantization, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.ops.shared.predicate import Predicate

Sides = list[list[Array]]  # for each operand, its values in each run
Parameters = Mapping[str, Quantization | None]


class PredicateCases(ABC):
    def __init__(self, op: Predicate) -> None:
        self.name, self.arity, self.types = op.name, op.arity, op.types

    @abstractmethod
    def value_cases(self, type_name: str) -> Iterator[Case]: ...

    def layouts(self, type_name: str) -> Sequence[OperandShapes]:
        """The first type gets them all."""
        if self.arity == 1:
            return [*(OperandShapes((shape,)) for shape in shapes.SHAPES), OperandShapes(((3, 7, 11),), (0,))]
        return shapes.COMMON_LAYOUTS if type_name == next(iter(self.types)) else shapes.RARE_LAYOUTS

    def draw(self, rng: Rng, profile: Profile, type_name: str, layout: Sequence[Shape], runs: int) -> Sides:
        return [draw_runs(rng, profile, type_name, shape, runs) for shape in layout]

    def parameters(self, type_name: str) -> Parameters:
        """For the cases that are about something else."""
        return {}

    def cases(self) -> Iterator[Case]:
        for type_name in self.types:
            yield from self.value_cases(type_name)
            for layout in dict.fromkeys(self.layouts(type_name)):
                yield named_case(self.name, type_name, layout.topic, partial(self._layout, type_name, layout))
            yield named_case(
                self.name, type_name, resize_sequence.TOPIC, partial(self._resize_sequence, type_name)
            )
        first = next(iter(self.types))
        yield named_case(self.name, first, "resize", partial(self._resize, first))

    def build(
        self,
        type_name: str,
        sides: Sides,
        profile: Profile,
        parameters: Parameters,
        constant: Sequence[int] = (),
    ) -> BuiltCase:
        names, dtype = "ab" if self.arity == 2 else "x", dtype_of(type_name)
        feeds: list[NamedFeed] = [
            {name: x.astype(dtype) for name, x in zip(names, run, strict=True)}
            for run in zip(*sides, strict=True)
        ]
        return build_node(
            self.name, feeds, profile, constant=[names[i] for i in constant], quantization=parameters
        )

    def _layout(self, type_name: str, layout: OperandShapes, rng: Rng, profile: Profile) -> BuiltCase:
        # A boolean is right by chance half of the time, so a few elements need many runs.
        sides = self.draw(rng, profile, type_name, layout.shapes, 2 if any(layout.shapes) else 8)
        return self.build(type_name, sides, profile, self.parameters(type_name), layout.constant)

    def _resize_sequence(self, type_name: str, rng: Rng, profile: Profile) -> BuiltCase:
        # Both sides pick from the same values, so that some pairs are equal.
        values = rng.permutation(np.unique(draw(rng, profile, type_name, (64,))))[:6]
        if "int" in type_name and not is_quantized(type_name):  # and some are neighbours
            values = np.append(values[:3], values[:3] ^ 1)
        long = [resize_sequence.LONG] * (type_name != next(iter(self.types)))
        steps = resize_sequence.steps(type_name, self.arity, (0, 1) if self.arity == 2 else (), *long)
        parameters = self.parameters(type_name)
        return resize_sequence.build(
            rng,
            steps,
            [values] * self.arity,
            lambda feed: self.build(type_name, [[x] for x in feed], profile, parameters),
        )

    def _resize(self, type_name: str, rng: Rng, profile: Profile) -> BuiltCase:
        steps = [self.draw(rng, profile, type_name, step[: self.arity], 1) for step in shapes.RESIZES]
        sides = [[step[side][0] for step in steps] for side in range(self.arity)]
        return self.build(type_name, sides, profile, self.parameters(type_name))

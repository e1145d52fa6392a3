"""Lists the cases about shapes and broadcasts that comparisons and logical operators share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Trial, shapes
from harness.cases.shapes import Layout
from harness.cases.shared.elementwise import ladder
from harness.cases.trials import NamedFeed, draw, draw_runs, named_case, node_trial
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

    def layouts(self, type_name: str) -> Sequence[Layout]:
        """The first type gets them all."""
        if self.arity == 1:
            return [*(Layout((shape,)) for shape in shapes.SHAPES), Layout(((3, 7, 11),), (0,))]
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
            yield named_case(self.name, type_name, ladder.TOPIC, partial(self._ladder, type_name))
        first = next(iter(self.types))
        yield named_case(self.name, first, "resize", partial(self._resize, first))

    def trial(
        self,
        type_name: str,
        sides: Sides,
        profile: Profile,
        parameters: Parameters,
        constant: Sequence[int] = (),
    ) -> Trial:
        names, dtype = "ab" if self.arity == 2 else "x", dtype_of(type_name)
        feeds: list[NamedFeed] = [
            {name: x.astype(dtype) for name, x in zip(names, run, strict=True)}
            for run in zip(*sides, strict=True)
        ]
        return node_trial(
            self.name, feeds, profile, constant=[names[i] for i in constant], quantization=parameters
        )

    def _layout(self, type_name: str, layout: Layout, rng: Rng, profile: Profile) -> Trial:
        # A boolean is right by chance half of the time, so a few elements need many runs.
        sides = self.draw(rng, profile, type_name, layout.shapes, 2 if any(layout.shapes) else 8)
        return self.trial(type_name, sides, profile, self.parameters(type_name), layout.constant)

    def _ladder(self, type_name: str, rng: Rng, profile: Profile) -> Trial:
        # Both sides pick from the same values, so that some pairs are equal.
        values = rng.permutation(np.unique(draw(rng, profile, type_name, (64,))))[:6]
        if "int" in type_name and not is_quantized(type_name):  # and some are neighbours
            values = np.append(values[:3], values[:3] ^ 1)
        long = [ladder.LONG] * (type_name != next(iter(self.types)))
        steps = ladder.steps(type_name, self.arity, (0, 1) if self.arity == 2 else (), *long)
        parameters = self.parameters(type_name)
        return ladder.climb(
            rng,
            steps,
            [values] * self.arity,
            lambda feed: self.trial(type_name, [[x] for x in feed], profile, parameters),
        )

    def _resize(self, type_name: str, rng: Rng, profile: Profile) -> Trial:
        steps = [self.draw(rng, profile, type_name, step[: self.arity], 1) for step in shapes.RESIZES]
        sides = [[step[side][0] for step in steps] for side in range(self.arity)]
        return self.trial(type_name, sides, profile, self.parameters(type_name))

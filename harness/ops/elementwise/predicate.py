"""What comparisons and logical operators share: a boolean result, and their cases about layout."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Trial, shapes
from harness.cases.shapes import Layout
from harness.errors import InvalidModel
from harness.model import Array, Operation, Quantization, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.ops import checks
from harness.ops.elementwise import ladder
from harness.ops.elementwise.validation import broadcast
from harness.ops.record import Operator
from harness.ops.trials import NamedFeed, draw, draw_runs, named_case, node_trial

Sides = list[list[Array]]  # for each operand, its values in each run
Parameters = Mapping[str, Quantization | None]


class Predicate(Operator):
    arity, elementwise = 2, True
    types: Mapping[str, int]  # each with its operator version

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, self.arity)
        checks.one_type(node.inputs)
        if node.output.dtype != np.bool_:
            raise InvalidModel(f"the output {node.output.name!r} is {node.output.type}; it must be bool")
        checks.defined_for(node.inputs[0], self.types)
        checks.per_tensor(node.inputs)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (broadcast(shapes),)

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        return (np.dtype(bool),)

    def version(self, node: Operation) -> int:
        return self.types.get(node.type, 1)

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

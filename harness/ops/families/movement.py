"""Operators that move stored values and compute nothing."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.cases import Case, Rng, Trial
from harness.cases.shapes import label
from harness.errors import InvalidModel
from harness.model import Array, Operation, Shape
from harness.ops import checks
from harness.ops.record import Operator, register
from harness.ops.results import exact
from harness.ops.trials import HAZARDS, NamedFeed, draw_runs, hazard_runs, named_case, node_trial, one_scale

_TYPES = ("float32", "float16", "int32", "qint8", "quint8", "qint16")


class Reshape(Operator):
    """The new shape is a constant second input, or else the option `new_shape`."""

    name, arity, constant_inputs = "RESHAPE", 2, (1,)

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1 if len(node.inputs) == 1 else 2)
        checks.one_type([node.inputs[0], node.output])
        checks.same_quantization([node.inputs[0], node.output])

    def _wanted(self, node: Operation) -> Shape:
        if len(node.inputs) == 2 and len(node.inputs[1].shape) == 1:
            return checks.constant_integers(node.inputs[1])
        wanted = tuple(node.options["new_shape"] or ())
        return () if wanted == (0,) else wanted  # old converters wrote a scalar's shape as [0]

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        wanted, size = self._wanted(node), math.prod(shapes[0])
        known = math.prod(length for length in wanted if length != -1)
        shape = tuple(size // known if length == -1 and known else length for length in wanted)
        if wanted.count(-1) > 1 or min(shape, default=0) < 0 or math.prod(shape) != size:
            raise InvalidModel(f"the shape {list(shapes[0])} cannot become {list(wanted)}")
        return (shape,)

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        wanted = inputs[1].tolist() if len(inputs) == 2 else node.options["new_shape"]
        return (exact(np.reshape(inputs[0], wanted), node.output, profile),)

    def cases(self) -> Iterator[Case]:
        usual: list[tuple[Shape, Shape]] = [((2, 3, 5, 7), (6, 35)), ((2, 3, 5), (5, -1, 2))]
        more: list[tuple[Shape, Shape]] = [
            ((), (1, 1)),
            ((1, 1), ()),
            ((210,), (2, 3, 5, 7)),
            ((2, 3, 5, 7), (2, 7, 5, 3)),  # a change of layout must not take this for a transposition
            ((1, 4, 6, 8), (1, -1)),
            ((2, 2, 3, 1, 2, 2, 3), (3, 2, 2, 2, 6)),
            ((2, 0, 3), (0, 6)),
            ((70001,), (1, 70001, 1)),
        ]
        for type_name in _TYPES:
            for old, new in usual + more * (type_name in ("float32", "qint8")):
                topic = f"shape_{label(old)}_to_{label(new)}".replace("-1", "any")
                yield named_case(self.name, type_name, topic, partial(self._layout, type_name, [old], new))
        resized: list[Shape] = [(2, 3, 5), (4, 7, 5), (1, 2, 5)]
        yield named_case(self.name, "float32", "resize", partial(self._layout, "float32", resized, (-1, 5)))
        for hazard in HAZARDS:
            yield named_case(self.name, "float32", hazard, partial(self._hazard, hazard))

    def _trial(self, type_name: str, runs: list[Array], new: Shape, profile: Profile) -> Trial:
        feeds: list[NamedFeed] = [{"x": x, "shape": np.array(new, np.int32)} for x in runs]
        return node_trial(self.name, feeds, profile, quantization=one_scale(type_name, "x", "y"))

    def _layout(self, type_name: str, olds: list[Shape], new: Shape, rng: Rng, profile: Profile) -> Trial:
        runs = [x for old in olds for x in draw_runs(rng, profile, type_name, old)]
        return self._trial(type_name, runs, new, profile)

    def _hazard(self, hazard: str, rng: Rng, profile: Profile) -> Trial:
        return self._trial("float32", hazard_runs(rng, profile, "float32", hazard), (1, -1), profile)


RESHAPE = register(Reshape())

"""Draws samples from a sampler and pins their values, so that other samples can differ in just one thing."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from harness.accuracy.masks import some
from harness.accuracy.profiles import Profile
from harness.cases.build import GrowingModel, build
from harness.cases.built import BuiltCase, Run
from harness.cases.drawing import draw_inputs
from harness.cases.ops import SAMPLERS
from harness.cases.registry import CONVERTER_WRITES
from harness.cases.rng import Rng
from harness.cases.sample import Sample
from harness.cases.tags import Tag
from harness.errors import Unsupported
from harness.model import Array, Operation, Shape
from harness.model.graph import subgraph_indices
from harness.ops.composite import COMPOSITE
from harness.ops.record import FUSED, OPERATORS
from harness.reference.propagation import stored

_Item = TypeVar("_Item")
_CHOICES = 4  # draws, of which the plainest is taken
_FEWEST_ELEMENTS, _MOST_ELEMENTS = 12, 4000


class Unsuitable(Exception):
    """What was drawn does not make the case that is wanted."""


@dataclass(frozen=True)
class Attempt:
    """One try at making a case of an operator and a type."""

    op: str
    type: str
    rng: Rng  # chooses the models
    data_rng: Rng  # chooses their values
    profile: Profile
    twins_may_agree: bool = False  # within their bounds

    def any(self, items: Sequence[_Item]) -> _Item:
        if not items:
            raise Unsuitable
        return items[self.rng.randint(len(items))]

    def draws(self, count: int, **given: Any) -> Iterator[Sample]:
        """Gives those of so many draws that are ordinary samples of one node, or of variables."""
        for _ in range(count):
            with suppress(Unsupported):
                sample = SAMPLERS[self.op].draw(self.rng, type=self.type, **given)
                alone = (len(sample.nodes) == 1 and not sample.node.lowered) or sample.has_resource_variables
                if alone and sample.type == self.type and sample.tags == tags_of(self.op):
                    yield sample

    def draw(
        self, suits: Callable[[Sample], object] = lambda _: True, most: int = _MOST_ELEMENTS, **given: Any
    ) -> Sample:
        """Draws a sample that most backends take, in which no input has more than `most` elements."""
        found = [each for each in self.draws(_CHOICES, **given) if is_plain(each, most) and suits(each)]
        if not found:
            raise Unsuitable
        return max(found, key=_plainness)

    def rank(self) -> int:
        """Chooses a rank from 1 to 5 for a shape to give to the sampler."""
        listed = SAMPLERS[self.op].factors.get("shape", ())
        assert not callable(listed)
        ranks = sorted({len(shape) for shape in listed} - {0})
        return self.any([rank for rank in ranks if rank <= 4] or [rank for rank in ranks if rank == 5])

    def maybe_even(self) -> dict[str, Any]:
        """Half of the time, gives the factors for data with equal or short axes, which more twins fit."""
        if "shape" not in SAMPLERS[self.op].factors or self.rng.rand() < 0.5:
            return {}
        lengths = self.any([(3,), (4,), (6,), (1, 5)])
        return {"shape": tuple(self.any(lengths) for _ in range(self.rank()))}

    def shaped_like(self, sample: Sample) -> dict[str, Shape]:
        """Gives the factors with which another draw has data of the same shape."""
        return (
            {"shape": sample.tensors[data_name(sample)].shape} if "shape" in SAMPLERS[self.op].factors else {}
        )

    def pin(self, sample: Sample, runs: int = 2, most: int = 4 * _MOST_ELEMENTS) -> Sample:
        """Writes drawn values and quantization parameters into the sample. `most` limits an output's size."""
        period = _period([spec.values for spec in sample.inputs.values() if len(spec.values) > 1], runs)
        for name, spec in sample.inputs.items():
            if len(spec.shapes) > 1 or len(spec.values) > 1:  # it lists its own runs
                repeated = (spec.values[:period] * runs)[:runs]
                sample = sample.change(name, shapes=(spec.shape,), values=repeated)
        inputs = draw_inputs(replace(sample, runs=runs), self.data_rng, self.profile)
        model = GrowingModel(dict(sample.tensors), inputs, sample.subgraphs)
        for name in sample.inputs:
            model.add_input(name)
        node = {spec: model.operation(spec) for spec in sample.nodes}[sample.node]
        if not all(0 < math.prod(y.shape) <= most for y in node.outputs):
            raise Unsuitable
        tensors = {}
        for name, spec in sample.tensors.items():
            values = () if spec.variable else inputs.drawn.get(name, [])[: 1 if spec.constant else runs]
            made = model.tensors.get(name)
            parameters = made.quantization if made else inputs.parameters(spec, spec.shape)
            tensors[name] = replace(spec, values=tuple(values), quantization=parameters)
        sample = sample.change_node(options=node.options)
        return replace(sample, tensors=tensors, runs=runs, joint_fill=None, fallbacks=())

    def node_of(self, pinned: Sample) -> Operation:
        """Raises InvalidModel, InvalidInput or Unsuitable unless the node is valid, usual and has results."""
        if not pinned.subgraphs.keys() >= set(subgraph_indices(pinned.node.options)):
            raise Unsuitable
        inputs, operator = draw_inputs(pinned, self.data_rng, self.profile), OPERATORS[self.op]
        model = GrowingModel(dict(pinned.tensors), inputs, pinned.subgraphs)
        for name in pinned.inputs:
            model.add_input(name)
        node = model.operation(pinned.node)
        shapes = tuple(y.shape for y in node.outputs)
        if not all(0 < math.prod(shape) <= 2**20 for shape in shapes):
            raise Unsuitable
        is_static = (operator is COMPOSITE or not operator.calls_subgraphs) and not operator.awaited(node)
        if is_static and operator.output_shapes(node, [x.shape for x in node.inputs]) != shapes:
            raise Unsuitable
        if not CONVERTER_WRITES.get(self.op, bool)(node):
            raise Unsuitable
        for run in range(inputs.runs):
            operator.check_values(node, [inputs.drawn[x.name][run] for x in node.inputs])
        return node

    def build(self, sample: Sample) -> BuiltCase:
        """Raises Unsuitable if a check would be blind, or a result is not finite."""
        built = build(sample, self.data_rng, self.profile)
        results = (each.interval.value for run in built.all_runs for each in run.expected)
        if built.blind_spots or not all(each.size and np.isfinite(each).all() for each in results):
            raise Unsuitable
        return built


def tags_of(op: str, fed_shape: bool = False) -> frozenset[Tag]:
    """Gives the tags of an ordinary sample. `fed_shape` says that it feeds an operand that sets a shape."""
    shaping = OPERATORS[op].constant_inputs
    always = shaping and len(shaping) == OPERATORS[op].arity == 1  # its one input is hardly ever a constant
    return frozenset([Tag.COMPUTED_SHAPE] if always or (shaping and fed_shape) else [])


def is_common(op: str, activation: str) -> bool:
    """Says whether backends fuse this activation. A recurrent layer has its own, which all of them know."""
    return activation in ("NONE", "RELU", "RELU6") or bool(OPERATORS[op].state_inputs)


def is_plain(sample: Sample, most: int) -> bool:
    fitting = all(0 < math.prod(spec.shape) <= most for spec in sample.inputs.values())
    return fitting and is_common(sample.op, sample.node.options.get(FUSED, "NONE"))


def _plainness(sample: Sample) -> tuple[bool, ...]:
    return (
        bool(fed_inputs(sample)),
        all(len(spec.shape) <= 4 for spec in sample.inputs.values()),
        largest_input(sample) >= _FEWEST_ELEMENTS,
    )


def largest_input(sample: Sample) -> int:
    return max(math.prod(spec.shape) for spec in sample.inputs.values())


def fed_inputs(sample: Sample) -> list[str]:
    return [name for name, spec in sample.inputs.items() if not spec.constant and not spec.variable]


def data_name(sample: Sample) -> str:
    return sample.node.inputs[OPERATORS[sample.op].data_input] or ""


def with_values(pinned: Sample, name: str, *values: Array) -> Sample:
    return pinned.change(name, values=values, shapes=(values[0].shape,))


def with_runs(pinned: Sample, runs: Sequence[int]) -> Sample:
    """Keeps these of the sample's runs, in this order."""
    for name in fed_inputs(pinned):
        pinned = with_values(pinned, name, *(pinned.tensors[name].values[run] for run in runs))
    return replace(pinned, runs=len(runs))


def shape_near(size: int, rank: int, lengths: Sequence[int], attempt: Attempt) -> Shape:
    """Gives a shape of at least `size` elements. One axis makes up the size, and 2 and 3 do not divide it."""
    shape = [attempt.any(lengths) for _ in range(rank - 1)]
    longest = -(-size // math.prod(shape))
    shape.insert(
        attempt.any([*range(rank), *[rank - 1] * rank]),
        next(n for n in range(longest, longest + 6) if math.gcd(n, 6) == 1),
    )
    return tuple(shape)


def apart(one: Run, other: Run) -> bool:
    """Says whether no outputs could be right for both runs."""
    if len(one.expected) != len(other.expected):
        return True
    for a, b in zip(one.expected, other.expected, strict=True):
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            return True
        first, second = stored(a.parts()), stored(b.parts())
        if some((first.high < second.low) | (second.high < first.low)):
            return True
    return False


def _period(listed: Sequence[Sequence[Any]], runs: int) -> int:
    """Says after how many runs the listed values can start over, so that each still changes in every run."""
    longest = max(map(len, listed), default=max(runs, 2))
    for period in range(longest, 1, -1):
        if period >= runs or not any(np.array_equal(each[0], each[:period][-1]) for each in listed):
            return period
    raise Unsuitable

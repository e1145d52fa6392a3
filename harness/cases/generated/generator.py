"""Grows one graph. Each node is a sample of its operator, with tensors of the graph for some inputs."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from harness.accuracy.expected import Interval
from harness.accuracy.profiles import FP16, Profile
from harness.cases import BuiltCase, Rng, Sample, TensorSpec
from harness.cases.build import GrowingModel
from harness.cases.drawing import FillRepeats, Inputs, stored
from harness.cases.generated import operators, ranges
from harness.cases.graphs.scales import fixed_output
from harness.cases.ops import SAMPLERS
from harness.cases.quantization import covering
from harness.cases.sample import NodeSpec
from harness.errors import InvalidInput, InvalidModel, Unsupported
from harness.model import Array, Operation, Quantization, Shape
from harness.model.graph import is_quantized
from harness.model.limits import limits_of_type
from harness.ops.builder import outputs_for
from harness.ops.checks import is_per_channel
from harness.ops.pool import CLAMPS
from harness.ops.record import FUSED, OPERATORS, Operator
from harness.ops.shared.elementwise import Elementwise
from harness.reference.propagation import accepts_intervals
from harness.reference.registry import expect_node
from harness.reference.shared.results import real

_Item = TypeVar("_Item")
_RUNS = 2
_MOST_ELEMENTS, _HIGHEST_RANK = 1500, 6
_TRIES_PER_NODE = 6
_LENGTHS = (1, 2, 2, 2, 3, 3, 4, 4, 5, 6, 8)
_CHANNELS = (1, 2, 3, 4, 5, 7, 8, 9, 16, 17, 33)  # on and off the widths of vectors
_SPECIAL_CONSTANTS = (0, 0, 1, 1, -1, 0.5, 2, 3, 6)  # those for which an optimizer drops or replaces a node
_WITHIN_A_GROUP, _STRAY_OPERATOR = 0.85, 0.15  # chances for a graph, and for each of its operators
_PLAIN_NODE, _ACTIVATION = 0.25, 0.2  # chances for a node, except in a `grouped` graph
_FAVOURED_READER, _VIEWED_SOURCE = 0.6, 0.35  # chances for a node


class Vetoes(Protocol):
    """Keeps out of a graph what would waste it, such as a node that the backend declines."""

    def operator(self, op: str, type_name: str) -> bool: ...

    def nodes(self, nodes: Sequence[Operation]) -> bool:
        """It gets one node, behind those that unpack its constants."""


class _Rejected(Exception):
    """The node that is being tried does not suit the graph."""


@dataclass(frozen=True)
class _Habits:
    """The chances of each way to wire a node. They differ between graphs, so each is frequent in some."""

    earlier_source: float  # it reads any tensor, not the latest
    wired_operand: float  # a further operand is a tensor of the graph
    same_operand: float  # or the very tensor that the node reads already
    special_constant: float
    lone_operand: float  # an operand that broadcasts has one element, in any rank
    packed_constant: float  # a float constant is stored in integers or float16, behind DEQUANTIZE
    tapped: float  # a tensor that a node reads is an output too

    @classmethod
    def drawn(cls, rng: Rng) -> "_Habits":
        def one_of(*chances: float) -> float:
            return chances[rng.randint(len(chances))]

        return cls(
            earlier_source=one_of(0.1, 0.25, 0.5),
            wired_operand=one_of(0.3, 0.6, 0.9),
            same_operand=one_of(0, 0.1, 0.3, 0.7),
            special_constant=one_of(0.1, 0.5, 0.8),
            lone_operand=one_of(0.2, 0.8),
            packed_constant=one_of(0, 0, 0, 0.3),
            tapped=one_of(0, 0, 0, 0.1, 0.3),
        )


def generate(
    op: str, type_name: str, rng: Rng, profile: Profile, vetoes: Vetoes, grouped: bool = False
) -> tuple[Sample, BuiltCase]:
    """Gives a graph that starts with this operator. Its checks under the profile reject gross errors.

    A `grouped` graph has only the operators of one group, so no other operator's sampler can change it.
    It also does not favour plain nodes or clamps. The default suite's fixed sample is made of such graphs.
    """
    with np.errstate(all="ignore"):
        for _ in range(20):
            if found := _Graph(op, type_name, rng, profile, vetoes, grouped).grown():
                return found
            if vetoes.operator(op, type_name):
                break
    raise Unsupported(f"no graph with {op} in {type_name} could be generated")


class _Graph:
    def __init__(
        self, op: str, type_name: str, rng: Rng, profile: Profile, vetoes: Vetoes, grouped: bool
    ) -> None:
        self._grouped = grouped
        self._op, self._type, self._rng, self._profile, self._vetoes = op, type_name, rng, profile, vetoes
        self._habits, self._numbers = _Habits.drawn(rng), itertools.count()
        self._inputs = Inputs(rng, profile, _RUNS)
        self._drawn_for = profile if profile.narrow else FP16  # so a float32 graph also suits `fp16`
        self._model = GrowingModel({}, self._inputs)
        self._nodes: list[NodeSpec] = []
        self._computed: list[str] = []
        self._sources: list[str] = []  # the tensors that a node may take for its data
        self._constants: list[str] = []  # those of data and weights, which another node may share
        self._viewed: list[tuple[int, str]] = []  # what a view has read, after how many nodes
        # A graph has few lengths, so that unrelated tensors often fit together.
        self._lengths = [self._any(_LENGTHS) for _ in range(self._any((1, 2, 3)))]

    def grown(self) -> tuple[Sample, BuiltCase] | None:
        rng, palette = self._rng, self._palette()
        count = rng.randint(*self._any([(2, 8), (8, 16), (8, 16), (8, 25), (8, 25), (25, 41)]))
        if not any(self._tried(self._op, None) for _ in range(_TRIES_PER_NODE)):
            return None
        for _ in range(count * _TRIES_PER_NODE):
            if len(self._nodes) >= count:
                break
            op = operators.choose(rng, self._next_operators(palette))
            self._tried(op, self._source_for(op))
        read = {name for node in self._nodes for name in node.inputs}
        outputs = [
            name
            for name in self._computed
            if name not in read or (name in self._sources and rng.rand() < self._habits.tapped)
        ]
        used = read.union(self._computed, (self._model.specs[name].block_scales for name in read if name))
        tensors = {name: spec for name, spec in self._model.specs.items() if name in used}
        note = f"the graph: {', '.join(node.op for node in self._nodes)}; any of them may be at fault"
        sample = Sample(self._op, self._type, tensors, tuple(self._nodes), tuple(outputs), note=note)
        built = self._model.finish(sample)
        if len(self._nodes) < 2 or any(not spot.within_precision for spot in built.blind_spots):
            return None
        return sample, built

    def _any(self, items: Sequence[_Item]) -> _Item:
        return items[self._rng.randint(len(items))]

    def _palette(self) -> dict[str, float]:
        """A graph has few operators, so that any two of them meet often, and in many ways."""
        rng, groups = self._rng, [group for group in operators.GROUPS if self._op in group]
        group = self._any(groups) if groups and (self._grouped or rng.rand() < _WITHIN_A_GROUP) else None
        palette, size = {self._op: 1.0}, self._any((3, 5, 8, 12))
        for _ in range(2 * size):
            is_own = self._grouped or rng.rand() >= _STRAY_OPERATOR
            op = operators.choose(rng, group if group and is_own else operators.weights())
            fits = self._type in SAMPLERS[op].types and (op in palette or len(palette) < size)
            if fits and not self._vetoes.operator(op, self._type):
                palette[op] = palette.get(op, 0) + 1
        return palette

    def _next_operators(self, palette: operators.Weights) -> operators.Weights:
        """Favours work in place on a view, arithmetic on a foreseen result, and a clamp that can be fused."""
        is_favoured = self._rng.rand() < _FAVOURED_READER
        if is_favoured and self._viewed and self._viewed[-1][0] == len(self._nodes):
            return {op: weight for op, weight in palette.items() if OPERATORS[op].elementwise} or palette
        if is_favoured and self._sources and not ranges.varies(self._model.held(self._sources[-1])):
            return {op: 1 for group in operators.GROUPS for op in group if _broadcasts(OPERATORS[op])}
        if not self._grouped and FUSED in self._nodes[-1].options and self._rng.rand() < _ACTIVATION:
            return {name: 1 for name in CLAMPS if name != "NONE"}
        return palette

    def _source_for(self, op: str) -> str | None:
        """Chooses the tensor that the node reads. None stands for a new input."""
        tensors, types, ranks = self._model.tensors, SAMPLERS[op].types, operators.ranks(op)
        names = self._constants if self._rng.rand() < 0.015 else self._sources
        fitting = [
            name for name in names if tensors[name].type in types and len(tensors[name].shape) in ranks
        ]
        if not fitting or self._rng.rand() < 0.03:
            return None
        # Work in place on a view shows only if the viewed tensor is read afterwards.
        due = self._viewed and self._viewed[0][0] + 2 <= len(self._nodes)
        if due and self._rng.rand() < _VIEWED_SOURCE and (viewed := self._viewed.pop(0)[1]) in fitting:
            return viewed
        if self._rng.rand() < 0.6:  # or else a graph would stay with scalars once it has come to one
            fitting = [name for name in fitting if math.prod(tensors[name].shape) > 2] or fitting
        return self._any(fitting) if self._rng.rand() < self._habits.earlier_source else fitting[-1]

    def _new_shape(self, op: str) -> Shape:
        ranks = sorted(rank for rank in operators.ranks(op) if rank <= 5)
        rank = self._any([*ranks, *(each for each in (2, 3, 3, 3, 4, 4, 4) if each in ranks)])
        last = self._any(_CHANNELS if self._rng.rand() < 0.5 else self._lengths)
        return (*(self._any(self._lengths) for _ in range(rank - 1)), last)[:rank]

    def _tried(self, op: str, source: str | None) -> bool:
        try:
            self._add(OPERATORS[op], source)
        except (_Rejected, FillRepeats, InvalidModel, InvalidInput, Unsupported):
            return False
        return True

    def _add(self, op: Operator, source: str | None) -> None:
        given = self._model.tensors[source] if source else None
        type_name, shape = (given.type, given.shape) if given else (self._type, self._new_shape(op.name))
        if type_name not in SAMPLERS[op.name].types or math.prod(shape) > _MOST_ELEMENTS:
            raise _Rejected
        is_plain = not self._grouped and self._rng.rand() < _PLAIN_NODE
        row = operators.plainest_factors(op.name) if is_plain else {}
        row = {"shape": shape, **row}
        if not self._grouped and type_name == "float32":
            row |= operators.weight_format(self._rng, op.name, shape, is_new=not given)
        sample = SAMPLERS[op.name].draw(self._rng, type=type_name, **row)
        data = sample.node.inputs[op.data_input] or ""
        if sample.unusual or sample.joint_fill or (given and sample.tensors[data].shape != shape):
            raise _Rejected
        names, unpacking = self._operands(op, sample, {data: source} if source else {})
        inputs = tuple(names[name] if name else None for name in sample.node.inputs)
        if op.elementwise and op.arity == 2 and _is_symmetric(op) and self._rng.rand() < 0.3:
            inputs = inputs[::-1]
        spec = NodeSpec(
            op.name, inputs, tuple(self._name(op.name) for _ in sample.outputs), sample.node.options
        )
        self._evaluate(op, sample, spec, unpacking)
        self._nodes += [*unpacking, spec]
        self._computed += [name for node in (*unpacking, spec) for name in node.outputs]
        for place, name in enumerate(inputs):
            if name and name not in (*self._sources, *self._constants) and self._is_data(op, place, name):
                # What is computed here and is no source yet has just been unpacked.
                is_constant = self._model.specs[name].constant or name in self._computed
                (self._constants if is_constant else self._sources).append(name)
        held, data = self._model.held, names[data]
        # An optimizer may fold a result that is the same everywhere, so it gets readers, but they seldom do.
        is_fresh = ranges.varies(held(data)) or self._rng.rand() < 0.5
        self._sources += [y for y in spec.outputs if is_fresh or ranges.varies(held(y))]
        if data in self._computed and ranges.are_equal(held(data), held(spec.outputs[0])):
            self._viewed.append((len(self._nodes), data))

    def _is_data(self, op: Operator, place: int, name: str) -> bool:
        """Integers may be indices, which suit only the tensor that they were drawn for."""
        tensor = self._model.tensors[name]
        integers = tensor.dtype.kind in "iu" and not tensor.quantization
        shareable = tensor.type in operators.TENSOR_TYPES and not is_per_channel(tensor)
        return shareable and place not in op.constant_inputs and (op.elementwise or not integers)

    def _name(self, word: str) -> str:
        return f"{word.lower()}_{next(self._numbers)}"

    def _operands(
        self, op: Operator, sample: Sample, names: dict[str, str]
    ) -> tuple[dict[str, str], list[NodeSpec]]:
        """Finds a tensor of the graph for each input of the sample, or makes one."""
        model, unpacking = self._model, []
        data = sample.node.inputs[op.data_input] or ""
        # Fills see the other inputs under the sample's own names.
        own = Inputs(self._rng, self._drawn_for, _RUNS)
        for name, spec in sorted(sample.inputs.items(), key=lambda item: item[0] != data):
            if name not in sample.node.inputs:
                continue  # the scales of blocks are made with their weights
            if scales := sample.tensors.get(spec.block_scales):
                spec = replace(spec, block_scales=self._new_input(scales, own.values(scales)))
            if name not in names and name != data and (wired := self._wired(op, sample, name, names[data])):
                names[name] = wired
            if name in names:
                own.drawn[name] = [each.value for each in model.held(names[name])]
                if parameters := model.tensors[names[name]].quantization:
                    own.scales[name] = parameters
                continue
            shared = name != data and spec.quantization == sample.tensors[data].quantization
            if parameters := own.scales.get(data) if shared else own.parameters(spec, spec.shape):
                own.scales[name] = parameters
            spec = replace(spec, quantization=parameters)
            is_lone = self._rng.rand() < self._habits.lone_operand * (1 if spec.constant else 0.3)
            if is_lone and name != data and _broadcasts(op):
                rank = self._any((0, 0, 1, len(spec.shape), len(sample.tensors[data].shape) + 1))
                spec = replace(spec, shapes=((1,) * rank,))
            own.drawn[name] = self._values(op, spec, own, name)
            if spec.constant and spec.type == "float32" and self._rng.rand() < self._habits.packed_constant:
                unpacking.append(self._packed(own.drawn[name][0]))
                (names[name],) = unpacking[-1].outputs
            else:
                names[name] = self._new_input(spec, own.drawn[name])
        return names, unpacking

    def _values(self, op: Operator, spec: TensorSpec, own: Inputs, name: str) -> list[Array]:
        if not (spec.constant and op.elementwise and self._rng.rand() < self._habits.special_constant):
            return own.values(spec, name)
        value, parameters = self._any(_SPECIAL_CONSTANTS), own.scales.get(name)
        code = value / parameters.scale + parameters.zero_point if parameters else value
        return [stored(np.full(spec.shape, float(code)), spec.type, self._drawn_for)] * _RUNS

    def _new_input(self, spec: TensorSpec, runs: list[Array]) -> str:
        name = self._name("constant" if spec.constant else "input")
        values = tuple(runs[:1] if spec.constant else runs)
        self._model.specs[name] = TensorSpec(
            spec.type,
            spec.shapes,
            quantization=spec.quantization,
            constant=spec.constant,
            values=values,
            block_scales=spec.block_scales,
        )
        self._inputs.drawn[name] = runs
        if isinstance(spec.quantization, Quantization):
            self._inputs.scales[name] = spec.quantization
        self._model.add_input(name)
        return name

    def _packed(self, values: Array) -> NodeSpec:
        """Stores a float constant in fewer bytes, as weight-only quantization does."""
        spec = TensorSpec("float16", (values.shape,), constant=True)
        if (top := float(np.abs(values).max(initial=0))) and self._rng.rand() < 0.5:
            type_name = "qint8" if self._grouped else self._any(("qint8", "qint8", "qint4", "qint2"))
            scale = Quantization.per_tensor(2.0 ** math.ceil(math.log2(top / limits_of_type(type_name).max)))
            spec, values = replace(spec, type=type_name, quantization=scale), values / scale.scale
        packed = self._new_input(spec, [stored(values, spec.type, self._drawn_for)] * _RUNS)
        node = NodeSpec("DEQUANTIZE", (packed,), (self._name("DEQUANTIZE"),))
        self._model.specs[node.outputs[0]] = TensorSpec()
        self._model.expect(node, self._model.operation(node))
        return node

    def _wired(self, op: Operator, sample: Sample, name: str, data: str) -> str | None:
        """Chooses a tensor of the graph for a further operand, perhaps one that the node reads already."""
        spec, node, tensors = sample.tensors[name], sample.node, self._model.tensors
        place = node.inputs.index(name)
        same = self._rng.rand() < self._habits.same_operand
        other = self._rng.rand() < self._habits.wired_operand * (0.4 if spec.constant else 1)
        # Weights must be symmetric, and a bias has a scale of its own.
        like_data = spec.quantization == sample.tensors[node.inputs[op.data_input] or ""].quantization
        if not (same or other) or (
            is_quantized(spec.type) and not (like_data or op.elementwise or op.arity == 2)
        ):
            return None
        pool = [*self._sources, *self._constants] if spec.constant else self._sources
        fitting = [
            each for each in pool if tensors[each].type == spec.type and self._is_data(op, place, each)
        ]
        chosen = [data] if same and data in fitting else []
        chosen += [fitting[index] for index in self._rng.permutation(len(fitting))[:6]] if other else []
        for each in chosen:
            if like_data and tensors[each].quantization != tensors[data].quantization:
                continue
            if tensors[each].shape == spec.shape or self._fits(op, sample, place, each, data):
                return each
        return None

    def _fits(self, op: Operator, sample: Sample, place: int, name: str, data: str) -> bool:
        """Tells whether a node of two operands takes a second one of another shape than was drawn."""
        if len(sample.node.inputs) != 2 or place != 1 or not _is_symmetric(op):
            return False
        try:
            outputs_for(
                op.name, [self._model.tensors[each] for each in (data, name)], sample.node.options, ["y"]
            )
        except InvalidModel:
            return False
        return True

    def _evaluate(self, op: Operator, sample: Sample, spec: NodeSpec, unpacking: Sequence[NodeSpec]) -> None:
        """Raises unless the node is valid, is not vetoed, and has results that are useful."""
        model, data = self._model, sample.tensors[sample.node.inputs[op.data_input] or ""]
        own = [sample.tensors[name] for name in sample.outputs]
        chosen = own[0].quantization not in (None, data.quantization)
        for name, y in zip(spec.outputs, own, strict=True):
            parameters = y.quantization if chosen and not callable(y.quantization) else None
            model.specs[name] = replace(y, quantization=parameters)
        node = model.operation(spec)
        if not all(
            0 < math.prod(y.shape) <= _MOST_ELEMENTS and len(y.shape) <= _HIGHEST_RANK for y in node.outputs
        ):
            raise _Rejected
        operands = list(zip(*(model.held(x.name) for x in node.inputs), strict=True))
        if any(y.type not in operators.TENSOR_TYPES for y in node.outputs) or not self._is_bounded(
            node, operands
        ):
            raise _Rejected
        if self._vetoes.nodes([*map(model.operation_of, unpacking), node]):
            raise _Rejected
        for run, part in itertools.product(operands, ("value", "low", "high")):
            op.check_values(node, [getattr(x, part) for x in run])
        if chosen and node.outputs[0].quantization and not fixed_output(op.name, node.type):
            results = [expect_node(node, [x.value for x in run], self._profile)[0] for run in operands]
            reals = np.array([real(each.interval.value, node.outputs[0]) for each in results])
            model.specs[spec.outputs[0]] = TensorSpec(own[0].type, quantization=self._calibrated(reals, node))
            node = model.operation(spec)
        model.expect(spec, node)
        if not all(ranges.is_useful(y, model.results(y.name), model.held(y.name)) for y in node.outputs):
            raise _Rejected
        if self._has_computed_parameters(node, unpacking):
            raise _Rejected

    def _has_computed_parameters(self, node: Operation, unpacking: Sequence[NodeSpec]) -> bool:
        """Tells whether a dynamic-range layer's weights or bias are computed from constants.

        A converter would store the result instead.
        """
        if node.type != "float32" or not any(is_quantized(x.type) for x in node.inputs):
            return False
        derived: set[str] = set()
        for each in (*self._nodes, *unpacking):
            if all(name in derived or self._model.specs[name].constant for name in each.inputs if name):
                derived.update(each.outputs)
        return any(x.name in derived for place, x in enumerate(node.inputs) if place != node.data_input)

    def _is_bounded(self, node: Operation, operands: Sequence[Sequence[Interval]]) -> bool:
        """Says whether the reference covers all that the inputs may hold, down to the sign of a zero."""
        if not all(ranges.nothing_overflows(node, [x.value for x in run]) for run in operands):
            return False
        if all(accepts_intervals(node, run) for run in operands):
            return True
        return all(
            each.low is each.high
            and (x.name not in self._computed or x.dtype.kind != "f" or each.value.all())
            for run in operands
            for x, each in zip(node.inputs, run, strict=True)
        )

    def _calibrated(self, reals: Array, node: Operation) -> Quantization:
        """A range may be a little wider than the results or narrower, as one from other data would be."""
        margin = self._any((1.05, 1.05, 1.4, 0.85))
        low, high = (float(f"{margin * end:.3g}") for end in (reals.min(), reals.max()))
        if not 2**-6 < max(high, 0) - min(low, 0) < math.inf:
            raise _Rejected
        return covering((low, high), node.outputs[0].dtype)


def _broadcasts(op: Operator) -> bool:
    return isinstance(op, Elementwise) and op.arity == 2 and op.broadcasting and _is_symmetric(op)


def _is_symmetric(op: Operator) -> bool:
    """Either operand may then be the larger one."""
    return bool(getattr(op, "broadcasts_a", True))

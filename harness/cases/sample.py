"""A sample describes a case as data: its nodes, their options, and each tensor's type, shapes and fill.

A default case blames a backend only on a model that TFLite's converter could have written. Its options tables
and operator versions are the converter's, TFLite's MLIR verifier accepts it, and it keeps the int8
quantization specification. The verifier cannot read L2_POOL_2D, EMBEDDING_LOOKUP_SPARSE, REDUCE_WINDOW,
STABLEHLO_CASE, RNN, the two bidirectional operators or a quantized IF, so those go unverified, as do the
versions of StableHLO's operators. The specification does not cover BATCH_MATMUL, PRELU's alpha, uint8 or
int4, so default cases give these the whole range of their type, and all but int4 a zero point.

A sample whose `unusual` gives a reason is an exception. It runs at the thorough depth, or when a `--case`
pattern matches nothing else, as a whole name does. Its failure ends with that reason.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases.fills import Draw, Fill, ordinary
from harness.cases.quantization import is_extreme, usual_parameters
from harness.cases.rng import Rng
from harness.cases.steps import Step
from harness.cases.tags import Tag
from harness.model import Array, Graph, Options, Quantization, Shape, Sparsity
from harness.model.graph import is_quantized
from harness.ops.record import OPERATORS, Operator

ANY_LENGTH: Shape = (-1,)  # a vector that is as long as its fill makes it
Parameters: TypeAlias = Quantization | Callable[[Draw], Quantization] | None


@dataclass(frozen=True, eq=False)
class TensorSpec:
    """Describes one tensor. For a node's result, whatever is left out follows from the node's inputs."""

    type: str = ""
    shapes: tuple[Shape, ...] = ()  # one for all runs, or one for each
    fill: Fill = ordinary
    quantization: Parameters = None  # a function may draw them, or derive them from other tensors
    constant: bool = False
    values: tuple[Any, ...] = ()  # in place of a fill: one value for all runs, or one for each
    variable: bool = False
    signature: Shape | None = None  # by default every axis may be resized if the shapes differ
    sparsity: Sparsity | None = None
    block_scales: str = ""  # the name of an earlier constant, with a scale for each block
    block_zero_points: str = ""
    block_shape: Shape = ()  # if the file is to give it; otherwise the scales tell the length of a block

    @property
    def shape(self) -> Shape:
        return self.shapes[0]

    @property
    def is_resized(self) -> bool:
        return len(self.shapes) > 1 and len(set(self.shapes)) > 1


def tensor(type_name: str, *shapes: Shape, quantization: Parameters = None, **fields: Any) -> TensorSpec:
    """Describes an input whose values are drawn. A quantized one has the usual parameters by default."""
    if quantization is None and is_quantized(type_name):
        quantization = usual_parameters(type_name)
    return TensorSpec(type_name, shapes, quantization=quantization, **fields)


def fed(values: Sequence[Any], type_name: str = "int32", **fields: Any) -> TensorSpec:
    """Describes an input that gets these values, one in each run."""
    return tensor(type_name, *map(np.shape, values), values=tuple(values), **fields)


def fixed(value: Any, type_name: str = "int32", **fields: Any) -> TensorSpec:
    """Describes a constant with this value, such as an axis."""
    return fed([value], type_name, constant=True, **fields)


@dataclass(frozen=True, eq=False)
class NodeSpec:
    """Describes one node. Its operands are the names of tensors, and None leaves an optional one out."""

    op: str
    inputs: tuple[str | None, ...]
    outputs: tuple[str, ...]
    options: Options = field(default_factory=dict)  # a value may be a function of the float format
    lowered: bool = False  # builtin nodes stand in for an operator that TFLite lacks
    intermediates: tuple[str, ...] = ()
    under_test: bool = True  # otherwise a delegate may leave it to the runtime
    # For a neighbour that adds no error to its one input, this is what it does to the stored values.
    exact_step: Callable[[Array], Array] | None = None


class Lookup(NamedTuple):
    """Inputs of an elementwise node that are picked from a table, whose expectation is worked out once."""

    table: Mapping[str, Array]  # a vector for each input
    runs: Sequence[Sequence[Array]]  # indices into the table: each input's, and then the output's


# Draws inputs that depend on each other. For each run it gives their values by name.
JointFill: TypeAlias = Callable[["Sample", Rng, Profile], Sequence[Mapping[str, Array]] | Lookup]


@dataclass(frozen=True, eq=False)
class Sample:
    op: str  # the operator and the type that it is a case of
    type: str
    tensors: Mapping[str, TensorSpec]  # they are drawn in this order
    nodes: tuple[NodeSpec, ...]
    outputs: tuple[str, ...]
    hazards: frozenset[Tag] = frozenset()  # the tags that do not show in the tensors' descriptions
    runs: int = 2  # unless a tensor lists its shapes or values run by run
    joint_fill: JointFill | None = None
    subgraphs: Mapping[int, Graph] = field(default_factory=dict)
    unusual: str = ""  # says why a delegate need not handle the model
    note: str = ""  # printed with a failure
    encode: Callable[[Graph], Graph] | None = None  # changes how the finished graph is written
    model: bytes | None = None  # a converter's file that computes the one node, and is used in its place
    # Changes to try in turn if the values would hide a gross error.
    fallbacks: tuple[Callable[["Sample"], "Sample"], ...] = ()
    others: tuple["Sample", ...] = ()  # the models of further sessions; this one's is session 0
    steps: tuple[Step, ...] = ()  # by default each session is closed before the next is loaded
    threads: int = 1  # for a backend that has this option

    @property
    def node(self) -> NodeSpec:
        """The first node of the sample's own operator."""
        return next(node for node in self.nodes if node.op == self.op)

    @cached_property
    def inputs(self) -> Mapping[str, TensorSpec]:
        """The tensors that no node writes, constants included."""
        written = {name for node in self.nodes for name in (*node.outputs, *node.intermediates)}
        return {name: spec for name, spec in self.tensors.items() if name not in written}

    @property
    def has_resource_variables(self) -> bool:
        return any(OPERATORS[node.op].uses_variables for node in self.nodes)

    @cached_property
    def tags(self) -> frozenset[Tag]:
        inputs = self.inputs
        found = {
            Tag.EXTREME_SCALES: any(map(_has_extreme_scale, self._activations())),
            Tag.EMPTY: any(
                0 in shape for spec in inputs.values() if not spec.values for shape in spec.shapes
            ),
            Tag.RESIZE: any(spec.is_resized for spec in inputs.values()),
            Tag.COMPUTED_SHAPE: any(
                name and not self.tensors[name].constant
                for node in self.nodes
                for place, name in enumerate(node.inputs)
                if place in OPERATORS[node.op].constant_inputs
            ),
            Tag.UNUSUAL: bool(self.unusual),
        }
        return self.hazards.union(tag for tag, applies in found.items() if applies)

    def _activations(self) -> list[TensorSpec]:
        names = (*self.node.inputs[OPERATORS[self.op].data_input :][:1], *self.node.outputs)
        return [self.tensors[name] for name in names if name]

    def change(self, *names: str, **fields: Any) -> "Sample":
        """Returns the sample with these fields of the named tensors replaced."""
        return self.with_tensors(**{name: replace(self.tensors[name], **fields) for name in names})

    def with_tensors(self, **tensors: TensorSpec) -> "Sample":
        return replace(self, tensors={**self.tensors, **tensors})

    def change_node(self, **fields: Any) -> "Sample":
        """Returns the sample with these fields of its own node replaced."""
        own = self.node
        return replace(self, nodes=tuple(replace(n, **fields) if n is own else n for n in self.nodes))

    def with_options(self, **options: Any) -> "Sample":
        return self.change_node(options={**self.node.options, **options})

    def tagged(self, *hazards: Tag) -> "Sample":
        return replace(self, hazards=self.hazards.union(hazards))


def _has_extreme_scale(spec: TensorSpec) -> bool:
    return isinstance(spec.quantization, Quantization) and is_extreme(spec.quantization, spec.type)


def one_node(
    op: Operator,
    inputs: Mapping[str, TensorSpec | None],
    options: Options | None = None,
    outputs: Mapping[str, TensorSpec] | None = None,
    *,
    lowered: bool = False,
    **fields: Any,
) -> Sample:
    """Describes a model of one node. `inputs` are in the operator's order; the output is `y` by default."""
    outputs = outputs or {"y": TensorSpec()}
    names = tuple(name if spec else None for name, spec in inputs.items())
    tensors = {name: spec for name, spec in (*inputs.items(), *outputs.items()) if spec}
    node = NodeSpec(op.name, names, tuple(outputs), options or {}, lowered)
    return Sample(
        op.name, tensors[list(inputs)[op.data_input]].type, tensors, (node,), node.outputs, **fields
    )

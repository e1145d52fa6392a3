"""What an operator is: its operands, its rules, the shapes of its outputs, and its version."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from harness.model import Array, Graph, Node, Operation, Options, Shape, schema
from harness.model.blocks import check_blocks
from harness.model.graph import CUSTOM
from harness.ops.attributes import Attributes

# For some axes of an output: by an input's place in `Operation.inputs`, its axis that runs along that one.
ParallelAxes: TypeAlias = Mapping[int, Mapping[int, int]]


def same_axes(axes: Iterable[int], places: Iterable[int] = (0,)) -> ParallelAxes:
    """Describes axes that have the same number in the output and in the inputs at these places."""
    return {axis: dict.fromkeys(places, axis) for axis in axes}


def broadcast_axes(inputs: Sequence[Shape], output: Shape) -> dict[int, dict[int, int]]:
    """Describes the axes of inputs that are broadcast to the output."""
    return {
        axis: {
            place: own
            for place, shape in enumerate(inputs)
            if (own := axis - len(output) + len(shape)) >= 0 and shape[own] == length
        }
        for axis, length in enumerate(output)
    }


class Operator(ABC):
    name: str
    arity: int  # how many inputs it has, with the optional ones
    aliases: tuple[str, ...] = ()  # what other frameworks call it; letter case and underscores do not count
    is_activation = False
    elementwise = False  # each output element needs only the input elements at its own position
    is_view = False  # its output has the elements of its first input, in the same order
    data_input = 0  # the input whose type is the node's
    weights_input: int | None = None  # the input, if any, that may have a `Tensor.weight_format`
    output_dtype: str | None = None  # set if its output always has this one, and not the data input's
    optional_inputs: tuple[int, ...] = ()
    # Those whose values set the output's shape. `output_shapes` and kernels find them in `Tensor.data`:
    # where a model computes one, the delegate layer prepares the node again for each new value.
    constant_inputs: tuple[int, ...] = ()
    state_inputs: tuple[int, ...] = ()  # variable tensors, which its kernel updates in place
    calls_subgraphs = False  # then it may be that only running it tells the shapes of its outputs
    uses_variables = False  # it reads or changes resource variables, so it runs in its turn in every run
    has_body = False  # its options name a subgraph that says how to combine two values, and is never run
    writes_options = True  # otherwise they only describe its tensors, and a file leaves them out
    # Set if TFLite has no such builtin. It is then a CUSTOM operator, with a `lowering` if LiteRT lacks it.
    attributes: Attributes | None = None

    # The delegate layer uses these.

    @property
    def code(self) -> str:
        """Its `Node.op`."""
        return self.name if self.attributes is None else CUSTOM + self.name

    def complete_options(self, given: Options) -> dict[str, Any]:
        """The options as a file would hold them. Raises UsageError for one that it does not have."""
        if self.attributes is None:
            return schema.complete_options(self.name, given)
        return self.attributes.complete(self.name, given)

    def read(self, graph: Graph, node: Node) -> Operation:
        """Raises InvalidModel if a custom operator's options cannot be read."""
        if self.attributes is not None:
            options = self.attributes.unpack(node.custom_options)
        else:  # a file may leave the options table out
            options = self.complete_options(node.options)
        operation = graph.operation(node, self.name, options, self.data_input, self.weights_input)
        for tensor in () if self.weights_input is None else operation.inputs:
            check_blocks(tensor)  # the reader has, but a graph may have been edited since
        return operation

    @abstractmethod
    def validate(self, node: Operation) -> None:
        """Raises InvalidModel if the node breaks the operator's rules, Unsupported if it is beyond them.

        Shapes, and the values of `constant_inputs`, may not be known yet: `output_shapes` checks those.
        """

    def awaited(self, node: Operation) -> tuple[int, ...]:
        """The places in `node.inputs` of the `constant_inputs` that only a run supplies."""
        if not self.constant_inputs:
            return ()
        positions = node.spread(range(len(node.inputs)))
        places = (positions[each] for each in self.constant_inputs if each < len(positions))
        return tuple(at for at in places if at is not None and node.inputs[at].data is None)

    @abstractmethod
    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        """Raises InvalidModel if the input shapes do not go together."""

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:  # noqa: B027 - most take any
        """Raises InvalidInput where TFLite refuses to compute. The arrays may be on a device."""

    def refuses_values(self, node: Operation) -> bool:
        """Whether `check_values` can raise in one run of this node, when it did not in another."""
        return type(self).check_values is not Operator.check_values

    def parallel_axes(self, node: Operation) -> ParallelAxes:
        """Lists the output's axes along which `compare` may cut a large node.

        A slice along one needs the same slice of the inputs that it names, and all of the others.
        """
        if not self.elementwise:
            return {}
        axes = broadcast_axes([tensor.shape for tensor in node.inputs], node.output.shape)
        if any(tensor.blocks for tensor in node.inputs):
            axes.popitem()  # the blocks lie along the last
        return axes

    # Building a model uses these.

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        """For a node that has no outputs yet."""
        return (np.dtype(self.output_dtype or node.inputs[self.data_input].dtype),)

    def aligned_inputs(self, node: Operation, inputs: Sequence[Array]) -> tuple[Array, ...]:
        """Gives the inputs so that they broadcast to the output, if one element of each explains a result."""
        return tuple(inputs) if self.elementwise else ()

    def version(self, node: Operation) -> int:
        """The operator version that TFLite's converter would write."""
        return 1


OPERATORS: dict[str, Operator] = {}

_Record = TypeVar("_Record", bound=Operator)


def register(record: _Record) -> _Record:
    if record.name in OPERATORS:
        raise ValueError(f"operator {record.name} has two records")
    OPERATORS[record.name] = record
    return record


def operator_of(node: Node) -> Operator | None:
    """None if there is no record. A custom operator that is named like a builtin is not that builtin."""
    operator = OPERATORS.get(node.op.removeprefix(CUSTOM))
    return operator if operator and operator.code == node.op else None


FUSED = "fused_activation_function"

"""A model as plain values: tensors, nodes and the graph that joins them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Options: TypeAlias = Mapping[str, Any]
_Item = TypeVar("_Item")

CUSTOM = "CUSTOM:"  # in front of the name of a custom operator
OMITTED = -1  # the tensor index of an optional operand that is left out


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero_point), per tensor or per channel along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0

    @classmethod
    def per_tensor(cls, scale: float, zero_point: int = 0) -> "Quantization":
        # The file holds float32, and the expectation must see the same number as the backend.
        return cls((float(np.float32(scale)),), (int(zero_point),))

    @property
    def scale(self) -> float:
        (scale,) = self.scales
        return scale

    @property
    def zero_point(self) -> int:
        (zero_point,) = self.zero_points
        return zero_point


@dataclass(frozen=True)
class Sparsity:
    """How a file stores a constant without its zeros. The axes of a block count on from the tensor's."""

    traversal_order: tuple[int, ...]
    compressed: tuple[bool, ...]  # for each axis in that order, whether it leaves out what is all zero
    block_map: tuple[int, ...] = ()  # the tensor's axes that are cut into blocks
    block_shape: Shape = ()


@dataclass(frozen=True, eq=False)
class Foreign:
    """A tensor that numpy cannot hold, such as a string or a resource, kept as the file has it."""

    reason: str
    table: Any
    content: bytes
    # The tensors that hold its scales and zero points, if it is quantized in blocks or along several axes.
    # The second may be OMITTED. These indices count, and not those in `table`.
    parameters: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    dtype: np.dtype[Any]
    shape: Shape
    quantization: Quantization | None = None
    data: Array | None = None  # set for a constant
    signature: Shape | None = None  # the shape with -1 for each dimension that may be resized
    variable: bool = False
    int4: bool = False  # the file packs two values into a byte; `dtype` and `data` are int8
    sparsity: Sparsity | None = None  # `data` is dense all the same
    foreign: "Foreign | None" = None  # then only `name` and `shape` mean anything

    @property
    def type(self) -> str:
        """numpy's name for the dtype, behind a `q` if the tensor is quantized: `int16`, `qint16`."""
        name = "int4" if self.int4 else name_of(self.dtype)
        return f"q{name}" if self.quantization is not None and self.dtype.kind in "iu" else name

    @property
    def scale(self) -> float:
        return self.quantization.scale if self.quantization else 1.0

    @property
    def zero_point(self) -> int:
        return self.quantization.zero_point if self.quantization else 0


def zeros(tensor: Tensor) -> Array:
    """What a variable starts with."""
    zero = tensor.quantization.zero_points[0] if tensor.quantization else 0
    return np.full(tensor.shape, np.array(zero).astype(tensor.dtype))


@cache
def name_of(dtype: np.dtype[Any]) -> str:
    """`dtype.name`, which numpy works out in Python each time."""
    return dtype.name


@cache
def dtype_of(type_name: str) -> np.dtype[Any]:
    """The dtype that stores a `Tensor.type`."""
    return np.dtype(type_name.removeprefix("q").replace("int4", "int8"))


def is_quantized(type_name: str) -> bool:
    return type_name.startswith("q")


@dataclass(frozen=True)
class Node:
    """One operator call. Operands are indices into `Graph.tensors`."""

    op: str  # the schema's name, or CUSTOM:name
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Options = field(default_factory=dict)  # by the schema's field names; enums by name
    version: int = 1
    custom_options: bytes = b""  # as the file holds them; only the operator knows their format
    intermediates: tuple[int, ...] = ()  # tensors that only carry the scales of an integer LSTM's steps
    # The file's own tables, where writing `options` would give others, as fields of the bindings' OperatorT.
    foreign_options: Options = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class Operation:
    """A node with its tensors in place of their indices: all that a kernel knows at load time."""

    op: str
    inputs: tuple[Tensor, ...]  # without those that are left out
    outputs: tuple[Tensor, ...]
    options: Options
    omitted: tuple[int, ...] = ()  # the positions of the optional inputs that are left out
    data_input: int = 0
    fused: "Operation | None" = None  # a following activation that the delegate layer folded into this node
    intermediates: tuple[Tensor, ...] = ()
    subgraphs: tuple["Graph", ...] = ()  # those that its options name, in their order

    @property
    def type(self) -> str:
        return self.inputs[self.data_input].type

    def spread(self, items: Sequence[_Item]) -> list[_Item | None]:
        """One item for each of `inputs`, with None put in where an input is left out."""
        spread: list[_Item | None] = list(items)
        for position in self.omitted:
            spread.insert(position, None)
        return spread

    @property
    def output(self) -> Tensor:
        (output,) = self.outputs
        return output


@dataclass(frozen=True)
class Graph:
    tensors: tuple[Tensor, ...]
    nodes: tuple[Node, ...]  # in execution order
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    called: Mapping[int, "Graph"] = field(default_factory=dict)  # the subgraphs that its nodes name, by index

    def operation(
        self, node: Node, op: str | None = None, options: Options | None = None, data_input: int = 0
    ) -> Operation:
        """`op` and `options` stand in for the node's own, as an operator's record reads them."""
        tensors, called = self.tensors, subgraph_indices(node.options) if self.called else ()
        return Operation(
            op or node.op,
            tuple([tensors[index] for index in node.inputs if index != OMITTED]),
            tuple([tensors[index] for index in node.outputs]),
            node.options if options is None else options,
            tuple([position for position, index in enumerate(node.inputs) if index == OMITTED]),
            data_input,
            intermediates=tuple([tensors[index] for index in node.intermediates]),
            subgraphs=tuple([self.called[index] for index in called if index in self.called]),
        )

    def subgraphs(self) -> dict[int, "Graph"]:
        """Those that it calls, directly or not, by index."""
        found: dict[int, Graph] = {}
        pending = [self]
        while pending:
            new = {index: graph for index, graph in pending.pop().called.items() if index not in found}
            found |= new
            pending += new.values()
        return found


def subgraph_indices(options: Options) -> list[int]:
    single = [value for name, value in options.items() if name.endswith("subgraph_index")]
    return [*single, *options.get("branch_subgraph_indices", ())]


def parameter_indices(tensor: Tensor) -> list[int]:
    """Lists the tensors that hold this one's scales and zero points. No node has them as operands."""
    return [index for index in tensor.foreign.parameters if index != OMITTED] if tensor.foreign else []


def renumbered(tensor: Tensor, places: Mapping[int, int]) -> Tensor:
    """Returns the tensor for a graph in which each of its `parameter_indices` has moved to a new place."""
    if not (foreign := tensor.foreign):
        return tensor
    parameters = tuple(OMITTED if index == OMITTED else places[index] for index in foreign.parameters)
    return replace(tensor, foreign=replace(foreign, parameters=parameters))

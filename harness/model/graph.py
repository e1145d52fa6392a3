"""A model as plain values: tensors, nodes and the graph that joins them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from harness.errors import Unsupported

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Options: TypeAlias = Mapping[str, Any]
_Item = TypeVar("_Item")

CUSTOM = "CUSTOM:"  # in front of the name of a custom operator
RESOURCE = "resource"  # the type of a handle
OMITTED = -1  # the tensor index of an optional operand that is left out


@dataclass(frozen=True)
class Quantization:
    """A real value is scale * (stored - zero_point), with one pair in all or one for each index of `axis`."""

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
class BlockQuantization:
    """Each block of a tensor has its own scale and zero point, which two constant tensors hold."""

    scales: "Tensor"
    zero_points: "Tensor | None" = None  # None means that all are 0
    block_size: int = 0  # the length of a block along the last axis
    block_shape: Shape = ()  # its length along every axis. If the file gives that, it overrides `block_size`
    axis: int = 0  # the file's quantized_dimension
    axes: tuple[int, ...] | None = None  # set for the schema's MultiAxisQuantization: quantized_dimensions


@dataclass(frozen=True)
class Sparsity:
    """Says how a file stores a constant without its zeros. A block's axes are numbered after the tensor's."""

    traversal_order: tuple[int, ...]
    compressed: tuple[bool, ...]  # for each axis in that order, whether it leaves out what is all zero
    block_map: tuple[int, ...] = ()  # the tensor's axes that are cut into blocks
    block_shape: Shape = ()


@dataclass(frozen=True, eq=False)
class Opaque:
    """Keeps a tensor that has no array of numbers, such as a string, as the file has it."""

    reason: str  # completes a sentence that starts with the tensor's name
    table: Any  # the bindings' TensorT
    content: bytes


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    dtype: np.dtype[Any]
    shape: Shape
    quantization: Quantization | None = None
    data: Array | None = None  # set for a constant
    signature: Shape | None = None  # the shape with -1 for each dimension that may be resized
    variable: bool = False
    bits: int | None = None  # 4 or 2 if the file packs several elements into a byte; `data` has one in each
    sparsity: Sparsity | None = None  # `data` is dense all the same
    blocks: BlockQuantization | None = None  # then `quantization` is None
    opaque: Opaque | None = None  # then `dtype` and `data` are placeholders
    resource: bool = False  # it is a handle, such as a variable's; `dtype` is int32

    @property
    def element_type(self) -> str:
        """Returns the schema's name for the type of its elements, in lower case: `float32`, `uint4`."""
        name = name_of(self.dtype)
        return f"{name.removesuffix('8')}{self.bits}" if self.bits else name

    @property
    def type(self) -> str:
        """Returns the name under which kernels are registered: `int16`, or `qint16` if it is quantized."""
        if self.resource:
            return RESOURCE
        name = self.element_type if self.bits else name_of(self.dtype)
        return f"q{name}" if (self.quantization or self.blocks) and self.dtype.kind in "iu" else name

    @property
    def int4(self) -> bool:
        return self.bits == 4 and self.dtype.kind == "i"

    @property
    def foreign(self) -> str | None:
        """Says why no operator may compute with this tensor, or returns None if some may."""
        if self.resource:
            return f"tensor {self.name!r} has type RESOURCE"
        if self.opaque:
            return f"tensor {self.name!r} {self.opaque.reason}"
        if self.bits and self.data is None:
            return (
                f"tensor {self.name!r} has type {self.element_type.upper()}, which only a constant may have"
            )
        if not (blocks := self.blocks):
            return None
        if blocks.axes is not None:
            return f"tensor {self.name!r} is quantized along several axes"
        if self.data is None or self.dtype.kind not in "iu" or self.dtype.itemsize > 1:
            return f"tensor {self.name!r} is quantized in blocks, but is no constant of up to 8 bits"
        if blocks.scales.type not in ("float16", "float32"):
            return f"tensor {self.name!r} has scales that are neither float16 nor float32"
        if (zeros := blocks.zero_points) and (zeros.opaque or zeros.dtype.kind not in "iu"):
            return f"tensor {self.name!r} has zero points that are no integers"
        return None

    @property
    def weight_format(self) -> str | None:
        """Describes a format that only some operators know. The others would take it for plain 8 bits."""
        if self.blocks:
            return "is quantized in blocks"
        return f"has type {self.element_type.upper()}" if self.bits and not self.int4 else None

    @property
    def scale(self) -> float:
        return self.quantization.scale if self.quantization else 1.0

    @property
    def zero_point(self) -> int:
        return self.quantization.zero_point if self.quantization else 0


def refuse_foreign(tensors: Iterable[Tensor]) -> None:
    """Raises Unsupported for the first tensor that no operator may compute with, unless it is a handle."""
    for tensor in tensors:
        if (reason := tensor.foreign) and not tensor.resource:
            raise Unsupported(reason)


def zeros(tensor: Tensor) -> Array:
    """Returns the value that a variable starts with, which is a real zero in every element."""
    zero = tensor.quantization.zero_points[0] if tensor.quantization else 0
    return np.full(tensor.shape, np.array(zero).astype(tensor.dtype))


@cache
def name_of(dtype: np.dtype[Any]) -> str:
    """Returns `dtype.name` from a cache, because numpy works it out slowly each time."""
    return dtype.name


@cache
def dtype_of(type_name: str) -> np.dtype[Any]:
    """Returns the dtype that stores a `Tensor.type`."""
    if type_name == RESOURCE:
        return np.dtype(np.int32)
    return np.dtype(re.sub(r"int[24]$", "int8", type_name.removeprefix("q")))


def bits_of(type_name: str) -> int | None:
    """Returns the `Tensor.bits` of a `Tensor.type`."""
    return int(type_name[-1]) if type_name.endswith(("int4", "int2")) else None


def is_quantized(type_name: str) -> bool:
    return type_name.startswith("q")


def _label(op: str, options: Options) -> str:
    """Returns what a person is shown for a node: its operator, or a composite's name, as in `odml.rms_norm`.

    A name without a namespace could pass for an operator's, and an odd one could garble a terminal.
    """
    if op != "STABLEHLO_COMPOSITE" or not (name := options.get("name")):
        return op
    return name if re.fullmatch(r"\w+\.[\w.]{1,60}", name, re.ASCII) else f"{op} {name[:60]!r}"


@dataclass(frozen=True)
class Node:
    """One operator call. Operands are indices into `Graph.tensors`."""

    op: str  # the schema's name, or CUSTOM:name
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    options: Options = field(default_factory=dict)  # of either union, by the schema's field and enum names
    version: int = 1
    custom_options: bytes = b""  # as the file holds them; only the operator knows their format
    intermediates: tuple[int, ...] = ()  # tensors that only carry the scales of an integer LSTM's steps
    # Set only if the file has other tables than `options` would give, such as another operator's or none.
    # They are then written in place of `options`. The keys are fields of the bindings' OperatorT.
    foreign_options: Options = field(default_factory=dict, compare=False, repr=False)

    @property
    def label(self) -> str:
        return _label(self.op, self.options)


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
    def label(self) -> str:
        return _label(self.op, self.options)

    @property
    def type(self) -> str:
        """Returns the type of its data. A read has that as its output, and CALL_ONCE has no operand."""
        operands = self.inputs + self.outputs
        return operands[self.data_input].type if operands else RESOURCE

    def spread(self, items: Sequence[_Item]) -> list[_Item | None]:
        """Takes one item for each of `inputs`, and inserts None where an input is left out."""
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
        self,
        node: Node,
        op: str | None = None,
        options: Options | None = None,
        data_input: int = 0,
        weights_input: int | None = None,
    ) -> Operation:
        """Returns the node with its tensors, and with `op` and `options` in place of its own if given.

        Validation, kernels and expectations all get their node from here. So this is where a foreign
        operand raises Unsupported, before any of them can misread it. So does a `Tensor.weight_format`
        anywhere but at the position `weights_input`.
        """
        tensors, called = self.tensors, subgraph_indices(node.options) if self.called else ()
        operation = Operation(
            op or node.op,
            tuple([tensors[index] for index in node.inputs if index != OMITTED]),
            tuple([tensors[index] for index in node.outputs]),
            node.options if options is None else options,
            tuple([position for position, index in enumerate(node.inputs) if index == OMITTED]),
            data_input,
            intermediates=tuple([tensors[index] for index in node.intermediates]),
            subgraphs=tuple([self.called[index] for index in called if index in self.called]),
        )
        refuse_foreign(operation.inputs + operation.outputs + operation.intermediates)
        for position, index in enumerate((*node.inputs, *node.outputs, *node.intermediates)):
            known = position == weights_input and position < len(node.inputs)
            if index != OMITTED and not known and (stored := tensors[index].weight_format):
                raise Unsupported(f"tensor {tensors[index].name!r} {stored}, which is not defined there")
        return operation

    def subgraphs(self) -> dict[int, "Graph"]:
        """Returns the subgraphs that it calls, directly or not, by their index in the model."""
        found: dict[int, Graph] = {}
        pending = [self]
        while pending:
            new = {index: graph for index, graph in pending.pop().called.items() if index not in found}
            found |= new
            pending += new.values()
        return found


@dataclass(frozen=True)
class Signature:
    """Names a subgraph that a user can run, and its inputs and outputs."""

    name: str
    subgraph: int
    inputs: Mapping[str, int]  # indices into that subgraph's tensors
    outputs: Mapping[str, int]


@dataclass(frozen=True)
class Model:
    """Holds a whole file. The signatures are not in Graph, so a cut or edited graph takes none along."""

    subgraphs: tuple[Graph, ...]
    signatures: tuple[Signature, ...] = ()


def subgraph_indices(options: Options) -> list[int]:
    """Lists the subgraphs that a node calls: branches, a loop's parts, a composite's decomposition."""
    single = [value for name, value in options.items() if name.endswith("subgraph_index")]
    return [*single, *(options.get("branch_subgraph_indices") or ())]

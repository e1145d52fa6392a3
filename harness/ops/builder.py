"""Builds a graph node by node, with each node's options completed and its version set."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from harness.errors import UsageError
from harness.model import Array, Graph, Node, Operation, Options, Tensor
from harness.model.graph import OMITTED
from harness.ops import attributes
from harness.ops.record import OPERATORS, Operator

Operands = Sequence[Tensor | None]  # None leaves an optional input out


def operation(op: str, inputs: Operands, outputs: Sequence[Tensor], options: Options) -> Operation:
    operator = OPERATORS[op]
    present = tuple([tensor for tensor in inputs if tensor is not None])
    omitted = tuple([position for position, tensor in enumerate(inputs) if tensor is None])
    completed = operator.complete_options(options)
    return Operation(op, present, tuple(outputs), completed, omitted, operator.data_input)


def outputs_for(op: str, inputs: Operands, options: Options, names: Sequence[str]) -> list[Tensor]:
    """Unquantized tensors for a node's results. Raises InvalidModel if the inputs do not go together."""
    operator, node = OPERATORS[op], operation(op, inputs, (), options)
    shapes = operator.output_shapes(node, [tensor.shape for tensor in node.inputs])
    resizable = any(tensor.signature for tensor in node.inputs)
    return [
        Tensor(name, dtype, shape, signature=(-1,) * len(shape) if resizable else None)
        for name, dtype, shape in zip(names, operator.output_dtypes(node), shapes, strict=False)
    ]


class GraphBuilder:
    """Tensors are told apart by identity. Those that no node writes and that hold no data are the inputs."""

    def __init__(self, inputs: Sequence[Tensor] = ()) -> None:
        """`inputs` come first among the graph's inputs; the others follow in the order of their use."""
        self._indices: dict[Tensor, int] = {}
        self._nodes: list[Node] = []
        self.called: dict[int, Graph] = {}  # the subgraphs that its nodes name, by their index in the model
        self.unrounded: dict[Tensor, Array] = {}  # for each tensor from `constant`, the values it stands for
        self._index(inputs)

    def add(
        self,
        op: str,
        inputs: Operands,
        output: Tensor | Sequence[Tensor],
        options: Options | None = None,
        lowered: bool = False,
    ) -> Operation:
        node = operation(op, inputs, [output] if isinstance(output, Tensor) else output, options or {})
        self.add_operation(node, lowered)
        return node

    def add_operation(self, node: Operation, lowered: bool = False) -> None:
        """An operator that TFLite lacks is added as a CUSTOM node, or if `lowered` as builtin nodes."""
        operator = OPERATORS[node.op]
        if lowered:
            self._index([tensor for tensor in node.inputs if tensor.data is None])
            lowering_of(node.op)(self, node)
            return
        builtin = operator.attributes is None
        written = node.options if operator.writes_options else operator.complete_options({})
        self._nodes.append(
            Node(
                operator.code,
                self._index(node.spread(node.inputs)),
                self._index(node.outputs),
                written if builtin else {},
                operator.version(node),
                b"" if builtin else attributes.pack(node.options),
                self._index(node.intermediates),
            )
        )

    @property
    def node_count(self) -> int:
        return len(self._nodes)

    def call(self, op: str, *inputs: Tensor, into: Tensor | None = None, **options: Any) -> Tensor:
        """Adds a node and returns its output, which is a new tensor unless `into` is given."""
        output = into or outputs_for(op, inputs, options, [f"{op.lower()}_{len(self._nodes)}"])[0]
        return self.add(op, inputs, output, options).output

    def constant(self, values: Any, dtype: Any) -> Tensor:
        exact = np.asarray(values, np.float64)
        with np.errstate(over="ignore"):
            data = exact.astype(dtype)
        tensor = Tensor(f"constant_{len(self.unrounded)}", data.dtype, data.shape, data=data)
        self.unrounded[tensor] = exact
        return tensor

    def graph(self, *outputs: Tensor) -> Graph:
        results = self._index(outputs)
        written = {index for node in self._nodes for index in (*node.outputs, *node.intermediates)}
        inputs = tuple(
            index
            for tensor, index in self._indices.items()
            if index not in written and tensor.data is None and not tensor.variable
        )
        return Graph(tuple(self._indices), tuple(self._nodes), inputs, results, self.called)

    def _index(self, tensors: Operands) -> tuple[int, ...]:
        indices = self._indices
        return tuple(OMITTED if each is None else indices.setdefault(each, len(indices)) for each in tensors)


Lowering = Callable[[GraphBuilder, Operation], None]
LOWERINGS: dict[str, Lowering] = {}


def lowering_of(op: str) -> Lowering:
    if op not in LOWERINGS:
        kind = "one of LiteRT's own custom operators" if OPERATORS[op].attributes else "a builtin"
        raise UsageError(f"{op} is {kind}, so it has no lowered form")
    return LOWERINGS[op]


def lowering(op: Operator) -> Callable[[Lowering], Lowering]:
    """Registers the function that adds builtin nodes in place of an operator that TFLite lacks."""
    return lambda function: LOWERINGS.setdefault(op.name, function)

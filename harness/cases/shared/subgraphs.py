"""Builds the subgraphs and describes the operands of the cases of the operators that call subgraphs.

float32 and int32 get every kind of subgraph. The other types get those that only move values.

- `passing`, `swapping`, `one_tensor_twice`: a subgraph's outputs are its inputs.
- `unequal_shapes`: the branches' results differ in shape.
- `growing`: a loop's variable grows on every trip.
- `nested`, `branching`: a subgraph holds another IF or WHILE.
- `condition_fed`, `condition_computed`, `condition_true`: where IF's condition comes from. One that is not
  constant changes with every run.
- `index_negative`, `index_beyond`: STABLEHLO_CASE's index is out of range.
- `nan`, `inf`: these are in an operand that only the other branch returns, which shows a backend that blends
  both.
- `order_else_first`: the order of the subgraphs in the file.
- `trips_0x1x0`: how often the loop runs, in each run of the case.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from harness.cases import Draw, Sample, TensorSpec, integers, one_node
from harness.cases.fills import ordinary
from harness.model import Array, Quantization, Shape, Tensor
from harness.model.graph import dtype_of, is_quantized
from harness.ops import attributes
from harness.ops.builder import GraphBuilder
from harness.ops.record import Operator

# A subgraph: from a builder and its inputs to its outputs.
Function: TypeAlias = Callable[..., Sequence[Tensor]]

COMPUTED = ("float32", "int32")  # the subgraphs of other types only move their values
MOVED = ("float16", "qint8", "quint8", "qint16", "int64", "bool")


class Builder(GraphBuilder):
    """All of a model's builders take the indices of their subgraphs from one supply."""

    def __init__(self, inputs: Sequence[Tensor], indices: Iterator[int]) -> None:
        super().__init__(inputs)
        self._supply = indices

    def subgraph(self, function: Function, operands: Sequence[Tensor]) -> int:
        index = next(self._supply)
        parameters = [replace(each, name=f"{each.name}_{index}", data=None) for each in operands]
        inner = Builder(parameters, self._supply)
        self.called[index] = inner.graph(*function(inner, *parameters))
        return index

    def if_(self, condition: Tensor, then: Function, otherwise: Function, *operands: Tensor) -> list[Tensor]:
        first, second = self.subgraph(then, operands), self.subgraph(otherwise, operands)
        outputs = self._results_of(first, "if")
        options = {"then_subgraph_index": first, "else_subgraph_index": second}
        self.add("IF", [condition, *operands], outputs, options)
        return outputs

    def case(self, index: Tensor, branches: Sequence[Function], *operands: Tensor) -> list[Tensor]:
        indices = tuple(self.subgraph(branch, operands) for branch in branches)
        outputs = self._results_of(indices[0], "case")
        self.add("STABLEHLO_CASE", [index, *operands], outputs, {"branch_subgraph_indices": indices})
        return outputs

    def composite(
        self, name: str, given: Mapping[str, Any], steps: Function, *operands: Tensor
    ) -> list[Tensor]:
        """`given` has its attributes."""
        index = self.subgraph(steps, operands)
        outputs = self._results_of(index, "composite")
        # XNNPACK reads a float attribute in place, as four bytes.
        held = {key: float(np.float32(x)) if isinstance(x, float) else x for key, x in given.items()}
        options = {"name": name, "decomposition_subgraph_index": index}
        self.add(
            "STABLEHLO_COMPOSITE",
            operands,
            outputs,
            {**options, "composite_attributes": attributes.pack(held)},
        )
        return outputs

    def _results_of(self, subgraph: int, prefix: str) -> list[Tensor]:
        graph = self.called[subgraph]
        return [
            replace(graph.tensors[index], name=f"{prefix}_{subgraph}_{place}", data=None)
            for place, index in enumerate(graph.outputs)
        ]

    def while_(self, condition: Function, body: Function, *operands: Tensor) -> list[Tensor]:
        first, second = self.subgraph(condition, operands), self.subgraph(body, operands)
        outputs = [
            replace(each, name=f"while_{first}_{place}", data=None) for place, each in enumerate(operands)
        ]
        self.add("WHILE", operands, outputs, {"cond_subgraph_index": first, "body_subgraph_index": second})
        return outputs

    def joined(self, a: Tensor, b: Tensor) -> Tensor:
        """Concatenates two tensors along the first axis."""
        shape = (a.shape[0] + b.shape[0], *a.shape[1:])
        return self.call("CONCATENATION", a, b, into=replace(a, name=f"{a.name}_{b.name}", shape=shape))


def _values(draw: Draw) -> Array:
    """int32 values are small, so that sums of them do not overflow."""
    return integers.typical(draw.rng, draw.shape) if draw.type == "int32" else ordinary(draw)


def operand(type_name: str, shape: Shape, longer: Sequence[int], grows: bool) -> TensorSpec:
    """`longer` is added to the first axis, run by run. If a subgraph `grows` it, it is resizable anyway."""
    shapes = tuple((shape[0] + more, *shape[1:]) if more else shape for more in longer)
    parameters = Quantization.per_tensor(0.05, 0 if type_name == "qint16" else 7)
    signature = (-1,) * len(shape) if grows or any(longer) else None
    return TensorSpec(
        type_name, shapes, _values, parameters if is_quantized(type_name) else None, signature=signature
    )


def calling(
    op: Operator,
    inputs: Mapping[str, TensorSpec],
    node: Function,
    indices: Sequence[int] = (1, 2, 3, 4),
    typed_by: str = "a",
) -> Sample:
    """Describes the one node that `node` adds to a builder. The case has the type of the input `typed_by`."""
    g, operands = Builder([], iter(indices)), []
    for name, spec in inputs.items():
        assert not callable(spec.quantization)
        operands.append(
            Tensor(name, dtype_of(spec.type), spec.shape, spec.quantization, None, spec.signature)
        )
    outputs = {
        y.name: TensorSpec(y.type, (y.shape,), quantization=y.quantization, signature=y.signature)
        for y in node(g, *operands)
    }
    sample = one_node(op, inputs, g.graph().nodes[0].options, outputs, subgraphs=g.called)
    return replace(sample, type=inputs[typed_by].type)

"""Builds the subgraphs and inputs of the cases of IF and WHILE."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Rng, integers
from harness.cases.building import build_graph, draw, successive
from harness.model import Array, Graph, Quantization, Shape, Tensor
from harness.model.graph import dtype_of, is_quantized
from harness.ops.builder import GraphBuilder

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
        branch = self.called[first]
        outputs = [
            replace(branch.tensors[index], name=f"if_{first}_{place}", data=None)
            for place, index in enumerate(branch.outputs)
        ]
        self.add(
            "IF",
            [condition, *operands],
            outputs,
            {"then_subgraph_index": first, "else_subgraph_index": second},
        )
        return outputs

    def while_(self, condition: Function, body: Function, *operands: Tensor) -> list[Tensor]:
        first, second = self.subgraph(condition, operands), self.subgraph(body, operands)
        outputs = [
            replace(each, name=f"while_{first}_{place}", data=None) for place, each in enumerate(operands)
        ]
        self.add("WHILE", operands, outputs, {"cond_subgraph_index": first, "body_subgraph_index": second})
        return outputs

    def joined(self, a: Tensor, b: Tensor) -> Tensor:
        """One after the other, along the first axis."""
        shape = (a.shape[0] + b.shape[0], *a.shape[1:])
        return self.call("CONCATENATION", a, b, into=replace(a, name=f"{a.name}_{b.name}", shape=shape))


def variable(name: str, type_name: str, shape: Shape, resizable: bool = False) -> Tensor:
    parameters = (
        Quantization.per_tensor(0.05, 0 if type_name == "qint16" else 7) if is_quantized(type_name) else None
    )
    signature = (-1,) * len(shape) if resizable and shape else None
    return Tensor(name, dtype_of(type_name), shape, parameters, signature=signature)


def values(rng: Rng, profile: Profile, type_name: str, shapes: Sequence[Shape]) -> list[Array]:
    """An array for each run. int32 values are small, so that sums of them do not overflow."""
    runs: list[Array] = []
    for shape in shapes:

        def make(shape: Shape = shape) -> Array:
            if type_name == "int32":
                return integers.typical(rng, shape).astype(np.int32)
            return draw(rng, profile, type_name, shape)

        runs.append(
            next(x for x in successive(make, 2) if not (runs and x.size and np.array_equal(x, runs[-1])))
        )
    return runs


def build_runs(graph: Graph, inputs: Sequence[Sequence[Array]], profile: Profile) -> BuiltCase:
    """`inputs` has, for each of the graph's, an array for each run."""
    return build_graph(graph, zip(*inputs, strict=True), profile)

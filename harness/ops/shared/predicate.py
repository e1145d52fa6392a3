"""Defines what comparisons and logical operators share: a boolean result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.checks import broadcast
from harness.ops.record import Operator


@dataclass(eq=False)
class Predicate(Operator):
    """An elementwise operator with a boolean result."""

    name: str
    types: Mapping[str, int]  # each with its operator version
    arity: int = 2
    elementwise = True
    output_dtype = "bool"

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, self.arity)
        checks.one_type(node.inputs)
        if node.output.dtype != np.bool_:
            raise InvalidModel(f"the output {node.output.name!r} is {node.output.type}; it must be bool")
        checks.defined_for(node.inputs[0], self.types)
        checks.per_tensor(node.inputs)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (broadcast(shapes),)

    def version(self, node: Operation) -> int:
        return self.types.get(node.type, 1)

"""Defines ADD_N: types, valid nodes and output shapes.

It takes two or more inputs of one shape.
"""

from collections.abc import Sequence

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.checks import same
from harness.ops.record import Operator, register

TYPES = ("float32", "float16", "int32")


class AddN(Operator):
    name, arity, elementwise = "ADD_N", 2, True  # it takes more inputs too

    def validate(self, node: Operation) -> None:
        if len(node.inputs) < 2:
            raise InvalidModel(f"needs at least 2 inputs, but has {len(node.inputs)}")
        checks.count_operands(node, len(node.inputs))
        checks.one_type([*node.inputs, node.output])
        checks.defined_for(node.output, TYPES)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (same(list(dict.fromkeys(shapes))),)


ADD_N = register(AddN())

"""Defines DENSIFY: types, valid nodes and output shapes.

Its input is a sparse constant in any traversal order, with or without blocks, and with indices of 8, 16 or 32
bits. What is left out is a stored 0.
"""

from collections.abc import Sequence

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import Operator, register
from harness.ops.shared.quantization import FLOATS


class Densify(Operator):
    """The reader has expanded the constant already. What the file leaves out is a stored 0."""

    name, arity = "DENSIFY", 1

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        (x,) = node.inputs
        checks.defined_for(x, [*FLOATS, "int8", "qint8"])
        if x.sparsity is None or x.data is None:
            raise InvalidModel(f"its input {x.name!r} is not a sparse constant")
        if node.output.dtype != x.dtype:
            raise InvalidModel(f"{x.name!r} is {x.dtype}, but the output is {node.output.dtype}")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (shapes[0],)


DENSIFY = register(Densify())

"""Defines REAL, IMAG and COMPLEX_ABS: types, valid nodes and output shapes."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import Operator, register
from harness.ops.shared.indexing import stored_as


@dataclass(eq=False)
class ComplexToReal(Operator):
    name: str
    arity, elementwise, types, output_dtype = 1, True, ("complex64",), "float32"

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        checks.defined_for(node.inputs[0], self.types)
        stored_as(node.output, ["float32"])

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (shapes[0],)


REAL = register(ComplexToReal("REAL"))
IMAG = register(ComplexToReal("IMAG"))
COMPLEX_ABS = register(ComplexToReal("COMPLEX_ABS"))

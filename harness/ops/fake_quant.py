"""Defines FAKE_QUANT: types, valid nodes and output shapes.

It takes 2 to 16 bits, and moves the range until 0 is one of its levels. LiteRT declines `narrow_range`.
"""

import math
from collections.abc import Sequence

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import Operator, register


class FakeQuant(Operator):
    """Rounds floats to evenly spaced levels, whose range is moved so that one of them is 0."""

    name, arity, elementwise, types = "FAKE_QUANT", 1, True, ("float32",)

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        checks.defined_for(node.inputs[0], self.types)
        checks.one_type([*node.inputs, node.output])
        low, high, bits = (node.options[name] for name in ("min", "max", "num_bits"))
        if not -math.inf < low < high < math.inf:
            raise InvalidModel(f"min is {low} and max is {high}; they must be finite, and min the smaller")
        if not 2 <= bits <= 16:
            raise InvalidModel(f"num_bits is {bits}; it must be from 2 to 16")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (shapes[0],)

    def version(self, node: Operation) -> int:
        return 2 if node.options["narrow_range"] else 1


FAKE_QUANT = register(FakeQuant())

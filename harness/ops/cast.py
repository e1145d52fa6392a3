"""Defines CAST and BITCAST: types, valid nodes and output shapes.

CAST takes its types from the tensors and not from its options, and ignores scales. Its input may also be an
int4, uint4 or int2 constant. BITCAST is little-endian. A narrower type adds a last axis, and a wider one
takes it away.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.errors import InvalidModel, Unsupported, UsageError
from harness.model import Operation, Shape
from harness.model.graph import name_of
from harness.ops import checks
from harness.ops.record import Operator, register
from harness.ops.shared.indexing import PLAIN, possible

FLOATS = ("float32", "float16", "float64")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")
CAST_TYPES = (*FLOATS, *INTEGERS, "bool")


class _Cast(Operator):
    arity = 1
    dtypes: tuple[str, ...]

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        for tensor in (*node.inputs, node.output):
            if name_of(tensor.dtype) not in self.dtypes:
                raise Unsupported(f"not defined for {tensor.dtype}, only for {', '.join(self.dtypes)}")


class Cast(_Cast):
    """The tensors tell the types; converters leave the options out.

    A float that no integer of the type holds is open in C++. `strict` asks for what LiteRT 2.4 gives: the
    nearer end of the range, and the upper one for NaN.
    """

    name, elementwise, dtypes = "CAST", True, CAST_TYPES
    writes_options, weights_input = False, 0

    def validate(self, node: Operation) -> None:
        """A complex number loses its imaginary part, and a real one gets 0 for it."""
        checks.count_operands(node, 1)
        if {node.inputs[0].type, node.output.type} != {"float32", "complex64"}:
            super().validate(node)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (shapes[0],)

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        if (name := node.options["out_data_type"].lower()) not in (*self.dtypes, "complex64"):
            raise Unsupported(f"not defined for {name}, only for {', '.join(self.dtypes)}")
        return (np.dtype(name),)

    def version(self, node: Operation) -> int:
        if node.inputs[0].int4:
            return 6 if node.output.type == "float32" else 10
        if node.inputs[0].bits:
            return 8
        since = {"float64": 5, "float16": 5, "uint16": 4, "int8": 3, "uint32": 2}
        return max(since.get(name_of(tensor.dtype), 1) for tensor in (*node.inputs, node.output))


class Bitcast(_Cast):
    """A narrower type adds a last axis, and a wider one takes it away."""

    name, dtypes = "BITCAST", tuple(name for name in PLAIN if name != "bool")

    def validate(self, node: Operation) -> None:
        super().validate(node)
        if node.inputs[0].int4:
            raise Unsupported("not defined for int4")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        if not node.outputs:
            raise UsageError("only the output tensor tells which type BITCAST gives; its own cases cover it")
        (shape,), old, new = shapes, node.inputs[0].dtype, node.output.dtype
        if old.itemsize >= new.itemsize:
            parts = old.itemsize // new.itemsize
            return (possible((*shape, parts) if parts > 1 else shape),)
        if shape[-1:] != (parts := new.itemsize // old.itemsize,):
            raise InvalidModel(f"{parts} of {old} make one {new}, but the shape is {list(shape)}")
        return (shape[:-1],)


CAST = register(Cast())
BITCAST = register(Bitcast())

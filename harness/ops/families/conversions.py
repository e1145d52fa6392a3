"""QUANTIZE, DEQUANTIZE and DENSIFY: other ways to store the same real values."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.cases import Case
from harness.errors import InvalidModel, Unsupported
from harness.model import Array, Operation, Shape
from harness.ops import checks
from harness.ops.conversions import expectation, rules
from harness.ops.conversions.requantizing_cases import TARGETS, requantize_cases
from harness.ops.conversions.scaling_cases import CODES, dequantize_cases, quantize_cases
from harness.ops.conversions.sparse_cases import densify_cases
from harness.ops.record import Operator, register
from harness.ops.results import exact

_FLOATS = ("float32", "float16")


class _Conversion(Operator):
    arity, elementwise = 1, True

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        for tensor in (*node.inputs, *node.outputs):
            rules.scales_fit(tensor, shapes[0])
        return (shapes[0],)


class Quantize(_Conversion):
    """TFLite does not say which way a tie goes, or what becomes of NaN."""

    name = "QUANTIZE"

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        checks.defined_for(node.inputs[0], [*_FLOATS, *TARGETS])
        checks.defined_for(node.output, TARGETS.get(node.type, CODES))
        for tensor in (*node.inputs, node.output):
            rules.valid_parameters(tensor)
            if node.type in TARGETS and rules.is_per_channel(tensor):
                raise Unsupported(f"{tensor.name!r} is quantized per channel, and requantizing is per tensor")

    def version(self, node: Operation) -> int:
        return 3 if rules.is_per_channel(node.output) else 2 if node.output.type == "qint16" else 1

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return (expectation.quantized(inputs[0], node.inputs[0], node.output, profile),)

    def cases(self) -> Iterator[Case]:
        yield from quantize_cases()
        yield from requantize_cases()


class Dequantize(_Conversion):
    name = "DEQUANTIZE"

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        checks.defined_for(node.inputs[0], [*CODES, "qint4", "float16"])
        if node.output.dtype.kind != "f":
            raise InvalidModel(f"the output {node.output.name!r} is {node.output.type}; it must be a float")
        checks.defined_for(node.output, ["float32"])
        rules.valid_parameters(node.inputs[0])
        if node.type == "qint16":
            checks.per_tensor(node.inputs)

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        return (np.dtype(np.float32),)

    def version(self, node: Operation) -> int:
        if node.type == "qint8" and rules.is_per_channel(node.inputs[0]):
            return 5
        return {"qint8": 2, "qint16": 3, "float16": 3, "qint4": 6}.get(node.type, 1)

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        (source,), (x,) = node.inputs, inputs
        if node.type == "float16":
            return (expectation.widened(x, node.output, profile),)
        return (expectation.dequantized(x, source, node.output, profile),)

    def cases(self) -> Iterator[Case]:
        return dequantize_cases()


class Densify(Operator):
    """The reader has expanded the constant already. What the file leaves out is a stored 0."""

    name, arity = "DENSIFY", 1

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 1)
        (x,) = node.inputs
        checks.defined_for(x, [*_FLOATS, "int8", "qint8"])
        if x.sparsity is None or x.data is None:
            raise InvalidModel(f"its input {x.name!r} is not a sparse constant")
        if node.output.dtype != x.dtype:
            raise InvalidModel(f"{x.name!r} is {x.dtype}, but the output is {node.output.dtype}")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return (shapes[0],)

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return (exact(inputs[0], node.output, profile),)

    def cases(self) -> Iterator[Case]:
        return densify_cases()


QUANTIZE = register(Quantize())
DEQUANTIZE = register(Dequantize())
DENSIFY = register(Densify())

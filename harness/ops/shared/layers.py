"""Defines what pools, softmaxes, norms and resizes share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.errors import InvalidModel, Unsupported
from harness.model import Operation, Quantization, Shape
from harness.model.graph import is_quantized
from harness.ops import checks
from harness.ops.record import FUSED, Operator, ParallelAxes, same_axes

# The only parameters that a quantized output can have, by the input's type and then the output's.
FIXED_OUTPUTS = {
    op: {types: Quantization.per_tensor(1 / steps, zero) for types, (steps, zero) in table.items()}
    for op, table in {
        "SOFTMAX": {
            ("qint8", "qint8"): (256, -128),
            ("quint8", "quint8"): (256, 0),
            ("qint16", "qint16"): (32768, 0),
            ("qint8", "qint16"): (65536, -32768),
            ("quint8", "qint16"): (65536, -32768),
        },
        "LOG_SOFTMAX": {("qint8", "qint8"): (16, 127), ("quint8", "quint8"): (16, 255)},
        "L2_NORMALIZATION": {("qint8", "qint8"): (128, 0), ("quint8", "quint8"): (128, 128)},
    }.items()
}


@dataclass(eq=False)
class Layer(Operator):
    """An operator with one data input, whose type decides its version."""

    name: str
    versions: Mapping[str, int]  # for each type that it is defined for
    aliases: tuple[str, ...] = ()
    arity = 1

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, self.arity)
        checks.defined_for(node.inputs[0], self.versions)
        checks.per_tensor(node.inputs[:1])

    def version(self, node: Operation) -> int:
        return self.versions.get(node.type, 1)


def check_image(shape: Shape) -> None:
    if len(shape) != 4:
        raise InvalidModel(f"needs an input of rank 4, but its shape is {list(shape)}")


def check_same_parameters(node: Operation) -> None:
    """TFLite works on the stored values, and lets the two scales differ by 1e-6."""
    x, y = node.inputs[0], node.output
    checks.one_type([x, y])
    checks.per_tensor([y])
    if is_quantized(x.type) and (abs(x.scale - y.scale) > 1e-6 or x.zero_point != y.zero_point):
        checks.same_quantization([x, y])


class RowFunction(Layer):
    """Each result depends on the elements along the last axis."""

    def validate(self, node: Operation) -> None:
        super().validate(node)
        if node.options.get(FUSED, "NONE") != "NONE":
            raise Unsupported(f"fused {node.options[FUSED]} is not defined; TFLite takes only NONE here")
        for name, value in node.options.items():
            if name != FUSED and not math.isfinite(value):
                raise InvalidModel(f"{name} is {value}; it must be finite")
        y = node.output
        fixed = FIXED_OUTPUTS.get(self.name, {}).get((node.type, y.type))
        if fixed is None:
            checks.one_type([node.inputs[0], y])
        elif y.quantization and len(y.quantization.scales) > 1:
            checks.per_tensor([y])
        # Some converters divide the range by 255 or 65535.
        elif y.zero_point != fixed.zero_point or not abs(y.scale / fixed.scale - 1) < 0.004:
            raise Unsupported(
                f"its output needs the scale 1/{1 / fixed.scale:g} and the zero point {fixed.zero_point}, "
                f"but has {y.scale:g} and {y.zero_point}"
            )
        elif node.options.get("beta", 1) < 0:
            raise Unsupported(f"a negative beta is not defined for {node.type}")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        if not shapes[0]:
            raise InvalidModel("works along the last axis, but its input is a scalar")
        return (shapes[0],)

    def parallel_axes(self, node: Operation) -> ParallelAxes:
        return same_axes(range(len(node.output.shape) - 1))


# Each type, with the operator version that TFLite's converter writes for it.
FLOATS = {"float32": 1, "float16": 1}
TO_8_BITS = {**FLOATS, "qint8": 2, "quint8": 1}
TO_16_BITS = {**TO_8_BITS, "qint16": 3}

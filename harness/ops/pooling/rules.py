"""Which nodes are valid, and the shapes of their outputs."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.cases import Case
from harness.errors import InvalidModel, Unsupported
from harness.model import Array, Operation, Quantization, Shape
from harness.model.graph import is_quantized
from harness.ops import checks
from harness.ops.elementwise.definition import FUSED
from harness.ops.record import Operator
from harness.ops.windows import Slide, slide

CLAMPS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")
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
class _Layer(Operator):
    name: str
    versions: Mapping[str, int]  # for each type that it is defined for
    expectation: Callable[[Operation, Sequence[Array], Profile], Expected]
    cases_of_type: Callable[[str, str], Iterator[Case]]
    aliases: tuple[str, ...] = ()
    arity = 1

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, self.arity)
        checks.defined_for(node.inputs[0], self.versions)
        checks.per_tensor(node.inputs[:1])

    def version(self, node: Operation) -> int:
        return self.versions.get(node.type, 1)

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        with np.errstate(all="ignore"):
            return (self.expectation(node, inputs, profile),)

    def cases(self) -> Iterator[Case]:
        for type_name in self.versions:
            yield from self.cases_of_type(self.name, type_name)


def _check_image(shape: Shape) -> None:
    if len(shape) != 4:
        raise InvalidModel(f"needs an input of rank 4, but its shape is {list(shape)}")


def _check_same_parameters(node: Operation) -> None:
    """TFLite works on the stored values, and lets the two scales differ by 1e-6."""
    x, y = node.inputs[0], node.output
    checks.one_type([x, y])
    checks.per_tensor([y])
    if is_quantized(x.type) and (abs(x.scale - y.scale) > 1e-6 or x.zero_point != y.zero_point):
        checks.same_quantization([x, y])


def pool_slides(node: Operation, shape: Shape) -> tuple[Slide, Slide]:
    options = node.options
    return (
        slide(options["padding"], shape[1], options["filter_height"], options["stride_h"]),
        slide(options["padding"], shape[2], options["filter_width"], options["stride_w"]),
    )


class Pool(_Layer):
    def validate(self, node: Operation) -> None:
        super().validate(node)
        _check_same_parameters(node)
        pool_slides(node, (1, 1, 1, 1))  # for its check of the options
        if node.options[FUSED] not in (CLAMPS if is_quantized(node.type) else (*CLAMPS, "TANH")):
            raise Unsupported(f"fused {node.options[FUSED]} is not defined for {node.type}")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        _check_image(shape := shapes[0])
        down, across = pool_slides(node, shape)
        return ((shape[0], down.outputs, across.outputs, shape[3]),)


class RowFunction(_Layer):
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


class LocalResponse(RowFunction):
    def validate(self, node: Operation) -> None:
        super().validate(node)
        if node.options["radius"] < 0:
            raise InvalidModel(f"the radius {node.options['radius']} must not be negative")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        _check_image(shapes[0])
        return (shapes[0],)


class Resize(_Layer):
    arity, constant_inputs = 2, (1,)

    def validate(self, node: Operation) -> None:
        super().validate(node)
        _check_same_parameters(node)
        if node.inputs[1].dtype != np.int32:
            raise InvalidModel(f"the size must be int32, not {node.inputs[1].dtype}")
        both = node.options["align_corners"] and node.options["half_pixel_centers"]
        if both and self.name == "RESIZE_BILINEAR":
            raise InvalidModel("align_corners and half_pixel_centers cannot both be set")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        _check_image(shape := shapes[0])
        size = checks.constant_integers(node.inputs[1])
        if len(size) != 2 or min(size) < 1:
            raise InvalidModel(f"the size must be a positive height and width, not {list(size[:8])}")
        if 0 in shape[1:3]:
            raise InvalidModel(f"an input of the shape {list(shape)} has no pixels to sample")
        return ((shape[0], *size, shape[3]),)

    def version(self, node: Operation) -> int:
        aligned = node.options["align_corners"] and self.name == "RESIZE_NEAREST_NEIGHBOR"
        return max(super().version(node), 3 if aligned or node.options["half_pixel_centers"] else 1)

"""Defines what convolutions and matrix products share: their types, weights, bias and activation.

All convolutions and matrix products take float32 and float16. Scales are per tensor or per output channel. A
weight's zero point must be 0, except per tensor in uint8 and in a quantized matrix product. The bias is
optional, and its scale is not read. Fused TANH is for floats only. *Dynamic range* means a float32 input with
quantized weights, where the kernel may quantize the input as it runs.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from harness.errors import InvalidModel, Unsupported
from harness.model import Operation, Shape, Tensor
from harness.model.graph import name_of
from harness.ops import checks
from harness.ops.record import FUSED, Operator, ParallelAxes
from harness.ops.shared.product_operands import (
    CONVOLUTIONS,
    TRANSPOSED,
    channel_axis,
    dilations,
    is_dynamic,
    roles,
    strides,
)
from harness.ops.shared.product_versions import version

Types: TypeAlias = Mapping[str, tuple[str, ...]]  # for each type of the input, those of the weights

_CLAMPS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")
_WIDER_OUTPUTS = {
    ("FULLY_CONNECTED", "quint8"): ("qint16",),
    ("BATCH_MATMUL", "qint8"): ("int32", "qint32"),
    ("BATCH_MATMUL", "int8"): ("int32",),
}


def _has_zero_point(tensor: Tensor) -> bool:
    return tensor.quantization is not None and any(tensor.quantization.zero_points)


def _check_weights(node: Operation, weights: Tensor) -> None:
    if weights.blocks and not is_dynamic(node):
        raise Unsupported(f"{weights.name!r} is quantized in blocks, which is defined only for a float input")
    if weights.type == "quint4" and not weights.blocks:
        raise Unsupported(f"{weights.name!r} is uint4, which is defined only in blocks")
    if weights.dtype.kind == "f" or weights.quantization is None:
        return
    name, scales = repr(weights.name), weights.quantization.scales
    for scale in scales:
        if not 0 <= scale < math.inf:  # converters give a channel of zeros the scale 0
            raise InvalidModel(f"{name} has the scale {scale}; it must be finite and not negative")
    if _has_zero_point(weights):
        signed = node.op in CONVOLUTIONS and weights.dtype != np.uint8
        if signed or len(scales) > 1 or weights.bits or is_dynamic(node):
            raise Unsupported(f"{name} has a zero point other than 0, and these weights must be symmetric")
        checks.per_tensor([weights])


def _check_bias(node: Operation, x: Tensor, bias: Tensor | None) -> None:
    """Its scale is not read: TFLite defines that as the input's times the weights'."""
    dtypes = {"qint16": ["int32", "int64"]}.get(x.type, [x.type if x.dtype.kind == "f" else "int32"])
    declared = node.options.get("quantized_bias_type", "FLOAT32")  # the default, which stands for "not set"
    if x.type == "qint16" and declared != "FLOAT32":
        if declared.lower() not in dtypes:
            raise InvalidModel(f"quantized_bias_type is {declared}; it must be INT32 or INT64")
        dtypes = [declared.lower()]
    if bias is not None and name_of(bias.dtype) not in dtypes:
        raise InvalidModel(
            f"the bias {bias.name!r} has the dtype {bias.dtype}; it must be {' or '.join(dtypes)}"
        )
    if bias is not None and bias.dtype.kind != "f" and _has_zero_point(bias):
        raise InvalidModel(f"the bias {bias.name!r} has a zero point other than 0")


def check_channels(node: Operation, weights: Shape, bias: Shape | None) -> None:
    """There is one bias for each output channel, and one scale for each or for all."""
    axis = channel_axis(node.op, len(weights), node.options.get("adj_y", False))
    if bias is not None and math.prod(bias) != weights[axis]:
        raise InvalidModel(
            f"the bias has the shape {list(bias)}, but there are {weights[axis]} output channels"
        )
    tensor = roles(node.op, node.inputs)[1]
    if tensor.dtype.kind == "f" or tensor.quantization is None or len(tensor.quantization.scales) == 1:
        return
    if tensor.quantization.axis != axis:
        raise Unsupported(
            f"{tensor.name!r} is quantized along axis {tensor.quantization.axis}, "
            f"but the output channels are on axis {axis}"
        )
    if (count := len(tensor.quantization.scales)) != weights[axis]:
        raise InvalidModel(f"{tensor.name!r} has {count} scales for {weights[axis]} output channels")


@dataclass(eq=False)
class SumOfProducts(Operator):
    name: str
    types: Types
    shape: Callable[[Operation, Shape, Shape], Shape]
    aliases: tuple[str, ...] = ()
    arity: int = 3
    optional_inputs: tuple[int, ...] = (2,)
    data_input: int = 0
    constant_inputs: tuple[int, ...] = ()
    weights_input: int | None = None
    parallel: Callable[[Operation], ParallelAxes] = lambda node: {}

    def validate(self, node: Operation) -> None:
        if node.options.get("weights_format", "DEFAULT") != "DEFAULT":
            raise Unsupported(
                f"weights_format {node.options['weights_format']} makes scratch memory a second output, "
                "whose content is not defined"
            )
        if node.options.get("quant_spec"):
            raise Unsupported("quant_spec asks for arithmetic that the schema does not define")
        if self.optional_inputs:
            checks.optional_operands(node, self.arity - 1, self.arity, self.optional_inputs)
        else:
            checks.count_operands(node, self.arity)
        if node.op in TRANSPOSED and node.inputs[0].type not in ("int32", "int64"):
            raise InvalidModel(
                f"the output shape has the dtype {node.inputs[0].type}; it must be int32 or int64"
            )
        x, weights, bias = roles(node.op, node.inputs)
        checks.defined_for(x, self.types)
        if weights.type not in (allowed := self.types[x.type]):
            raise Unsupported(
                f"not defined for {x.type} with {weights.type} weights, only with {', '.join(allowed)}"
            )
        wider = _WIDER_OUTPUTS.get((node.op, x.type), ())
        outputs = wider if x.type == "int8" else (x.type, *wider)
        if node.output.type not in outputs:
            raise InvalidModel(
                f"the output's dtype must be {' or '.join(outputs)} for a {x.type} input, "
                f"not {node.output.type}"
            )
        checks.per_tensor([x, node.output])
        _check_weights(node, weights)
        _check_bias(node, x, bias)
        if node.output.dtype == np.int32 and (
            x.zero_point or _has_zero_point(weights) or node.output.zero_point
        ):
            raise Unsupported(
                "an int32 output holds the sums of the stored values, so every zero point must be 0"
            )
        activation = node.options.get(FUSED, "NONE")
        if activation not in _CLAMPS and (activation != "TANH" or x.dtype.kind != "f"):
            raise Unsupported(f"fused {activation} is not defined for {x.type}")
        if node.op in CONVOLUTIONS and min(*strides(node), *dilations(node)) < 1:
            raise InvalidModel(
                f"the strides {list(strides(node))} and dilations {list(dilations(node))} "
                "must all be at least 1"
            )

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        x, weights, bias = roles(self.name, shapes)
        shape = self.shape(node, x, weights)
        check_channels(node, weights, bias)
        return (shape,)

    def parallel_axes(self, node: Operation) -> ParallelAxes:
        return self.parallel(node)

    def version(self, node: Operation) -> int:
        return version(node)


def with_channels(node: Operation, axes: ParallelAxes, weights_axis: int = 0) -> ParallelAxes:
    """Adds the output's last axis, along which the weights and the bias run."""
    bias = {2: len(node.inputs[2].shape) - 1} if node.inputs[2:] else {}
    if any(each.shape[-1:] != node.output.shape[-1:] for each in node.inputs[2:]):
        return axes
    return {**axes, len(node.output.shape) - 1: {1: weights_axis, **bias}}


def misfit(x: Shape, weights: Shape, rule: str) -> InvalidModel:
    return InvalidModel(f"the input {list(x)} and the weights {list(weights)} do not go together: {rule}")


FLOAT_WEIGHTS = {"float32": ("float32",), "float16": ("float16",)}
NARROW_WEIGHTS = ("qint8", "qint4")
USUAL_TYPES = {
    **FLOAT_WEIGHTS,
    "float32": ("float32", *NARROW_WEIGHTS, "quint8"),
    "qint8": NARROW_WEIGHTS,
    "quint8": ("quint8",),
    "qint16": NARROW_WEIGHTS,
}

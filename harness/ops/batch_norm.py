"""Defines BATCH_NORM: types, valid nodes and output shapes.

Its inputs are x, scale, bias, mean and variance, and its result is (x - mean)/√(variance + epsilon)·scale +
bias. The scale and the bias may be left out, as the tensor index -1. Integer types are declined, since ONNX
defines it for floats only.

- `axis` is the channel axis, and counts from the end if negative.
- With `spatial` there is one statistic per channel. Otherwise there is one per element of a sample, in the
  shape of x without its first axis.
- With `training` it normalizes by the batch's mean and population variance, and has two more outputs: the
  running mean and variance. Each is momentum·given + (1 - momentum)·the batch's.

It is lowered to SUB, MUL and ADD, with RSQRT and RESHAPE for statistics that are not constants, and MEAN and
SQUARE in training.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.errors import InvalidModel, UsageError
from harness.model import Array, Operation, Options, Shape, Tensor
from harness.ops import checks
from harness.ops.attributes import Attribute, Attributes, flag, real, whole
from harness.ops.builder import GraphBuilder, lowering
from harness.ops.names import find_activation
from harness.ops.record import FUSED, Operator, register

INPUTS = ("x", "scale", "bias", "mean", "variance")
OPTIONAL = (1, 2)
OUTPUTS = ("y", "running_mean", "running_variance")
TYPES = ("float32", "float16")
ACTIVATIONS = ("RELU", "RELU_N1_TO_1", "RELU6", "TANH", "LOGISTIC", "HARD_SWISH")


def _activation(name: Any) -> str | None:
    try:
        found = find_activation(name)
    except UsageError:
        return None
    return "NONE" if found == "IDENTITY" else found if found in ACTIVATIONS else None


ATTRIBUTES = Attributes(
    epsilon=real(1e-5, low=0),
    momentum=real(0.9, low=0, high=1),  # the share of the old value in a running statistic
    axis=whole(1),
    spatial=flag(True),  # statistics for each channel; if false, for each element of a sample
    training=flag(False),
    **{FUSED: Attribute("NONE", f"one of NONE, {', '.join(ACTIVATIONS)}", _activation)},
)


def output_count(node: Operation) -> int:
    return len(OUTPUTS) if node.options["training"] else 1


def sample_axes(options: Options, rank: int) -> tuple[int, ...]:
    """Gives the axes of x that one value of a statistic covers."""
    return (
        tuple(axis for axis in range(rank) if axis != options["axis"] % rank) if options["spatial"] else (0,)
    )


def _count_inputs(node: Operation) -> None:
    if len(node.inputs) + len(node.omitted) != len(INPUTS) or not set(node.omitted) <= set(OPTIONAL):
        raise InvalidModel(f"needs the inputs {', '.join(INPUTS)}, and only scale and bias may be left out")


class BatchNorm(Operator):
    name, arity = "BATCH_NORM", len(INPUTS)
    aliases = ("BatchNormalization",)
    optional_inputs = OPTIONAL
    attributes = ATTRIBUTES

    def validate(self, node: Operation) -> None:
        _count_inputs(node)
        if len(node.outputs) != output_count(node):
            raise InvalidModel(
                f"with training={node.options['training']} its outputs are "
                f"{', '.join(OUTPUTS[: output_count(node)])}, but it has {len(node.outputs)}"
            )
        checks.defined_for(node.inputs[0], TYPES, "ONNX defines it for floats only")
        checks.one_type([*node.inputs, *node.outputs])

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        _count_inputs(node)
        shape, axis, spatial = shapes[0], node.options["axis"], node.options["spatial"]
        if not shape:
            raise InvalidModel("x must have rank 1 or more, but is a scalar")
        if spatial and not -len(shape) <= axis < len(shape):
            raise InvalidModel(
                f"the attribute axis must be from {-len(shape)} to {len(shape) - 1} for x of shape "
                f"{list(shape)}, not {axis}"
            )
        wanted = (shape[axis],) if spatial else shape[1:]
        for name, given in zip(INPUTS[1:], node.spread(shapes)[1:], strict=True):
            if given is not None and given != wanted:
                each = f"channel on axis {axis}" if spatial else "element of a sample"
                raise InvalidModel(
                    f"{name} must have the shape {list(wanted)}, one value for each {each} of {list(shape)}, "
                    f"not {list(given)}"
                )
        if node.options["training"] and 0 in shape and 0 not in wanted:
            raise InvalidModel(
                f"in training mode x needs elements to take statistics of, but is {list(shape)}"
            )
        return (shape, wanted, wanted)[: output_count(node)]

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        return (node.inputs[0].dtype,) * output_count(node)

    def aligned_inputs(self, node: Operation, inputs: Sequence[Array]) -> tuple[Array, ...]:
        if node.options["training"]:  # no one element of the inputs explains a result
            return ()
        x, *statistics = inputs
        return (x, *(np.expand_dims(each, sample_axes(node.options, x.ndim)) for each in statistics))


BATCH_NORM = register(BatchNorm())


@lowering(BATCH_NORM)
def lower(builder: GraphBuilder, node: Operation) -> None:
    x, scale, bias, mean, variance = node.spread(node.inputs)
    assert x and mean and variance  # noqa: PT018 - for the type checker
    options, rank = node.options, len(x.shape)
    axis = options["axis"] % rank
    over = sample_axes(options, rank)
    trailing = rank - 1 - axis if options["spatial"] else 0

    def aligned(statistic: Tensor) -> Tensor:
        return _reshaped(builder, statistic, (*statistic.shape, *[1] * trailing)) if trailing else statistic

    def average(values: Tensor) -> Tensor:
        return builder.call("MEAN", values, builder.constant(over, np.int32)) if over else values

    if options["training"]:
        batch_mean = average(x)
        centred = builder.call("SUB", x, aligned(batch_mean))
        batch_variance = average(builder.call("SQUARE", centred))
        for old, new, output in zip(
            (mean, variance), (batch_mean, batch_variance), node.outputs[1:], strict=True
        ):
            kept, added = (
                _times(builder, old, options["momentum"]),
                _times(builder, new, 1 - options["momentum"]),
            )
            builder.call("ADD", kept, added, into=output)
        variance = batch_variance
    else:
        centred = builder.call("SUB", x, aligned(mean))
    steps = [("MUL", [aligned(_gain(builder, scale, variance, options["epsilon"]))])]
    steps += [("ADD", [aligned(bias)])] if bias else []
    steps += [(options[FUSED], [])] if options[FUSED] != "NONE" else []
    y = centred
    for number, (op, operands) in enumerate(steps, 1):
        y = builder.call(op, y, *operands, into=node.outputs[0] if number == len(steps) else None)


# These work on constants themselves, because delegates tend to decline a node that has no other input.


def _reshaped(builder: GraphBuilder, tensor: Tensor, shape: Shape) -> Tensor:
    if tensor.data is not None:
        return builder.constant(builder.unrounded.get(tensor, tensor.data).reshape(shape), tensor.dtype)
    wanted = (-1, *shape[1:]) if tensor.signature else shape
    output = replace(
        tensor, name=f"{tensor.name}_aligned", shape=shape, signature=tensor.signature and wanted
    )
    return builder.call("RESHAPE", tensor, builder.constant(wanted, np.int32), into=output)


def _times(builder: GraphBuilder, tensor: Tensor, factor: float) -> Tensor:
    if tensor.data is not None:
        return builder.constant(tensor.data.astype(np.float64) * factor, tensor.dtype)
    return builder.call("MUL", tensor, builder.constant(factor, tensor.dtype))


def _gain(builder: GraphBuilder, scale: Tensor | None, variance: Tensor, epsilon: float) -> Tensor:
    """scale / sqrt(variance + epsilon)"""
    if variance.data is None:
        gain = builder.call("RSQRT", builder.call("ADD", variance, builder.constant(epsilon, variance.dtype)))
    else:
        with np.errstate(all="ignore"):
            root = np.sqrt(variance.data.astype(np.float64) + epsilon)
            if scale and scale.data is not None:
                return builder.constant(scale.data / root, variance.dtype)
            gain = builder.constant(1 / root, variance.dtype)
    return builder.call("MUL", gain, scale) if scale else gain

"""The output's shape, from those of the input and the weights."""

import math

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.elementwise.validation import broadcast
from harness.ops.weighted.operands import dilations, strides
from harness.ops.windows import slide


def _check_convolution(x: Shape, weights: Shape, rank: int = 4) -> None:
    if len(x) != rank or len(weights) != rank:
        raise InvalidModel(f"the input {list(x)} and the filter {list(weights)} must both have rank {rank}")
    if not x[-1]:
        raise InvalidModel(f"the input {list(x)} has no channels")


def _misfit(x: Shape, weights: Shape, rule: str) -> InvalidModel:
    return InvalidModel(f"the input {list(x)} and the weights {list(weights)} do not go together: {rule}")


def _slid(node: Operation, x: Shape, taps: Shape, channels: int) -> Shape:
    axes = zip(x[1:-1], taps, strides(node), dilations(node), strict=True)
    return (x[0], *(slide(node.options["padding"], *axis).outputs for axis in axes), channels)


def conv_2d(node: Operation, x: Shape, weights: Shape) -> Shape:
    _check_convolution(x, weights)
    if not weights[3] or x[3] % weights[3] or weights[0] % (x[3] // weights[3]):
        raise _misfit(x, weights, "the input and output channels must divide into the same number of groups")
    return _slid(node, x, weights[1:3], weights[0])


def depthwise_conv_2d(node: Operation, x: Shape, weights: Shape) -> Shape:
    """The shapes give the multiplier. TFLite does not read `depth_multiplier`, so it may be anything."""
    _check_convolution(x, weights)
    if weights[0] != 1 or weights[3] % x[3]:
        raise _misfit(x, weights, "the filter must be [1, height, width, a multiple of the input's channels]")
    return _slid(node, x, weights[1:3], weights[3])


def conv_3d(node: Operation, x: Shape, weights: Shape) -> Shape:
    _check_convolution(x, weights, 5)
    if weights[3] != x[4]:
        raise _misfit(x, weights, "their input channels differ")
    return _slid(node, x, weights[:3], weights[4])


def transpose_conv(node: Operation, x: Shape, weights: Shape) -> Shape:
    _check_convolution(x, weights)
    if weights[3] != x[3] or 0 in weights[1:3]:
        raise _misfit(x, weights, "the filter must have at least one tap, and the input's channels")
    shape = checks.constant_integers(node.inputs[0])
    if len(shape) != 4 or min(shape) < 0 or (shape[0], shape[3]) != (x[0], weights[0]):
        raise InvalidModel(
            f"the output shape is {list(shape[:8])}, not [{x[0]}, height, width, {weights[0]}]"
        )
    return shape


def fully_connected(node: Operation, x: Shape, weights: Shape) -> Shape:
    if len(weights) != 2:
        raise InvalidModel(f"the weights {list(weights)} must have rank 2")
    units, depth = weights
    if node.options["keep_num_dims"] or not depth:
        if x[-1:] != (depth,):
            raise _misfit(x, weights, "their last dimensions differ")
        return (*x[:-1], units) if node.options["keep_num_dims"] else (math.prod(x[:-1]), units)
    if math.prod(x) % depth:
        raise _misfit(x, weights, f"the input does not divide into rows of {depth}")
    return math.prod(x) // depth, units


def batch_matmul(node: Operation, x: Shape, weights: Shape) -> Shape:
    if min(len(x), len(weights)) < 2:
        raise InvalidModel(f"the inputs {list(x)} and {list(weights)} must both have a rank of at least 2")
    rows, depth = (x[-1], x[-2]) if node.options["adj_x"] else x[-2:]
    other_depth, columns = (weights[-1], weights[-2]) if node.options["adj_y"] else weights[-2:]
    if depth != other_depth:
        raise InvalidModel(
            f"the shapes {list(x)} and {list(weights)} do not multiply: {depth} is not {other_depth}"
        )
    return (*broadcast([x[:-2], weights[:-2]]), rows, columns)

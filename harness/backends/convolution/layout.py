"""Treats every operator as a grouped convolution in three dimensions, with a choice of weights per image."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from harness.backends.quantized.conversions import channel_table, scaled_blocks
from harness.delegate import Kernel
from harness.errors import InvalidModel
from harness.model import Array, Operation, Shape
from harness.ops import OPERATORS
from harness.ops.shared.movement_operands import Pairs
from harness.ops.shared.product_operands import PRODUCTS, TRANSPOSED, dilations, is_dynamic, roles, strides
from harness.ops.shared.windows import slide

_Packed = TypeVar("_Packed")


class Axis(NamedTuple):
    """Tap t of output o reads the input at (o * stride + t * dilation - before) / spread, if there is one."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    outputs: int
    spread: int = 1  # above 1 only in a transposed convolution


def _line(size: int) -> Axis:
    return Axis(size, 1, 1, 1, 0, size)


@dataclass(frozen=True)
class ConvolutionLayout:
    """The input is (images, *sizes, groups * depth), and the output (images, *outputs, channels)."""

    output: Shape  # as the model has it
    axes: tuple[Axis, ...]  # three
    groups: int
    depth: int
    batches: tuple[Shape, Shape]  # the images of the input and the matrices of the weights, which broadcast

    @property
    def channels(self) -> int:
        return self.output[-1]

    @cached_property
    def taps(self) -> int:
        return math.prod(axis.taps for axis in self.axes)

    @cached_property
    def pixels(self) -> int:
        """Of one output image."""
        return math.prod(axis.outputs for axis in self.axes)

    @cached_property
    def input(self) -> Shape:
        return (math.prod(self.batches[0]), *(axis.size for axis in self.axes), self.groups * self.depth)

    @cached_property
    def pairs(self) -> Array:
        """For each output image, the index of its input image and that of its matrix."""
        indices = (np.arange(math.prod(batch), dtype=np.int64).reshape(batch) for batch in self.batches)
        return np.stack([each.ravel() for each in np.broadcast_arrays(*indices)], 1)

    @cached_property
    def table(self) -> Array:
        return np.array(self.axes, np.int64)


def layout_of(node: Operation, x: Shape, weights: Shape) -> ConvolutionLayout:
    """Raises InvalidModel if the shapes do not go together."""
    shapes = [(len(x),), weights, x] if node.op in TRANSPOSED else [x, weights]
    (output,) = OPERATORS[node.op].output_shapes(node, shapes)
    if node.op in PRODUCTS:
        depth = weights[-1 if node.options.get("adj_y", True) else -2]
        if math.prod(weights[:-2]) == 1:  # then all rows are one image
            return ConvolutionLayout(
                output, (_line(1), _line(1), _line(math.prod(output[:-1]))), 1, depth, ((), ())
            )
        return ConvolutionLayout(
            output, (_line(1), _line(1), _line(output[-2])), 1, depth, (x[:-2], weights[:-2])
        )
    padding, taps = node.options["padding"], weights[:3] if len(weights) == 5 else weights[1:3]
    if node.op in TRANSPOSED:
        axes = []
        for size, length, count, stride, dilation in zip(
            x[1:-1], output[1:-1], taps, strides(node), dilations(node), strict=True
        ):
            before = slide(padding, length, count, stride, dilation).before if padding == "SAME" else 0
            axes.append(Axis(size, count, 1, -dilation, -before, length, stride))
    else:
        axes = [
            Axis(*slide(padding, *each))
            for each in zip(x[1:-1], taps, strides(node), dilations(node), strict=True)
        ]
    if {*taps, *strides(node)} == {1} and x[1:-1] == output[1:-1]:
        axes = [_line(math.prod(x[1:-1]))]
    depth = 1 if node.op == "DEPTHWISE_CONV_2D" else weights[3 if node.op == "CONV_3D" else -1]
    return ConvolutionLayout(
        output, (*[_line(1)] * (3 - len(axes)), *axes), x[-1] // depth, depth, (x[:1], ())
    )


def _padded_layout(node: Operation, x: Shape, weights: Shape, padding: Pairs) -> ConvolutionLayout:
    """As `layout_of` if x had this padding on its height and width. The filter must be larger than 1 by 1."""
    if not padding:
        return layout_of(node, x, weights)
    sizes = (size + sum(pair) for size, pair in zip(x[1:3], padding, strict=True))
    layout = layout_of(node, (x[0], *sizes, x[3]), weights)
    axes = (
        axis._replace(size=size, before=axis.before + before)
        for axis, size, (before, _) in zip(layout.axes[1:], x[1:3], padding, strict=True)
    )
    return replace(layout, axes=(layout.axes[0], *axes))


def _arranged(node: Operation, layout: ConvolutionLayout, weights: Any) -> Any:
    """As (matrices, taps, depth, channels)."""
    if weights.dtype == np.uint8 and is_dynamic(node):  # the first converter put int8 values in such tensors
        weights = weights.view(np.int8)
    matrices, terms = math.prod(layout.batches[1]), layout.taps * layout.depth
    if node.op in ("CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED") or node.options.get("adj_y"):
        weights = weights.reshape(matrices, layout.channels, terms).swapaxes(1, 2)
    elif node.op == "CONV_3D_TRANSPOSE":
        weights = weights.swapaxes(3, 4)
    return weights.reshape(matrices, layout.taps, layout.depth, layout.channels)


def kernel_of(
    node: Operation,
    pack: Callable[[ConvolutionLayout, Any], _Packed],
    run: Callable[..., Any],
    xp: Any = np,
) -> Kernel:
    """`run(layout, x, pack(layout, weights), bias)`, with operands in the layout's form and a flat bias.

    Constant weights are packed once: at load, unless the shapes that the model declares are stale. The kernel
    takes the `padding` of a PAD that is fused into it, and hands other keywords to `run`.
    """
    source, constant, _ = roles(node.op, node.inputs)
    layout_for = lru_cache(maxsize=1)(partial(_padded_layout, node))
    kept: dict[int, _Packed] = {}  # by the number of groups, which only the input's shape tells

    def packed(layout: ConvolutionLayout, weights: Any) -> _Packed:
        if constant.data is None:
            return pack(layout, _arranged(node, layout, weights))
        if layout.groups not in kept:
            if constant.blocks:
                weights = xp.asarray(scaled_blocks(constant.data, channel_table(constant)))
            kept[layout.groups] = pack(layout, _arranged(node, layout, weights))
        return kept[layout.groups]

    if constant.data is not None and constant.data.size:
        with suppress(InvalidModel):
            packed(layout_for(source.shape, constant.shape, ()), xp.asarray(constant.data))

    def kernel(*operands: Any, padding: Pairs = (), **keywords: Any) -> Any:
        x, weights, bias = roles(node.op, operands)
        layout = layout_for(x.shape, weights.shape, padding)
        if 0 in layout.output:
            return xp.empty(layout.output, node.output.dtype)
        x = xp.ascontiguousarray(x.swapaxes(-1, -2) if node.options.get("adj_x") else x).reshape(layout.input)
        return run(layout, x, packed(layout, weights), None if bias is None else bias.ravel(), **keywords)

    return kernel

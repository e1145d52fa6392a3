"""Prepares convolutions and matrix products.

Tiles turn float32 sums and most 8-bit ones into results in registers. The rest take a second loop.
"""

from typing import Any, NamedTuple

import numpy as np

from harness.backends.convolution import OPS, TYPES, scaling
from harness.backends.convolution.layout import ConvolutionLayout, kernel_of
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.lanes import HAS_VNNI
from harness.backends.cpu_acc.kernels import code_tables, depthwise, joined_taps, loops, output_stage, unary
from harness.backends.cpu_acc.kernels import convolution_operands as values
from harness.backends.cpu_acc.kernels.convolution_loop import loop_for, sums_of
from harness.backends.cpu_acc.kernels.convolution_types import TileTypes
from harness.backends.cpu_acc.kernels.output_stage import OutputStage
from harness.backends.cpu_acc.kernels.weight_packing import Panels, is_depthwise, panels_of
from harness.backends.cpu_acc.runtime.fusion import Convolution, Epilogue
from harness.backends.cpu_acc.runtime.memory import as_constant
from harness.delegate import Kernel
from harness.delegate.kernels import FUSABLE
from harness.model import Array, Operation
from harness.ops.shared.product_operands import PRODUCTS, roles

_FLOAT32 = np.dtype(np.float32)


def _panels(
    backend: CpuAcc, node: Operation, layout: ConvolutionLayout, weights: Array, kind: TileTypes
) -> Panels:
    loop_for(kind)  # compiles at load
    order = np.argsort(weights.strides)[::-1].tolist()
    widened = values.widened(backend, weights.transpose(order), scaling.zero_points(node)[1])
    panels = panels_of(backend, layout, widened.transpose(np.argsort(order).tolist()), kind)
    if roles(node.op, node.inputs)[1].data is not None:
        as_constant(panels.values)
    return panels


def _largest_sum(layout: ConvolutionLayout) -> int:
    """Returns the largest magnitude that a sum of products of 8-bit operands can have."""
    return layout.taps * layout.depth * 255 * 255


def _integer_sums(node: Operation, layout: ConvolutionLayout) -> TileTypes:
    narrow = node.type != "qint16" and _largest_sum(layout) < 1 << 31 and not is_depthwise(layout)
    sums = "int32" if narrow else "int64"
    return TileTypes("int16", sums, sums, is_depthwise(layout))


def _activation(backend: CpuAcc, node: Operation) -> Kernel:
    """Returns a kernel that applies the node's activation to float32, and converts to the output's type."""
    function, constants = unary.activation(backend, node)
    kernel = loops.unary(backend, function, _FLOAT32, constants, result_dtype=node.output.dtype)
    return lambda y: kernel(y, y if node.output.dtype == _FLOAT32 else None)


def _constant_bias(node: Operation) -> Array:
    """Returns the bias, or one zero if the node has none or is fed it."""
    declared = roles(node.op, node.inputs)[2]
    return np.zeros(1, np.int64) if declared is None or declared.data is None else declared.data.ravel()


def _takes_padding(node: Operation) -> bool:
    """Tiles skip the padding, which gives what a PAD would unless a weight is infinite or NaN."""
    if node.op not in ("CONV_2D", "DEPTHWISE_CONV_2D") or (weights := node.inputs[1].data) is None:
        return False
    return weights.shape[1:3] != (1, 1) and bool(np.isfinite(weights).all())


def _on_floats(backend: CpuAcc, node: Operation) -> Kernel:
    function, constants = unary.activation(backend, node)
    in_tile = function is unary.clamp and node.type == "float32"
    activate, limits = (None, constants) if in_tile else (_activation(backend, node), (-np.inf, np.inf))

    own = Epilogue(limits)

    def pack(layout: ConvolutionLayout, weights: Array) -> Panels | depthwise.Filter:
        if depthwise.fits(node, layout, weights):
            return depthwise.float_filter(layout, weights, _constant_bias(node))
        return _panels(
            backend, node, layout, weights, TileTypes("float32", "float32", "float32", is_depthwise(layout))
        )

    def run(
        layout: ConvolutionLayout, x: Array, packed: Panels | depthwise.Filter, bias: Any,
        epilogue: Epilogue = own,
    ) -> Array:  # fmt: skip
        stage = OutputStage(0, *epilogue.limits)
        x = values.widened(backend, x)
        if isinstance(packed, depthwise.Filter):
            y = depthwise.convolved(backend, layout, x, packed, stage)
        else:
            offset = None if bias is None else values.widened(backend, bias)
            y = sums_of(backend, layout, x, packed, offset, stage, 0, epilogue.residual, epilogue.slopes)
        return (activate(y) if activate else y).reshape(layout.output)

    return Convolution(kernel_of(node, pack, run), _takes_padding(node), in_tile and node.op == "CONV_2D")


def _on_dynamic_range(backend: CpuAcc, node: Operation) -> Kernel:
    activate = _activation(backend, node)

    def pack(layout: ConvolutionLayout, weights: Array) -> tuple[Panels, Array]:
        scales = np.resize(scaling.weight_scales(node).astype(np.float32), layout.channels)
        return _panels(backend, node, layout, weights, _integer_sums(node, layout)), as_constant(scales)

    def run(layout: ConvolutionLayout, x: Array, packed: tuple[Panels, Array], bias: Array | None) -> Array:
        (panels, scales), per_image = packed, layout.pixels if node.op in PRODUCTS else 1
        asymmetric = scaling.quantizes_asymmetrically(node, layout.groups)
        codes, steps = values.quantized(backend, x, len(x) * per_image, asymmetric)
        sums = sums_of(backend, layout, codes, panels)
        real = values.dequantized(backend, layout, sums, steps.reshape(len(x), per_image), scales, bias)
        return activate(real).reshape(layout.output)

    return kernel_of(node, pack, run)


class _Integers(NamedTuple):
    panels: Panels
    channels: Array | None  # the rows that `Channels` describes, if the tiles need any
    repeated: list[Array]  # if the tiles do not requantize


def _requantization_rows(
    node: Operation, layout: ConvolutionLayout, k: scaling.Scaling, bias: Array
) -> Array | None:
    """Returns the rows of the output stage, or None if tiles cannot requantize this layer.

    They can for the usual 8-bit layer, in which nothing overflows int32.
    """
    if k.method != scaling.ROUND_TWICE or node.type == "qint16" or node.output.dtype.itemsize > 1:
        return None
    largest = np.abs(bias.astype(np.float64)) + _largest_sum(layout)
    if (largest * 2.0 ** np.clip(k.shifts + 1, 0, 32)).max() >= 1 << 31:
        return None
    return as_constant(output_stage.requantization_rows(k, bias, layout.channels))


def _can_use_vnni(node: Operation, layout: ConvolutionLayout, weights: Array) -> bool:
    """Tells whether tiles can multiply bytes, which takes one constant int8 matrix without a zero point."""
    is_constant = roles(node.op, node.inputs)[1].data is not None and len(weights) == 1
    is_plain = node.type == "qint8" and weights.dtype == np.int8 and not scaling.zero_points(node)[1]
    return HAS_VNNI and is_constant and is_plain and _integer_sums(node, layout).sums == "int32"


def _pack_for_vnni(
    backend: CpuAcc, layout: ConvolutionLayout, weights: Array, channels: Array | None, zero_point: int,
    rectified: bool,
) -> tuple[Panels, Array]:  # fmt: skip
    """Returns the packed weights and the rows of `Channels`. Without `channels`, tiles give plain sums."""
    kind = TileTypes("uint8", "int32", "int32" if channels is None else "int8", False, rectified)
    loop_for(kind)  # compiles at load
    panels = panels_of(backend, layout, weights, kind)
    as_constant(panels.values)
    rows = np.zeros((output_stage.ROWS + layout.taps, layout.channels), np.int32)
    if channels is not None:
        rows[: output_stage.ROWS] = channels
    rows[output_stage.ROWS :] = weights[0].sum(1) * -(zero_point + 128)
    return panels, as_constant(rows)


def _on_integers(backend: CpuAcc, node: Operation) -> Kernel:
    k, (zero_point, _), dtype = scaling.scaling(node), scaling.zero_points(node), node.output.dtype
    declared = roles(node.op, node.inputs)[2]
    is_fed = declared is not None and declared.data is None
    constant, stage = _constant_bias(node), OutputStage(k.zero_point, k.low, k.high)
    look_up = code_tables.of_one(backend, k.table) if k.table.size else None
    zero = as_constant(np.array(zero_point).astype(node.inputs[node.data_input].dtype))

    def pack(layout: ConvolutionLayout, weights: Array) -> _Integers | depthwise.Filter:
        channels = None if is_fed else _requantization_rows(node, layout, k, constant)
        repeated = values.repeated(layout.channels, constant, k) if channels is None else []
        rectified = not repeated and output_stage.is_rectified(k)
        if channels is not None and depthwise.fits(node, layout, weights):
            centred = weights.astype(np.int32) - scaling.zero_points(node)[1]
            return depthwise.byte_filter(layout, centred, channels, zero, rectified)
        if joined_taps.pays(node, layout):
            layout = joined_taps.joined(layout)
            weights = weights.reshape(1, layout.taps, layout.depth, layout.channels)
        if _can_use_vnni(node, layout, weights):
            return _Integers(
                *_pack_for_vnni(backend, layout, weights, channels, zero_point, rectified), repeated
            )
        if repeated:
            kind = _integer_sums(node, layout)
        elif is_depthwise(layout):
            kind = TileTypes(zero.dtype.name, "int32", "int8", True)
        else:
            kind = TileTypes("int16", "int32", "int8", False, rectified)
        return _Integers(_panels(backend, node, layout, weights, kind), channels, repeated)

    def in_tiles(layout: ConvolutionLayout, x: Array, packed: _Integers, bias: Any) -> Array:
        panels, channels, repeated = packed
        if joined_taps.pays(node, layout):
            x, layout = joined_taps.padded(backend, layout, x, zero), joined_taps.joined(layout)
        if panels.kind.x == "int16":
            x = values.widened(backend, x, zero_point)
        elif panels.kind.per_lane == 4:
            x = values.unsigned(backend, x)
        y = sums_of(backend, layout, x, panels, channels, stage, zero_point)
        if not repeated:
            return y
        offset = values.repeated_bias(bias, repeated[0].size) if is_fed else repeated[0]
        return values.requantized(backend, y, [offset, *repeated[1:]], k, dtype)

    def run(layout: ConvolutionLayout, x: Array, packed: _Integers | depthwise.Filter, bias: Any) -> Array:
        if isinstance(packed, depthwise.Filter):
            y = depthwise.convolved(backend, layout, x, packed, stage)
        else:
            y = in_tiles(layout, x, packed, bias)
        y = y.view(dtype).reshape(layout.output)
        return look_up(y, y) if look_up else y

    return Convolution(kernel_of(node, pack, run), _takes_padding(node), False)


@CpuAcc.prepare(OPS, TYPES, fuses=FUSABLE, weight_formats=True)
def prepare_convolution(backend: CpuAcc, node: Operation) -> Kernel:
    if scaling.quantizes_input(node):
        return _on_dynamic_range(backend, node)
    return (_on_floats if node.output.dtype.kind == "f" else _on_integers)(backend, node)

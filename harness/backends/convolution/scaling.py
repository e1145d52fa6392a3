"""How integer sums become results. TFLite's reference kernels do that in several ways."""

from typing import NamedTuple

import numpy as np

from harness.backends import fused
from harness.backends.quantized import tables
from harness.backends.quantized.fixed_point import split
from harness.backends.quantized.roundings import LITERT, SINGLE, followed_build, rounding
from harness.model import Array, Operation
from harness.ops.shared.product_operands import PRODUCTS, is_dynamic, roles

ROUND_TWICE = 0  # a 31-bit multiplier and then a shift: `rescale_twice`
ROUND_ONCE = 1  # for 64-bit sums: a 15-bit multiplier, and a right shift that rounds half up
IN_DOUBLE = 2  # a float64 factor, with ties away from zero
SINGLE_ROUNDING = 3  # `rescale_once`; only inside `rounded_as`, and so only for CpuRef
WIDE_SUM = 1 << 47  # sums are saturated to this, so that no product overflows


class Scaling(NamedTuple):
    method: int
    # These three have one entry, or one for each channel.
    factors: Array
    multipliers: Array
    shifts: Array
    zero_point: int
    low: int
    high: int
    table: Array  # of a folded activation, or empty


def weight_scales(node: Operation) -> Array:
    quantization = roles(node.op, node.inputs)[1].quantization
    return np.array(quantization.scales if quantization else [1.0])


def zero_points(node: Operation) -> tuple[int, int]:
    """Of the input and of the weights."""
    x, weights, _ = roles(node.op, node.inputs)
    return (
        x.zero_point if x.dtype.kind != "f" else 0,
        weights.quantization.zero_points[0] if weights.quantization and weights.dtype.kind != "f" else 0,
    )


def _method(node: Operation) -> int:
    x, weights, bias = roles(node.op, node.inputs)
    if weights.dtype == np.int16:
        return ROUND_ONCE
    is_dense_layer = node.op == "FULLY_CONNECTED" and not weights.sparsity
    if node.output.dtype == np.int32 or (is_dense_layer and rounding() == LITERT):
        return IN_DOUBLE
    narrow = node.options.get("quantized_bias_type") == "INT32" or (bias and bias.dtype == np.int32)
    if x.dtype == np.int16 and not narrow:
        return ROUND_ONCE
    always_twice = node.op == "DEPTHWISE_CONV_2D" and x.dtype == np.uint8
    return SINGLE_ROUNDING if rounding() == SINGLE and not always_twice else ROUND_TWICE


def _scales_of_sums(node: Operation, method: int) -> Array:
    """With one scale for all weights, some builds multiply the two scales in float32."""
    x, scales = node.inputs[node.data_input], weight_scales(node)
    has_one_scale = len(scales) == 1 and (node.op in PRODUCTS or x.dtype == np.uint8)
    if followed_build().in_float32 and method != IN_DOUBLE and has_one_scale:
        return (x.scale * scales).astype(np.float32).astype(np.float64)
    return x.scale * scales


def _for_wide_sums(factor: float) -> tuple[int, int]:
    """(multiplier, right shift). From 2^15 up, every factor saturates an int16 alike."""
    multiplier, shift = split(factor * 2**16)
    return (1 << 15, 0) if shift > 31 else (min((multiplier + (1 << 15)) >> 16, 0x7FFF), 31 - shift)


def scaling(node: Operation) -> Scaling:
    output, method = node.output, _method(node)
    factors = np.ones(1) if output.dtype == np.int32 else _scales_of_sums(node, method) / output.scale
    pairs = np.array(
        [(_for_wide_sums if method == ROUND_ONCE else split)(each) for each in factors.tolist()], np.int64
    )
    table = tables.table(node.fused) if node.fused else np.empty(0, output.dtype)
    multipliers, shifts = pairs.T.copy()
    return Scaling(method, factors, multipliers, shifts, output.zero_point, *fused.stored_limits(node), table)


def quantizes_input(node: Operation) -> bool:
    """Tells whether a float input meets integer weights. Blockwise ones are packed as floats."""
    return is_dynamic(node) and not roles(node.op, node.inputs)[1].blocks


def quantizes_asymmetrically(node: Operation, groups: int) -> bool:
    """How TFLite's kernel quantizes the input of a dynamic-range node."""
    if node.op in PRODUCTS:
        return bool(node.options["asymmetric_quantize_inputs"])
    quantization = node.inputs[1].quantization
    return (
        node.op != "CONV_2D" or groups > 1 or (quantization is not None and len(set(quantization.scales)) > 1)
    )

"""How integer sums become results. TFLite's reference kernels do that in three ways."""

from typing import NamedTuple

import numpy as np

from harness.backends import fused
from harness.backends.quantized import tables
from harness.backends.quantized.fixed_point import split
from harness.model import Array, Operation
from harness.ops.shared.product_operands import PRODUCTS, is_dynamic, roles

ROUND_TWICE = 0  # a 31-bit multiplier and then a shift: `rescale`
ROUND_ONCE = 1  # for 64-bit sums: a 15-bit multiplier, and a right shift that rounds half up
IN_DOUBLE = 2  # a float64 factor, with ties away from zero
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
    if node.output.dtype == np.int32 or (node.op == "FULLY_CONNECTED" and not weights.sparsity):
        return IN_DOUBLE
    narrow = node.options.get("quantized_bias_type") == "INT32" or (bias and bias.dtype == np.int32)
    return ROUND_ONCE if x.dtype == np.int16 and not narrow else ROUND_TWICE


def _for_wide_sums(factor: float) -> tuple[int, int]:
    """(multiplier, right shift). From 2^15 up, every factor saturates an int16 alike."""
    multiplier, shift = split(factor * 2**16)
    return (1 << 15, 0) if shift > 31 else (min((multiplier + (1 << 15)) >> 16, 0x7FFF), 31 - shift)


def scaling(node: Operation) -> Scaling:
    x, output, method = node.inputs[node.data_input], node.output, _method(node)
    factors = np.ones(1) if output.dtype == np.int32 else x.scale * weight_scales(node) / output.scale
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

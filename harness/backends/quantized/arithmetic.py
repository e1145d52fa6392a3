"""The constants of quantized arithmetic on two inputs."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from harness.backends import fused
from harness.backends.quantized.fixed_point import bit_length, half_reciprocal, split
from harness.backends.quantized.roundings import ratio
from harness.model import Array, Operation, Tensor

_ONE = 1 << 31  # a multiplier that changes nothing; it needs our 64 bits


class Constants(NamedTuple):
    """GpuAcc's `Constants` struct has the same fields in the same order."""

    low: int
    high: int
    zero_a: int
    zero_b: int
    zero_out: int
    multiplier: int
    shift: int
    # Sums and differences first raise both inputs by `headroom` bits and bring them to one scale.
    # PRELU has the multiplier of a for inputs from 0 up.
    headroom: int = 0
    multiplier_a: int = 0
    shift_a: int = 0
    multiplier_b: int = 0
    shift_b: int = 0


def constants(node: Operation) -> Constants:
    a, b = node.inputs
    common = (*fused.stored_limits(node), a.zero_point, b.zero_point, node.output.zero_point)
    if node.op in ("ADD", "SUB"):
        return Constants(*common, *_sum_constants(node))
    if node.op == "SQUARED_DIFFERENCE":  # 7 bits, so that the square fits 32
        scale = 2 * max(a.scale, b.scale)
        to_output = split(scale * scale / (2**14 * node.output.scale))
        return Constants(*common, *to_output, 7, *split(a.scale / scale), *split(b.scale / scale))
    if node.op == "PRELU":
        below_zero = split(ratio(node.op, [a.scale, b.scale], [node.output.scale]))
        return Constants(*common, *below_zero, 0, *split(ratio(node.op, [a.scale], [node.output.scale])))
    if node.op == "MUL":
        return Constants(*common, *split(ratio(node.op, [a.scale, b.scale], [node.output.scale])))
    return Constants(*common, *split(ratio(node.op, [a.scale], [b.scale, node.output.scale])))


def _sum_constants(node: Operation) -> tuple[int, int, int, int, int, int, int]:
    a, b = node.inputs
    shift_a, shift_b = _exponent_over(a, node.output), _exponent_over(b, node.output)
    shift_only = node.type == "qint16" and node.options["pot_scale_int16"]
    if shift_only and shift_a is not None and shift_b is not None and max(shift_a, shift_b) == 0:
        return _ONE, 0, 0, *_shifted(shift_a), *_shifted(shift_b)
    headroom = 15 if node.type == "qint16" else 20
    common_scale = 2 * max(a.scale, b.scale)
    to_output = split(ratio(node.op, [common_scale], [2**headroom, node.output.scale]))
    from_a, from_b = (split(ratio(node.op, [x.scale], [common_scale])) for x in (a, b))
    return (*to_output, headroom, *from_a, *from_b)


def _shifted(shift: int) -> tuple[int, int]:
    """As from `split`, which gives no shift beyond 31 bits either."""
    return (_ONE, shift) if shift >= -31 else (0, 0)


def _exponent_over(tensor: Tensor, output: Tensor) -> int | None:
    """log2 of the ratio of the two scales, if both are powers of two."""
    fraction, exponent = math.frexp(tensor.scale)
    output_fraction, output_exponent = math.frexp(output.scale)
    return exponent - output_exponent if fraction == output_fraction == 0.5 else None


@cache
def reciprocals() -> Array:
    """For each divisor d up to 2^15, TFLite's 2^(bit_length(d) - 1) / d as a 31-bit fraction.

    It takes three Newton steps from the usual line 48/17 - 32/17 d, with two integer bits.
    """
    divisor = np.maximum(np.arange((1 << 15) + 1, dtype=np.int64), 1)
    table = half_reciprocal(divisor << 31 - bit_length(divisor))
    table.flags.writeable = False
    return table

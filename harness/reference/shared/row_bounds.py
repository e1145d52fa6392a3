"""Holds what the references of softmaxes, norms and pools share."""

import numpy as np

from harness.accuracy import Expected, FloatFormat, Interval
from harness.model import Array, Operation
from harness.ops.shared.layers import FIXED_OUTPUTS
from harness.reference.shared.results import quantized


def below_a_mean_of_four(positive: Array) -> Array:
    """How many LSB a mean of four codes may be too low. `positive` holds from whichever code a kernel counts.

    The bias check passes over quarters, so it is blind to a shift by 2 that does not round. But no rounding,
    single or double, takes a positive 3/4 down. The width lies between that and a tie.
    """
    return np.where(positive, 0.625, 1.0)


def sum_of_squares(
    total: Array, terms: int, fmt: FloatFormat, counted: Array | int | None = None
) -> Interval:
    """Nothing cancels, so the error is relative. Each square and each partial sum may be flushed.

    `counted` is the result of `counted_terms`, where not all terms need count in full.
    """
    growth, flushed = 1 + ((terms if counted is None else counted) + 1) * fmt.eps / 2, 2 * terms * fmt.tiny
    return Interval(total, np.maximum(total / growth - flushed, 0), total * growth + flushed)


def at_fixed_scale(node: Operation, value: Array, below: Array | float, above: Array | float) -> Expected:
    """1 LSB plus these real errors. Kernels assume the fixed scale, whatever the model has."""
    y = node.output
    stretch = np.abs(value / FIXED_OUTPUTS[node.op][node.type, y.type].scale - value / y.scale)
    low, high = (1 + error / y.scale + stretch for error in (below, above))
    return quantized(value, y, (low, high))

"""Fused activations as the limits of a clamp."""

import math

import numpy as np

from harness.backends.rounding import round_half_away
from harness.model import Operation

_LIMITS = {
    "RELU": (0.0, math.inf),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
    "RELU_0_TO_1": (0.0, 1.0),
}


def activation(node: Operation) -> str:
    """The node's fused activation, or the node's own operator if it has no such option."""
    return str(node.options.get("fused_activation_function", node.op))


def last_step(node: Operation) -> Operation:
    """What says how a float result is activated. A node with an activation of its own gets none folded in."""
    return node.fused or node


def real_limits(node: Operation) -> tuple[float, float]:
    return _LIMITS.get(activation(node), (-math.inf, math.inf))


def stored_limits(node: Operation) -> tuple[int, int]:
    """The limits as values of an integer or quantized output, within its range."""
    output, stored = node.output, np.iinfo(node.output.dtype)
    with np.errstate(over="ignore"):
        steps = np.array(real_limits(node), np.float32) / np.float32(output.scale)
    # Python compares a float with an integer exactly, whereas float64 has no 2^63 - 1.
    codes = (round_half_away(steps) + output.zero_point).tolist()
    low, high = (min(max(code, stored.min), stored.max) for code in codes)
    return int(low), int(high)

"""[]"""

from dataclasses import replace

import numpy as np

from harness.model import Quantization
from harness.ops.record import FUSED
from mutation.entries import misread, right


def unclamped_if(condition, node, a, b):
    return misread(node, a, b, **{FUSED: "NONE"}) if condition else right(node, a, b)


def inputs_with(node, position, scale=None, zero_point=None):
    """The node's inputs, one of them with other parameters."""
    old = node.inputs[position]
    given = Quantization.per_tensor(scale or old.scale, old.zero_point if zero_point is None else zero_point)
    return (*node.inputs[:position], replace(old, quantization=given), *node.inputs[position + 1 :])


def exact_steps(node, *inputs):
    return [x.astype(np.float64) - t.zero_point for x, t in zip(inputs, node.inputs, strict=True)]


def as_codes(node, steps):
    limits = np.iinfo(node.output.dtype)
    return np.clip(np.rint(steps) + node.output.zero_point, limits.min, limits.max).astype(node.output.dtype)


def tail_of(x, block):
    """What is left after one whole block or more."""
    return (np.arange(x.size).reshape(x.shape) >= x.size - x.size % block) & (x.size > block)


def wrong_where(wrong, slip, y):
    return np.where(wrong, slip, y).astype(y.dtype)

"""Widens an expectation by how far the errors in its inputs can move it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.model import Array, Operation, Tensor
from harness.reference.registry import expect_node
from harness.reference.shared.results import real


def radius_of(interval: Interval, tensor: Tensor) -> Array:
    value = real(interval.value, tensor)
    if interval.low is interval.high:  # an exact infinity too
        return np.zeros(value.shape)
    return np.maximum(real(interval.high, tensor) - value, value - real(interval.low, tensor))


def widened_centre(
    node: Operation, operands: Sequence[Interval], profile: Profile, by: Array
) -> tuple[Expected, ...]:
    """A fused activation has a slope of at most 1, so the width holds behind it too."""
    (centre,) = expect_node(node, [operand.value for operand in operands], profile)
    return (replace(centre, interval=centre.interval.widened(by / node.output.scale)),)

"""Says what ZEROS_LIKE, FILL and RANGE must give."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.model import Array, Operation, Tensor
from harness.ops.fill import FILL, RANGE, ZEROS_LIKE
from harness.reference.registry import reference
from harness.reference.shared.results import exact, within


def sequence(start: Any, limit: Any, delta: Any, output: Tensor, profile: Profile) -> Expected:
    """From Python's numbers."""
    if output.dtype.kind != "f":
        return exact(np.array(range(start, limit, delta), np.int64), output, profile)
    single = np.float32  # TFLite counts the elements in float32
    steps = np.arange(math.ceil(single(float(single(limit - start)) / delta)))
    value, fmt = start + steps * delta, profile.precision(output.dtype)
    if profile.strict:
        return within(value, fmt.ulp(value), output, profile)
    # TFLite adds delta again and again, which rounds once a step. start + i * delta rounds i, a product of
    # up to twice the size, and the sum. Neither errs for as long as all of these can be represented.
    width = (steps + 4) * fmt.eps / 2 * np.maximum(abs(start), np.abs(value))
    held = np.all([fmt.round(each) == each for each in (steps, steps * delta, value)], 0)
    return within(value, np.where(np.logical_and.accumulate(held), 0, width), output, profile)


@reference(ZEROS_LIKE)
def expect_zeros_like(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    return exact(np.broadcast_to(0, inputs[0].shape), node.output, profile)


@reference(FILL)
def expect_fill(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    return exact(np.tile(inputs[1], inputs[0].tolist()), node.output, profile)


@reference(RANGE)
def expect_range(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    start, limit, delta = (each.item() for each in inputs)
    return sequence(start, limit, delta, node.output, profile)

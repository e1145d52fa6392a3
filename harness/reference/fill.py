"""Says what ZEROS_LIKE, FILL and RANGE must give.

Element i of a float RANGE gets 1 ULP in `strict`, and otherwise (i + 4)·e/2·max(|start|, |r|). TFLite adds
delta i times, and start + i·delta rounds three times. Up to the first value that the format does not hold,
neither rounds, so the elements must be exact. An integer RANGE is exact.
"""

import math
from collections.abc import Sequence

import numpy as np

from harness.accuracy import Expected, Profile
from harness.model import Array, Operation
from harness.ops.fill import FILL, RANGE, ZEROS_LIKE
from harness.reference.registry import reference
from harness.reference.shared.results import exact, exact_reference, within


@reference(RANGE)
def range_(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    start, limit, delta = (each.item() for each in inputs)  # as Python's numbers
    output = node.output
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


@exact_reference(ZEROS_LIKE, monotonic=True)
def zeros_like(node: Operation, x: Array) -> Array:
    return np.broadcast_to(0, x.shape)


@exact_reference(FILL)
def fill(node: Operation, dims: Array, value: Array) -> Array:
    return np.tile(value, dims.tolist())

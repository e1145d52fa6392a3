"""Says what SELECT and SELECT_V2 must give."""

import numpy as np

from harness.model import Array, Operation
from harness.ops.select import SELECT, SELECT_V2
from harness.reference.shared.results import exact_reference


@exact_reference(SELECT, monotonic_on=lambda condition, *_: condition.low == condition.high)
def select(node: Operation, condition: Array, a: Array, b: Array) -> Array:
    return np.where(condition.T, a.T, b.T).T


@exact_reference(SELECT_V2, monotonic=True)
def select_v2(node: Operation, condition: Array, a: Array, b: Array) -> Array:
    return np.where(condition, a, b)

"""Says what SPARSE_TO_DENSE must give.

SPARSE_TO_DENSE is exact. TensorFlow forbids an index to repeat, so where one does, anything from the least to
the greatest of its values passes. No case has different values there.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.model import Array, Operation
from harness.ops.sparse_to_dense import SPARSE_TO_DENSE
from harness.reference.registry import reference
from harness.reference.shared.results import exact


@reference(SPARSE_TO_DENSE, monotonic=True)
def sparse_to_dense(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    """TensorFlow forbids an index to repeat. Where one does, anything within its values' range passes."""
    indices, shape, values, default = inputs
    places = [tuple(each) for each in indices.reshape(-1, shape.size).tolist()]
    entries = list(zip(places, np.broadcast_to(values, len(places)), strict=True))
    dense = np.full(shape.tolist(), default.item(), np.result_type(values, default))
    for place, value in entries:
        dense[place] = value
    expected = exact(dense, node.output, profile)
    if len(set(places)) == len(places) or not values.ndim:
        return expected
    low, high = expected.interval.value.copy(), expected.interval.value.copy()
    for place, value in entries:
        low[place], high[place] = np.fmin(low[place], value), np.fmax(high[place], value)
    return replace(expected, interval=Interval(expected.interval.value, low, high))

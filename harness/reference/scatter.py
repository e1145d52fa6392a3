"""Says what SCATTER_ND and DYNAMIC_UPDATE_SLICE must give.

SCATTER_ND is exact where a place gets one update. Where it gets n, which may be added in any order, a float
gets 4 ULP or the cancellation in `strict`, and otherwise (n + 1)·e/2·S.
"""

from collections.abc import Sequence

import numpy as np

from harness.accuracy import Expected, Profile
from harness.model import Array, Operation
from harness.ops.scatter import DYNAMIC_UPDATE_SLICE, SCATTER_ND
from harness.reference.registry import reference
from harness.reference.shared.elementwise import wrapped_or_saturated
from harness.reference.shared.results import exact, exact_reference, within
from harness.reference.shared.sum_bounds import strict_error, sum_error


@exact_reference(DYNAMIC_UPDATE_SLICE, monotonic=True)
def dynamic_update_slice(node: Operation, x: Array, update: Array, start: Array) -> Array:
    """A start is moved as far as it takes for the update to fit."""
    corner = np.clip(start.astype(np.int64), 0, np.subtract(x.shape, update.shape)).astype(np.int64)
    result = np.array(x, np.result_type(x, update))
    at = np.indices(update.shape, sparse=True)
    result[tuple(map(np.add, at, corner))] = update
    return result


@reference(SCATTER_ND)
def scatter_nd(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    (indices, updates, shape), output = inputs, node.output

    def total(terms: Array) -> Array:
        sums = np.zeros(shape.tolist(), terms.dtype)
        for at in np.ndindex(indices.shape[:-1]):
            sums[tuple(indices[at])] += terms[at]
        return sums

    if output.dtype.kind == "b":
        return exact(total(updates.astype(np.int64)) > 0, output, profile)
    if output.dtype.kind != "f":
        return wrapped_or_saturated(total(updates.astype(object)), output.dtype, profile)
    terms, fmt = updates.astype(np.float64), profile.precision(output.dtype)
    value, size, count = total(terms), total(np.abs(terms)), total(np.ones_like(terms))
    width = strict_error(value, size, fmt) if profile.strict else sum_error(size, count, fmt, flushing=True)
    return within(value, np.where(count > 1, width, 0), output, profile)

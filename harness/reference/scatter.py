"""Says what SCATTER_ND and DYNAMIC_UPDATE_SLICE must give."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy.expected import Expected, Interval
from harness.accuracy.profiles import Profile
from harness.model import Array, Operation, Shape, Tensor
from harness.model.limits import limits_of
from harness.ops.scatter import DYNAMIC_UPDATE_SLICE, SCATTER_ND
from harness.reference.registry import reference
from harness.reference.shared.results import exact, within
from harness.reference.shared.sum_bounds import strict_error, sum_error


def updated(x: Array, update: Array, start: Array) -> Array:
    """A start is moved as far as it takes for the update to fit."""
    corner = np.clip(start.astype(np.int64), 0, np.subtract(x.shape, update.shape)).astype(np.int64)
    result = np.array(x, np.result_type(x, update))
    at = np.indices(update.shape, sparse=True)
    result[tuple(map(np.add, at, corner))] = update
    return result


def scattered(indices: Array, updates: Array, shape: Shape, output: Tensor, profile: Profile) -> Expected:
    def total(terms: Array) -> Array:
        sums = np.zeros(shape, terms.dtype)
        for at in np.ndindex(indices.shape[:-1]):
            sums[tuple(indices[at])] += terms[at]
        return sums

    if output.dtype.kind == "b":
        return exact(total(updates.astype(np.int64)) > 0, output, profile)
    if output.dtype.kind != "f":
        return _overflowing(total(updates.astype(object)), output, profile)
    terms, fmt = updates.astype(np.float64), profile.precision(output.dtype)
    value, size, count = total(terms), total(np.abs(terms)), total(np.ones_like(terms))
    width = strict_error(value, size, fmt) if profile.strict else sum_error(size, count, fmt, flushing=True)
    return within(value, np.where(count > 1, width, 0), output, profile)


def _overflowing(values: Array, output: Tensor, profile: Profile) -> Expected:
    """From Python's integers. Overflow wraps, and outside `strict` it may saturate."""
    low, high = limits_of(output.dtype).min, limits_of(output.dtype).max
    expected = exact((values - low) % (high - low + 1) + low, output, profile)
    others = () if profile.strict else (Interval.exactly(values.clip(low, high).astype(np.int64)),)
    return replace(expected, others=others)


@reference(SCATTER_ND)
def expect_scatter_nd(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    indices, updates, shape = inputs
    return scattered(indices, updates, tuple(shape.tolist()), node.output, profile)


@reference(DYNAMIC_UPDATE_SLICE)
def expect_dynamic_update_slice(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    return exact(updated(*inputs), node.output, profile)

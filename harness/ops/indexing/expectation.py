"""Each result from the coordinates of its elements. Kernels move whole slices instead."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from harness.accuracy.expected import Expected, Window
from harness.accuracy.formats import limits_of
from harness.accuracy.profiles import Profile
from harness.accuracy.sum_bounds import strict_error, sum_error
from harness.model import Array, Shape, Tensor
from harness.ops.results import exact, within


def gathered(x: Array, indices: Array, axis: int, batch_dims: int) -> Array:
    axis, batch = axis % x.ndim, batch_dims + indices.ndim * (batch_dims < 0)
    after = axis + indices.ndim - batch
    at = np.indices(x.shape[:axis] + indices.shape[batch:] + x.shape[axis + 1 :], sparse=True)
    return np.asarray(x[(*at[:axis], indices[(*at[:batch], *at[axis:after])], *at[after:])])


def gathered_nd(x: Array, indices: Array) -> Array:
    depth = indices.shape[-1]
    strides = np.array([math.prod(x.shape[axis + 1 :]) for axis in range(depth)], np.int64)
    offsets = np.add.outer((indices * strides).sum(-1), np.arange(math.prod(x.shape[depth:])))
    return x.ravel()[offsets].reshape(indices.shape[:-1] + x.shape[depth:])


def updated(x: Array, update: Array, start: Array) -> Array:
    """A start is moved as far as it takes for the update to fit."""
    corner = np.clip(start.astype(np.int64), 0, np.subtract(x.shape, update.shape)).astype(np.int64)
    result = np.array(x, np.result_type(x, update))
    at = np.indices(update.shape, sparse=True)
    result[tuple(map(np.add, at, corner))] = update
    return result


def one_hot(indices: Array, depth: int, on: Array, off: Array, axis: int) -> Array:
    return np.moveaxis(np.where(indices[..., None] == np.arange(depth), on.item(), off.item()), -1, axis)


def true_coordinates(condition: Array) -> Array:
    return np.moveaxis(np.indices(condition.shape), 0, -1)[condition != 0]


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
    others = () if profile.strict else (Window.exactly(values.clip(low, high).astype(np.int64)),)
    return replace(expected, others=others)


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

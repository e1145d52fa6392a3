"""Says what GATHER and GATHER_ND must give."""

import math

import numpy as np

from harness.model import Array, Operation
from harness.ops.gather import GATHER, GATHER_ND
from harness.reference.shared.results import exact_reference


def gathered(x: Array, indices: Array, axis: int, batch_dims: int) -> Array:
    axis, batch = axis % x.ndim, batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    after = axis + indices.ndim - batch
    at = np.indices(x.shape[:axis] + indices.shape[batch:] + x.shape[axis + 1 :], sparse=True)
    return np.asarray(x[(*at[:axis], indices[(*at[:batch], *at[axis:after])], *at[after:])])


@exact_reference(GATHER, monotonic=True)
def gather(node: Operation, x: Array, indices: Array) -> Array:
    return gathered(x, indices, **node.options)


@exact_reference(GATHER_ND, monotonic=True)
def gather_nd(node: Operation, x: Array, indices: Array) -> Array:
    depth = indices.shape[-1]
    strides = np.array([math.prod(x.shape[axis + 1 :]) for axis in range(depth)], np.int64)
    offsets = np.add.outer((indices * strides).sum(-1), np.arange(math.prod(x.shape[depth:])))
    return x.ravel()[offsets].reshape(indices.shape[:-1] + x.shape[depth:])

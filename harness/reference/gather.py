"""Says what GATHER and GATHER_ND must give."""

import math
from collections.abc import Sequence

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.model import Array, Operation
from harness.ops.gather import GATHER, GATHER_ND
from harness.reference.registry import reference
from harness.reference.shared.results import exact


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


@reference(GATHER)
def expect_gather(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    return exact(gathered(inputs[0], inputs[1], **node.options), node.output, profile)


@reference(GATHER_ND)
def expect_gather_nd(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    return exact(gathered_nd(*inputs), node.output, profile)

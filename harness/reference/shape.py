"""Says what SHAPE, RANK and BROADCAST_ARGS must give."""

import numpy as np

from harness.model import Array, Operation
from harness.ops.shape import BROADCAST_ARGS, RANK, SHAPE
from harness.reference.shared.results import exact_reference


@exact_reference(SHAPE, monotonic=True)
def shape(node: Operation, x: Array) -> Array:
    return np.array(x.shape)


@exact_reference(RANK, monotonic=True)
def rank(node: Operation, x: Array) -> Array:
    return np.array(x.ndim)


@exact_reference(BROADCAST_ARGS)
def broadcast_args(node: Operation, *shapes: Array) -> Array:
    length = max(each.size for each in shapes)
    a, b = (np.concatenate([np.ones(length - each.size, np.int64), each]) for each in shapes)
    return np.where(np.minimum(a, b) < 1, np.minimum(a, b), np.maximum(a, b))

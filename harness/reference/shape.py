"""Says what SHAPE, RANK and BROADCAST_ARGS must give."""

from collections.abc import Sequence

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.model import Array, Operation
from harness.ops.shape import BROADCAST_ARGS, RANK, SHAPE
from harness.reference.registry import reference
from harness.reference.shared.results import exact


@reference(SHAPE, monotonic=True)
def expect_shape(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    return exact(np.array(np.shape(inputs[0])), node.output, profile)


@reference(RANK)
def expect_rank(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    return exact(np.array(np.ndim(inputs[0])), node.output, profile)


@reference(BROADCAST_ARGS)
def expect_broadcast_args(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    rank = max(each.size for each in inputs)
    a, b = (np.concatenate([np.ones(rank - each.size, np.int64), each]) for each in inputs)
    return exact(np.where(np.minimum(a, b) < 1, np.minimum(a, b), np.maximum(a, b)), node.output, profile)

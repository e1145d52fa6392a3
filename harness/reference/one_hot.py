"""Says what ONE_HOT must give."""

from collections.abc import Sequence

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.model import Array, Operation
from harness.ops.one_hot import ONE_HOT
from harness.reference.registry import reference
from harness.reference.shared.results import exact


def one_hot(indices: Array, depth: int, on: Array, off: Array, axis: int) -> Array:
    return np.moveaxis(np.where(indices[..., None] == np.arange(depth), on.item(), off.item()), -1, axis)


@reference(ONE_HOT)
def expect_one_hot(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    indices, depth, on, off = inputs
    values = one_hot(indices, depth.item(), on, off, node.options["axis"])
    return exact(values, node.output, profile)

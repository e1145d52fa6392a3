"""Says what WHERE must give."""

from collections.abc import Sequence

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.model import Array, Operation
from harness.ops.where import WHERE
from harness.reference.registry import reference
from harness.reference.shared.results import exact


def true_coordinates(condition: Array) -> Array:
    return np.moveaxis(np.indices(condition.shape), 0, -1)[condition != 0]


@reference(WHERE)
def expect_where(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    return exact(true_coordinates(inputs[0]), node.output, profile)

"""Says what SELECT and SELECT_V2 must give."""

from collections.abc import Sequence

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.model import Array, Operation
from harness.ops.select import SELECT, SELECT_V2
from harness.reference.registry import reference
from harness.reference.shared.results import exact


@reference(SELECT)
def expect_select(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    condition, a, b = inputs
    return exact(np.where(np.transpose(condition), np.transpose(a), np.transpose(b)).T, node.output, profile)


@reference(SELECT_V2)
def expect_select_v2(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    return exact(np.where(inputs[0], inputs[1], inputs[2]), node.output, profile)

"""Says what ADD_N must give.

A float ADD_N has the bound of a sum in every profile: n inputs are within n·e/2·S.
"""

from collections.abc import Sequence

import numpy as np

from harness.accuracy import Expected, Profile
from harness.model import Array, Operation
from harness.ops.add_n import ADD_N
from harness.reference.registry import reference
from harness.reference.shared.elementwise import wrapped_or_saturated
from harness.reference.shared.results import summed


@reference(ADD_N, monotonic=True)
def expect_add_n(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    if node.type == "int32":
        total = np.asarray(np.sum(inputs, axis=0, dtype=np.int64))
        return wrapped_or_saturated(total, node.output.dtype, profile)
    terms = np.array(inputs, np.float64)
    return summed(terms.sum(axis=0), np.abs(terms).sum(axis=0), len(terms) - 1, node.output, profile)

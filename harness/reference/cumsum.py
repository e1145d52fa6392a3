"""Says what CUMSUM must give.

Each float result of CUMSUM gets 4 ULP or the cancellation in `strict`, and otherwise the bound of a sum of
its terms that are not 0.
"""

import numpy as np

from harness.accuracy import Expected, Profile
from harness.model import Array, Operation
from harness.ops.cumsum import CUMSUM
from harness.reference.shared.axes import added_up, along_axes


@along_axes(CUMSUM, monotonic=True)
def running_total(node: Operation, x: Array, axes: list[int], profile: Profile) -> Expected:
    step, first = -1 if node.options["reverse"] else 1, 0 if node.options["exclusive"] else 1

    def add_up(terms: Array) -> Array:
        lines = np.moveaxis(terms, axes[0], 0)[::step]
        from_none_to_all = np.concatenate([np.zeros((1, *lines.shape[1:]), lines.dtype), lines]).cumsum(0)
        return np.moveaxis(from_none_to_all[first : first + len(lines)][::step], 0, axes[0])

    return added_up(add_up, x, node, profile)

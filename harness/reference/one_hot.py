"""Says what ONE_HOT must give."""

import numpy as np

from harness.model import Array, Operation
from harness.ops.one_hot import ONE_HOT
from harness.reference.shared.results import exact_reference


@exact_reference(ONE_HOT)
def one_hot(node: Operation, indices: Array, depth: Array, on: Array, off: Array) -> Array:
    values = np.where(indices[..., None] == np.arange(depth.item()), on.item(), off.item())
    return np.moveaxis(values, -1, node.options["axis"])

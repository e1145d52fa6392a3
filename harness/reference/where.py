"""Says what WHERE must give."""

import numpy as np

from harness.model import Array, Operation
from harness.ops.where import WHERE
from harness.reference.shared.results import exact_reference


@exact_reference(WHERE)
def where(node: Operation, condition: Array) -> Array:
    return np.moveaxis(np.indices(condition.shape), 0, -1)[condition != 0]

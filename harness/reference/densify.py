"""Says what DENSIFY must give."""

from harness.model import Array, Operation
from harness.ops.densify import DENSIFY
from harness.reference.shared.results import exact_reference


@exact_reference(DENSIFY)
def densify(node: Operation, x: Array) -> Array:
    return x

"""Says what DENSIFY must give."""

from collections.abc import Sequence

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.model import Array, Operation
from harness.ops.densify import DENSIFY
from harness.reference.registry import reference
from harness.reference.shared.results import exact


@reference(DENSIFY)
def expect_densify(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    return exact(inputs[0], node.output, profile)

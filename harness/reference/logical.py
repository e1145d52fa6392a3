"""Says what LOGICAL_AND, LOGICAL_OR and LOGICAL_NOT must give."""

from collections.abc import Callable, Sequence
from functools import partial

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.model import Array, Operation
from harness.ops.logical import LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR
from harness.reference.registry import register_reference
from harness.reference.shared.results import exact


def on_numbers(
    function: Callable[..., Array], node: Operation, inputs: Sequence[Array], profile: Profile
) -> Expected:
    """`function` works on 0 and 1."""
    return exact(function(*(x.astype(int) for x in inputs)), node.output, profile)


register_reference(LOGICAL_AND, partial(on_numbers, lambda a, b: a * b))
register_reference(LOGICAL_OR, partial(on_numbers, lambda a, b: a + b - a * b))
register_reference(LOGICAL_NOT, partial(on_numbers, lambda x: 1 - x))

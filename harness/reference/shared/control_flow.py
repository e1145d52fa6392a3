"""Holds what the references of the operators that call subgraphs share."""

from collections.abc import Sequence

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.errors import Unsupported
from harness.model import Array, Operation
from harness.reference.registry import Between


def holds(condition: Interval) -> bool:
    return bool(certain(condition))


def certain(condition: Interval) -> int:
    """A condition or a branch's index must come out the same wherever the inputs are in their intervals."""
    if not np.array_equal(condition.low, condition.high):
        raise Unsupported("rounding decides its condition, so there is no one right path")
    return int(condition.value.item())


def at_points(
    between: Between, node: Operation, inputs: Sequence[Array], profile: Profile
) -> tuple[Expected, ...]:
    return between(node, list(map(Interval.exactly, inputs)), profile)

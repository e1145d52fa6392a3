"""A move makes a model or its inputs simpler. It need not give a valid one: the search checks that."""

from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple, TypeAlias

from harness.accuracy.profiles import Profile
from harness.diagnose.model_with_inputs import ModelWithInputs, Values


class Stage(NamedTuple):
    fed_model: ModelWithInputs
    computed: Values  # CpuRef's value for each tensor that a node writes
    profile: Profile


# The key names the move, so that one which did not help is left alone for the rest of a round.
Moves: TypeAlias = Iterator[tuple[Hashable, Callable[[], ModelWithInputs]]]


def halvings(count: int) -> Iterator[int]:
    """Powers of two below `count`, from the largest. They keep the length of a vector loop's tail."""
    return (1 << power for power in reversed(range((count - 1).bit_length())))

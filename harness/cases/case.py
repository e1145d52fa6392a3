"""A case is a name and a function that builds its model and data when it runs."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from harness.accuracy.blind_spots import BlindSpot, blind_spots
from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.model import Array, Graph

# RandomState, because numpy promises to keep its streams and makes no such promise for Generator.
Rng: TypeAlias = np.random.RandomState
_MOST_DRAWS = 8


def seeded(name: str) -> Rng:
    return np.random.RandomState(np.random.PCG64(int.from_bytes(hashlib.sha256(name.encode()).digest()[:16])))


@dataclass(frozen=True)
class Run:
    """One call of `session.run`."""

    inputs: tuple[Array, ...]
    expected: tuple[Expected, ...]
    operands: tuple[Array, ...] = ()  # shown beside a wrong element; they broadcast to every output

    def take(self, indices: Array) -> "Run":
        """These elements of an elementwise run whose arrays are all vectors."""
        inputs = tuple(values[indices] for values in self.inputs)
        return Run(inputs, tuple(output.take(indices) for output in self.expected), inputs)


@dataclass(frozen=True)
class BuiltCase:
    """A model and the runs that one session of it must get right."""

    graph: Graph
    runs: tuple[Run, ...]
    note: str = ""  # printed with a failure
    model: bytes | None = None  # the file that `graph` was read from, if the backend is to get just that
    left_out: tuple[int, ...] = ()  # nodes that are not under test, so that a delegate may fall back there

    @cached_property
    def blind_spots(self) -> list[BlindSpot]:
        """The gross errors that its checks would accept."""
        return blind_spots([run.expected for run in self.runs])


def without_blind_spots(candidates: Iterable[BuiltCase]) -> BuiltCase:
    """The first whose checks reject every gross error. If there is none, the first of all."""
    blind = []
    for built in candidates:
        if not built.blind_spots:
            return built
        blind.append(built)
    return blind[0]


@dataclass(frozen=True)
class Case:
    name: str
    op: str
    dtype: str
    build_once: Callable[[Rng, Profile], BuiltCase]
    # For a case from a table of factors: makes another, of a combination chosen at random.
    sibling: "Callable[[Rng], Case] | None" = field(default=None, compare=False)

    def build(self, profile: Profile) -> BuiltCase:
        """Draws again where the values happen to hide a gross error, such as a lone result next to 0."""
        rng = seeded(self.name)
        with np.errstate(all="ignore"):
            return without_blind_spots(self.build_once(rng, profile) for _ in range(_MOST_DRAWS))

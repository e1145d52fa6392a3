"""A built case is a model, with the inputs and the right answers of each run."""

from dataclasses import dataclass
from functools import cached_property

from harness.accuracy.blind_spots import BlindSpot, blind_spots
from harness.accuracy.expected import Expected
from harness.model import Array, Graph


@dataclass(frozen=True)
class Run:
    """One call of `session.run`."""

    inputs: tuple[Array, ...]
    expected: tuple[Expected, ...]
    operands: tuple[Array, ...] = ()  # shown beside a wrong element; they broadcast to every output


@dataclass(frozen=True)
class BuiltCase:
    """A model and the runs that one session of it must get right."""

    graph: Graph
    runs: tuple[Run, ...]
    note: str = ""  # printed with a failure
    model: bytes | None = None  # the file that `graph` was read from, if the backend is to get just that
    left_out: tuple[int, ...] = ()  # nodes that are not under test, so that a delegate may fall back there
    unusual: str = ""  # says why a delegate need not handle the model

    @cached_property
    def blind_spots(self) -> list[BlindSpot]:
        """The gross errors that its checks would accept."""
        return blind_spots([run.expected for run in self.runs])

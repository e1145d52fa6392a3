"""A built case is a model, with the inputs and the right answers of each run."""

from dataclasses import dataclass, replace
from functools import cached_property

from harness.accuracy.blind_spots import BlindSpot, blind_spots
from harness.accuracy.expected import Expected
from harness.cases.steps import Step, one_after_another, run_order
from harness.model import Array, Graph


@dataclass(frozen=True)
class Run:
    """One call of `session.run`."""

    inputs: tuple[Array, ...]
    expected: tuple[Expected, ...]
    operands: tuple[Array, ...] = ()  # shown beside a wrong element; they broadcast to every output


@dataclass(frozen=True)
class BuiltCase:
    """A model and the runs that one session of it must get right, perhaps beside other sessions."""

    graph: Graph
    runs: tuple[Run, ...]
    note: str = ""  # printed with a failure
    model: bytes | None = None  # the file that `graph` was read from, if the backend is to get just that
    left_out: tuple[int, ...] = ()  # nodes that are not under test, so that a delegate may fall back there
    unusual: str = ""  # says why a delegate need not handle the model
    others: tuple["BuiltCase", ...] = ()  # further sessions; this one is session 0
    steps: tuple[Step, ...] = ()  # by default each session is closed before the next is loaded
    threads: int = 1  # for a backend that has this option

    @property
    def sessions(self) -> tuple["BuiltCase", ...]:
        """Each of its sessions as a case of its own."""
        return (replace(self, others=(), steps=()), *self.others) if self.others else (self,)

    @property
    def protocol(self) -> tuple[Step, ...]:
        return self.steps or one_after_another(len(each.runs) for each in self.sessions)

    @cached_property
    def all_runs(self) -> tuple[Run, ...]:
        """The runs of all sessions, in the order in which they are made."""
        if not self.others and not self.steps:
            return self.runs
        sessions = self.sessions
        return tuple(sessions[session].runs[run] for session, run in run_order(self.protocol))

    @cached_property
    def blind_spots(self) -> list[BlindSpot]:
        """The gross errors that its checks would accept."""
        own = blind_spots([run.expected for run in self.runs])
        return own + [spot for other in self.others for spot in other.blind_spots]

"""A board's record of one case, played back as a backend. So it meets every check of a direct run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from harness.boards.format import EARLY_ENDINGS, FINAL, Record, counted, read_output
from harness.cases.steps import LOAD, run_order
from harness.delegate import Backend
from harness.errors import Unsupported
from harness.model import Array
from harness.runner.execution import Execution, Job, execute, printable
from harness.runner.result import Verdict


@dataclass
class _Run:
    delegated: tuple[int, ...] | None
    outputs: dict[int, list[str]] = field(default_factory=dict)  # their lines in the log


class Replay(Backend):
    """It is its own session. `gap` says what did not come back, which is no finding about the backend."""

    def __init__(self, record: Record | None, outputs: Path, job: Job) -> None:
        self._record, self._folder, self._job = record or Record(""), outputs, job
        self._claims: list[tuple[int, ...] | None] = []
        self._runs: dict[int, _Run] = {}
        self._next = 0
        self._order = run_order(job.protocol)  # the log numbers the runs of all sessions together
        self._loads = [step.session for step in job.protocol if step.action == LOAD]
        self._sessions: dict[int, tuple[int, ...] | None] = {}  # for a case with several, their claims
        self.delegated_nodes: tuple[int, ...] | None = None
        self.gap = ""

    def execution(self) -> Execution:
        execution = execute(self, self._job)
        if self.gap:
            return Execution([], Verdict.ERROR, printable(self.gap))
        if execution.verdict in (Verdict.CRASH, Verdict.TIMEOUT):
            execution.outputs = []  # in a direct run they are lost with the process
        return execution

    def load(self, model: bytes) -> Any:
        if len(self._loads) == len(self._job.sessions):
            self._read()
        session = self._loads.pop(0)
        if self._job.others:
            if session not in self._sessions:
                raise self._ending(f"the log does not say who ran it: it has no line 'session {session}'")
            return SimpleNamespace(run=self.run, close=self.close, delegated_nodes=self._sessions[session])
        if not self._claims:
            raise self._ending("the log does not say who ran it: a line 'delegated' must precede the outputs")
        self.delegated_nodes = self._claims[0]
        return self

    def _read(self) -> None:
        if not self._record.name:
            raise self._lacks("its outputs are missing: the log does not have this case")
        if self._record.ending not in FINAL:
            last = f"end {self._record.ending}" if self._record.ending else "no line 'end'"
            raise self._lacks(f"its outputs are missing: the runner did not finish it (the log has {last})")
        for key, *words in self._record.lines:
            try:
                self._take(key, words)
            except (ValueError, IndexError):
                raise self._lacks(
                    f"the log has a line that cannot be read: {key} {' '.join(words)}"
                ) from None

    def _take(self, key: str, words: list[str]) -> None:
        if key == "delegated":
            self._claims.append(None if words == ["all"] else counted(words))
        elif key == "session":
            self._sessions[int(words[0])] = None if words[1:] == ["all"] else counted(words[1:])
            self._claims.append(None)
        elif key == "output" and self._claims:
            self._runs.setdefault(int(words[0]), _Run(self._claims[-1])).outputs[int(words[1])] = words

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        number, self._next = self._next, self._next + 1
        session, own = self._order[number]
        wanted = self._job.sessions[session].outputs
        assert wanted
        run = self._runs.get(number, _Run(None))
        count = max(len(wanted[own]), len(run.outputs))
        if absent := [index for index in range(count) if index not in run.outputs]:
            if self._claims[-1] is not None and not set(self._job.nodes) <= set(self._claims[-1]):
                raise Unsupported("fell back: a node under test is not delegated after a resize")
            raise self._ending(f"output {absent[0]} of run {number + 1} is missing from the log")
        self.delegated_nodes = run.delegated
        try:
            return [read_output(self._folder, self._record.name, run.outputs[i]) for i in range(count)]
        except ValueError as cause:
            raise self._lacks(str(cause)) from None

    def close(self) -> None:
        """A backend may also fail after its last run, and a runner may find a fault of its own there."""
        finished = self._next == len(self._order) and self._next - 1 in self._runs
        if finished and self._record.ending != "ok":
            raise self._ending("")

    def _ending(self, gap: str) -> Exception:
        """Why the record stops here. `gap` is what it lacks if the runner says that all went well."""
        if self._record.ending == "ok":
            return self._lacks(gap)
        return EARLY_ENDINGS[self._record.ending](self._record.message or "the runner gives no reason")

    def _lacks(self, gap: str) -> Exception:
        self.gap = gap
        return RuntimeError(gap)

"""Checks each backend, times all in turns, and checks each again.

A backend that is wrong in one of these gets no time.

1. Before the timing, an operator is held to its bound, and a model is judged as `compare` does it, which
  takes some seconds. Under `fp16` or `bf16`, the model that is checked and timed has its weights and inputs
  rounded to that format.
2. After the timing, the timed session runs on two sets of inputs. Those outputs, and those of the last
  timed run, must have the same bits as before or be judged right again. So a backend that replays a stale
  result fails.
3. No run may change its inputs or an earlier run's outputs.

The check ends in one of these ways:

- `pass`: It has a time. A note says if it falls back in part.
- `FAIL`, `ERROR`, `CRASH`, `TIMEOUT`: It is wrong, and a block below the table says when and how. The
  others are still timed.
- `unsupported`, `unavailable`: It declines, leaves every node to the runtime, or cannot run here.
- `not judged`: Something that it computed could not be checked, and a note says what. It has a time if only
  some nodes, the whole model or the later runs are open. It has none if no node could be judged, LiteRT
  cannot run these inputs either, it stops midway, or later outputs differ where no bound applies.

A model with variable tensors is `reset()` before the second check, and one with resource variables is
loaded again. If the session has no `reset`, or a model that is random or has a tensor of an unknown type
gives other outputs, the later runs cannot be checked, and the backend is `not judged`.

Each backend has a process of its own and reads the clock there. In a round, each takes a turn of about 10
ms: one untimed run, which is left out above 50 ms, and then runs that are timed one by one. Their median is
the round's time. The order is reversed from round to round, and a speed is the median of the rounds'
ratios, so a drift of the machine cancels out. On Linux a turn starts on the core where the last one ended,
once the last backend's threads have stopped spinning.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from harness.backends.interpreter.stopwatch import Stopwatch
from harness.diagnose.bench.checks import Ruling, Work, has_variables, is_unrepeatable, same_outputs
from harness.diagnose.bench.contenders import Contender
from harness.diagnose.bench.timed_session import TimedSession, call_session, close_session, open_session
from harness.diagnose.compare.findings import NOT_JUDGED
from harness.errors import BackendCrashed
from harness.ops.variables import has_resource_variables
from harness.runner.execution import Execution, ended_by
from harness.runner.result import WRONG, Verdict

_MOST_RUNS = 10_000  # in a turn
_COLD_UP_TO = 0.05  # seconds; in a longer run, filling the caches again does not show
_LOADING = "in its second load"
_TICK = 1e-9  # a coarse clock may see no time pass


@dataclass(frozen=True)
class Schedule:
    rounds: int = 20
    warm_up: int = 5  # runs. A backend may tune or record itself in its first few
    turn: float = 0.01  # seconds
    clock: Callable[[], float] = time.perf_counter


@dataclass(frozen=True)
class Spread:
    """A median and the quartiles around it."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: Any) -> "Spread":
        return cls(*np.quantile(samples, [0.5, 0.25, 0.75]).tolist())


@dataclass
class Outcome:
    """One backend on one piece of work."""

    contender: Contender
    ruling: Ruling
    nodes: int = 0
    left: tuple[int, ...] = ()  # the nodes that the runtime ran for it
    runs: int = 0  # timed in each turn
    seconds: list[float] = field(default_factory=list)  # of a run, in each round. Empty unless it is timed

    @property
    def is_timed(self) -> bool:
        """Tells whether it has a time, which it gets if some of its work is shown right and none wrong."""
        return self.ruling.verdict == Verdict.PASS or self.ruling.in_part

    @property
    def time(self) -> Spread:
        return Spread.of(self.seconds)

    def speed(self, baseline: "Outcome") -> Spread:
        """Round by round, so that what slows both alike cancels out."""
        return Spread.of(np.divide(baseline.seconds, self.seconds))


def measure(
    work: Work,
    contenders: Sequence[Contender],
    schedule: Schedule,
    progress: Callable[[str], None] = lambda words: None,
) -> list[Outcome]:
    measurements = []
    try:
        for contender in contenders:
            progress(f"checking {contender.label} on {work.name}")
            measurements.append(_Measurement(work, contender))
        for measurement in measurements:
            measurement.warm_up(schedule)
        core = None
        for number in range(schedule.rounds):
            progress(f"round {number + 1} of {schedule.rounds} on {work.name}")
            for measurement in measurements[:: -1 if number % 2 else 1]:  # so that a drift favours nobody
                core = measurement.turn(core)
        for measurement in measurements:
            measurement.check_again()
    finally:
        for measurement in measurements:
            measurement.close()
    return [measurement.outcome for measurement in measurements]


class _Measurement:
    """Checks and times one backend. Once a check has failed, the remaining steps do nothing."""

    def __init__(self, work: Work, contender: Contender) -> None:
        self._work, self._target = work, contender.target
        self._is_open, self._stopwatch = False, Stopwatch()
        if reason := self._target.handle.info.unavailable:
            self.outcome = Outcome(contender, Ruling(Verdict.UNAVAILABLE, reason))
            return
        self._job, self._graph = work.job(self._target.profile), work.fed_model(self._target.profile).graph
        self._first = self._target.handle.execute(self._job)
        ruling = work.judge(self._target, self._first)
        self.outcome = Outcome(contender, ruling, len(self._graph.nodes), self._first.left)

    def warm_up(self, schedule: Schedule) -> None:
        if not self.outcome.is_timed:
            return
        self._is_open = True
        self._call(_LOADING, open_session, self._job, self.outcome.contender.bare)
        once = Stopwatch(clock=schedule.clock)
        turns = [
            self._ask("while it warmed up", TimedSession.turn, once, None) for _ in range(schedule.warm_up)
        ]
        if self.outcome.is_timed:
            seconds = max(min(seconds for seconds, _ in turns), _TICK)
            self.outcome.runs = min(max(round(schedule.turn / seconds), 1), _MOST_RUNS)
            self._stopwatch = Stopwatch(self.outcome.runs, int(seconds < _COLD_UP_TO), schedule.clock)

    def turn(self, core: int | None) -> int | None:
        if answer := self._ask("while it was timed", TimedSession.turn, self._stopwatch, core):
            seconds, core = answer
            self.outcome.seconds.append(max(seconds, _TICK))
        return core

    def check_again(self) -> None:
        if not self.outcome.is_timed:
            return
        stateful, known = has_variables(self._graph), [self._first]
        streaming = has_resource_variables(self._graph)
        executions = self._ask("after the timing", TimedSession.afterwards, stateful, streaming)
        if executions == []:
            self._withhold("later runs are not checked: the model has a state, and the session no reset()")
        for execution in executions or ():
            if execution.verdict:
                self._stop("after the timing", execution)
            elif self.outcome.is_timed and not any(same_outputs(execution, each) for each in known):
                self._judge_changed(execution, stateful)
                known.append(execution)

    def _judge_changed(self, execution: Execution, stateful: bool) -> None:
        """Other bits can be honest: threads may add in another order, or a tuned kernel may take over."""
        if is_unrepeatable(self._graph):
            self._withhold("later runs are not checked: the model is random, or has a tensor of unknown type")
            return
        ruling = self._work.judge(self._target, execution)
        if ruling.verdict == Verdict.PASS:
            self._remark("later runs give other outputs, which are right too")
        elif stateful:  # the runtime's reset does not reach a state that a delegate keeps itself
            self._refuse(Ruling(NOT_JUDGED, "after the timing and a reset(), it gives other outputs"))
        elif ruling.verdict in WRONG:
            self._refuse(replace(ruling, message=f"after the timing: {ruling.message}"))
        else:
            self._refuse(Ruling(NOT_JUDGED, "after the timing it gives other outputs, which no bound covers"))

    def close(self) -> None:
        if self._is_open:
            with suppress(BackendCrashed):
                self._target.handle.apply(close_session)

    def _ask(self, when: str, method: Callable[..., Any], *arguments: Any) -> Any:
        return self._call(when, call_session, method, *arguments) if self.outcome.is_timed else None

    def _call(self, when: str, function: Callable[..., Any], *arguments: Any) -> Any:
        is_open, self._is_open = self._is_open, False  # a crash or Ctrl-C takes the process and its session
        try:
            answer = self._target.handle.apply(function, *arguments)
            self._is_open = is_open
        except BackendCrashed as crash:
            answer = ended_by(crash, [])
        if isinstance(answer, Execution):
            self._stop(when, answer)
            return None
        return answer

    def _stop(self, when: str, execution: Execution) -> None:
        verdict = execution.verdict
        if verdict in WRONG and verdict != Verdict.FAIL and is_unrepeatable(self._graph):
            self._refuse(Ruling(NOT_JUDGED, f"{when}, perhaps because of its state: {execution.message}"))
        elif verdict not in WRONG and (when != _LOADING or verdict == Verdict.UNAVAILABLE):
            self._refuse(Ruling(NOT_JUDGED, f"{when}, it became {verdict}: {execution.message}"))
        else:
            self._refuse(
                Ruling(
                    str(verdict), f"{when}: {execution.message}" if verdict in WRONG else execution.message
                )
            )

    def _refuse(self, ruling: Ruling) -> None:
        self.outcome.ruling, self.outcome.seconds, self.outcome.runs = ruling, [], 0

    def _withhold(self, reason: str) -> None:
        """Takes the pass away, and leaves the time."""
        self.outcome.ruling = replace(self.outcome.ruling, verdict=NOT_JUDGED, in_part=True)
        self._remark(reason)

    def _remark(self, words: str) -> None:
        ruling = self.outcome.ruling
        if words not in ruling.message:
            self.outcome.ruling = replace(ruling, message="; ".join(filter(None, [ruling.message, words])))

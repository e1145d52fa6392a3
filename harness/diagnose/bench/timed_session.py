"""Holds the session that is being timed. This runs where the backend does, so no pipe is in a time."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

from harness.backends.interpreter.stopwatch import Stopwatch
from harness.backends.litert.session import CheckedSession
from harness.delegate import Backend
from harness.delegate.checks import check_outputs
from harness.errors import Unsupported, WrongOutput
from harness.model import Array
from harness.runner.execution import Execution, Job, ended_by, execute, same_bits

_LONGEST_SPIN = 0.3  # seconds; OpenBLAS spins for about a third of that
_sessions: dict[int, "TimedSession"] = {}  # by backend, since several may share a process


def open_session(backend: Backend, job: Job, bare: bool) -> Execution | None:
    """Loads the model that is to be timed. Returns an Execution with a verdict if that fails."""
    try:
        _sessions[id(backend)] = TimedSession(backend, job, bare)
    except (Exception, SystemExit) as error:
        return ended_by(error, [])
    return None


def call_session(backend: Backend, method: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a method of the open `TimedSession`. Returns an Execution with a verdict if that fails."""
    try:
        return method(_sessions[id(backend)], *arguments)
    except (Exception, SystemExit) as error:
        return ended_by(error, [])


def close_session(backend: Backend) -> None:
    if timed := _sessions.pop(id(backend), None):
        with suppress(Exception):  # the first check has judged how it closes
            getattr(timed.session, "close", object)()


class TimedSession:
    def __init__(self, backend: Backend, job: Job, bare: bool) -> None:
        self._backend = backend
        session: Any = backend.load(job.model)
        # A session that wraps an interpreter's, or overrides its `run`, does more than that would time.
        self._is_interpreters = getattr(session.run, "__func__", None) is CheckedSession.run
        if bare and not self._is_interpreters:
            raise Unsupported("it has no bare invoke; leave out `bare`")
        self.session, self._job, self._bare = session, job, bare
        self._feed = [x.copy() for x in job.feeds[0]]
        self._last: list[Array] = []

    def turn(self, stopwatch: Stopwatch, core: int | None) -> tuple[float, int | None]:
        """Times some runs. Returns the seconds of one, and the core for the next turn to start on."""
        self._last = []
        _move_to(core)
        if self._is_interpreters:
            seconds, self._last = self.session.run.__self__.timed(self._feed, stopwatch, self._bare)
        else:
            seconds, self._last = stopwatch(partial(self.session.run, self._feed))
        core = _current_core()
        _let_threads_rest()
        return seconds, core

    def afterwards(self, stateful: bool, streaming: bool) -> list[Execution]:
        """Repeats the job after the timing, and returns the executions that are to be judged.

        The second has the outputs of the last timed run in the place of its first run's. There are none if
        the session has a state and cannot be reset. A `streaming` model is loaded again, because a runtime's
        `reset` does not reach resource variables.
        """
        if not same_bits(self._feed, self._job.feeds[0]):
            raise WrongOutput("a timed run changed its inputs")
        check_outputs(self._last, None)
        last = [y.copy() for y in self._last]
        if streaming:
            close_session(self._backend)
            return [execute(self._backend, self._job)]
        if stateful:
            if not hasattr(self.session, "reset"):
                return []
            self.session.reset()
        lent = SimpleNamespace(
            run=self.session.run, delegated_nodes=getattr(self.session, "delegated_nodes", None)
        )
        again = execute(cast(Backend, SimpleNamespace(load=lambda model: lent)), self._job)
        if stateful or again.verdict:
            return [again]
        check_outputs(last, [(y.shape, y.dtype) for y in again.outputs[0]])
        return [again, replace(again, outputs=[last, *again.outputs[1:]])]


def _stat(thread: str | int) -> list[str]:
    """Returns the fields of a thread's `stat` file, from its state on. Only Linux has that file."""
    try:
        return Path(f"/proc/self/task/{thread}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []


def _current_core() -> int | None:
    fields = _stat(threading.get_native_id())
    return int(fields[36]) if len(fields) > 36 else None


def _move_to(core: int | None) -> None:
    """Moves this thread to a core without pinning it. Cores differ in speed, so all start on the same."""
    if core is not None and core in (allowed := os.sched_getaffinity(0)):
        with suppress(OSError):
            os.sched_setaffinity(0, {core})
            os.sched_setaffinity(0, allowed)


def _let_threads_rest() -> None:
    """Waits for the backend's threads to stop spinning, since they would take a core from the next one."""
    deadline, me = time.monotonic() + _LONGEST_SPIN, str(threading.get_native_id())
    others = [each.name for each in Path("/proc/self/task").glob("*") if each.name != me]
    while time.monotonic() < deadline and any(_stat(thread)[:1] == ["R"] for thread in others):
        time.sleep(0.001)

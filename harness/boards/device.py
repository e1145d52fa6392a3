"""Runs a board's cases on the backend under test, in a process that may die of them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from harness.backends.interpreter.driver import Arrays, Driver, words
from harness.backends.interpreter.engine import Engine, Setup
from harness.backends.interpreter.probe import PrepareProbe
from harness.boards.format import EARLY_ENDINGS, with_count
from harness.errors import BackendCrashed, Unavailable, Unsupported, UsageError, cause_in
from harness.native.known_model import KNOWN_MODEL
from harness.process.worker import RESTART_PAUSES, Worker


class BoardSession(NamedTuple):
    model: bytes
    nodes: Sequence[int]  # under test
    feeds: Sequence[Arrays]


@dataclass
class Attempt:
    """What the log is to say of one case."""

    ending: str = "ok"
    message: str = ""
    claims: list[str] = field(default_factory=list)  # for each model that loaded, the line on who runs it
    outputs: list[list[Any]] = field(default_factory=list)  # of the runs that finished

    def end_with(self, error: Exception) -> Attempt:
        for ending, kind in EARLY_ENDINGS.items():
            if isinstance(error, kind):
                self.ending, self.message = ending, str(error)
                return self
        self.ending, self.message = "error", f"{type(error).__name__}: {words(error)}"
        return self


class Device:
    """Holds the backend in a fork of this process. `compiled` says that the models are a compiler's."""

    def __init__(self, setup: Setup, compiled: bool, timeout: float) -> None:
        self._worker = Worker(partial(_new_engine, setup), timeout, fork=True)
        self._compiled = compiled

    def start(self) -> None:
        """Raises UsageError if the backend does not start."""
        try:
            self._worker.start()
        except (UsageError, Unavailable) as error:
            raise UsageError(str(error)) from None
        except Exception as error:
            raise UsageError(f"the backend does not start: {error}") from None

    def restart_if_lost(self) -> None:
        if self._worker.running:
            return None
        for pause in RESTART_PAUSES:
            time.sleep(pause)
            try:
                return self.start()
            except UsageError as error:
                cause = error
        raise UsageError(f"the backend started once, but not again; reboot, and repeat the command: {cause}")

    def run(self, sessions: Sequence[BoardSession], steps: Sequence[tuple[str, int]]) -> Attempt:
        """Runs one case; a single session needs no `steps`. Raises Unavailable if no more can be run."""
        try:
            attempt = self._worker.call(_attempt, sessions, steps, self._compiled)
        except BackendCrashed as crash:
            attempt = Attempt().end_with(crash)
        if "died of SIGTERM" in cause_in(attempt.message):
            time.sleep(1)  # in a shutdown our own signal is on its way, and the case is not to blame
        return attempt

    def close(self) -> None:
        self._worker.close()


def _new_engine(setup: Setup) -> Engine:
    setup.runtime.interpreter(KNOWN_MODEL, "optimized")  # a broken runtime must stop the run, not fail cases
    return Engine(setup, PrepareProbe(setup.runtime, fork=True) if setup.has_delegate else None)


def _attempt(
    engine: Engine, sessions: Sequence[BoardSession], steps: Sequence[tuple[str, int]], compiled: bool
) -> Attempt:
    attempt, feeds = Attempt(), [iter(session.feeds) for session in sessions]
    drivers: dict[int, Driver] = {}

    def close(number: int) -> None:
        if number in drivers:
            drivers.pop(number).close()

    try:
        with ExitStack() as cleanup:
            for action, number in steps or [("load", 0), *[("run", 0)] * len(sessions[0].feeds)]:
                if action == "load":
                    drivers[number] = engine.load(sessions[number].model)
                    cleanup.callback(close, number)
                    key = f"session {number}" if steps else "delegated"
                    _claim(drivers[number], sessions[number].nodes, compiled, key, attempt)
                elif action == "run":
                    attempt.outputs.append(_run_once(drivers[number], next(feeds[number]), compiled))
                else:
                    close(number)
    except Unavailable:
        raise
    except Exception as error:
        attempt.end_with(error)
    return attempt


def _claim(driver: Driver, nodes: Sequence[int], compiled: bool, key: str, attempt: Attempt) -> None:
    """Records who runs a model, on a line that starts with `key`."""
    taken = driver.delegated
    if taken is not None and compiled:  # its nodes are no longer those of the case
        if len(taken) < driver.node_count:
            raise Unsupported("fell back: the delegate does not take every node of the compiled model")
        taken = None
    attempt.claims.append(f"{key} {'all' if taken is None else with_count(sorted(taken))}")
    if taken is not None and not taken.issuperset(nodes):
        raise Unsupported("fell back: a node under test is not delegated")


def _run_once(driver: Driver, arrays: Arrays, compiled: bool) -> list[Any]:
    if compiled and [array.shape for array in arrays] != driver.shapes:
        raise Unsupported("cannot resize: a compiled model has fixed shapes")
    return driver.run(arrays)

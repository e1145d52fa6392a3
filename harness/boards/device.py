"""Runs a board's cases on the backend under test, in a process that may die of them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from harness.backends.interpreter.driver import Arrays, Driver, words
from harness.backends.interpreter.engine import Engine, Setup
from harness.backends.interpreter.probe import PrepareProbe
from harness.boards.format import EARLY_ENDINGS, with_count
from harness.errors import BackendCrashed, Unavailable, Unsupported, UsageError, cause_in
from harness.native.known_model import KNOWN_MODEL
from harness.process.worker import RESTART_PAUSES, Worker


@dataclass
class Attempt:
    """What the log is to say of one case."""

    ending: str = "ok"
    message: str = ""
    delegated: str = ""  # the words of the line `delegated`. It is empty if the model did not load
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

    def run(self, model: bytes, nodes: Sequence[int], feeds: Sequence[Arrays]) -> Attempt:
        """Runs one case, whose `nodes` are under test. Raises Unavailable if no case can be run any more."""
        try:
            attempt = self._worker.call(_attempt, model, nodes, feeds, self._compiled)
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
    engine: Engine, model: bytes, nodes: Sequence[int], feeds: Sequence[Arrays], compiled: bool
) -> Attempt:
    attempt = Attempt()
    try:
        with closing(engine.load(model)) as driver:
            _run_feeds(driver, nodes, feeds, compiled, attempt)
    except Unavailable:
        raise
    except Exception as error:
        attempt.end_with(error)
    return attempt


def _run_feeds(
    driver: Driver, nodes: Sequence[int], feeds: Sequence[Arrays], compiled: bool, attempt: Attempt
) -> None:
    taken = driver.delegated
    if taken is not None and compiled:  # its nodes are no longer those of the case
        if len(taken) < driver.node_count:
            raise Unsupported("fell back: the delegate does not take every node of the compiled model")
        taken = None
    attempt.delegated = "all" if taken is None else with_count(sorted(taken))
    if taken is not None and not taken.issuperset(nodes):
        raise Unsupported("fell back: a node under test is not delegated")
    for arrays in feeds:
        if compiled and [array.shape for array in arrays] != driver.shapes:
            raise Unsupported("cannot resize: a compiled model has fixed shapes")
        attempt.outputs.append(driver.run(arrays))

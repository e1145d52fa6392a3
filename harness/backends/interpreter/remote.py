"""Runs an engine, or anything else that loads models as one does, in another Python environment."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

from harness.backends.interpreter.driver import Arrays, Timed
from harness.backends.interpreter.engine import Engine, Setup
from harness.backends.interpreter.runtimes import Runtime, starting
from harness.backends.interpreter.stopwatch import Stopwatch
from harness.process.remote import Remote, RemoteSession


class RemoteDriver(RemoteSession):
    """Forwards calls to a `Driver` in the other environment."""

    def __init__(self, remote: Remote, model: bytes) -> None:
        super().__init__(remote, model)
        self.inputs, self.delegated = self._ask(attrgetter("inputs", "delegated"))

    def timed(self, arrays: Arrays, stopwatch: Stopwatch, bare: bool) -> Timed:
        return self._ask(methodcaller("timed", arrays, stopwatch, bare))


class RemoteLoader:
    """Holds what `make` returns in `python`. Raises Unavailable if that cannot import the runtime."""

    def __init__(self, make: Callable[[], Any], runtime: Runtime, python: str) -> None:
        self._remote = Remote(make, python)
        with starting(python):
            self._remote.worker.call(_import_runtime, runtime)
        self.ask = self._remote.ask

    def load(self, model: bytes) -> RemoteDriver:
        return RemoteDriver(self._remote, model)


class RemoteEngine(RemoteLoader):
    def __init__(self, setup: Setup, python: str) -> None:
        super().__init__(partial(Engine, setup), setup.runtime, python)
        self.versions: dict[str, str] = self.ask(attrgetter("versions"))


def _import_runtime(_state: object, runtime: Runtime) -> None:
    runtime.load()

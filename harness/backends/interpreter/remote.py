"""An engine, or anything else that loads models as one does, in another Python environment."""

import weakref
from collections.abc import Callable
from functools import partial
from itertools import count
from operator import attrgetter
from typing import Any

from numpy.typing import NDArray

from harness.backends.interpreter.child import Child
from harness.backends.interpreter.driver import Arrays, Loaded, Timed
from harness.backends.interpreter.engine import Engine, Setup
from harness.backends.interpreter.runtimes import Runtime
from harness.backends.interpreter.stopwatch import Stopwatch
from harness.errors import BackendCrashed


class Remote:
    """What `start` makes lives in the child. It has a method `load`, which returns a `Loaded`."""

    def __init__(self, start: Callable[[], Any], runtime: Runtime, python: str) -> None:
        self._start, self._child = start, Child(runtime, python)
        self._keys = count()
        self._dropped: list[int] = []  # models that nobody closed, to free with the next load

    def ask(self, question: Callable[[Any], Any]) -> Any:
        return self._child.call(_ask, self._start, question)

    def load(self, model: bytes) -> Loaded:
        key = next(self._keys)
        dropped = [self._dropped.pop() for _ in range(len(self._dropped))]
        loaded = _Proxy(self._child, key, *self._child.call(_load, self._start, key, model, dropped))
        weakref.finalize(loaded, self._dropped.append, key)
        return loaded


class RemoteEngine(Remote):
    def __init__(self, setup: Setup, python: str) -> None:
        super().__init__(partial(Engine, setup), setup.runtime, python)
        self.versions: dict[str, str] = self.ask(attrgetter("versions"))


class _Proxy:
    def __init__(self, child: Child, key: int, inputs: Any, delegated: frozenset[int] | None) -> None:
        self._child, self._key, self.inputs, self.delegated = child, key, inputs, delegated

    def run(self, arrays: Arrays) -> list[NDArray[Any]]:
        return self._child.call(_run, self._key, arrays)

    def timed(self, arrays: Arrays, stopwatch: Stopwatch, bare: bool) -> Timed:
        return self._child.call(_timed, self._key, arrays, stopwatch, bare)

    def reset(self) -> None:
        self._child.call(_reset, self._key)

    def close(self) -> None:
        self._child.call(_drop, [self._key])


# The rest runs in the child.
_started: list[Any] = []
_models: dict[int, Loaded] = {}


def _host(start: Callable[[], Any]) -> Any:
    """Made again after a crash."""
    if not _started:
        _started.append(start())
    return _started[0]


def _ask(start: Callable[[], Any], question: Callable[[Any], Any]) -> Any:
    return question(_host(start))


def _load(start: Callable[[], Any], key: int, model: bytes, dropped: list[int]) -> tuple[Any, Any]:
    _drop(dropped)
    loaded = _models[key] = _host(start).load(model)
    return loaded.inputs, loaded.delegated


def _run(key: int, arrays: Arrays) -> list[NDArray[Any]]:
    return _model(key).run(arrays)


def _timed(key: int, arrays: Arrays, stopwatch: Stopwatch, bare: bool) -> Timed:
    return _model(key).timed(arrays, stopwatch, bare)


def _reset(key: int) -> None:
    _model(key).reset()


def _drop(keys: list[int]) -> None:
    for key in keys:
        _models.pop(key, None)


def _model(key: int) -> Loaded:
    if key not in _models:
        raise BackendCrashed("the interpreter's process has died since; load the model again")
    return _models[key]

"""An engine in another Python environment."""

import weakref
from functools import cache
from itertools import count
from typing import Any

from numpy.typing import NDArray

from harness.backends.interpreter.child import Child
from harness.backends.interpreter.driver import Arrays, Loaded, Timed
from harness.backends.interpreter.engine import Engine, Setup
from harness.backends.interpreter.stopwatch import Stopwatch
from harness.errors import BackendCrashed


class RemoteEngine:
    def __init__(self, setup: Setup, python: str) -> None:
        self._setup, self._child = setup, Child(setup.runtime, python)
        self.versions: dict[str, str] = self._child.call(_versions, setup)
        self._keys = count()
        self._dropped: list[int] = []  # models that nobody closed, to free with the next load

    def load(self, model: bytes) -> Loaded:
        key = next(self._keys)
        dropped = [self._dropped.pop() for _ in range(len(self._dropped))]
        loaded = _Proxy(self._child, key, *self._child.call(_load, self._setup, key, model, dropped))
        weakref.finalize(loaded, self._dropped.append, key)
        return loaded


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
_engine = cache(Engine)
_models: dict[int, Loaded] = {}


def _versions(setup: Setup) -> dict[str, str]:
    return _engine(setup).versions


def _load(setup: Setup, key: int, model: bytes, dropped: list[int]) -> tuple[Any, frozenset[int] | None]:
    _drop(dropped)
    loaded = _models[key] = _engine(setup).load(model)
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

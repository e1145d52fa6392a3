"""Runs a host of the delegate in tflite-runtime's own environment."""

import os
import shutil
import sys
import weakref
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from itertools import count
from types import SimpleNamespace
from typing import Any

from harness.backends.interpreter.child import Child
from harness.backends.interpreter.runtimes import Runtime
from harness.backends.litert.environment import VARIABLE
from harness.errors import BackendCrashed, Unavailable

_HOST = -1
_held: dict[int, Any] = {}  # in the child: the host, and the models that it has loaded


def tflite_runtime_python() -> str | None:
    """None means this one."""
    named = os.environ.get(VARIABLE)
    if not named and find_spec("tflite_runtime"):
        return None
    if found := shutil.which(named or f"{sys.prefix}/tflite-runtime/bin/python"):
        return found
    raise Unavailable(f"set {VARIABLE} to the python of an environment with tflite-runtime and the harness")


class Elsewhere:
    def __init__(self, start: Callable[[], Any], runtime: Runtime, python: str) -> None:
        self._start, self._child = start, Child(runtime, python)
        self._keys = count()
        self._dropped: list[int] = []  # models to free with the next load

    def describe(self) -> Any:
        return self._child.call(_describe, self._start)

    def load(self, model: bytes) -> Any:
        key, dropped = next(self._keys), [self._dropped.pop() for _ in range(len(self._dropped))]
        inputs, delegated = self._child.call(_load, self._start, key, model, dropped)
        run, timed, reset = (
            partial(self._child.call, _forward, key, name) for name in ("run", "timed", "reset")
        )
        close = weakref.finalize(run, self._dropped.append, key)
        return SimpleNamespace(
            inputs=inputs, delegated=delegated, run=run, timed=timed, reset=reset, close=close
        )


def _host(start: Callable[[], Any]) -> Any:
    """Made again after a crash."""
    if _HOST not in _held:
        _held[_HOST] = start()
    return _held[_HOST]


def _describe(start: Callable[[], Any]) -> Any:
    return _host(start).describe()


def _load(start: Callable[[], Any], key: int, model: bytes, dropped: list[int]) -> Any:
    for old in dropped:
        _held.pop(old, None)
    loaded = _held[key] = _host(start).load(model)
    return loaded.inputs, loaded.delegated


def _forward(key: int, method: str, *arguments: Any) -> Any:
    if key not in _held:
        raise BackendCrashed("the delegate's process has died since; load the model again")
    return getattr(_held[key], method)(*arguments)

"""The Session contract around a loaded model."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from harness.backends.interpreter.driver import Arrays, Driver, Timed
from harness.backends.interpreter.stopwatch import Stopwatch
from harness.delegate.checks import checked_inputs
from harness.model import Array


class Loaded(Protocol):
    """What the adapters ask of a loaded model, wherever it runs. It trusts them to check the inputs."""

    inputs: list[tuple[str, np.dtype[Any]]]  # names and dtypes
    delegated: frozenset[int] | None  # None where no delegate is under test

    def run(self, arrays: Arrays) -> list[Array]: ...
    def timed(self, arrays: Arrays, stopwatch: Stopwatch, bare: bool) -> Timed: ...
    def reset(self) -> None: ...
    def close(self) -> None: ...


class CheckedSession:
    def __init__(self, loaded: Loaded) -> None:
        self._loaded: Loaded | None = loaded
        self.delegated_nodes = None if loaded.delegated is None else tuple(sorted(loaded.delegated))

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        loaded = self._open()
        return loaded.run(checked_inputs(inputs, loaded.inputs))

    def timed(self, inputs: Sequence[Array], stopwatch: Stopwatch, bare: bool) -> Timed:
        loaded = self._open()
        return loaded.timed(checked_inputs(inputs, loaded.inputs), stopwatch, bare)

    def reset(self) -> None:
        self._open().reset()

    def close(self) -> None:
        loaded, self._loaded = self._loaded, None
        if loaded:
            loaded.close()

    def _open(self) -> Loaded:
        if not self._loaded:
            raise RuntimeError("this session is closed")
        return self._loaded


class LiteRtSession(CheckedSession):
    """A session on any `Interpreter` whose tensors are allocated."""

    def __init__(self, interpreter: Any) -> None:
        super().__init__(Driver(interpreter))

"""Keeps a backend, or anything else with a method `load`, in a worker, and gives proxies for its sessions."""

import weakref
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import count
from operator import methodcaller
from typing import Any

from numpy.typing import NDArray

from harness.errors import BackendCrashed
from harness.process.worker import Worker


class Remote:
    """Holds what `make` returns in a worker, in the environment of `python` if that is given.

    A call that kills the worker raises BackendCrashed. Its sessions are lost, and `load` starts a new one.
    """

    def __init__(self, make: Callable[[], Any], python: str | None = None) -> None:
        self.worker = Worker(partial(_Store, make), python=python, echo=python is not None)
        self.unused: list[int] = []  # the keys of sessions that the worker has yet to free
        self._keys = count()

    def ask(self, question: Callable[[Any], Any]) -> Any:
        """Calls `question` in the worker, with what `make` returned."""
        return self.worker.call(_Store.ask, question)

    def load(self, model: bytes) -> int:
        """Loads a model, and returns the key for its `RemoteSession`."""
        self.free_unused()
        key = next(self._keys)
        self.worker.call(_Store.load, key, model)
        return key

    def free_unused(self) -> None:
        keys = [self.unused.pop() for _ in range(len(self.unused))]
        if keys and self.worker.running:
            self.worker.call(_Store.free, keys)


class RemoteSession:
    """Forwards calls to a session in the worker. One that nobody closes is freed with the next `load`."""

    def __init__(self, remote: Remote, model: bytes) -> None:
        self._remote, self._key = remote, remote.load(model)
        self._release = weakref.finalize(self, remote.unused.append, self._key)

    @property
    def delegated_nodes(self) -> Sequence[int] | None:
        return self._ask(_delegated_nodes)

    def run(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        return self._ask(methodcaller("run", inputs))

    def reset(self) -> None:
        self._ask(methodcaller("reset"))

    def close(self) -> None:
        self._release()
        self._remote.free_unused()

    def _ask(self, question: Callable[[Any], Any]) -> Any:
        return self._remote.worker.call(_Store.ask_session, self._key, question)


def _delegated_nodes(session: Any) -> Any:
    return getattr(session, "delegated_nodes", None)


class _Store:
    """Holds the backend and its sessions in the worker. The backend is made when it is first needed."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._sessions: dict[int, Any] = {}

    @cached_property
    def _backend(self) -> Any:
        return self._make()

    def ask(self, question: Callable[[Any], Any]) -> Any:
        return question(self._backend)

    def load(self, key: int, model: bytes) -> None:
        self._sessions[key] = self._backend.load(model)

    def free(self, keys: list[int]) -> None:
        for key in keys:
            self._sessions.pop(key, None)

    def ask_session(self, key: int, question: Callable[[Any], Any]) -> Any:
        if key not in self._sessions:
            raise BackendCrashed(
                "this session was closed, or lost when its process died; load the model again"
            )
        return question(self._sessions[key])

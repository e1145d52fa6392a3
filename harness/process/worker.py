"""A long-lived process that holds a backend, so that an abort or a hang costs one case and no more."""

from __future__ import annotations

import math
import pickle
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import IO, Any, TypeVar

from harness.errors import BackendCrashed, BackendTimedOut
from harness.process.child import Child
from harness.process.launch import Fork, spawn
from harness.process.serve import pickled, send

_Answer = TypeVar("_Answer")
_START_SECONDS = 120  # imports and drivers can be slow, whatever a case may take
_POLL_SECONDS = 0.1
RESTART_PAUSES = (0, 0.5, 2)  # seconds before each attempt; a driver may be slow to free its device


class Worker:
    """Calls `function(state, *arguments)` in a process where `state` is what `make_state()` returned.

    The process starts on the first call, and again on the call after one that killed it. A call raises
    BackendCrashed if the process dies, and BackendTimedOut after `timeout` seconds.

    The process is a new one of this Python. It can instead be one of `python`, whose environment needs numpy
    but not the harness, or a `fork` of this process. With `echo`, what it prints goes to our stderr too.
    """

    def __init__(
        self,
        make_state: Callable[[], Any],
        timeout: float | None = None,
        *,
        python: str | None = None,
        fork: bool = False,
        echo: bool = False,
    ) -> None:
        self._make_state, self._timeout = make_state, timeout or math.inf
        self._new_child = partial(Child, Fork if fork else partial(spawn, python=python), echo)
        self._portable = python is not None
        self._connection: _Connection | None = None
        self._lock = threading.RLock()

    @property
    def running(self) -> bool:
        """Tells whether there is a process, which may have died unnoticed since the last call."""
        return self._connection is not None and self._connection.usable

    def start(self) -> None:
        """Starts a process unless one is alive. So the next call does not report a death between calls."""
        with self._lock:
            if self._connection and self.running and self._connection.child.status is None:
                return
            self.close()
            request = pickled(b"".join(pickled(self._make_state, self._portable)), self._portable)
            connection = _Connection(self._new_child())
            try:
                connection.ask(request, max(self._timeout, _START_SECONDS))
            except BaseException:
                connection.stop()
                raise
            self._connection = connection

    def call(self, function: Callable[..., _Answer], *arguments: Any) -> _Answer:
        with self._lock:
            if not self.running:
                self.start()
            assert self._connection
            return self._connection.ask(pickled((function, arguments), self._portable), self._timeout)

    def output(self) -> str:
        """Returns the end of what the process printed during the last call."""
        return self._connection.child.output() if self._connection and self.running else ""

    def close(self) -> None:
        if self._connection:
            self._connection.stop()


class _Connection:
    """Sends requests to one child, and waits for its answers.

    A thread reads and writes the pipes, because a process that the backend forked can hold them open after
    the child has died.
    """

    def __init__(self, child: Child) -> None:
        self.child, self._has_answered = child, False
        self._requests: SimpleQueue[list[Any] | None] = SimpleQueue()
        self._answers: SimpleQueue[tuple[bool, Any] | None] = SimpleQueue()
        threading.Thread(
            target=_relay, args=(*child.pipes, self._requests, self._answers), daemon=True
        ).start()
        self.stop = weakref.finalize(self, _stop, child, self._requests)  # also runs at exit

    @property
    def usable(self) -> bool:
        return self.stop.alive and self.child.is_ours

    def ask(self, request: list[Any], timeout: float) -> Any:
        try:
            if self.child.status is not None:
                raise self._failure(
                    BackendCrashed, f"{self.child.exit_message()} while idle, so earlier work is the cause"
                )
            if self._has_answered:  # a child that cannot start may have said why already
                self.child.forget_output()
            self._requests.put(request)
            raised, answer = self._wait(timeout)
            self._has_answered = True
        except BaseException:  # after Ctrl-C too: the answer would arrive as the answer to the next call
            self.child.kill()
            self.stop()
            raise
        if raised:
            raise answer
        return answer

    def _wait(self, timeout: float) -> tuple[bool, Any]:
        deadline, broken = time.monotonic() + timeout, False
        while True:
            ended = self.child.status is not None  # asked first, because its last answer may be on its way
            answer = None
            with suppress(Empty):
                answer = self._answers.get(timeout=_POLL_SECONDS / 20 if broken else _POLL_SECONDS)
                broken = answer is None
            self.child.collect_output()
            if answer:
                return answer
            if ended:
                raise self._failure(BackendCrashed, self.child.exit_message())
            if time.monotonic() >= deadline and self.child.status is None:
                raise self._failure(BackendTimedOut, f"no answer in {timeout:g} s")

    def _failure(self, kind: type[BackendCrashed], what: str) -> BackendCrashed:
        self.child.kill()
        output = self.child.output()
        return kind(f"{what}; its output was:\n{output}" if output else what)


def _relay(
    to_child: IO[bytes],
    from_child: IO[bytes],
    requests: SimpleQueue[list[Any] | None],
    answers: SimpleQueue[tuple[bool, Any] | None],
) -> None:
    with suppress(Exception), from_child, to_child:  # a dying worker can leave any rubbish in the pipe
        for request in iter(requests.get, None):
            send(to_child, request)
            answers.put(pickle.load(from_child))
    answers.put(None)


def _stop(child: Child, requests: SimpleQueue[list[Any] | None]) -> None:
    """Ends the child's input, so that it exits by itself and a driver can release its device."""
    if child.is_ours:
        requests.put(None)
        child.close(patience=3)

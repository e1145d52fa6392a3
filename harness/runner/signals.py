"""Handles the signals that end a run, so that its results are kept."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

# Ctrl-C, a CI job that is cancelled, and a terminal that is closed.
_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_REPEAT_SECONDS = 2.0


class _Interrupt:
    """Raises KeyboardInterrupt, but not again at once: that would break into the handling of the first."""

    def __init__(self) -> None:
        self._last = -math.inf

    def __call__(self, *_: object) -> None:
        if (now := time.monotonic()) - self._last > _REPEAT_SECONDS:
            self._last = now
            raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[None]:
    """Makes each stopping signal an interruption. One that is ignored, as under nohup, stays so."""
    usual = (signal.SIG_DFL, signal.default_int_handler)
    with _handling([number for number in _STOPPING if signal.getsignal(number) in usual], _Interrupt()):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ignores the stopping signals, for the moment that it takes to write results."""
    with _handling(_STOPPING, signal.SIG_IGN):
        yield


@contextmanager
def _handling(numbers: list[int], handler: Any) -> Iterator[None]:
    """Does nothing where Python could not undo it: outside the main thread, or over a native handler."""
    with ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is not None:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield

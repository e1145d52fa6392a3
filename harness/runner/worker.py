"""A long-lived process that holds a backend, so that an abort or a hang costs one case and no more."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar

from harness.errors import BackendCrashed, BackendTimedOut

_Answer = TypeVar("_Answer")
_START_SECONDS = 120  # imports and drivers can be slow, whatever a case may take
_LOG_TAIL = 2000

# The parent's import path goes first, so that the worker finds the same harness and the same backend.
_BOOTSTRAP = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from harness.runner.serve import serve; serve()"
)


class Worker:
    """Calls `function(state, *arguments)` in a process where `state` is what `make_state()` returned.

    The process starts on the first call, and again on the call after one that killed it.
    """

    def __init__(self, make_state: Callable[[], Any], timeout: float | None) -> None:
        self._make_state, self._timeout = make_state, timeout
        self._process: _Process | None = None
        self._lock = threading.RLock()

    def call(self, function: Callable[..., _Answer], *arguments: Any) -> _Answer:
        with self._lock:
            if self._process is None or not self._process.usable:
                process = _Process()
                try:
                    process.ask(self._make_state, self._timeout and max(self._timeout, _START_SECONDS))
                except BaseException:
                    process.stop()
                    raise
                self._process = process
            return self._process.ask((function, arguments), self._timeout)

    def close(self) -> None:
        if self._process:
            self._process.stop()


class _Process:
    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - `_stop` closes it
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOTSTRAP],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,  # so that whatever it starts can be killed with it
        )
        self.stop = weakref.finalize(self, _stop, self._child, self._log)  # also runs at exit
        self._send([os.path.abspath(entry) for entry in sys.path])  # noqa: PTH100 - "" is the current folder

    @property
    def usable(self) -> bool:
        return self.stop.alive

    def _send(self, message: Any) -> None:
        assert self._child.stdin
        self._child.stdin.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
        self._child.stdin.flush()

    def ask(self, request: Any, timeout: float | None) -> Any:
        assert self._child.stdout
        self._log.seek(0)
        self._log.truncate()
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            _kill(self._child)

        watchdog = threading.Timer(min(timeout or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), expire)
        watchdog.daemon = True
        watchdog.start()
        try:
            self._send(request)
            raised, answer = pickle.load(self._child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self._child.wait()  # the watchdog still covers a worker that only closed its pipe
            failure: BackendCrashed
            if expired.is_set():
                failure = BackendTimedOut(f"no answer in {timeout:g} s{self._log_tail()}")
            else:
                failure = BackendCrashed(f"its process {_ending(self._child.returncode)}{self._log_tail()}")
            _kill(self._child)
            self.stop()
            raise failure from None
        except BaseException:  # Ctrl-C: the answer would arrive as the answer to the next call
            _kill(self._child)
            self.stop()
            raise
        finally:
            watchdog.cancel()
        if expired.is_set():  # it answered in the instant before it was killed
            self.stop()
        if raised:
            raise answer
        return answer

    def _log_tail(self) -> str:
        self._log.seek(0)
        # faulthandler's list of loaded modules is long, and would push the cause out.
        lines = (line for line in self._log if line.strip() and not line.startswith(b"Extension modules:"))
        text = b"".join(lines)[-_LOG_TAIL:].decode(errors="replace").rstrip()
        return f"; its output was:\n{text}" if text else ""


def _ending(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return (
        f"died of {signal.Signals(-status).name if -status in set(signal.Signals) else f'signal {-status}'}"
    )


def _kill(child: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)


def _stop(child: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
    """End of input asks the worker to leave, which lets a driver release its device."""
    assert child.stdin
    assert child.stdout
    with suppress(OSError):
        child.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        child.wait(timeout=3)
    _kill(child)
    child.wait()
    child.stdout.close()
    log.close()

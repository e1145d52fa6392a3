"""The two ways to start a process that serves calls: as a new Python, or as a fork of this one.

Either gets a session of its own, so that whatever it starts can be killed with it.
"""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import traceback
import warnings
from contextlib import suppress
from typing import IO

from harness.process.serve import serve

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_PR_SET_PDEATHSIG = 1

# The harness is loaded by its own path, since the folder around it may hold a numpy that another Python
# cannot use. The pipes leave the standard streams, so that a backend that prints or reads cannot garble them.
_BOOTSTRAP = """
import importlib.util, os, sys
home, *path = sys.argv[1:]
sys.argv[1:], sys.path[:] = [], path or sys.path
spec = importlib.util.spec_from_file_location("harness", home)
sys.modules["harness"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["harness"])
from harness.process.serve import serve
serve(os.dup(0), os.dup(1), portable=not path)
"""


def spawn(log: IO[bytes], python: str | None) -> subprocess.Popen[bytes]:
    """Starts `python` with its own packages, or else this Python with our import path."""
    path = [] if python else [os.path.abspath(entry) for entry in sys.path]  # noqa: PTH100 - also takes bytes
    flag = "-I" if python or sys.flags.isolated else "-P"
    return subprocess.Popen(
        [python or sys.executable, flag, "-c", _BOOTSTRAP, str(sys.modules["harness"].__file__), *path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=log,
        start_new_session=True,
    )


class Fork:
    """A copy of this process, which need not import anything again. It has the members of a `Popen`."""

    def __init__(self, log: IO[bytes]) -> None:
        (requests, to_child), (from_child, answers) = os.pipe(), os.pipe()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about threads: that of an earlier child may not have ended yet
            self.pid = os.fork()
        if not self.pid:
            try:
                os.close(to_child)
                os.close(from_child)
                _detach(log)
                serve(requests, answers, portable=False)
                os._exit(0)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        os.close(requests)
        os.close(answers)
        self.stdin, self.stdout = os.fdopen(to_child, "wb"), os.fdopen(from_child, "rb")
        self._status: int | None = None

    def poll(self) -> int | None:
        if self._status is None:
            ended, status = os.waitpid(self.pid, os.WNOHANG)
            if ended:
                self._status = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        return self._status


def _detach(log: IO[bytes]) -> None:
    os.setsid()
    with suppress(AttributeError):  # on Linux it dies with its parent, even where there is no shell
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    os.dup2(log.fileno(), 2)

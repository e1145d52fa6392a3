"""A child process that leaves nothing running behind it, and the log of what it prints."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from harness.process.launch import Fork

_SHOWN = 2000  # characters of its output
_KEPT = 1 << 16  # bytes, from which those are picked
_LARGEST_LOG = 1 << 24

# The watchdog's input ends when the parent does, however that dies. The child cannot watch for that itself:
# native code may hang while it holds Python's lock.
_WATCHDOG = 'read line; kill -9 -"$0"'
# Long stack traces, Python's or abseil's, would push the cause out. So would faulthandler's list of modules.
_OUTER_FRAMES = re.compile(
    r"((?:^ +(?:File \".*, line \d+ in |@ +0x).*\n){4})(?:^ +(?:File|@) .*\n)+", re.MULTILINE
)


class Child:
    """`start` starts the process in a session of its own, and is given the file for what it prints.

    With `echo`, that goes to our stderr too.
    """

    def __init__(
        self, start: Callable[[IO[bytes]], Fork | subprocess.Popen[bytes]], echo: bool = False
    ) -> None:
        self._owner, self._echo = os.getpid(), echo
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - `close` closes it
        self._earlier, self._echoed = b"", 0
        try:
            self._process = start(self._log)
        except OSError:
            self._log.close()
            raise
        self._watchdog = None
        with suppress(FileNotFoundError):  # no shell, as on Windows
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, str(self._process.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    @property
    def pipes(self) -> tuple[IO[bytes], IO[bytes]]:
        """Returns the pipes to and from a process that serves calls."""
        assert self._process.stdin
        assert self._process.stdout
        return self._process.stdin, self._process.stdout

    @property
    def is_ours(self) -> bool:
        """Tells whether this process started the child. A fork of this process did not."""
        return self._owner == os.getpid()

    @property
    def status(self) -> int | None:
        return self._process.poll()

    def exit_message(self) -> str:
        """Says how the process ended, as in "its process died of SIGABRT"."""
        status = self.status
        assert status is not None
        if status >= 0:
            return f"its process exited with status {status}"
        names = {number.value: number.name for number in signal.Signals}
        return f"its process died of {names.get(-status, f'signal {-status}')}"

    def whole_output(self) -> str:
        """Returns all that is kept of what it has printed since `forget_output`."""
        return (self._earlier + self._tail()).decode(errors="replace")

    def output(self) -> str:
        """Returns the end of what it has printed since `forget_output`."""
        text = _OUTER_FRAMES.sub(r"\1", self.whole_output())
        lines = (
            line for line in text.splitlines() if line.strip() and not line.startswith("Extension modules:")
        )
        text = "\n".join(lines)
        shown = text[-_SHOWN:]
        return shown if shown == text else shown.partition("\n")[2] or shown

    def forget_output(self) -> None:
        self._earlier, self._echoed = b"", 0
        if self._log.tell():  # the child shares this position
            self._log.seek(0)
            self._log.truncate(0)

    def collect_output(self) -> None:
        """Echoes new output if asked to. It cuts a long log, so that an endless loop cannot fill the disk."""
        if self._echo:
            new = os.pread(self._log.fileno(), max(0, self._log.tell() - self._echoed), self._echoed)
            self._echoed += len(new)
            with suppress(OSError):
                os.write(2, new)
        if self._log.tell() > _LARGEST_LOG:
            tail = self._tail()
            self.forget_output()
            self._earlier = tail

    def _tail(self) -> bytes:
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _KEPT))
        return self._log.read(_KEPT) or b""

    def kill(self) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self, patience: float) -> None:
        """Gives it that many seconds to exit by itself, and then kills it with all that it has started."""
        self._wait(patience)
        self.kill()
        if self._watchdog:
            self._watchdog.kill()
            self._watchdog.communicate()
        self._wait(patience)  # stuck in a driver, it may outlast even SIGKILL
        self._log.close()

    def _wait(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.status is None and time.monotonic() < deadline:
            time.sleep(0.002)

"""Runs a shell script on a device, through the system's ssh or adb client.

A client's exit status does not tell a failed script from a lost connection, and a login may print a
greeting. So the script's output lies between two marks, and the second holds its exit status.
"""

import os
import re
import secrets
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from harness.boards.remote.address import Address
from harness.errors import UsageError

SILENCE_SECONDS = 60.0  # a connection that moves no byte for so long is taken for lost
_GREETING_BYTES, _TAIL_BYTES = 1 << 16, 1 << 12
_NOISE = ("Warning: Permanently added", "* daemon ", "@@@", "debug", "**")
_HINTS = {
    "Permission denied (": "no password is asked for, so use an agent or --ssh-option IdentityFile=KEY",
    "Host key verification failed": "connect once with ssh, and check the key",
    "more than one device": "name one, as in adb://SERIAL",
    "only supports allocating a pty": "it needs Android 7 or later",
}


class ConnectionLost(UsageError):
    """The script's end was not seen, so it may or may not have run. The text has the client's words."""


class ScriptFailed(UsageError):
    """The script ran on the device, and failed. The text has its words."""


def text_of(address: Address, script: str, stdin: IO[bytes] | None = None) -> str:
    """Returns what a script with a short output printed."""
    with output_of(address, script, stdin) as output:
        return output.read(_GREETING_BYTES).decode(errors="replace")


@contextmanager
def output_of(
    address: Address,
    script: str,
    stdin: IO[bytes] | None = None,
    watch: Callable[[str], None] | None = None,
) -> Iterator[IO[bytes]]:
    """Gives a file with what the script printed. `watch` gets the latest line of it while it runs."""
    mark = f"tflite-harness-{secrets.token_hex(8)}"
    framed = f'echo {mark}; ({script}); echo " {mark} $?"'
    # The login shell need not be a POSIX one.
    command = [*address.client, f"exec sh -c {shlex.quote(framed)}"]
    with tempfile.TemporaryFile(buffering=0) as output, tempfile.TemporaryFile(buffering=0) as errors:
        answered = _run_client(command, stdin, output, errors, watch)
        start = re.search(rf"{mark}\n".encode(), os.pread(output.fileno(), _GREETING_BYTES, 0))
        tail = _tail(output)
        end = re.search(rf" {mark} (\d+)\n".encode(), tail)
        if not (start and end):
            silent = f"no answer for {SILENCE_SECONDS:g} s"
            raise ConnectionLost((_cause(errors) or "the connection was closed") if answered else silent)
        if int(end[1]):
            raise ScriptFailed(_cause(errors) or f"exit status {int(end[1])}")
        output.truncate(_size(output) - len(tail) + end.start())
        output.seek(start.end())
        yield output


def _run_client(
    command: list[str],
    stdin: IO[bytes] | None,
    output: IO[bytes],
    errors: IO[bytes],
    watch: Callable[[str], None] | None,
) -> bool:
    """Returns False if it fell silent. It has no terminal, so neither it nor a jump host can prompt."""
    try:
        client = subprocess.Popen(
            command,
            stdin=stdin or subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            env={**os.environ, "SSH_ASKPASS_REQUIRE": "never"},
            start_new_session=True,
        )
    except OSError as error:
        raise UsageError(f"cannot start {command[0]}: {error.strerror}") from None
    moved, since = 0, time.monotonic()
    try:
        while time.monotonic() - since < SILENCE_SECONDS:
            with suppress(subprocess.TimeoutExpired):
                client.wait(0.1)
            # The client shares the position in its input with us.
            now_moved = _size(output) + (os.lseek(stdin.fileno(), 0, os.SEEK_CUR) if stdin else 0)
            if now_moved != moved:
                moved, since = now_moved, time.monotonic()
                for line in _tail(output).decode(errors="replace").split("\n")[-3:-1] if watch else ():
                    assert watch
                    watch(line)
            if client.returncode is not None:
                return True
        return False
    finally:
        if client.poll() is None:
            os.killpg(client.pid, signal.SIGKILL)
            client.wait()


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _tail(file: IO[bytes]) -> bytes:
    return os.pread(file.fileno(), _TAIL_BYTES, max(0, _size(file) - _TAIL_BYTES))


def _cause(errors: IO[bytes]) -> str:
    lines = [line.strip() for line in _tail(errors).decode(errors="replace").splitlines()]
    cause = " ".join([line for line in lines if line and not line.startswith(_NOISE)][-4:])
    hint = next((hint for words, hint in _HINTS.items() if words in cause), None)
    return f"{cause.rstrip('.')}; {hint}" if hint else cause

"""Runs a program, such as a compiler, to its end. Whatever it starts dies with it."""

import subprocess
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from harness.process.child import Child

_POLL_SECONDS = 0.005


class Finished(NamedTuple):
    status: int | None  # negative for a signal, and None if it ran out of time
    how: str  # in words, as in "its process died of SIGABRT"
    output: str  # the last 64 KiB of what it printed, on either stream


def run_program(
    words: Sequence[str],
    timeout: float,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> Finished:
    """Runs it in `folder`, with no shell and no input. Raises OSError if it cannot be started."""
    child = Child(partial(_start, words, folder, environment))
    try:
        deadline = time.monotonic() + timeout
        while child.status is None and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            child.collect_output()
        status = child.status
        child.kill()
        how = f"no answer in {timeout:g} s" if status is None else child.exit_message()
        return Finished(status, how, child.whole_output())
    finally:
        child.kill()
        child.close(patience=3)


def _start(
    words: Sequence[str], folder: Path | None, environment: Mapping[str, str] | None, log: IO[bytes]
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        words,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )

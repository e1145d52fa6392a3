"""Catches what native code prints."""

from __future__ import annotations

import ctypes
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

STDOUT, STDERR = 1, 2


class NativeOutput:
    """Holds in `text` what was printed, once the block of `native_output` has ended in any way."""

    text = ""


@contextmanager
def native_output() -> Iterator[NativeOutput]:
    """Catches what this process and its children write to the standard output and the standard error.

    A worker's standard error is a log already. That is read in place, so that a crash does not take its own
    explanation along.
    """
    output = NativeOutput()
    with ExitStack() as stack:
        log = STDERR if _is_a_log(STDERR) else stack.enter_context(tempfile.TemporaryFile()).fileno()
        _flush_c_streams()
        start = os.fstat(log).st_size
        try:
            with _redirected(log):
                yield output
        finally:
            output.text = os.pread(log, max(0, os.fstat(log).st_size - start), start).decode(errors="replace")


def _is_a_log(stream: int) -> bool:
    """Tells a temporary file, which has no name and can be read, from one that others may write to."""
    status = os.fstat(stream)
    try:
        os.pread(stream, 1, 0)
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and not status.st_nlink


@contextmanager
def _redirected(log: int) -> Iterator[None]:
    saved = {stream: os.dup(stream) for stream in (STDOUT, STDERR)}
    try:
        for stream in saved:
            os.dup2(log, stream)
        yield
    finally:
        _flush_c_streams()
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)


def _flush_c_streams() -> None:
    if sys.platform != "win32":
        ctypes.CDLL(None).fflush(None)

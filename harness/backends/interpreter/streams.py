"""Catches what native code prints."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

STDOUT, STDERR = 1, 2


@contextmanager
def redirected(log: IO[bytes], *streams: int) -> Iterator[None]:
    _flush_c_streams()
    saved = {stream: os.dup(stream) for stream in streams}
    try:
        for stream in streams:
            os.dup2(log.fileno(), stream)
        yield
    finally:
        _flush_c_streams()
        for stream, copy in saved.items():
            os.dup2(copy, stream)
            os.close(copy)


def _flush_c_streams() -> None:
    if sys.platform != "win32":
        ctypes.CDLL(None).fflush(None)

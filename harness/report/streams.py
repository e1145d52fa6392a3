"""Standard streams that outlast a full disk, a closed pipe and a terminal that has hung up."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from harness.files import writing


class _TolerantFile(io.FileIO):
    """Drops what it cannot write, and keeps the error."""

    error: OSError | None = None

    def write(self, content: Any, /) -> int:
        try:
            return super().write(content)
        except OSError as error:
            self.error = error
            return len(content)


def tolerant(like: TextIO, descriptor: int) -> TextIO:
    """A text stream on this descriptor whose writes never raise. Closing it leaves the descriptor open."""
    buffer = io.BufferedWriter(_TolerantFile(descriptor, "w", closefd=False))
    return io.TextIOWrapper(buffer, like.encoding, "backslashreplace", line_buffering=True)


def tolerant_stderr() -> TextIO:
    """A stream that the caller has set up in place of stderr is left as it is."""
    return tolerant(sys.stderr, sys.stderr.fileno()) if _is_original(sys.stderr) else sys.stderr


def _is_original(stream: TextIO | None) -> bool:
    return stream is not None and stream in (sys.__stdout__, sys.__stderr__)


@contextmanager
def tolerant_standard_streams() -> Iterator[None]:
    """Lets the work go on and write its files, and only then raises UsageError if output was lost.

    A reader that stops early, such as head, has lost nothing that it wanted.
    """
    if not _is_original(sys.stdout):
        yield
        return
    sys.stdout.flush()
    output = tolerant(sys.stdout, sys.stdout.fileno())
    try:
        with redirect_stdout(output), redirect_stderr(tolerant_stderr()):
            yield
    except SystemExit:  # after --help
        _check_written(output)
        raise
    _check_written(output)


def _check_written(stream: Any) -> None:
    stream.flush()
    if (error := stream.buffer.raw.error) and not isinstance(error, BrokenPipeError):
        with writing("the standard output"):
            raise error

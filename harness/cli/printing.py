"""Prints text that may have come from a file or a backend, so that it cannot steer the terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from harness.report.stored.fields import visible


def print_text(text: str) -> None:
    """Neither a narrow encoding nor a reader that stops early, such as head, changes the exit status."""
    text, encoding = visible(text, kept="\n\t"), sys.stdout.encoding or "utf-8"
    with _to_any_reader():
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def print_bytes(content: bytes) -> None:
    """For a document that has made its own text safe."""
    with _to_any_reader():
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()


@contextmanager
def _to_any_reader() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too


def print_problem(text: str) -> None:
    print("tflite-harness:", visible(text, kept="\n\t"), file=sys.stderr)

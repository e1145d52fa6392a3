"""Prints text that may have come from a file or a backend, so that it cannot steer the terminal."""

import sys

from harness.report.streams import tolerant_stderr


def visible(text: str, kept: str = "") -> str:
    """Escapes the characters that would steer a terminal, reorder a line or fail to encode."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in kept else ascii(c)[1:-1] for c in text)


def print_text(text: str) -> None:
    """A narrow encoding does not change the exit status."""
    text, encoding = visible(text, kept="\n\t"), sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def print_bytes(content: bytes) -> None:
    """For a document that has made its own text safe."""
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def print_problem(text: str) -> None:
    """The exit status stays as it is even if stderr cannot be written."""
    print("tflite-harness:", visible(text, kept="\n\t"), file=tolerant_stderr(), flush=True)

"""Prints text that came from files."""

import os
import sys


def print_text(text: str) -> None:
    """Neither a narrow encoding nor a reader that stops early, such as head, changes the exit status."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails too

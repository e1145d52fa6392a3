"""Command lines that the harness prints for its users to run."""

import shlex
from collections.abc import Iterable


def command_line(words: Iterable[str], flags: Iterable[tuple[str, str]]) -> str:
    """`flags` are without their dashes."""
    line = ["tflite-harness", *words]
    for name, value in flags:
        line += [f"--{name}={value}"] if value.startswith("-") else [f"--{name}", value]
    return shlex.join(line)

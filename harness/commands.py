"""Command lines that the harness prints for its users to run."""

import shlex
from collections.abc import Iterable


def command_line(words: Iterable[str], flags: Iterable[tuple[str, str]]) -> str:
    """`flags` are without their dashes. One with an empty value is a switch."""
    line = ["tflite-harness", *words]
    for name, value in flags:
        line += [f"--{name}={value}"] if value.startswith("-") else filter(None, [f"--{name}", value])
    return shell_line(line)


def pytest_flags(flags: Iterable[tuple[str, str]]) -> list[str]:
    """The same `flags` as the words that pytest takes."""
    return [f"--harness-{name}={value}" if value else f"--harness-{name}" for name, value in flags]


def shell_line(words: Iterable[str]) -> str:
    """It is printable whatever the words hold, so it can be shown as it is, and pasted."""
    return " ".join(shlex.quote(word) if word.isprintable() else _escaped(word) for word in words)


def _escaped(word: str) -> str:
    """In the $'...' of bash and zsh, and as bytes, which mean the same in every locale."""
    return "$'" + "".join(c if c.isprintable() and c not in "\\'!" else _octal(c) for c in word) + "'"


def _octal(character: str) -> str:
    is_byte = "\udc80" <= character <= "\udcff"  # of a file name that is not UTF-8
    encoded = character.encode(errors="surrogateescape" if is_byte else "surrogatepass")
    return "".join(f"\\{byte:03o}" for byte in encoded)

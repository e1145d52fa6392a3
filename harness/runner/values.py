"""Turns the text of one option into its value, or raises UsageError."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.errors import UsageError
from harness.files import check_writable


def path_in(folder: Path, text: str) -> Path:
    # Unlike Path.expanduser, this leaves an unknown ~name as it is.
    return folder / os.path.expanduser(text)  # noqa: PTH111


def results_path(given: Mapping[str, Any], folder: Path) -> Path | None:
    if "json" not in given:
        return None
    check_writable(path := path_in(folder, given["json"]))
    return path


def seconds(text: Any, what: str = "the timeout") -> float:
    return above_zero(text, what, "seconds")


def above_zero(text: Any, what: str, unit: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not number > 0:
        raise UsageError(f"{what} must be a number of {unit} above 0, not {text!r}")
    return number


def key_and_text(text: str, what: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise UsageError(f"{what} is written KEY=VALUE, not {text!r}")
    return key, value


def backend_option(text: str) -> tuple[str, Any]:
    """The value is a number or true or false if it reads as one, and else text."""
    key, value = key_and_text(text, "a backend option")
    try:
        parsed = json.loads(value.lower())
    except ValueError:
        return key, value
    return key, parsed if isinstance(parsed, int | float) and math.isfinite(parsed) else value


def seed(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) <= 18):
        raise UsageError(f"the seed must be a whole number from 0 up, of at most 18 digits, not {text!r}")
    return int(text)

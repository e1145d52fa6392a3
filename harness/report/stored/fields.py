"""Checks of a JSON value. Each returns it fit to be shown, or raises Misfit."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from harness.report.printing import visible

Check: TypeAlias = Callable[[Any], Any]
_NOT_FINITE = ("nan", "inf", "-inf")
_LARGEST_INTEGER = 1 << 64
_OTHER_SPACES = re.compile("[\xa0\u2000-\u200a\u202f\u3000]")  # ordinary in prose, but not printable


class Misfit(Exception):
    def __init__(self, problem: str) -> None:
        self.problem, self.place = problem, ""

    def __str__(self) -> str:
        return f"{self.place.removeprefix('.')} {self.problem}"


def _not(wanted: str, value: Any) -> Misfit:
    shown = {dict: "an object", list: "a list", type(None): "null"}.get(type(value)) or ascii(value)[:40]
    return Misfit(f"should be {wanted}, but is {shown}")


def word(value: Any) -> str:
    """For a command line, and so left as it is: `shell_line` makes it fit to be shown."""
    if not isinstance(value, str):
        raise _not("text", value)
    return value


def text(value: Any) -> str:
    return visible(word(value))


def lines(value: Any) -> str:
    return visible(_OTHER_SPACES.sub(" ", word(value).replace("\r\n", "\n")), "\n\t")


def flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise _not("true or false", value)
    return value


def count(value: Any) -> int:
    if type(value) is not int or not 0 <= value < _LARGEST_INTEGER:
        raise _not("a whole number", value)
    return value


def number(value: Any) -> int | float | str:
    """One that is not finite stays text, as the files have it."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if (isinstance(value, int) and abs(value) <= _LARGEST_INTEGER) or value in _NOT_FINITE:
        return value
    raise _not("a number", value)


def anything(value: Any) -> Any:
    if isinstance(value, dict):
        return {visible(key): anything(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(anything, value))
    return visible(value) if isinstance(value, str) else number(value) if isinstance(value, float) else value


def one_of(*choices: str) -> Check:
    def check(value: Any) -> Any:
        if value not in choices:
            raise _not(f"one of {', '.join(choices)}", value)
        return value

    return check


def maybe(inner: Check) -> Check:
    return lambda value: None if value is None else inner(value)


def listed(inner: Check, *lengths: int) -> Check:
    def check(value: Any) -> list[Any]:
        if not isinstance(value, list):
            raise _not("a list", value)
        if lengths and len(value) not in lengths:
            raise Misfit(f"should have {' or '.join(map(str, lengths))} items, but has {len(value)}")
        found: list[Any] = []
        try:
            for each in value:
                found.append(inner(each))
        except Misfit as misfit:
            misfit.place = f"[{len(found)}]{misfit.place}"
            raise
        return found

    return check


def record(required: Mapping[str, Check], **optional: Check) -> Check:
    """An optional field may be null, and is then left out. So are fields that later releases add."""
    checks = {**required, **optional}

    def check(value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise _not("an object", value)
        found = {}
        try:
            for key, inner in checks.items():
                if (each := value.get(key)) is not None:
                    found[key] = inner(each)
                elif key in required:
                    if key not in value:
                        raise Misfit("is missing")
                    found[key] = inner(None)
        except Misfit as misfit:
            misfit.place = f".{visible(key)}{misfit.place}"
            raise
        return found

    return check


def by_name(inner: Check) -> Check:
    def check(value: Any) -> dict[str, Any]:
        found = record(dict.fromkeys(value if isinstance(value, dict) else (), inner))(value)
        return {visible(key): each for key, each in found.items()}

    return check

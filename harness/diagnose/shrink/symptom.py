"""What it means to fail in the same way."""

import math
import re
from typing import Any

from harness.runner.result import Element, Result

_CONVINCING = 8  # times the bound. A plain fault must not shrink into one that is open to argument
_UNRELATED = 1000  # an error this many times larger is another fault


def same_way(first: Result, other: Result) -> bool:
    if other.verdict != first.verdict or _gist(other) != _gist(first):
        return False
    if not _is_outside(first):
        return True
    share, new = first.bound_used or 0, other.bound_used or 0
    alike = any(_alike(first.worst[0], element) for element in other.worst)
    return alike and _is_as_plain(first, other) and new <= share * _UNRELATED


def as_badly(first: Result, other: Result) -> bool:
    """Tells whether the verdict is the same, and the error is about as far out of bounds or as large."""
    if other.verdict != first.verdict or not (_is_outside(first) and other.worst):
        return other.verdict == first.verdict
    error, new = (abs(float(r.worst[0]["got"]) - float(r.worst[0]["expected"])) for r in (first, other))
    return _is_as_plain(first, other) or new >= error / 2


def _is_as_plain(first: Result, other: Result) -> bool:
    return min(math.sqrt(first.bound_used or 0), _CONVINCING) <= (other.bound_used or 0)


def _is_outside(result: Result) -> bool:
    """Elements are outside the bound, unlike with a wrong shape or a bias."""
    return bool(result.worst) and (result.bound_used or 0) > 1


def _gist(result: Result) -> str:
    """The message without what depends on sizes and values. A crash keeps its signal."""
    line = result.message.partition("\n")[0].partition("; its output was")[0]
    if result.worst:
        return "" if _is_outside(result) else line.partition(":")[0]
    return re.sub(r"\[[^]]*]|\([^)]*\)|-?\d[\d.e+-]*", "", line)


def _alike(first: Element, other: Element) -> bool:
    """NaN and the infinities stay, unless an ordinary input gives the very same wrong answer."""
    if other["got"] == first["got"] and not _special(other["expected"]):
        return True
    return all(_special(first[key]) == _special(other[key]) for key in ("expected", "got"))


def _special(value: Any) -> str:
    return value.lstrip("-") if isinstance(value, str) else ""  # a result holds them as text

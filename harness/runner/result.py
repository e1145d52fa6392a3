"""The outcome of one case on one backend."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    NOT_JUDGED = "not_judged"  # it ran, but the check could not have failed
    KNOWN = "known"
    UNSUPPORTED = "unsupported"
    UNAVAILABLE = "unavailable"


WRONG = (Verdict.FAIL, Verdict.ERROR, Verdict.CRASH, Verdict.TIMEOUT)
JUDGED = (Verdict.PASS, *WRONG)
WITHIN_BOUNDS = (Verdict.PASS, Verdict.NOT_JUDGED)
LARGEST_SHARE = 1e9  # of a bound. It stands for infinity too, which JSON lacks


@dataclass(frozen=True)
class Result:
    """Holds only what JSON can. docs/results.md describes each field."""

    case: str
    backend: str
    op: str
    dtype: str
    profile: str
    verdict: str
    hash: str | None = None
    message: str = ""
    bound_used: float | None = None
    worst: list[dict[str, Any]] = field(default_factory=list)
    observed: str | None = None  # these two only if the verdict is `known`
    reason: str | None = None
    ranks: list[int] | None = None  # these four whenever the model was built
    elements: int | None = None
    ops: list[str] | None = None
    broadcast: bool | None = None
    plot: dict[str, Any] | None = None

    @property
    def actual(self) -> str:
        """The verdict as it would be without a known-failures file."""
        return self.observed or self.verdict


@dataclass(frozen=True)
class BackendInfo:
    name: str
    profile: str = "standard"
    options: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    unavailable: str | None = None  # why it cannot run here
    flags: list[list[str]] | None = None  # the names and values of the options that choose it in `run`


def is_users(case: str) -> bool:
    """Whether a name or a pattern is for cases of `check_op`, which are known only once they run."""
    return "::" in case

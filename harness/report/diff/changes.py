"""What became of one case."""

from enum import Enum
from typing import NamedTuple

from harness.runner.result import WRONG, Result, Verdict

# An error is clearly worse when it grows by both: rounding in another order moves small shares a lot, and
# large ones a little.
FACTOR, STEP = 2.0, 0.25


class Kind(Enum):
    """In the order of printing. The first three are regressions."""

    NEW_FAILURE = "new failures"
    SUPPORT_LOST = "support lost"
    LESS_ACCURATE = "accuracy clearly worse"
    EXCUSED = "worse, but listed as known"
    OTHER_BOUND = "a larger share of a bound that may have changed"
    PERHAPS_LOST = "errors of an incomplete run, which may be outputs that did not come back"
    FIXED = "fixed"
    SUPPORT_GAINED = "support gained"
    MORE_ACCURATE = "accuracy clearly better"
    DECLINED = "no longer wrong, as it is now unsupported"
    FAILS_OTHERWISE = "still wrong, in another way"
    OTHER_PROFILE = "not compared, as the profile changed"
    OTHER_TEST = "not compared, as the hash of the model and inputs changed"
    NOT_RUN = "not compared, as the backend is now unavailable"
    VANISHED = "vanished"
    ADDED_WRONG = "wrong, with no earlier result"
    ADDED = "added"


REGRESSIONS = (Kind.NEW_FAILURE, Kind.SUPPORT_LOST, Kind.LESS_ACCURATE)
NOT_COMPARED = (
    Kind.OTHER_PROFILE,
    Kind.OTHER_TEST,
    Kind.NOT_RUN,
    Kind.VANISHED,
    Kind.ADDED_WRONG,
    Kind.ADDED,
)


class Change(NamedTuple):
    kind: Kind
    old: Result | None
    new: Result | None


def ran(result: Result | None) -> bool:
    return result is not None and result.actual != Verdict.UNAVAILABLE


def kind_of(old: Result | None, new: Result | None, same_bounds: bool, complete: bool) -> Kind | None:
    """None if nothing changed that matters. `complete` is about the new run."""
    if old is None or not ran(old):
        return (
            None if new is None or not ran(new) else Kind.ADDED_WRONG if new.verdict in WRONG else Kind.ADDED
        )
    if new is None or not ran(new):
        return Kind.NOT_RUN if new else Kind.VANISHED
    if old.profile != new.profile:
        return Kind.OTHER_PROFILE
    if old.hash != new.hash:
        return Kind.OTHER_TEST
    kind = _accuracy(old, new) if old.actual == new.actual else _verdicts(old.actual, new.actual)
    if kind is Kind.LESS_ACCURATE and not same_bounds:
        return Kind.OTHER_BOUND
    if kind is Kind.NEW_FAILURE and new.verdict == Verdict.ERROR and not complete:
        return Kind.PERHAPS_LOST
    return Kind.EXCUSED if kind in REGRESSIONS and new.verdict == Verdict.KNOWN else kind


def _verdicts(old: str, new: str) -> Kind:
    if old == Verdict.PASS:
        return Kind.SUPPORT_LOST if new == Verdict.UNSUPPORTED else Kind.NEW_FAILURE
    if old == Verdict.UNSUPPORTED:
        return Kind.SUPPORT_GAINED if new == Verdict.PASS else Kind.NEW_FAILURE
    if new == Verdict.PASS:
        return Kind.FIXED
    return Kind.DECLINED if new == Verdict.UNSUPPORTED else Kind.FAILS_OTHERWISE


def _accuracy(old: Result, new: Result) -> Kind | None:
    """Wrong outputs are often leftovers in memory, so their size says little from one run to the next."""
    if old.bound_used is None or new.bound_used is None:
        return None
    low, high = sorted((old.bound_used, new.bound_used))
    if high <= FACTOR * low or high - low <= STEP:
        return None
    if new.actual != Verdict.PASS:
        return Kind.FAILS_OTHERWISE
    return Kind.LESS_ACCURATE if high == new.bound_used else Kind.MORE_ACCURATE

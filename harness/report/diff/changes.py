"""What became of one case."""

from dataclasses import replace
from enum import Enum
from typing import NamedTuple

from harness.runner.allowance import FACTOR, allowance
from harness.runner.result import NOT_ASKED, WRONG, Exactness, Result, Verdict

# An error within the bound is clearly worse when it grows by FACTOR and by this: rounding in another order
# moves small shares a lot, and large ones a little.
STEP = 0.25


class Kind(Enum):
    """In the order of printing. The first four are regressions."""

    NEW_FAILURE = "new failures"
    SUPPORT_LOST = "support lost"
    LESS_ACCURATE = "accuracy clearly worse"
    MORE_WRONG = "wrong before, and clearly worse now"
    EXCUSED = "worse, but listed as known"
    OTHER_BOUND = "a larger share of a bound that may have changed"
    PERHAPS_MORE_WRONG = "wrong before, and by more now, but the data or the bound may have changed"
    PERHAPS_LOST = "errors of an incomplete run, which may be outputs that did not come back"
    FIXED = "fixed"
    SUPPORT_GAINED = "support gained"
    MORE_ACCURATE = "accuracy clearly better"
    DECLINED = "no longer wrong, as it is now unsupported"
    FAILS_OTHERWISE = "still wrong, in another way"
    OTHER_PROFILE = "not compared, as the profile changed"
    OTHER_MODE = "not compared, as --bit-exact or its rounding changed"
    NOT_RUN = "not compared, as the backend is now unavailable"
    NOT_JUDGED = "not compared, as the new run did not judge it"
    VANISHED = "vanished"
    ADDED_WRONG = "wrong, with no earlier result"
    ADDED = "added"


REGRESSIONS = (Kind.NEW_FAILURE, Kind.SUPPORT_LOST, Kind.LESS_ACCURATE, Kind.MORE_WRONG)
NOT_COMPARED = (
    Kind.OTHER_PROFILE,
    Kind.OTHER_MODE,
    Kind.NOT_RUN,
    Kind.NOT_JUDGED,
    Kind.VANISHED,
    Kind.ADDED_WRONG,
    Kind.ADDED,
)


class Change(NamedTuple):
    kind: Kind
    old: Result | None
    new: Result | None


def ran(result: Result | None) -> bool:
    return result is not None and result.actual not in (
        Verdict.UNAVAILABLE,
        Verdict.NOT_JUDGED,
        Verdict.COMPILED,
        *NOT_ASKED,
    )


def kind_of(old: Result | None, new: Result | None, same_bounds: bool, complete: bool) -> Kind | None:
    """None if nothing changed that matters. `complete` is about the new run."""
    if old is None or not ran(old):
        return (
            None if new is None or not ran(new) else Kind.ADDED_WRONG if new.verdict in WRONG else Kind.ADDED
        )
    if new is None:
        return Kind.VANISHED
    if not ran(new):
        return Kind.NOT_RUN if new.verdict == Verdict.UNAVAILABLE else Kind.NOT_JUDGED
    if old.profile != new.profile:
        return Kind.OTHER_PROFILE
    if old.exactness == Exactness.DIFFERS and new.actual in WRONG and new.exactness != Exactness.DIFFERS:
        return Kind.MORE_WRONG  # it was within the bound
    if old.bit_exact != new.bit_exact and Exactness.DIFFERS in (old.exactness, new.exactness):
        return Kind.OTHER_MODE
    if old.exactness == new.exactness == Exactness.DIFFERS:
        return None
    if Verdict.DECLINED in (old.actual, new.actual):
        return kind_of(_as_unsupported(old), _as_unsupported(new), same_bounds, complete)
    if old.actual in WRONG and new.actual in WRONG:
        return _still_wrong(old, new, same_bounds)
    if old.actual == new.actual and old.hash != new.hash:
        return None  # other data gives other errors, so only the verdicts are compared
    kind = _accuracy(old, new) if old.actual == new.actual else _verdicts(old.actual, new.actual)
    if kind is Kind.LESS_ACCURATE and not same_bounds:
        return Kind.OTHER_BOUND
    if kind is Kind.NEW_FAILURE and new.verdict == Verdict.ERROR and not complete:
        return Kind.PERHAPS_LOST
    return Kind.EXCUSED if kind in REGRESSIONS and new.verdict == Verdict.KNOWN else kind


def _as_unsupported(result: Result) -> Result:
    """The backend did the same, whether or not the run had a support file."""
    if result.actual != Verdict.DECLINED:
        return result
    name = Verdict.UNSUPPORTED.value
    return replace(result, observed=name) if result.observed else replace(result, verdict=name)


def _still_wrong(old: Result, new: Result, same_bounds: bool) -> Kind | None:
    """An error that has grown is a regression even if it is listed, since its entry may set no limit."""
    if old.actual != new.actual or (old.bound_used is None) != (new.bound_used is None):
        no_longer_excused = old.verdict == Verdict.KNOWN and new.verdict != Verdict.KNOWN
        return Kind.MORE_WRONG if no_longer_excused else Kind.FAILS_OTHERWISE
    if not allowance(old).admits(new):
        return Kind.MORE_WRONG if same_bounds and old.hash == new.hash else Kind.PERHAPS_MORE_WRONG
    return None if allowance(new).admits(old) or old.hash != new.hash else Kind.FAILS_OTHERWISE


def _verdicts(old: str, new: str) -> Kind:
    if old == Verdict.PASS:
        return Kind.SUPPORT_LOST if new == Verdict.UNSUPPORTED else Kind.NEW_FAILURE
    if old == Verdict.UNSUPPORTED:
        return Kind.SUPPORT_GAINED if new == Verdict.PASS else Kind.NEW_FAILURE
    return Kind.FIXED if new == Verdict.PASS else Kind.DECLINED


def _accuracy(old: Result, new: Result) -> Kind | None:
    if old.bound_used is None or new.bound_used is None:
        return None
    low, high = sorted((old.bound_used, new.bound_used))
    if high <= FACTOR * low or high - low <= STEP:
        return None
    return Kind.LESS_ACCURATE if high == new.bound_used else Kind.MORE_ACCURATE

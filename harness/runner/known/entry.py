"""An entry of a known-failures file, and what it does to a result."""

import fnmatch
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.cases.depth import without_seed
from harness.ops import OPERATORS
from harness.runner.matching import PatternIndex
from harness.runner.result import WRONG, Exactness, Result, Verdict

LISTABLE = (*WRONG, Verdict.UNSUPPORTED)
_CAUSE = re.compile(r"(?P<op>[^-]+)(-[^-]+)?-fuzz_((alone|in_a_graph)([-*].*)?|with_.+|\*.*)")


@dataclass(frozen=True)
class Entry:
    """An empty tuple sets no limit."""

    file: str  # as the user named it
    number: int
    cases: tuple[str, ...]
    reason: str
    verdict: tuple[str, ...] = ()
    max_bound_used: float | None = None
    backends: tuple[str, ...] = ()
    profiles: tuple[str, ...] = ()
    varies: bool = False  # with the processor or a version, so a pass does not make it stale
    max_mean_error: float | None = None
    backend_versions: tuple[tuple[str, str], ...] = ()  # patterns for some of its `versions()`
    bit_exact: tuple[str, ...] = ()  # the roundings; if set, it is only for results that are not bit-exact

    def __str__(self) -> str:
        return f"{self.file}, entry {self.number}"

    @cached_property
    def _index(self) -> PatternIndex:
        return PatternIndex(self.cases)

    def lists(self, case: str) -> bool:
        return bool(patterns_for(case, self._index))

    def is_for(self, backend: str, profile: str) -> bool:
        return _among(backend, self.backends) and _among(profile, self.profiles)

    def objection(self, result: Result) -> str | None:
        """Why this entry does not excuse the result of a case that it lists."""
        declined = result.verdict == Verdict.DECLINED and Verdict.UNSUPPORTED in self.verdict
        for value, allowed in (
            (result.backend, self.backends),
            (result.profile, self.profiles),
            (Verdict.UNSUPPORTED if declined else result.verdict, self.verdict),
        ):
            if not _among(value, allowed):
                return f"only for {' or '.join(allowed)}"
        differs = result.exactness == Exactness.DIFFERS
        if self.bit_exact and not (differs and result.bit_exact in self.bit_exact):
            roundings = " or ".join(self.bit_exact)
            return f"only for results within the bound that are not bit-exact with {roundings} rounding"
        if differs and (self.max_bound_used or self.max_mean_error):
            return "only for errors that the ordinary bound denies; this one needs an entry with bit_exact"
        for size, most, words in (
            (result.bound_used, self.max_bound_used, "errors up to {:g} times the bound"),
            (result.mean_error, self.max_mean_error, "a mean error up to {:g}"),
        ):
            if most is not None and (size is None or size > most):
                reached = "" if size is None else f", and this one reaches {size:.4g}"
                return f"only for {words.format(most)}{reached}"
        return None


def patterns_for(case: str, index: PatternIndex) -> set[str]:
    """A name also stands for that case with other random data."""
    return {pattern for name in {case, without_seed(case)} for pattern in index.matching(name)}


def names_a_cause(pattern: str) -> bool:
    """Tells whether the pattern is for the names that `fuzz` gives to faults, as `MUL-qint8-fuzz_alone`."""
    found = _CAUSE.fullmatch(pattern)
    return bool(found and fnmatch.filter(OPERATORS, found["op"]))


class EntryIndex:
    """Finds the entries that list a case, however many there are."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._places: dict[str, list[int]] = {}
        for place, entry in enumerate(entries):
            for pattern in entry.cases:
                self._places.setdefault(pattern, []).append(place)
        self._index = PatternIndex(self._places)

    def listing(self, case: str) -> list[Entry]:
        places = {place for pattern in patterns_for(case, self._index) for place in self._places[pattern]}
        return [self._entries[place] for place in sorted(places)]


def _among(name: str, names: Sequence[str]) -> bool:
    return not names or name.casefold() in (each.casefold() for each in names)


def for_versions(entries: Iterable[Entry], versions: Mapping[str, str]) -> list[Entry]:
    """Leaves out the entries that are for another device or release than the one that a backend reports."""
    return [entry for entry in entries if not unmatched_versions(entry.backend_versions, versions)]


def unmatched_versions(patterns: Iterable[tuple[str, str]], versions: Mapping[str, str]) -> dict[str, str]:
    """Returns those of a file's `backend_versions` that a backend's `versions` lack or do not match."""
    return {
        name: text
        for name, text in patterns
        if name not in versions or not fnmatch.fnmatchcase(versions[name], text)
    }


def widest_bound(entries: Iterable[Entry], backend: str, profile: str) -> float | None:
    bounds = (entry.max_bound_used for entry in entries if entry.is_for(backend, profile))
    return max(filter(None, bounds), default=None)


def excused(result: Result, entries: Iterable[Entry]) -> Result:
    """`entries` list the result's case. The first that fits makes it `known`; if none does, it says why."""
    if result.verdict not in LISTABLE:
        return result
    notes = []
    for entry in entries:
        objection = entry.objection(result)
        if objection is None:
            return replace(result, verdict=Verdict.KNOWN.value, observed=result.verdict, reason=entry.reason)
        notes.append(f"{entry} lists this case, but {objection}")
    return replace(result, message="\n".join([result.message, *notes])) if result.verdict in WRONG else result

"""Finds the patterns that a run shows to be no longer needed."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from harness.cases.depth import seed_in
from harness.runner.known.entry import Entry, names_a_cause, patterns_for
from harness.runner.matching import PatternIndex
from harness.runner.result import NOT_ASKED, WRONG, Result, Verdict, is_users

_Outcomes = Mapping[str, str]  # one backend's verdicts by case, as they would be without any entry


@dataclass(frozen=True)
class Stale:
    file: str
    entry: int
    pattern: str
    cause: str

    def __str__(self) -> str:
        return f"{self.file}, entry {self.entry}: {self.pattern!r} {self.cause}"


def find_stale(entries: Sequence[Entry], results: Sequence[Result], suite: Sequence[str]) -> list[Stale]:
    """`suite` names every case that exists. What did not run is never held against a pattern."""
    runs = {roundings: _runs(results, roundings) for roundings in {entry.bit_exact for entry in entries}}
    names = sorted({*suite, *(result.case for result in results)})
    matched: dict[str, list[str]] = {pattern: [] for entry in entries for pattern in entry.cases}
    index = PatternIndex(matched)
    for name in names:
        for pattern in patterns_for(name, index):
            matched[pattern].append(name)
    found: list[Stale] = []
    for entry in entries:
        own = {run[0]: outcomes for run, outcomes in runs[entry.bit_exact].items() if entry.is_for(*run)}
        for pattern in entry.cases if own else ():
            causes = _causes(entry, pattern, own, matched[pattern], names)
            found += (Stale(entry.file, entry.number, pattern, why) for why in causes)
    return found


def _runs(results: Sequence[Result], roundings: Sequence[str]) -> dict[tuple[str, str], _Outcomes]:
    """By backend and profile. An entry for some `roundings` learns only from a run with one of them."""
    runs: dict[tuple[str, str], dict[str, str]] = {}
    for result in results:
        if roundings and (result.bit_exact not in roundings or result.reference_verdict == Verdict.TIMEOUT):
            continue  # it was not held to those bits
        outcomes = runs.setdefault((result.backend, result.profile), {})
        if outcomes.get(result.case, Verdict.PASS) == Verdict.PASS:  # with --dist each, on every worker
            outcomes[result.case] = result.actual
    return dict(runs)


def _causes(
    entry: Entry, pattern: str, runs: Mapping[str, _Outcomes], cases: Sequence[str], names: Sequence[str]
) -> Iterator[str]:
    """`cases` are those of the `names` that the pattern matches."""
    if seed_in(pattern) is not None and not cases:
        return  # another run has that seed
    if is_users(pattern) and (glob.has_magic(pattern) or not cases):
        return  # it may match tests that this run did not collect
    if names_a_cause(pattern) and not cases:
        return  # only `fuzz` gives such names
    if not cases:
        nearest = get_close_matches(pattern, names, n=1, cutoff=0.8)
        yield "matches no case" + "".join(f"; did you mean {name}?" for name in nearest)
        return
    cured = [backend for backend, outcomes in runs.items() if _is_cured(entry, cases, outcomes)]
    # An entry that names no backend is needed as long as one backend needs it.
    if cured and not entry.varies and (entry.backends or len(cured) == len(runs)):
        passes = all(runs[backend][case] == Verdict.PASS for backend in cured for case in cases)
        yield f"{'now passes' if passes else 'no longer fails'} on {', '.join(sorted(cured))}"


def _is_cured(entry: Entry, cases: Sequence[str], outcomes: _Outcomes) -> bool:
    verdicts = {outcomes.get(case, Verdict.UNAVAILABLE) for case in cases}
    if verdicts & {Verdict.UNAVAILABLE, Verdict.COMPILED, *NOT_ASKED, *WRONG, *entry.verdict}:
        return False
    # A broad pattern may take in declined cases too. They keep it alive only if it has nothing else.
    return Verdict.PASS in verdicts or bool(entry.verdict or entry.max_bound_used or entry.max_mean_error)

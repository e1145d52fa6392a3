"""Decides whether a backend's results can amount to a pass. Every command that judges cases asks here."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from harness.errors import cause_in
from harness.runner.result import FAILED_TO_START, LOST, NOT_ASKED, WRONG, Result, Verdict
from harness.runner.wording import counted


class Shortfall(NamedTuple):
    """Something that a run did not find out about a backend."""

    text: str
    allowed: bool = False  # the run may pass all the same, if it judged another backend


def by_backend(results: Iterable[Result]) -> dict[str, list[Result]]:
    """The results of each backend, in the order of their names."""
    found: dict[str, list[Result]] = {}
    for result in results:
        found.setdefault(result.backend, []).append(result)
    return dict(sorted(found.items()))


def is_judged(results: Sequence[Result]) -> bool:
    """Whether the results of one backend say anything about what it computes.

    A pass on empty tensors does not, unless the user chose only cases with empty tensors.
    """
    only_empty = not any(result.elements for result in results)
    return any(
        result.actual in WRONG or (result.actual == Verdict.PASS and (only_empty or result.elements != 0))
        for result in results
    )


def shortfalls(results: Sequence[Result], by_default: bool = False) -> Iterator[Shortfall]:
    """What the results of one backend leave open. `by_default` says that the user did not name it."""
    unjudged = [result for result in results if result.verdict == Verdict.NOT_JUDGED]
    unrun = [result for result in results if result.verdict == Verdict.UNAVAILABLE]
    compiled = sum(result.verdict == Verdict.COMPILED for result in results)
    if compiled:
        yield Shortfall(f"compiled {counted(compiled, 'case')}, but had no device to run on")
    if unjudged:
        example = f"{unjudged[0].case}: {cause_in(unjudged[0].message)}"
        yield Shortfall(f"was not judged in {counted(len(unjudged), 'case')}, such as {example}")
    if unrun:
        reason, cases = unrun[0].message, counted(len(unrun), "case")
        if len(unrun) < len(results) or any(result.message.startswith(LOST) for result in unrun):
            yield Shortfall(f"was lost on the way, so {cases} did not run: {reason}")
        else:  # a backend may say that this machine lacks its device, but one that was named must not break
            allowed = by_default or not reason.startswith(FAILED_TO_START)
            yield Shortfall(f"is unavailable, so {cases} did not run: {reason}", allowed)
    if results and not (unjudged or unrun or compiled or is_judged(results)):
        asked = [result for result in results if result.verdict not in NOT_ASKED]
        declined = [result for result in asked if result.verdict != Verdict.PASS]
        what = "declined every case" if len(declined) == len(asked) else "took only empty tensors"
        example = (declined or [result for result in results if result.verdict in NOT_ASKED])[0].message
        yield Shortfall(
            f"{what if asked else 'got no case'}, so nothing was judged. For example: {example}", by_default
        )

"""What `diff` prints."""

from collections.abc import Iterator

from harness.report.diff.changes import REGRESSIONS, Change, Kind
from harness.report.diff.runs import Difference, Pair
from harness.report.rerun import flags_of, rerun_command
from harness.runner.result import WRONG, Result, Verdict
from harness.runner.wording import counted, first_line, share_text

_MOST_REGRESSIONS, _MOST_OTHERS = 50, 10
_BY_SIZE = (
    *(Kind.LESS_ACCURATE, Kind.MORE_ACCURATE, Kind.OTHER_BOUND),
    *(Kind.MORE_WRONG, Kind.PERHAPS_MORE_WRONG, Kind.FAILS_OTHERWISE),
)


def as_text(difference: Difference, everything: bool) -> str:
    blocks = [
        "\n".join(_block(pair, kind, changes, everything))
        for kind in Kind
        for pair in difference.pairs
        if (changes := [change for change in pair.changes if change.kind is kind])
    ]
    return "\n\n".join([*blocks, "\n".join([*map(str, difference.notes), _conclusion(difference)])])


def _block(pair: Pair, kind: Kind, changes: list[Change], everything: bool) -> Iterator[str]:
    regression = kind in REGRESSIONS
    yield f"{'REGRESSION ' if regression else ''}{pair.label}: {kind.value} ({len(changes):,})"
    changes.sort(key=lambda change: not (change.new and change.new.verdict in WRONG))
    shown = changes if everything else changes[: _MOST_REGRESSIONS if regression else _MOST_OTHERS]
    yield from map(_line, shown)
    if len(shown) < len(changes):
        yield f"  and {len(changes) - len(shown):,} more, which --all lists"
    if regression and pair.new and (first := changes[0].new):
        yield f"  rerun: {rerun_command(first, flags_of(pair.new.info, first.profile))}"


def _line(change: Change) -> str:
    results = [result for result in (change.old, change.new) if result]
    states = " -> ".join(_state(result, change.kind) for result in results)
    cause = first_line(change.new.message, 100) if change.new and change.kind in REGRESSIONS else ""
    if len({result.hash for result in results} - {None}) > 1:
        states += " (with other data)"
    line = f"  {results[0].case}: {'' if change.new else 'was '}{states}"
    return f"{line}: {cause}" if cause else line


def _state(result: Result, kind: Kind) -> str:
    words = (
        f"known {result.actual}" if result.verdict == Verdict.KNOWN and result.observed else result.verdict
    )
    if kind is Kind.OTHER_PROFILE:
        return f"{words} under {result.profile}"
    if kind in _BY_SIZE and result.bound_used is not None:
        mean = f" (mean error {result.mean_error:.3g})" if result.mean_error else ""
        return f"{words} at {share_text(result.bound_used)} of the bound{mean}"
    return words


def _conclusion(difference: Difference) -> str:
    if not difference.compared:
        return "Nothing could be compared, so this is not a pass"
    among = f"among {counted(difference.compared, 'result')} compared"
    if difference.regressions:
        return f"{counted(difference.regressions, 'regression')} {among}"
    if difference.status:
        return f"Not everything could be compared, so this is not a pass; nothing is worse {among}"
    return f"No regression {among}"

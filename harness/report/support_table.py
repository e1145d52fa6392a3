"""The table of what a backend supports: from its support file, or else inferred from its results."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from harness.errors import UsageError
from harness.report.printing import visible
from harness.report.stored.merging import Column
from harness.report.table import Grid
from harness.runner.features import features_of
from harness.runner.result import WRONG, Result, Verdict
from harness.runner.support.inference import is_refused
from harness.runner.support.limits import EVERY_OPERATOR, Entry, Support
from harness.runner.support.reading import read_support
from harness.runner.wording import counted


class SupportTable(NamedTuple):
    lines: list[str]  # say where it comes from, and what holds for every row
    grid: Grid


def support_table(column: Column) -> SupportTable | None:
    """There is none for a backend that has no support file and declined nothing."""
    support, source = _declared(column), "From its support file."
    if support is None or not support.entries:
        if not any(map(is_refused, column.results)):
            return None
        inferred = column.inferred_support
        support, source = inferred.within(support), "Inferred from the cases that it took and declined."
    if not support.entries:
        return None
    lines = [source]
    if common := [
        *(["types " + _types(support.common)] if support.common.types else []),
        *support.common.conditions(),
    ]:
        lines.append(f"For every operator: {'; '.join(common)}.")
    if support.excepted:
        left = sum(support.excepts(result.case) for result in column.results)
        lines.append(f"It leaves out {counted(left, 'case')} by name, which no limit describes.")
    counts = _counts(support, column.results)
    rows = [
        [
            ", ".join("every operator" if op == EVERY_OPERATOR else visible(op) for op in entry.ops),
            _types(entry),
            visible("; ".join(entry.conditions())),
            *(f"{counts[entry, is_wrong]:,}" for is_wrong in (False, True)),
        ]
        for entry in support.entries
    ]
    return SupportTable(lines, Grid(["operators", "types", "limits", "pass", "wrong"], rows, 3))


def _declared(column: Column) -> Support | None:
    try:
        return read_support(column.info.support, "") if column.info.support else None
    except UsageError:  # a later release has written it, so the results must speak for themselves
        return None


def _types(entry: Entry) -> str:
    return ", ".join(map(str, entry.types)) or "any"


def _counts(support: Support, results: Sequence[Result]) -> Counter[tuple[Entry, bool]]:
    """Counts the right and the wrong cases of each entry. A graph counts only for its own operator."""
    counts: Counter[tuple[Entry, bool]] = Counter()
    for result in results:
        if result.actual == Verdict.PASS or result.actual in WRONG:
            nodes = [features_of(text) for text in result.nodes or ()]
            own = [node for node in nodes if node.op == result.op or "." in node.op]
            counts.update(
                {
                    (entry, result.actual in WRONG)
                    for node in own
                    for entry in support.entries_for(node.op)
                    if not any(entry.objections(node, result.tags or ()))
                }
            )
    return counts

"""Sorts the cases that a backend declined by what they share."""

from collections.abc import Sequence

from harness.report.grouping.group import Declined
from harness.runner.result import Result, Verdict


def group_declined(results: Sequence[Result]) -> list[Declined]:
    """Every `unsupported` result is in exactly one group. The largest comes first."""
    by_op: dict[str, list[Result]] = {}
    for result in results:
        if result.verdict == Verdict.UNSUPPORTED:
            by_op.setdefault(result.op, []).append(result)
    return sorted(
        (Declined(op, op, own) for op, own in by_op.items()), key=lambda g: (-len(g.members), g.title)
    )

"""Sorts the cases that a backend declined by what they share."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.report.grouping.group import Declined
from harness.runner.features import TAGS, Features, Value, features_of
from harness.runner.result import Result, Verdict
from harness.runner.support.limits import Entry, Support, shown
from harness.runner.wording import few, first_line

_MOST_NUMBERS = 3  # more are given as a range


class _Reason(NamedTuple):
    op: str  # empty if it holds for every operator
    feature: str = ""  # whose values the title lists
    words: str = ""
    is_range: bool = False  # no value between two declined ones is taken


def group_declined(results: Sequence[Result], support: Support) -> list[Declined]:
    """`support` is inferred from these results. Every `unsupported` one is in exactly one group."""
    found: dict[_Reason, tuple[list[Result], set[Value]]] = {}
    for result in results:
        if result.verdict == Verdict.UNSUPPORTED:
            reason, value = _reason(result, support)
            members, values = found.setdefault(reason, ([], set()))
            members.append(result)
            values.update(() if value is None else [value])
    groups = [Declined(_title(reason, values), reason.op, own) for reason, (own, values) in found.items()]
    return sorted(groups, key=lambda group: (-len(group.members), group.title))


def _reason(result: Result, support: Support) -> tuple[_Reason, Value | None]:
    """An operator that is never taken goes first, since no other change would get the case taken."""
    nodes, tags = [features_of(text) for text in result.nodes or ()], result.tags or ()
    for node in sorted(nodes, key=lambda node: node.op != result.op):
        if not support.entries_for(node.op):
            return _Reason(node.op, words=", in every case"), None
    for node in nodes:
        if common := _objections(support.common, node, tags, ""):
            return common[0]
    for node in nodes:
        each = [_objections(entry, node, tags, node.op) for entry in support.entries_for(node.op)]
        if all(each):
            # An entry for the node's type tells more than one for another type.
            return min(each, key=lambda own: (own[0][0].feature == "type", len(own)))[0]
    where = " in a graph with other nodes" if len(nodes) > 1 else ""
    return _Reason(result.op, words=f"{where}: {first_line(result.message)}".removesuffix(": ")), None


def _objections(
    entry: Entry, node: Features, tags: Sequence[str], op: str
) -> list[tuple[_Reason, Value | None]]:
    broken = [each for each in entry.limits if not each.admits(node.values.get(each.feature))]
    return [
        *(
            (
                _Reason(op, each.feature, is_range=(each.low is None) != (each.high is None)),
                node.values[each.feature],
            )
            for each in sorted(broken, key=lambda each: each.feature != "type")
        ),
        *((_Reason(op, words=f" with {TAGS[tag]}"), None) for tag in tags if tag in entry.without),
    ]


def _title(reason: _Reason, values: set[Value]) -> str:
    subject = reason.op or "Any operator"
    if not reason.feature:
        return subject + reason.words
    numbers = sorted(value for value in values if not isinstance(value, str | bool))
    if reason.is_range and len(numbers) > _MOST_NUMBERS:
        return f"{subject} with {reason.feature} {numbers[0]} to {numbers[-1]}"
    words = sorted(map(shown, values))
    listed = few(list(map(shown, numbers)) or words, 8)
    return (
        f"{subject} in {listed}" if reason.feature == "type" else f"{subject} with {reason.feature} {listed}"
    )

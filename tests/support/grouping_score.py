"""Measures the grouping of failures against the documented faults, and checks what each group claims.

The checks read the stored results themselves, and share no code with the search for conditions.
"""

import operator
import re
from dataclasses import replace
from typing import NamedTuple

from harness.report.grouping.groups import group_failures
from harness.runner.known.entry import EntryIndex, excused
from harness.runner.result import WRONG, Result

_RELATIONS = {"=": operator.eq, "!=": operator.ne, ">=": operator.ge, "<=": operator.le}
_AXES = {
    "stride": ("stride_h", "stride_w"),
    "dilation": ("dilation_h_factor", "dilation_w_factor"),
    "filter_size": ("filter_height", "filter_width"),
}


class Score(NamedTuple):
    """Each list has the titles of faults. One can be both split and merged."""

    faults: list[str]
    split: list[str]  # its cases are in several groups
    merged: list[str]  # one of its groups has a case of another fault
    groups: list
    contradictions: list[str]

    @property
    def share(self):
        """Of the faults whose cases are exactly those of one group."""
        return 1 - len({*self.split, *self.merged}) / len(self.faults)


def score(results, entries):
    """`results` are one backend's, as `Result`s or as a file has them, with or without its known failures.

    A wrong result belongs to the fault in the title of the entry that excuses it.
    """
    index, truth, plain = EntryIndex(entries), {}, []
    for result in (each if isinstance(each, Result) else Result(**each) for each in results):
        plain.append(bare := replace(result, verdict=result.actual, observed=None, reason=None))
        if bare.verdict in WRONG and (
            reason := result.reason or excused(bare, index.listing(bare.case)).reason
        ):
            truth[bare.case] = reason.partition(":")[0]
    groups = group_failures(plain)
    titles = [{truth[each.case] for each in group.cases if each.case in truth} for group in groups]
    faults = sorted(set(truth.values()))
    split = [fault for fault in faults if sum(fault in own for own in titles) > 1]
    merged = [fault for fault in faults if any(fault in own and len(own) > 1 for own in titles)]
    return Score(faults, split, merged, groups, contradictions(groups, plain))


def contradictions(groups, results):
    """Lists what the results say against the groups. It takes only results with `tags` and `nodes`."""
    wrong = sorted(each.case for each in results if each.verdict in WRONG)
    found = (
        []
        if sorted(each.case for g in groups for each in g.cases) == wrong
        else ["a case is not in one group"]
    )
    passes = {}
    for result in (each for each in results if each.verdict == "pass"):
        for op in _operators(result):
            passes.setdefault(op, []).append(result)
    return found + [f"{group.title}: {why}" for group in groups for why in _objections(group, passes)]


def _objections(group, passes):
    yield from (f"{each.case} does not meet it" for each in group.cases if not _meets(each, group))
    usual = replace(group, rule=group.usual)
    if sum(_meets(each, usual) for each in group.cases) <= len(group.cases) / 2:
        yield "most of its cases are not as it says"
    such = {each.case: each for op in group.places for each in passes.get(op, ()) if _meets(each, group)}
    if "empty outputs aside" in group.evidence:
        such = {case: each for case, each in such.items() if each.elements != 0}
    if such.keys() != {each.case for each in group.exceptions}:
        yield f"{len(such)} such cases pass, and it lists {len(group.exceptions)}"
    rate = "always" if not such else "often" if len(group.cases) >= len(such) else "sometimes"
    if re.findall(r"\b(always|often|sometimes)\b", group.condition) != [rate]:
        yield f"it should say {rate}"
    if rate != "always" and f" {rate} " not in group.title:
        yield f"its title should say {rate}"
    if not group.evidence.startswith(
        f"{len(group.cases):,} wrong and {f'{len(such):,}' if such else 'none'} "
    ):
        yield "its evidence has other counts"


def _operators(result):
    return {text.split()[0] for text in result.nodes}


def _meets(result, group):
    return any(
        node["type"] in group.places[op] and all(_holds(clause, op, node, result) for clause in group.rule)
        for op, node in _nodes(result, group.places)
    )


def _nodes(result, ops):
    for op, *pairs in (text.split() for text in result.nodes if text.partition(" ")[0] in ops):
        node = {"type": result.case.split("-")[1]} | dict(pair.split("=") for pair in pairs)
        for name, axes in _AXES.items():
            if sizes := [int(node[axis]) for axis in axes if axis in node]:
                node |= {name: str(max(sizes)), f"{name}_differs": str(len(set(sizes)) > 1)}
        resized = len(result.nodes) == 1 and len(result.ranks or ()) > 1
        yield from ((op, node | {"rank": str(rank)}) for rank in result.ranks) if resized else [(op, node)]


def _holds(clause, op, node, result):
    relation, feature, value, tags = clause
    if relation == "tagged":
        return bool(set(tags) & set(result.tags))
    if relation in ("alone", "beside"):
        return _operators(result) == {op} if relation == "alone" else feature in _operators(result)
    if feature not in node:
        return False
    if isinstance(value, str | bool):
        return _RELATIONS[relation](node[feature], str(value))
    return _RELATIONS[relation](float(node[feature]), value)

"""From rules to groups of failures, each with words that the passing cases bear out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from harness.report.grouping.group import Group, Severity
from harness.report.grouping.rules import Cell, Rule, explain
from harness.report.grouping.traits import is_empty, traits_of, type_of
from harness.runner.result import JUDGED, WRONG, Exactness, Result, Verdict
from harness.runner.wording import counted, few, first_line

WRONG_VALUES, NOT_BIT_EXACT = "wrong values", "within the bound, but not bit-exact"
# Operators' names, addresses, shapes and numbers, in which the messages of one fault differ.
_PARTICULARS = re.compile(r"\b(?!SIG[A-Z]{3,}\b)[A-Z][A-Z\d_]+\b|0x\w+|\[[^\]]*\]|\([^)]*\)|-?\d+")
_SHARED_CAUSE = 3  # operators. Fewer that have only their types in common are taken for separate faults


def group_failures(results: Sequence[Result]) -> list[Group]:
    """`results` are one backend's. Every wrong one is in exactly one group. The largest comes first."""
    passes: dict[tuple[str, str], list[Result]] = {}
    by_symptom: dict[str, dict[tuple[str, str], list[Result]]] = {}
    judged: dict[str, set[str]] = {}
    for result in results:
        if result.actual in JUDGED:
            judged.setdefault(result.op, set()).add(type_of(result))
        if result.verdict == Verdict.PASS:
            passes.setdefault((result.op, type_of(result)), []).append(result)
        elif result.verdict in WRONG:
            kind = _PARTICULARS.sub("#", _symptom(result))
            by_symptom.setdefault(kind, {}).setdefault((result.op, type_of(result)), []).append(result)
    groups: list[Group] = []
    for failures in by_symptom.values():
        cells = [Cell(wrong, passes.get(place, [])) for place, wrong in failures.items()]
        own = [_by_rule(rule, taken) for rule, taken in explain(cells).items()]
        own += (_by_place(each, passes) for each in _alike([cell for cell in cells if cell.left]))
        groups += _without_followers(own)
    return _largest_first(replace(group, judged=judged) for group in groups)


def group_known(results: Sequence[Result]) -> list[Group]:
    """Their entries say what they have in common."""
    by_reason: dict[str, list[Result]] = {}
    for result in results:
        if result.verdict == Verdict.KNOWN:
            by_reason.setdefault(result.reason or "no reason given", []).append(result)
    return _largest_first(
        Group(reason, Severity.SERIOUS, reason, few(r.actual for r in own), own)
        for reason, own in by_reason.items()
    )


def _largest_first(groups: Iterable[Group]) -> list[Group]:
    return sorted(groups, key=lambda group: (-len(group.cases), group.members[0].case))


def _symptom(result: Result) -> str:
    if result.exactness == Exactness.DIFFERS:
        return NOT_BIT_EXACT
    if result.verdict == Verdict.FAIL and (result.bound_used is not None or result.worst):
        return WRONG_VALUES
    return f"{result.verdict}: {first_line(result.message)}".removesuffix(": ")


def _group(label: str, members: list[Result], evidence: str, exceptions: list[Result], rule: Rule) -> Group:
    members = sorted(members, key=lambda result: result.case)
    group = Group("", Severity.SERIOUS, label, "", members, evidence, exceptions, rule=rule)
    symptom = _symptom(group.example)
    if all((result.bound_used or 99) < 8 for result in members):
        group.severity = Severity.MINOR
    elif all(result.tags for result in members):
        group.severity = Severity.EDGE_CASE
    return replace(group, symptom=symptom, title=f"{few(r.op for r in members)}: {symptom}, {label}")


def _by_rule(rule: Rule, taken: dict[Cell, list[Result]]) -> Group:
    members = [result for results in taken.values() for result in results]
    exceptions = [result for cell in taken for result in cell.exceptions(rule)]
    others = sum(len(cell.passes) for cell in taken) - len(exceptions)
    # Beside failures that nothing explains, these may be just where a wider fault shows most.
    start = "often" if any(cell.left for cell in taken) else "only"
    first, *more = (trait.words for trait in rule)
    label = f"{start} {first}, with {' and '.join(more)}" if more else f"{start} {first}"
    if not all(map(is_empty, exceptions)):
        label += ", but not always"
    evidence = _passing(exceptions, others, "other")
    return _group(label, members, evidence, exceptions, rule)


def _passing(such: Sequence[Result], others: int, noun: str) -> str:
    """The passes that fit a label, and the number of those that do not."""
    verb = "does" if others == 1 else "do"
    if not such:
        return "no such case passes" + (f", but {counted(others, noun)} {verb}" if others else "")
    words = counted(len(such), "such case") + (" with empty tensors" if all(map(is_empty, such)) else "")
    words += " passes" if len(such) == 1 else " pass"
    return f"{words}, as {verb} {counted(others, noun)}" if others else words


def _alike(cells: Sequence[Cell]) -> Iterator[list[Cell]]:
    """Cells that no rule explains go by operator, or together where many operators fail in the same way."""
    by_op: dict[str, list[Cell]] = {}
    for cell in cells:
        by_op.setdefault(cell.failures[0].op, []).append(cell)
    similar: dict[tuple[frozenset[str], bool], list[list[Cell]]] = {}
    for own in by_op.values():
        kinds = frozenset(type_of(cell.failures[0]).lstrip("u")[:1] for cell in own)
        mostly = sum(cell.left.bit_count() - len(cell.passes) for cell in own) > 0
        similar.setdefault((kinds, mostly), []).append(own)
    for ops in similar.values():
        if len(ops) >= _SHARED_CAUSE or _symptom(ops[0][0].failures[0]) not in (WRONG_VALUES, NOT_BIT_EXACT):
            yield [cell for own in ops for cell in own]
        else:
            yield from ops


def _by_place(cells: Sequence[Cell], passes: dict[tuple[str, str], list[Result]]) -> Group:
    members = [result for cell in cells for result in cell.take(())]
    exceptions = [result for cell in cells for result in cell.passes]
    ops, types = {result.op for result in members}, sorted(set(map(type_of, members)))
    elsewhere = sum(len(own) for (op, each), own in passes.items() if op in ops and each not in types)
    if not all(map(is_empty, exceptions)):
        label = "most cases" if len(members) > len(exceptions) else "some cases, in no clear pattern"
    else:
        label = "every case with values" if exceptions else "every case"
    if elsewhere and len(types) <= 3 and len(members) > len(exceptions):
        label = f"only {', '.join(types)}: {label}"
    evidence = _passing(exceptions, elsewhere, "case") + (" in other types" if elsewhere else "")
    return _group(label, members, evidence, exceptions, ())


def _without_followers(groups: list[Group]) -> Iterator[Group]:
    """Graphs that fail for an operator in them which also fails alone go to that operator's group."""
    leaders = _largest_first(group for group in groups if not any(trait.neighbour for trait in group.rule))
    for group in groups:
        neighbours, types = {trait.neighbour for trait in group.rule}, set(map(type_of, group.members))
        for leader in leaders if any(neighbours) else ():
            alone = {type_of(result) for result in leader.members if result.op in neighbours}
            if types <= alone and all(traits_of(result) >= set(leader.rule) for result in group.members):
                leader.followers += group.members
                break
        else:
            yield group

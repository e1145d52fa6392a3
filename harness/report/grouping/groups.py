"""From causes to groups of failures, each with words that the passing cases bear out."""

import math
from collections.abc import Mapping, Sequence

from harness.cases.tags import Tag
from harness.report.grouping.causes import FEWEST_ALIKE, Cause, find_causes, special_values
from harness.report.grouping.clauses import TAGGED, Clause, Rule, rule_words
from harness.report.grouping.fuzzed import recorded_cause, smallest_part
from harness.report.grouping.group import Group, Severity, simplest
from harness.report.grouping.kinship import join
from harness.report.grouping.search import Evidence, shared_rule, split_off
from harness.report.grouping.symptoms import Words, gravity, is_slight, with_symptom, words_for
from harness.report.grouping.traits import nodes_of, operators_of, special_tags, type_of
from harness.runner.result import JUDGED, WRONG, Result, Verdict
from harness.runner.symptom import Symptom
from harness.runner.wording import counted, few, listed

_HIGHEST_USUAL = {"rank": 6, "dimension": 65_535}  # a parameter beyond these is extreme
_MOST_NAMED = 4  # operators, and types


def group_failures(results: Sequence[Result]) -> list[Group]:
    """`results` are one backend's. Every wrong one is in exactly one group. The gravest comes first."""
    fuzzed: dict[str, list[Result]] = {}
    others: list[Result] = []
    for result in map(with_symptom, results):
        cause = recorded_cause(result) if result.verdict in WRONG else None
        (fuzzed.setdefault(cause, []) if cause else others).append(result)
    causes = find_causes(others)
    judged: dict[str, set[str]] = {}
    for result in results if causes else ():
        if result.actual in JUDGED:
            judged.setdefault(result.op, set()).add(type_of(result))
    groups = [_group(fault, judged) for fault in join(causes, len(judged))]
    return sorted([*groups, *(_fuzzed_group(*each) for each in fuzzed.items())], key=_rank)


def _fuzzed_group(cause: str, members: list[Result]) -> Group:
    """Shrinking has found the cause of these graphs, which says more than what they have in common."""
    part, words = smallest_part(cause), words_for(members, simplest(members))
    title = (part.op, part.type and f"in {part.type}", words.predicate(), part.condition)
    return Group(
        " ".join(filter(None, title)) + words.quotation(),
        _severity(members),
        part.condition,
        words.predicate() + words.quotation(160),
        sorted(members, key=lambda result: result.case),
        {part.op: {part.type}},
        f"{counted(len(members), 'generated graph')} shrank to {cause}",
    )


def group_known(results: Sequence[Result]) -> list[Group]:
    """Their entries say what they have in common."""
    by_reason: dict[str, list[Result]] = {}
    for result in results:
        if result.verdict == Verdict.KNOWN:
            by_reason.setdefault(result.reason or "no reason given", []).append(result)
    groups = []
    for reason, own in by_reason.items():
        places: dict[str, set[str]] = {}
        for result in own:
            places.setdefault(result.op, set()).add(type_of(result))
        groups.append(Group(reason, _severity(own), reason, few(r.actual for r in own), own, places))
    return sorted(groups, key=_rank)


def _rank(group: Group) -> tuple[Severity, float, str]:
    """Twice the cases count for less than a graver symptom, since the suite has many cases of some kinds."""
    harm = gravity(group.cases) * math.log2(1 + len(group.cases))
    return group.severity, -round(harm, 6), group.members[0].case


def _severity(results: Sequence[Result]) -> Severity:
    """A fault is as severe as the worst of its cases."""
    grave = [result for result in results if not is_slight(result)]
    if not grave:
        return Severity.MINOR
    return Severity.SERIOUS if any(map(_is_ordinary, grave)) else Severity.EDGE_CASE


def _is_ordinary(result: Result) -> bool:
    sizes = (
        (node.get(feature, 0), highest)
        for op in operators_of(result)
        for node in nodes_of(result, op)
        for feature, highest in _HIGHEST_USUAL.items()
    )
    return not special_tags(result) and not any(isinstance(n, int) and n > highest for n, highest in sizes)


def _group(causes: Sequence[Cause], judged: Mapping[str, set[str]]) -> Group:
    members = sorted((result for cause in causes for result in cause.members), key=lambda result: result.case)
    followers = sorted((graph for cause in causes for graph, _ in cause.followers), key=lambda r: r.case)
    cases, evidence = [*members, *followers], _by_operator(causes)
    is_blamed = causes[0].is_blamed
    rule = shared_rule(evidence, special_values(cases, evidence)) if is_blamed else ()
    exceptions = _distinct([(each, each.meeting(rule) & each.right) for each in evidence])
    empty = any(each.meeting(rule) & each.table.passing & ~each.right for each in evidence)
    others = len(_distinct([(each, each.meeting(()) & each.right) for each in evidence])) - len(exceptions)
    places = {each.table.op: set(each.types) for each in evidence}
    types = sorted(set().union(*places.values()))
    # Types are named only if the same condition leaves another type of these operators right.
    spared = any(
        each._replace(types=frozenset(each.table.types) - {*types}).passes(rule) for each in evidence
    )
    where = f"in {listed(types)}" if spared and is_blamed and len(types) <= _MOST_NAMED else ""
    how_often = "" if not exceptions else "often" if len(cases) >= len(exceptions) else "sometimes"
    usual = _usual(evidence[0], rule) if how_often == "sometimes" and is_blamed and len(places) == 1 else ()
    mostly = f", mostly {rule_words(usual)}" if usual else ""
    words = words_for(cases, simplest(members))
    symptom = words.predicate() + words.quotation(160)
    return Group(
        _title(list(places) if is_blamed else [], where, how_often, words, rule) + mostly + words.quotation(),
        _severity(cases),
        ", ".join(filter(None, [where, _condition(how_often, rule, mostly)])),
        symptom + (f", in {words.holds_for} of its {len(cases)} cases" if words.holds_for else ""),
        members,
        places,
        _evidence(len(cases), len(exceptions), others, empty) + _sharper(evidence[0], usual),
        exceptions,
        followers,
        judged,
        rule,
        usual,
        is_blamed,
    )


def _usual(evidence: Evidence, rule: Rule) -> Rule:
    """Finds what most of the failures have beyond `rule`, where a few others hide it from the condition."""
    evidence = evidence._replace(right=evidence.right & evidence.meeting(rule))
    found = split_off(evidence, tolerance=math.inf)
    if not found or found[1].bit_count() < max(FEWEST_ALIKE, evidence.wrong.bit_count() * 2 / 3):
        return ()
    return found[0] if evidence.passes(found[0]) <= evidence.passes(()) / 4 else ()


def _sharper(evidence: Evidence, usual: Rule) -> str:
    """Gives the counts under the condition that most of the failures meet."""
    if not usual:
        return ""
    wrong, right = (
        (evidence.meeting(usual) & cases).bit_count() for cases in (evidence.wrong, evidence.right)
    )
    return f"; {wrong:,} wrong and {f'{right:,}' if right else 'none'} right {rule_words(usual)}"


def _by_operator(causes: Sequence[Cause]) -> list[Evidence]:
    found: dict[str, Evidence] = {}
    for new in sorted((cause.evidence for cause in causes), key=lambda each: each.table.op):
        old = found.get(new.table.op, new)
        found[new.table.op] = Evidence(
            new.table, old.types | new.types, old.wrong | new.wrong, old.right | new.right
        )
    return list(found.values())


def _distinct(sets: Sequence[tuple[Evidence, int]]) -> list[Result]:
    """A graph can hold several of a group's operators."""
    found = {result.case: result for each, cases in sets for result in each.table.results(cases)}
    return [found[case] for case in sorted(found)]


def _some(ops: Sequence[str]) -> str:
    if len(ops) <= _MOST_NAMED + 1:
        return listed(ops)
    return listed([*ops[: _MOST_NAMED - 1], counted(len(ops) - _MOST_NAMED + 1, "more operator")])


def _title(ops: Sequence[str], where: str, how_often: str, words: Words, rule: Rule) -> str:
    subject = _some(ops) or "Graphs of many operators"
    if words.name == Symptom.NAN_LOST:  # it goes without saying that there is one
        rule = tuple(clause for clause in rule if clause != Clause(TAGGED, tags=(Tag.NAN,)))
    parts = (subject, where, how_often, words.predicate(len(ops) != 1), rule_words(rule))
    return " ".join(filter(None, parts))


def _condition(how_often: str, rule: Rule, mostly: str) -> str:
    words = f"{how_often or 'always'} {rule_words(rule)}".strip() + mostly
    return f"{words}, in no clear pattern" if words == how_often else words


def _evidence(wrong: int, right: int, others: int, empty: bool) -> str:
    """`others` are the passes of the same operators and types that do not meet the condition."""
    such = f"{wrong:,} wrong and {f'{right:,}' if right else 'none'} right among such cases"
    such += ", empty outputs aside" if empty else ""
    return such + (
        f"; {counted(others, 'other case')} {'passes' if others == 1 else 'pass'}" if others else ""
    )

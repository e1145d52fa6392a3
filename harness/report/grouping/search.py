"""Finds the rule that sets failures apart from passes.

A rule is scored by what is left to explain: the cost of its clauses, and the entropy of failures and passes
among the cases that meet it. The lowest score wins, so a clause is named only if chance would hardly fit as
well.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from harness.report.grouping.case_sets import OperatorCases
from harness.report.grouping.clauses import AT_MOST, SIZES, Clause, Rule, cost, is_indirect

_LONGEST_RULE = 3
_BEAM = 4
_MANY = 20  # failures, or passes for each failure
_DOUBT = 2.0  # nats
_IMPURE = 1.5  # nats. A fault mostly shows whenever its condition holds, so any pass counts against a rule


class Evidence(NamedTuple):
    """Some failures of one operator, and the passes to set them against."""

    table: OperatorCases
    types: frozenset[str]
    wrong: int
    right: int

    def meeting(self, rule: Rule) -> int:
        return self.table.having(self.table.nodes_in(self.types, rule))

    def passes(self, rule: Rule) -> int:
        return (self.meeting(rule) & self.right).bit_count()


@cache
def entropy(wrong: int, right: int) -> float:
    return sum(count * math.log((wrong + right) / count) for count in (wrong, right) if count)


def _score(rule: Rule, wrong: int, right: int) -> float:
    return sum(map(cost, rule)) + entropy(wrong, right) + (_IMPURE if right else 0)


def _doubt(rule: Rule, is_special: bool, wrong: int, right: int) -> float:
    """Counts against rules that tend to fit by chance, or because of what the suite's cases are like."""
    sizes = [clause for clause in rule if clause.feature in SIZES] if len(rule) > 1 else []
    if sizes and (wrong < _MANY or any(clause.relation == AT_MOST for clause in sizes)):
        return math.inf
    return _DOUBT * (bool(right) + bool(sizes) + is_special * len(rule))


def _is_telling(rule: Rule, is_special: bool, wrong: int, right: int) -> bool:
    """Special values come in few shapes, so a clause beside them must explain nearly every pass."""
    sharp = is_special or any(map(is_indirect, rule))
    return right <= wrong / 3 if sharp else right <= wrong * _MANY


def score(rule: Rule, evidence: Evidence) -> float:
    return _score(rule, evidence.wrong.bit_count(), evidence.passes(rule))


def shared_rule(evidence: Sequence[Evidence], stem: Rule = ()) -> Rule:
    """Gives the best rule that every failure meets. It starts with `stem`."""
    wrong = sum(each.wrong.bit_count() for each in evidence)
    typed = [(each, each.table.nodes_in(each.types, stem)) for each in evidence]

    def passes(clauses: Rule) -> int | None:
        """Counts the passes that meet the clauses. None if a failure does not."""
        count = 0
        for each, nodes in typed:
            for clause in clauses:
                nodes &= each.table.meeting(clause)
            cases = each.table.having(nodes)
            if cases & each.wrong != each.wrong:
                return None
            count += (cases & each.right).bit_count()
        return count

    everything = passes(()) or 0
    best: tuple[float, Rule] = _score((), wrong, everything), ()
    if not everything:
        return stem
    shared = dict.fromkeys(c for each, nodes in typed for c in each.table.shared_clauses(each.wrong, nodes))
    useful = [clause for clause in shared if passes((clause,)) not in (None, everything)]
    useful = [clause for clause in useful if not (stem and clause.feature in SIZES)]
    beam: list[tuple[Rule, int]] = [((), everything)]
    for _ in range(_LONGEST_RULE):
        found: dict[frozenset[Clause], tuple[float, Rule, int]] = {}
        for start, before in beam:
            for rule in ((*start, clause) for clause in useful):
                right = passes(rule)
                if right is not None and right < before:
                    doubt = _doubt(rule, bool(stem), wrong, right)
                    found.setdefault(frozenset(rule), (_score(rule, wrong, right) + doubt, rule, right))
        ranked = sorted(found.values(), key=lambda each: each[0])
        telling = [each[:2] for each in ranked if _is_telling(each[1], bool(stem), wrong, each[2])]
        best = min([best, *telling[:1]], key=lambda each: each[0])
        beam = [(rule, right) for _, rule, right in ranked if right and _score(rule, 0, 0) < best[0]][:_BEAM]
    return (*stem, *best[1])


def split_off(evidence: Evidence, tolerance: float) -> tuple[Rule, int] | None:
    """Finds a rule that explains some of the failures, and gives those too.

    It may admit `tolerance` passes for each failure.
    """
    table, typed = evidence.table, evidence.table.nodes_in(evidence.types)
    failing, passing = evidence.wrong.bit_count(), evidence.passes(())
    useful = [
        (c, own & typed) for c, own in table.exact_clauses if table.having(own & typed) & evidence.wrong
    ]
    best: tuple[float, Rule, int] = entropy(failing, passing), (), 0
    beam: Iterable[tuple[Rule, int, int]] = [((), typed, passing)]
    for _ in range(_LONGEST_RULE):
        found = []
        for start, nodes, before in beam:
            for clause, own in useful:
                cases = table.having(nodes & own)
                wrong, right = (cases & evidence.wrong).bit_count(), (cases & evidence.right).bit_count()
                if wrong * passing > right * failing and right < before:
                    rule = (*start, clause)
                    left = _score(rule, wrong, right) + entropy(failing - wrong, passing - right)
                    if right <= tolerance * wrong and left < best[0]:
                        best = left, rule, cases & evidence.wrong
                    if right and wrong > 1:
                        found.append((left, rule, nodes & own, right))
        beam = [each[1:] for each in sorted(found, key=lambda each: each[0])[:_BEAM]]
    return best[1:] if best[2] else None

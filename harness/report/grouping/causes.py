"""Sorts failures by the operator that is to blame, and those of one operator by their likely cause."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.cases.tags import Tag
from harness.report.grouping.case_sets import OperatorCases
from harness.report.grouping.clauses import TAGGED, Clause, Rule
from harness.report.grouping.search import Evidence, entropy, score, shared_rule, split_off
from harness.report.grouping.symptoms import GROSS, NOT_BIT_EXACT, SLIGHT, has_wrong_numbers, manner_of
from harness.report.grouping.traits import (
    hazards_of,
    is_one_node,
    kind_of_type,
    nodes_of,
    operators_of,
    special_tags,
    type_of,
)
from harness.runner.features import TAGS
from harness.runner.result import WRONG, Result, Verdict

_TOLERANCE = 0.25  # passes for each failure, up to which a rule counts as the whole explanation
_MOST_PARTS = 4
_SMALL_GRAPH = 3  # operators. Such a case was made to test the operator that it is named for
FEWEST_ALIKE = 3  # failures. Fewer show no pattern
_ANOTHER_FAULT = 3.0  # nats of evidence that it takes to see two faults in place of one
_RELIABLE = (
    0.2  # the share of its cases in which a cause must show to be blamed for others that meet its rule
)


@dataclass(eq=False)
class Cause:
    """Failures of one operator that seem to have one cause. It is never changed."""

    table: OperatorCases
    manner: str
    members: Sequence[Result]
    followers: Sequence[tuple[Result, str]] = ()  # graphs, each with the type of the node to blame
    is_blamed: bool = True  # if not, its members are large graphs that merely hold the operator

    def joined(self, others: Sequence["Cause"]) -> "Cause":
        if not others:
            return self
        members = [result for each in (self, *others) for result in each.members]
        return replace(
            self, members=members, followers=[f for each in (self, *others) for f in each.followers]
        )

    @cached_property
    def types(self) -> frozenset[str]:
        own = (_type_in(result, self.table.op) for result in self.members)
        return frozenset([*own, *(name for _, name in self.followers)])

    @cached_property
    def cases(self) -> list[Result]:
        return [*self.members, *(result for result, _ in self.followers)]

    @cached_property
    def hazards(self) -> set[str]:
        """The kinds of special values that it needs. It has none if an ordinary case shows it."""
        kinds = list(map(hazards_of, self.members))
        return set().union(*kinds) if all(kinds) else set()

    @cached_property
    def evidence(self) -> Evidence:
        """An empty output has no number to get wrong, so its pass says nothing about wrong numbers."""
        mute = self.table.empty if all(map(has_wrong_numbers, self.cases)) else 0
        return Evidence(self.table, self.types, self.table.of(self.cases), self.table.passing & ~mute)

    @cached_property
    def own_evidence(self) -> Evidence:
        """Leaves out the passes of graphs and of special values, until such failures are assigned to it."""
        right, wrong = self.evidence.right, self.evidence.wrong
        right &= -1 if wrong & ~self.table.one_node else self.table.one_node
        right &= -1 if wrong & self.table.special else ~self.table.special
        return self.evidence._replace(right=right)

    @cached_property
    def special(self) -> Rule:
        return special_values(self.members, [self.own_evidence])

    @cached_property
    def rule(self) -> Rule:
        return shared_rule([self.own_evidence], self.special)

    @cached_property
    def rate(self) -> float:
        """The share of failures among the cases that meet its rule."""
        return len(self.cases) / (len(self.cases) + self.own_evidence.passes(self.rule))

    def type_meeting(self, result: Result, rule: Rule) -> str | None:
        """Gives the type of a node of the case that meets the rule, if this shows in that kind of type."""
        kinds, case = set(map(kind_of_type, self.types)), self.table.of([result])
        for name in sorted(self.table.types, key=lambda name: name not in self.types):
            if kind_of_type(name) in kinds and self.table.having(self.table.nodes_in([name], rule)) & case:
                return name
        return None


def special_values(results: Sequence[Result], evidence: Sequence[Evidence]) -> Rule:
    """Gives a clause with few tags of special values, of which each case has one. There may be none."""
    tags = [special_tags(result) for result in results]
    if not all(tags):
        return ()
    # A case with infinities often has a NaN too, and then either may be the reason.
    rules = dict.fromkeys([_covering(tags), _covering([own - {Tag.NAN} or own for own in tags])])
    return min(rules, key=lambda rule: sum(each.passes(rule) for each in evidence))


def _covering(cases: Sequence[frozenset[str]]) -> Rule:
    chosen = set()
    while cases:
        chosen.add(tag := max(TAGS, key=lambda each: sum(each in tags for tags in cases)))
        cases = [tags for tags in cases if tag not in tags]
    return (Clause(TAGGED, tags=tuple(str(tag) for tag in TAGS if tag in chosen)),)


def _type_in(result: Result, op: str) -> str:
    types = [str(node["type"]) for node in nodes_of(result, op)]
    return type_of(result) if type_of(result) in types else types[0]


def find_causes(results: Sequence[Result]) -> list[Cause]:
    """`results` are one backend's. Every wrong one is in exactly one cause."""
    wrong = [result for result in results if result.verdict in WRONG]
    holding: dict[str, list[Result]] = {op: [] for result in wrong for op in sorted(operators_of(result))}
    for result in results if wrong else ():
        if result.verdict == Verdict.PASS or result.verdict in WRONG:
            for op in operators_of(result) & holding.keys():
                holding[op].append(result)
    tables = _Tables(holding)
    alone: dict[str, list[Result]] = {}
    for result in filter(is_one_node, wrong):
        alone.setdefault(min(operators_of(result)), []).append(result)
    causes = {op: _of_operator(tables[op], own) for op, own in alone.items()}
    followers: dict[Cause, list[tuple[Result, str]]] = {}
    unexplained: dict[str, list[Result]] = {}
    for graph in (result for result in wrong if not is_one_node(result)):
        if blamed := _blamed(
            graph, [each for op in sorted(operators_of(graph)) for each in causes.get(op, ())]
        ):
            followers.setdefault(blamed[0], []).append((graph, blamed[1]))
        else:
            unexplained.setdefault(manner_of(graph), []).append(graph)
    found = [
        replace(cause, followers=followers[cause]) if cause in followers else cause
        for own in causes.values()
        for cause in own
    ]
    for manner, graphs in unexplained.items():
        for op, own, is_subject in _suspects(graphs, holding):
            if is_subject:
                found += _of_operator(tables[op], own)
            else:
                found.append(Cause(tables[op], manner, own, is_blamed=len(own) >= FEWEST_ALIKE))
    return found


class _Tables(dict[str, OperatorCases]):
    """Makes an operator's table when it is first needed."""

    def __init__(self, holding: dict[str, list[Result]]) -> None:
        self._holding = holding

    def __missing__(self, op: str) -> OperatorCases:
        return self.setdefault(op, OperatorCases(op, self._holding[op]))


def _of_operator(table: OperatorCases, failures: Sequence[Result]) -> list[Cause]:
    """Gross errors on ordinary cases come first, since they may account for the others."""
    cells: dict[tuple[bool, bool, str, str, tuple[str, ...]], list[Result]] = {}
    for result in failures:
        manner, hazards = manner_of(result), tuple(sorted(hazards_of(result)))
        kind = kind_of_type(_type_in(result, table.op))
        cells.setdefault((bool(hazards), manner != GROSS, manner, kind, hazards), []).append(result)
    ordinary: dict[Cause, list[Result]] = {}  # each with the further failures that it accounts for
    special: list[Cause] = []
    for (is_special, _, manner, *_), left in sorted(cells.items()):
        for cause, taken in ordinary.items():
            own = _accounted_for(cause, manner, left)
            taken += own
            left = table.results(table.of(left) & ~table.of(own))
        if left and is_special:
            special = _joined(special, Cause(table, manner, left))
        elif left:
            ordinary |= {part: [] for part in _parts(Cause(table, manner, left))}
    found = [
        replace(each, members=[*each.members, *more]) if more else each for each, more in ordinary.items()
    ]
    return [*found, *(part for cause in special for part in _parts(cause))]


def _parts(cause: Cause) -> list[Cause]:
    """Splits the failures where a few sharp rules explain what no single one does."""
    if len(cause.members) < 2 or cause.own_evidence.passes(cause.rule) <= _TOLERANCE * len(cause.members):
        return [cause]
    parts: list[Cause] = []
    left = cause.own_evidence
    while left.wrong and len(parts) < _MOST_PARTS and (found := split_off(left, _TOLERANCE)):
        parts.append(replace(cause, members=cause.table.results(found[1])))
        left = left._replace(wrong=left.wrong & ~found[1])
    if left.wrong and parts:
        parts.append(rest := replace(cause, members=cause.table.results(left.wrong)))
        if rest.rate < 1 / (1 + _TOLERANCE) and len(rest.members) > max(1, len(cause.members) / 5):
            return [cause]
    apart = sum(score(part.rule, part.own_evidence) + _ANOTHER_FAULT for part in parts) - _ANOTHER_FAULT
    return parts if parts and apart < score(cause.rule, cause.own_evidence) else [cause]


def _can_show_as(cause: Cause, manner: str, example: Result) -> bool:
    """A kernel that computes the wrong thing can be wrong by any amount."""
    if manner == cause.manner:
        return True
    numbers = has_wrong_numbers(example) and manner != NOT_BIT_EXACT
    if manner == SLIGHT:  # its drafted entry would then excuse a gross error, so that takes a pattern
        return cause.manner == GROSS and cause.rate >= _RELIABLE and len(cause.members) >= FEWEST_ALIKE
    return cause.manner == GROSS and numbers and cause.rate >= 0.5


def _accounted_for(cause: Cause, manner: str, failures: Sequence[Result]) -> list[Result]:
    """Picks the failures that meet a cause's rule, unless special values make them far more frequent."""
    if not failures or not _can_show_as(cause, manner, failures[0]):
        return []
    meeting = [result for result in failures if cause.type_meeting(result, cause.rule)]
    if not meeting or cause.rate >= _RELIABLE:
        return meeting
    if len(cause.members) < FEWEST_ALIKE:
        return []
    other = Cause(cause.table, manner, meeting)
    theirs = other.own_evidence.passes((*cause.rule, *other.special))
    ours = cause.own_evidence.passes(cause.rule)
    apart = entropy(len(cause.members), ours) + entropy(len(meeting), theirs)
    together = entropy(len(cause.members) + len(meeting), ours + theirs)
    return meeting if together - apart < _ANOTHER_FAULT else []


def _joined(causes: Sequence[Cause], new: Cause) -> list[Cause]:
    """Special cases go together if two of these agree: their symptom, their type, their kind of values."""

    def is_alike(cause: Cause) -> bool:
        numbers = all(has_wrong_numbers(each.members[0]) for each in (cause, new))
        if cause.hazards & new.hazards:
            bits = NOT_BIT_EXACT in (cause.manner, new.manner)
            return cause.manner == new.manner or (numbers and not bits and bool(cause.types & new.types))
        return cause.manner == new.manner != GROSS and bool(cause.types & new.types)

    members = [result for cause in (*filter(is_alike, causes), new) for result in cause.members]
    manner = Counter(map(manner_of, members)).most_common(1)[0][0]
    return [*(cause for cause in causes if not is_alike(cause)), Cause(new.table, manner, members)]


def _blamed(graph: Result, causes: Sequence[Cause]) -> tuple[Cause, str] | None:
    """Finds the fault of a single node that a failing graph holds, and the type of that node."""
    manner, found = manner_of(graph), []
    for cause in (each for each in causes if _can_show_as(each, manner, graph)):
        # Where a fault shows only now and then, a rule may just describe the data of the cases that show it.
        loose = cause.rate < _RELIABLE or cause.manner == SLIGHT
        rule = cause.special if loose else cause.rule
        if loose and manner == GROSS and cause.table.op != graph.op:
            rule = cause.rule
        if name := cause.type_meeting(graph, rule):
            found.append((cause, name))
    return max(found, key=lambda each: (each[0].manner == manner, each[0].rate), default=None)


def _suspects(
    graphs: list[Result], holding: dict[str, list[Result]]
) -> Iterator[tuple[str, list[Result], bool]]:
    """Sorts graphs that fail in one manner by few operators, and by those that few passing graphs hold.

    It also tells whether most of them were made to test that operator.
    """
    passing = {
        op: {each.case for each in holding[op] if each.verdict == Verdict.PASS and not is_one_node(each)}
        for op in {op for graph in graphs for op in operators_of(graph)}
    }
    everything = len(set().union(*passing.values())) + len(graphs)
    while graphs:
        counts = Counter(op for graph in graphs for op in sorted(operators_of(graph)))
        named = Counter(graph.op for graph in graphs)
        subjects = Counter(
            graph.op
            for graph in graphs
            if named[graph.op] >= FEWEST_ALIKE or len(operators_of(graph)) <= _SMALL_GRAPH
        )
        weights = {
            op: count * (1 + math.log(everything / (len(passing[op]) + count))) + 3 * subjects[op]
            for op, count in counts.items()
        }
        op = max(weights, key=weights.__getitem__)
        own = [graph for graph in graphs if op in operators_of(graph)]
        yield op, own, subjects[op] > len(own) / 2
        graphs = [graph for graph in graphs if op not in operators_of(graph)]

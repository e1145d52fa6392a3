"""Finds the cases of an operator that meet a rule.

A set of cases is an integer. Each case has a bit for each of its nodes, and above those one for itself.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from harness.report.grouping.clauses import (
    ALONE,
    AT_LEAST,
    AT_MOST,
    BESIDE,
    IS,
    IS_NOT,
    SIZES,
    TAGGED,
    Clause,
    Rule,
)
from harness.report.grouping.traits import is_one_node, nodes_of, operators_of, special_tags, tags_of
from harness.runner.features import Value
from harness.runner.result import Result, Verdict

_NO_CAUSE = ("type", "quantized", "version")  # a group lists its types, and the others follow from them
_NOTHING = ("NONE", "absent")  # values whose opposite is worth a clause


class OperatorCases:
    """The judged cases that hold a node of one operator."""

    def __init__(self, op: str, results: Sequence[Result]) -> None:
        self.op = op
        self.passing = self.empty = self.one_node = self.special = 0
        self._nodes = self._cases = 0
        self._bits: dict[int, int] = {}  # by the identity of a result, since a case may have run twice
        self._results: dict[int, Result] = {}
        self._values: dict[str, dict[Value, int]] = {}
        self._meeting: dict[Clause, int] = {}
        position = 0
        for result in results:
            nodes = nodes_of(result, op)
            for offset, node in enumerate(nodes):
                bit = 1 << position + offset
                for feature, value in node.items():
                    own = self._values.setdefault(feature, {})
                    own[value] = own.get(value, 0) | bit
            self._add(result, (1 << len(nodes)) - 1 << position, position + len(nodes))
            position += len(nodes) + 1
        self._of_case = list(self._meeting)

    def _add(self, result: Result, nodes: int, position: int) -> None:
        bit = self._bits[id(result)] = 1 << position
        self._results[position] = result
        self._nodes |= nodes
        self._cases |= bit
        self.passing |= bit if result.verdict == Verdict.PASS else 0
        self.empty |= bit if result.elements == 0 else 0
        self.one_node |= bit if is_one_node(result) else 0
        self.special |= bit if special_tags(result) else 0
        others = [Clause(BESIDE, op) for op in sorted(operators_of(result) - {self.op})]
        for clause in (*(others or [Clause(ALONE)]), *(Clause(TAGGED, tags=(t,)) for t in tags_of(result))):
            self._meeting[clause] = self._meeting.get(clause, 0) | nodes

    def of(self, results: Iterable[Result]) -> int:
        return sum({self._bits[id(result)] for result in results})

    def results(self, cases: int) -> list[Result]:
        found = []
        while cases:
            found.append(self._results[position := cases.bit_length() - 1])
            cases ^= 1 << position
        return found[::-1]

    def having(self, nodes: int) -> int:
        """The cases that have one of these nodes. Adding to a case's bits carries over into its own."""
        return (nodes + self._nodes) & self._cases

    def nodes_in(self, types: Iterable[str], rule: Rule = ()) -> int:
        """The nodes that have one of the types and meet the rule."""
        nodes = sum(self._values["type"].get(name, 0) for name in types)
        for clause in rule:
            nodes &= self.meeting(clause)
        return nodes

    @cached_property
    def types(self) -> list[str]:
        return list(map(str, self._values["type"]))

    def meeting(self, clause: Clause) -> int:
        if (nodes := self._meeting.get(clause)) is None:
            nodes = 0
            for tag in clause.tags:
                nodes |= self._meeting.get(Clause(TAGGED, tags=(tag,)), 0)
            for value, own in self._values.get(clause.feature, {}).items():
                nodes |= own if _holds(value, clause) else 0
            self._meeting[clause] = nodes
        return nodes

    @cached_property
    def _scales(self) -> dict[str, list[tuple[Value, int]]]:
        """For each feature that is a number, its values in order."""
        return {
            feature: sorted(values.items())
            for feature, values in self._values.items()
            if len(values) > 1 and feature not in _NO_CAUSE and all(map(_is_number, values))
        }

    @cached_property
    def exact_clauses(self) -> list[tuple[Clause, int]]:
        """Lists the clauses without a threshold, each with the nodes that meet it."""
        clauses = list(self._of_case)
        for feature, values in self._values.items():
            if feature not in (*_NO_CAUSE, *SIZES):
                clauses += (Clause(IS, feature, value) for value in values)
                clauses += (Clause(IS_NOT, feature, value) for value in _NOTHING if value in values)
        return [(clause, self.meeting(clause)) for clause in clauses]

    def shared_clauses(self, cases: int, nodes: int) -> Iterator[Clause]:
        """Lists what each of the cases meets in one of these nodes, with the tightest thresholds."""
        yield from (each for each, own in self.exact_clauses if self.having(own & nodes) & cases == cases)
        for feature, scale in self._scales.items():
            for relation, ordered in ((AT_MOST, scale), (AT_LEAST, scale[::-1])):
                reached = 0
                for value, own in ordered[:-1]:
                    reached |= own
                    if self.having(reached & nodes) & cases == cases:
                        self._meeting[clause := Clause(relation, feature, value)] = reached
                        yield clause
                        break


def _is_number(value: Value) -> bool:
    return not isinstance(value, str | bool) and value == value  # NaN has no place in an order


def _holds(value: Value, clause: Clause) -> bool:
    if clause.relation in (IS, IS_NOT):
        return (value == clause.value) == (clause.relation == IS)
    if isinstance(value, str) or isinstance(clause.value, str):
        return False
    return value >= clause.value if clause.relation == AT_LEAST else value <= clause.value

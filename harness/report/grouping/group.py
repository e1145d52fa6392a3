"""What a report knows about one fault, and about cases that were declined for one reason."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from harness.report.grouping.clauses import Rule
from harness.runner.result import Result
from harness.runner.wording import counted


class Severity(IntEnum):
    """How much harm a fault does. The gravest sorts first."""

    SERIOUS = 0
    EDGE_CASE = 1
    MINOR = 2

    @property
    def word(self) -> str:
        return ("serious", "edge-case", "minor")[self]

    @property
    def meaning(self) -> str:
        return (
            "wrong values or crashes on ordinary models",
            "wrong values or crashes on special values and extreme parameters",
            "small losses of accuracy",
        )[self]


@dataclass
class Group:
    """The wrong results that seem to have one cause, or the known failures of one entry."""

    title: str  # one sentence with the operators, the symptom and the condition
    severity: Severity
    condition: str  # when it happens: "in float16, always with a constant second input"
    symptom: str  # what happens: "returns all zeros"
    members: list[Result]
    places: Mapping[str, set[str]]  # the operators to blame, each with the types in which it fails
    evidence: str = ""  # what the passing cases say about the condition
    exceptions: list[Result] = field(default_factory=list)  # passes that meet the condition
    followers: list[Result] = field(default_factory=list)  # graphs that fail because they hold such a node
    judged: Mapping[str, set[str]] = field(default_factory=dict)  # the types that each operator was judged in
    rule: Rule = ()  # the condition, apart from the types
    usual: Rule = ()  # a sharper condition, which most of its cases meet
    is_blamed: bool = (
        True  # otherwise its graphs hold the operators of `places`, but any node may be at fault
    )

    @property
    def cases(self) -> list[Result]:
        return [*self.members, *self.followers]

    @property
    def example(self) -> Result:
        return simplest(self.members)

    def scope(self, most: int = 6) -> str:
        """Lists each operator with the types in which it fails."""
        types = self.places
        ops: dict[str, list[str]] = {}
        for op in sorted(types)[: most if len(types) > most + 1 else None]:
            every = len(types[op]) > 2 and types[op] == self.judged.get(op)
            ops.setdefault("every type that was tried" if every else ", ".join(sorted(types[op])), []).append(
                op
            )
        more = f"; and {len(types) - most} more operators" if len(types) > most + 1 else ""
        more += f"; also {counted(len(self.followers), 'graph')} with such a node" if self.followers else ""
        listing = "; ".join(f"{', '.join(names)} in {each}" for each, names in ops.items()) + more
        return listing if self.is_blamed else f"graphs that hold, among other operators, {listing}"


def simplest(results: Iterable[Result]) -> Result:
    """Prefers few nodes, ordinary values, one run and few elements."""
    return min(
        results,
        key=lambda r: (
            len(r.nodes or r.ops or ()),
            len(r.tags or ()),
            len(r.ranks or ()),
            r.elements or 0,
            r.case,
        ),
    )


class Declined(NamedTuple):
    """The cases that a backend declined for one reason."""

    title: str  # "CONV_2D with dilation_w_factor 2"
    op: str  # the declined operator, or "" if the reason holds for several
    members: list[Result]

"""Merges the failures of generated graphs into distinct faults, by what is left of each after shrinking."""

import re
from collections import Counter
from dataclasses import dataclass, field

from harness.diagnose.model_with_inputs import op_and_data
from harness.diagnose.oracle import Evidence
from harness.diagnose.shrink.structure import stand_in
from harness.runner.result import Result

_PARTICULARS = re.compile(r"\[[^]]*]|\([^)]*\)|0x\w+|-?\d[\d.e+-]*")


@dataclass(frozen=True)
class Cause:
    """What the smallest failing part of a graph is made of, and how it fails."""

    ops: tuple[str, ...]  # in the order of its nodes, without those that any other could replace
    nodes: int
    type: str  # of the last of those operators
    symptom: str

    @classmethod
    def of(cls, smallest: Evidence) -> "Cause":
        graph, result = smallest.built.graph, smallest.result
        own = [n for n in graph.nodes if n.op != stand_in(graph.tensors[n.outputs[0]])] or graph.nodes
        _, data = op_and_data(graph, own[-1])
        words = "" if result.worst else _PARTICULARS.sub("#", re.split("\n|; its output", result.message)[0])
        return cls(
            tuple(n.op for n in own), len(graph.nodes), data.type if data else "", f"{result.verdict} {words}"
        )

    @property
    def name(self) -> str:
        """The name by which a known-failures file lists the fault, and of its reproducer's folder."""
        *earlier, last = self.ops
        others = "_and_".join(sorted(set(earlier)))
        return f"{last}-{self.type}-fuzz_" + (
            f"with_{others}" if others else "alone" if self.nodes == 1 else "in_a_graph"
        )

    def explains(self, other: "Cause") -> bool:
        """Tells whether the other is likely this fault, in a graph that could not be made as small."""
        if self.symptom != other.symptom or (self.nodes == 1) != (other.nodes == 1):
            return False
        if self.nodes == 1:
            return (self.ops, self.type) == (other.ops, other.type)
        return Counter(self.ops) <= Counter(other.ops)


@dataclass(frozen=True)
class Failure:
    """A graph that went wrong."""

    graph: str
    cause: Cause
    smallest: Evidence
    result: Result  # that of the smallest part, under the name of the cause, and perhaps known


@dataclass
class Fault:
    example: Failure  # the one with the fewest nodes
    graphs: int = 1
    names: set[str] = field(default_factory=set)  # of the causes that were merged into it

    @property
    def is_known(self) -> bool:
        return self.example.result.observed is not None


class Faults:
    """Keeps one failure for each cause, so its size does not grow with the number of graphs."""

    def __init__(self) -> None:
        self._by_cause: dict[tuple[Cause, str | None], Fault] = {}

    def add(self, failure: Failure) -> None:
        if fault := self._by_cause.get(key := (failure.cause, failure.result.reason)):
            fault.graphs += 1
        else:
            self._by_cause[key] = Fault(failure)

    def distinct(self) -> list[Fault]:
        """Lists the new faults and then the known ones, each with the most frequent first."""
        found: list[Fault] = []
        for fault in sorted(
            self._by_cause.values(), key=lambda f: (len(f.example.cause.ops), f.example.cause.nodes)
        ):
            example = fault.example
            same = (f for f in found if f.example.result.reason == example.result.reason)
            if not (merged := next((f for f in same if f.example.cause.explains(example.cause)), None)):
                found.append(merged := Fault(example, 0))
            merged.graphs += fault.graphs
            merged.names.add(example.cause.name)
        return sorted(found, key=lambda fault: (fault.is_known, -fault.graphs, fault.example.cause.name))

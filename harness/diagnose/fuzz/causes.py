"""Merges the failures of generated graphs into distinct faults, by what is left of each after shrinking.

If a part of a graph that raises an error gives wrong results, that part is the cause. So is a remaining
node that fails as badly alone.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from harness.cases.case import name_for
from harness.diagnose.model_with_inputs import op_and_data
from harness.diagnose.oracle import Evidence
from harness.diagnose.shrink.structure import stand_in
from harness.model import Graph
from harness.model.graph import OMITTED
from harness.ops.record import FUSED
from harness.runner.result import Result, Verdict

# Operators' names, shapes, addresses and numbers, in which the messages of one fault differ.
_PARTICULARS = re.compile(r"\b(?!SIG[A-Z]{3,}\b)[A-Z][A-Z\d_]+\b|\[[^]]*]|\([^)]*\)|0x\w+|-?\d[\d.e+-]*")


@dataclass(frozen=True)
class Cause:
    """What the smallest failing part of a graph is made of, and how it fails."""

    ops: tuple[str, ...]  # in the order of its nodes, without those that any other could replace
    wiring: frozenset[str]
    nodes: int
    type: str  # of the last of those operators
    verdict: str
    message: str  # without its particulars, and empty for wrong values
    activation: str  # fused into the last of those operators, or NONE

    @classmethod
    def of(cls, smallest: Evidence) -> "Cause":
        graph, result = smallest.built.graph, smallest.result
        own = [n for n in graph.nodes if n.op != stand_in(graph.tensors[n.outputs[0]])] or graph.nodes[-1:]
        _, data = op_and_data(graph, own[-1])
        message = (
            "" if result.worst else _PARTICULARS.sub("#", re.split("\n|; its output", result.message)[0])
        )
        ops, type_name = tuple(node.op for node in own), data.type if data else ""
        wiring, activation = frozenset(wiring_of(graph)), str(own[-1].options.get(FUSED, "NONE"))
        return cls(ops, wiring, len(graph.nodes), type_name, result.verdict, message, activation)

    @property
    def name(self) -> str:
        """The name by which a known-failures file lists the fault, and of its reproducer's folder."""
        *earlier, last = self.ops
        others = f"with_{'_and_'.join(sorted(set(earlier)))}" if earlier else "in_a_graph"
        return name_for(
            last,
            self.type,
            f"fuzz_{'alone' if self.nodes == 1 else others}",
            "wrong_shape" if self.verdict == Verdict.FAIL and "has the wrong shape" in self.message else "",
            "" if self.activation == "NONE" else f"fused_{self.activation}",
            *sorted(self.wiring),
        )

    @property
    def size(self) -> tuple[int, ...]:
        return len(self.ops), len(self.wiring), self.nodes

    def explains(self, other: "Cause") -> bool:
        """Tells whether the other is likely this fault, in a graph that could not be made as small."""
        if (self.verdict, self.message) != (other.verdict, other.message) or not self.wiring <= other.wiring:
            return False
        if self.message and other.nodes > 1:  # the backend's own words tell more than the operators do
            return bool(self.wiring) or (self.type == other.type and not set(self.ops).isdisjoint(other.ops))
        if self.nodes == 1:
            return (self.ops, self.type, 1) == (other.ops, other.type, other.nodes)
        return Counter(self.ops) <= Counter(other.ops)


def wiring_of(graph: Graph) -> Iterator[str]:
    """Names what is special about how the nodes are connected."""
    operands = [[index for index in node.inputs if index != OMITTED] for node in graph.nodes]
    readers = Counter(index for each in operands for index in set(each))
    for index, count in readers.items():
        if count > 1:
            yield "two_readers" if graph.tensors[index].data is None else "shared_constant"
        if index in graph.outputs:
            yield "tapped"
    if any(len(set(each)) < len(each) for each in operands):
        yield "same_tensor_twice"
    if any(all(graph.tensors[index].data is not None for index in each) for each in operands):
        yield "constant"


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
        for fault in sorted(self._by_cause.values(), key=lambda f: f.example.cause.size):
            example = fault.example
            same = (f for f in found if f.example.result.reason == example.result.reason)
            if not (merged := next((f for f in same if f.example.cause.explains(example.cause)), None)):
                found.append(merged := Fault(example, 0))
            merged.graphs += fault.graphs
            merged.names.add(example.cause.name)
        return sorted(found, key=lambda fault: (fault.is_known, -fault.graphs, fault.example.cause.name))

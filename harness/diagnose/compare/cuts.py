"""Runs of a model's nodes as models of their own, and the search for the smallest that shows something."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

from harness.diagnose.compare.checks import Check
from harness.diagnose.compare.findings import Fault
from harness.diagnose.compare.reference import Reference
from harness.diagnose.model_with_inputs import ModelWithInputs, Values
from harness.diagnose.oracle import Evidence, Witnesses
from harness.diagnose.target import Target
from harness.runner.execution import Execution
from harness.runner.result import Verdict

Run: TypeAlias = Sequence[int]
_LONGEST_TO_THIN = 24
_MOST_BLAMED = 8
_Found = TypeVar("_Found")


class Cuts:
    """`whole` is the backend's run of the whole model.

    If `resized`, a cut declares the shapes in the file, and is resized to the real ones as the whole is.
    """

    def __init__(
        self,
        reference: Reference,
        target: Target,
        witnesses: Witnesses,
        whole: Execution,
        resized: bool = False,
    ) -> None:
        self.reference, self.target, self.witnesses = reference, target, witnesses
        self.whole, self.resized = whole, resized
        graph = reference.graph
        self._producers = {
            index: position
            for position, node in enumerate(graph.nodes)
            for index in node.outputs
            if index in reference.constants
        }
        self.sequence = sorted(set(range(len(graph.nodes))) - set(self._producers.values()))
        self.everything = self.with_constants(self.sequence)

    def with_resizes(self) -> "Cuts":
        return Cuts(self.reference, self.target, self.witnesses, self.whole, resized=True)

    def with_constants(self, nodes: Run) -> list[int]:
        """With the nodes that make their weights."""
        chosen, pending = set(nodes), list(nodes)
        while pending:
            inputs = self.reference.graph.nodes[pending.pop()].inputs
            pending += (new := {self._producers[i] for i in inputs if i in self._producers} - chosen)
            chosen |= new
        return sorted(chosen)

    def smallest(self, nodes: Run, found: _Found, test: Callable[[Run], _Found | None]) -> _Found:
        """Bisects for the last node and for the first, and then leaves out each of the rest."""
        for from_the_end in (False, True):
            passing, failing = 0, len(nodes)
            while failing - passing > 1:
                middle = (passing + failing) // 2
                if shorter := test(self.with_constants(nodes[-middle:] if from_the_end else nodes[:middle])):
                    found, failing = shorter, middle
                else:
                    passing = middle
            nodes = nodes[-failing:] if from_the_end else nodes[:failing]
        kept = self.with_constants(nodes)
        for node in list(kept) if len(nodes) <= _LONGEST_TO_THIN else ():
            if (others := [each for each in kept if each != node]) and (shorter := test(others)):
                found, kept = shorter, others
        return found

    def cut(self, nodes: Run, values: Values | None = None) -> ModelWithInputs:
        reference = self.reference
        cut = reference.whole.cut(
            nodes, values or reference.values, reference.constants, self.outputs(nodes), self.resized
        )
        return replace(cut, left_out=tuple(at for at, node in enumerate(nodes) if node in self.whole.left))

    def outputs(self, nodes: Run) -> list[int]:
        whole = self.reference.whole
        return list(whole.graph.outputs) if self.is_whole(nodes) else whole.outputs_of(nodes)

    def execute(self, fed_model: ModelWithInputs) -> Execution:
        if len(fed_model.left_out) == len(fed_model.graph.nodes):
            return Execution(verdict=Verdict.UNSUPPORTED)
        return self.target.handle.execute(fed_model.job())

    def is_whole(self, nodes: Run) -> bool:
        """Then the run of the user's own file counts, which may hold more than a cut does."""
        reference = self.reference
        known = all(map(reference.known, reference.graph.outputs))
        return self.whole.verdict is None and known and list(nodes) == self.everything

    def weigh(self, check: Check, execution: Execution) -> Evidence:
        return check.weigh(execution, self.target.name, self.reference.profile)

    def located(self, fault: Fault) -> Fault:
        """To blame every node of a large model is to name none."""
        everywhere = len(self.sequence) > _MOST_BLAMED and set(fault.nodes) >= set(self.sequence)
        return replace(fault, nodes=()) if everywhere else fault

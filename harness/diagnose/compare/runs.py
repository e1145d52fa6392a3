"""Finds nodes that are right alone and wrong together.

A backend that does nothing special to a run of nodes gives the same bits for it as for its nodes one by one.
That is quick to see, and finds where it does something special. Those places are then judged.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

from harness.cases import Trial
from harness.diagnose import oracle
from harness.diagnose.compare.findings import Fault
from harness.diagnose.compare.nodes import Nodes
from harness.diagnose.compare.reference import BOUND, Reference
from harness.diagnose.oracle import LITERT_KERNELS, Evidence
from harness.diagnose.specimen import Specimen, Values
from harness.diagnose.target import Target
from harness.errors import InvalidInput, Unsupported
from harness.ops import results
from harness.ops.propagation import intervals_hold
from harness.runner.execution import Execution, same_bits
from harness.runner.judge import prepare_trial
from harness.runner.result import WRONG, Verdict

SPREAD = "spread"
_LONGEST_FOR_INTERVALS = 4
_LONGEST_TO_THIN = 24
_HIDING = ("SOFTMAX", "LOGISTIC", "ARG_MAX", "ARG_MIN")  # at the end of a model, these flatten its errors
_Found = TypeVar("_Found")
_Run = Sequence[int]


class Runs:
    def __init__(self, reference: Reference, nodes: Nodes, target: Target, whole: Execution) -> None:
        self._reference, self._nodes, self._target, self._whole = reference, nodes, target, whole
        graph = reference.graph
        self._producers = {
            index: position
            for position, node in enumerate(graph.nodes)
            for index in node.outputs
            if index in reference.constants
        }
        self._sequence = sorted(set(range(len(graph.nodes))) - set(self._producers.values()))
        self._right: list[list[int]] = []
        self._in_part = False

    def confirmed(self) -> set[int]:
        """After `wrong`: the nodes that make weights for a stretch which is right."""
        return {node for stretch in self._right for node in self._with_constants(stretch)} - {*self._sequence}

    def broken(self) -> Fault | None:
        """For a model that the backend takes, but does not get through."""
        valid = [each for each in self._sequence if self._reference.bases[each].runnable]
        if valid and (fault := self._breaks(self._with_constants(valid))):
            return self._smallest(valid, fault, self._breaks)
        if len(valid) < len(self._sequence):
            return None  # it may be right to refuse
        every = range(len(self._reference.graph.nodes))  # only the file as it is shows it
        return self._breaks(every, replace(self._reference.whole, left_out=tuple(every)))

    def wrong(self) -> Iterator[Fault]:
        for stretch in self.stretches():
            if faults := list(self._wrong_in(stretch)):
                yield from faults
            elif self._whole.verdict is None:
                self._right.append(stretch)

    def stretches(self) -> list[list[int]]:
        """The longest runs that the backend can take, without a node that is known to be wrong."""
        unusable = {position for position, basis in enumerate(self._reference.bases) if not basis.runnable}
        unusable |= self._nodes.doubtful | (self._nodes.gaps if self._whole.verdict else set())
        return [list(run) for bad, run in groupby(self._sequence, unusable.__contains__) if not bad]

    def covers_all(self) -> bool:
        """After `wrong`: whether the model has been checked in one piece."""
        return self.stretches() == [self._sequence] and not self._in_part

    def _wrong_in(self, stretch: list[int]) -> Iterator[Fault]:
        if self._reference.graph.nodes[stretch[-1]].op in _HIDING and not self._differs(
            self._with_constants(stretch)
        ):
            stretch = stretch[:-1]
        if not stretch or not self._differs(self._with_constants(stretch)):
            return
        found, rest = False, stretch
        while special := self._first_special(rest):
            own = [each for each in special if each in rest]
            if fault := self.judge(special):
                found = True
                yield self._smallest(own, fault, self.judge)
            rest = rest[rest.index(own[-1 if fault else 0]) + 1 :]
        every = self._with_constants(stretch)
        self._in_part |= self._nodes.spread.predictable(every) != every
        # Honest fusions may have led that search past a fault that reaches further.
        if not found and (fault := self.judge(every)):
            yield self._smallest(stretch, fault, self.judge)

    def _first_special(self, nodes: _Run) -> _Run | None:
        length = 1
        while length < 2 * len(nodes):
            if special := self._differs(self._with_constants(nodes[:length])):
                return self._smallest(nodes[:length], special, self._differs)
            length *= 2
        return None

    def _smallest(self, nodes: _Run, found: _Found, test: Callable[[_Run], _Found | None]) -> _Found:
        """Bisects for the last node and for the first, and then leaves out each of the rest."""
        for from_the_end in (False, True):
            passing, failing = 0, len(nodes)
            while failing - passing > 1:
                middle = (passing + failing) // 2
                if shorter := test(self._with_constants(nodes[-middle:] if from_the_end else nodes[:middle])):
                    found, failing = shorter, middle
                else:
                    passing = middle
            nodes = nodes[-failing:] if from_the_end else nodes[:failing]
        kept = self._with_constants(nodes)
        for node in list(kept) if len(nodes) <= _LONGEST_TO_THIN else ():
            if (others := [each for each in kept if each != node]) and (shorter := test(others)):
                found, kept = shorter, others
        return found

    def _with_constants(self, nodes: _Run) -> list[int]:
        """With the nodes that make their weights."""
        chosen, pending = set(nodes), list(nodes)
        while pending:
            inputs = self._reference.graph.nodes[pending.pop()].inputs
            pending += (new := {self._producers[i] for i in inputs if i in self._producers} - chosen)
            chosen |= new
        return sorted(chosen)

    def _cut(self, nodes: _Run, values: Values | None = None) -> Specimen:
        left = tuple(at for at, node in enumerate(nodes) if node in self._whole.left)
        return replace(self._reference.cut(nodes, values), left_out=left)

    def _execute(self, specimen: Specimen) -> Execution:
        if len(specimen.left_out) == len(specimen.graph.nodes):
            return Execution(verdict=Verdict.UNSUPPORTED)
        return self._target.handle.execute(specimen.job())

    def _is_whole(self, nodes: _Run) -> bool:
        """Then the run of the user's own file counts, which may hold more than a cut does."""
        whole = self._reference.whole
        same = len(nodes) == len(whole.graph.nodes) and whole.outputs_of(nodes) == list(whole.graph.outputs)
        return same and self._whole.verdict is None

    def _differs(self, nodes: _Run) -> _Run | None:
        chain, reference = self._nodes.chain, self._reference
        execution = self._whole if self._is_whole(nodes) else self._execute(self._cut(nodes, chain))
        outputs = reference.whole.outputs_of(nodes)
        if execution.verdict:
            return None
        alike = (
            len(got) == len(outputs)
            and all(
                i not in chain or same_bits([y], [chain[i][run]]) for y, i in zip(got, outputs, strict=True)
            )
            for run, got in enumerate(execution.outputs)
        )
        return None if all(alike) else nodes

    def judge(self, nodes: _Run) -> Fault | None:
        """By the intervals of a short run, and by the spread of honest results."""
        reference, spread = self._reference, self._nodes.spread
        if not (nodes := spread.predictable(nodes)):
            return None
        specimen = self._cut(nodes)
        execution = self._whole if self._is_whole(nodes) else self._execute(specimen)
        if execution.verdict not in (None, Verdict.FAIL):
            return None  # the whole model runs, so this is the cut's doing
        try:
            if len(set(nodes).intersection(self._sequence)) <= _LONGEST_FOR_INTERVALS and intervals_hold(
                specimen.graph
            ):
                evidence = self._weigh(oracle.bounded(specimen, reference.profile), execution)
                if evidence.result.verdict in WRONG and oracle.reference_passes(
                    evidence.prepared, oracle.computed(specimen), reference.profile
                ):
                    return Fault(tuple(nodes), evidence, BOUND)
        except Unsupported:
            pass  # a state behind another node
        try:
            for trial in spread.trials(nodes, specimen):
                if (evidence := self._weigh(trial, execution)).result.verdict not in WRONG:
                    return None
        except InvalidInput:
            return None  # rounding can make an index or a divisor invalid
        return Fault(tuple(nodes), evidence, SPREAD)

    def _breaks(self, nodes: _Run, specimen: Specimen | None = None) -> Fault | None:
        reference = self._reference
        execution = (
            self._target.handle.execute(specimen.job()) if specimen else self._execute(self._cut(nodes))
        )
        specimen = specimen or self._cut(nodes)
        if execution.verdict != self._whole.verdict or not set(nodes).intersection(self._sequence):
            return None
        if self._whole.left and reference.witnesses[LITERT_KERNELS].execute(specimen.job()).verdict in WRONG:
            return None  # the runtime does not get through without the backend either
        outputs = reference.graph.outputs if specimen.model else reference.whole.outputs_of(nodes)
        if any(index not in reference.values for index in outputs):
            return None
        expected = [
            tuple(
                results.exact(reference.values[i][run], reference.graph.tensors[i], reference.profile)
                for i in outputs
            )
            for run in range(len(specimen.feeds))
        ]
        evidence = self._weigh(oracle.trial_of(specimen, expected), replace(execution, outputs=[]))
        return Fault(tuple(nodes), evidence, "")

    def _weigh(self, trial: Trial, execution: Execution) -> Evidence:
        return oracle.weigh(prepare_trial(trial), execution, self._target.name, self._reference.profile)

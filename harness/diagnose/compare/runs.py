"""Finds nodes that are right alone and wrong together.

A backend that does nothing special to a run of nodes gives the same bits for it as for its nodes one by one.
That is quick to see, and finds where it does something special. Those places are then judged.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

import numpy as np

from harness.accuracy.expected import Expected
from harness.cases import Trial
from harness.diagnose import oracle
from harness.diagnose.compare.findings import Fault, largest_gap
from harness.diagnose.compare.nodes import Nodes
from harness.diagnose.compare.reference import BOUND, Reference
from harness.diagnose.compare.spread import unbounded
from harness.diagnose.oracle import LITERT_KERNELS, Evidence
from harness.diagnose.specimen import Specimen, Values, zeros
from harness.diagnose.target import Target
from harness.errors import InvalidInput, InvalidModel, Unsupported
from harness.ops.propagation import intervals_hold
from harness.runner.execution import Execution, same_bits
from harness.runner.judge import prepare_trial
from harness.runner.result import WRONG, Verdict

SPREAD = "spread"
_LONGEST_FOR_INTERVALS = 4
_LONGEST_TO_THIN = 24
_MOST_BLAMED = 8
_FAR = 0.25  # of an output's range. Where rounding can explain as much, nothing has been checked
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
        self._everything = self._with_constants(self._sequence)
        self._right: list[list[int]] = []
        self._in_part = False
        self._resized = False  # cuts declare the shapes in the file, and are resized to the real ones

    def confirmed(self) -> set[int]:
        """After `wrong`: the nodes that make weights for a stretch which is right."""
        return {node for stretch in self._right for node in self._with_constants(stretch)} - {*self._sequence}

    def broken(self) -> Fault | None:
        """For a model that the backend takes, but does not get through. None if it may be right to refuse."""
        reference = self._reference
        if self._whole.message.startswith(InvalidModel.__name__):
            return None  # it holds the file to rules that LiteRT does not
        valid = [each for each in self._sequence if reference.bases[each].runnable]
        for self._resized in (False, True)[: 1 + reference.is_resized]:
            if valid and (fault := self._breaks(self._with_constants(valid))):
                return self._located(self._smallest(valid, fault, self._breaks))
        every = range(len(reference.graph.nodes))
        whole = replace(reference.whole, left_out=tuple(every))
        if len(valid) < len(self._sequence) or self._runtime_breaks(whole):
            return None
        return Fault((), self._unfinished(whole, reference.graph.outputs, self._whole), "")

    def wrong(self) -> Iterator[Fault]:
        for stretch in self.stretches():
            faults = list(self._wrong_in(stretch))
            if self._reference.is_resized and [len(each.nodes) for each in faults] == [
                len(self._with_constants(stretch))
            ]:
                self._resized = True  # no part shows it, unless it is resized like the whole
                faults = [self._smallest(stretch, faults[0], self.judge)]
                self._resized = False
            yield from map(self._located, faults)
            if not faults and self._whole.verdict is None:
                self._right.append(stretch)

    def _located(self, fault: Fault) -> Fault:
        """To blame every node of a large model is to name none."""
        everywhere = len(self._sequence) > _MOST_BLAMED and set(fault.nodes) >= set(self._sequence)
        return replace(fault, nodes=()) if everywhere else fault

    def stretches(self) -> list[list[int]]:
        """The longest runs that the backend can take, without a node that is known to be wrong."""
        unusable = {position for position, basis in enumerate(self._reference.bases) if not basis.runnable}
        unusable |= self._nodes.doubtful | (self._nodes.gaps if self._whole.verdict else set())
        return [list(run) for bad, run in groupby(self._sequence, unusable.__contains__) if not bad]

    def covers_all(self) -> bool:
        """After `wrong`: whether the model has been checked in one piece."""
        whole = self.stretches() == [self._sequence] and self._is_whole(self._everything)
        return whole and not self._in_part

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
        reference = self._reference
        cut = reference.whole.cut(
            nodes, values or reference.values, reference.constants, self._outputs(nodes), self._resized
        )
        return replace(cut, left_out=tuple(at for at, node in enumerate(nodes) if node in self._whole.left))

    def _outputs(self, nodes: _Run) -> list[int]:
        whole = self._reference.whole
        return list(whole.graph.outputs) if self._is_whole(nodes) else whole.outputs_of(nodes)

    def _execute(self, specimen: Specimen) -> Execution:
        if len(specimen.left_out) == len(specimen.graph.nodes):
            return Execution(verdict=Verdict.UNSUPPORTED)
        return self._target.handle.execute(specimen.job())

    def _is_whole(self, nodes: _Run) -> bool:
        """Then the run of the user's own file counts, which may hold more than a cut does."""
        reference = self._reference
        known = reference.values.keys() >= set(reference.graph.outputs)
        return self._whole.verdict is None and known and list(nodes) == self._everything

    def _differs(self, nodes: _Run) -> _Run | None:
        chain = self._nodes.chain
        execution = self._whole if self._is_whole(nodes) else self._execute(self._cut(nodes, chain))
        outputs = self._outputs(nodes)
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
            for trial in spread.trials(nodes, self._outputs(nodes), specimen):
                if (evidence := self._weigh(trial, execution)).result.verdict not in WRONG:
                    self._in_part |= _is_far(evidence)
                    return None
        except InvalidInput:
            return None  # rounding can make an index or a divisor invalid
        return Fault(tuple(nodes), evidence, SPREAD)

    def _breaks(self, nodes: _Run) -> Fault | None:
        if not set(nodes).intersection(self._sequence):
            return None
        execution = self._execute(specimen := self._cut(nodes))
        if execution.verdict != self._whole.verdict or self._runtime_breaks(specimen):
            return None
        return Fault(tuple(nodes), self._unfinished(specimen, self._outputs(nodes), execution), "")

    def _runtime_breaks(self, specimen: Specimen) -> bool:
        """Without the backend, where that leaves nodes to it."""
        runtime = self._reference.witnesses[LITERT_KERNELS]
        return bool(self._whole.left) and runtime.execute(specimen.job()).verdict in WRONG

    def _unfinished(self, specimen: Specimen, outputs: _Run, execution: Execution) -> Evidence:
        """Any values will do for this trial, if only the backend gets through it."""
        reference = self._reference

        def anything(index: int, run: int) -> Expected:
            runs = reference.values.get(index)
            return unbounded(runs[run] if runs else zeros(reference.graph.tensors[index]), reference.profile)

        expected = [tuple(anything(index, run) for index in outputs) for run in range(len(specimen.feeds))]
        return self._weigh(oracle.trial_of(specimen, expected), replace(execution, outputs=[]))

    def _weigh(self, trial: Trial, execution: Execution) -> Evidence:
        return oracle.weigh(prepare_trial(trial), execution, self._target.name, self._reference.profile)


def _is_far(evidence: Evidence) -> bool:
    for run, outputs in zip(evidence.trial.runs, evidence.execution.outputs, strict=True):
        for expected, got in zip(run.expected, outputs, strict=True):
            value = expected.window.value
            finite = value[np.isfinite(value)].astype(np.float64)
            size = max(np.ptp(finite), np.abs(finite).max() * (got.dtype.kind == "f")) if finite.size else 0
            if largest_gap(got, value) > max(_FAR * size, 4 * (got.dtype.kind != "f")):
                return True
    return False

"""Finds nodes that are right alone and wrong together.

A backend that does nothing special to a run of nodes gives the same bits for it as for its nodes one by one.
That is quick to see, and finds where it does something special. Those places are then judged.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby

import numpy as np

from harness.diagnose import oracle
from harness.diagnose.compare.cuts import Cuts, Run
from harness.diagnose.compare.findings import Fault, largest_gap
from harness.diagnose.compare.nodes import Nodes
from harness.diagnose.compare.reference import BOUND
from harness.diagnose.oracle import Evidence
from harness.errors import InvalidInput, Unsupported
from harness.ops.propagation import intervals_hold
from harness.runner.execution import same_bits
from harness.runner.result import WRONG, Verdict

SPREAD = "spread"
_LONGEST_FOR_INTERVALS = 4
_FAR = 0.25  # of an output's range. Where rounding can explain as much, nothing has been checked
_HIDING = ("SOFTMAX", "LOGISTIC", "ARG_MAX", "ARG_MIN")  # at the end of a model, these flatten its errors


class Runs:
    def __init__(self, cuts: Cuts, nodes: Nodes) -> None:
        self._cuts, self._nodes = cuts, nodes
        self.confirmed: set[int] = set()  # the nodes that make weights for a stretch which is right
        self.in_one_piece = False  # the model has been checked as a whole

    def wrong(self) -> list[Fault]:
        cuts, stretches, found = self._cuts, self._stretches(), list[Fault]()
        self.in_one_piece = stretches == [cuts.sequence] and cuts.is_whole(cuts.everything)
        for stretch in stretches:
            faults, every = list(self._wrong_in(stretch)), cuts.with_constants(stretch)
            if cuts.reference.is_resized and [len(each.nodes) for each in faults] == [len(every)]:
                # No part shows it, but one may if it is resized like the whole.
                faults = [cuts.smallest(stretch, faults[0], partial(self._judge, cuts.with_resizes()))]
            found += map(cuts.located, faults)
            if not faults and cuts.whole.verdict is None:
                self.confirmed.update(set(every) - set(stretch))
        return found

    def _stretches(self) -> list[list[int]]:
        """The longest runs that the backend can take, without a node that is known to be wrong."""
        cuts = self._cuts
        unusable = {position for position, basis in enumerate(cuts.reference.bases) if not basis.runnable}
        unusable |= self._nodes.doubtful | (self._nodes.gaps if cuts.whole.verdict else set())
        return [list(run) for bad, run in groupby(cuts.sequence, unusable.__contains__) if not bad]

    def _wrong_in(self, stretch: list[int]) -> Iterator[Fault]:
        cuts, judge = self._cuts, partial(self._judge, self._cuts)
        if not self._differs(cuts.with_constants(stretch)):
            *stretch, last = stretch
            hidden = stretch and cuts.reference.graph.nodes[last].op in _HIDING
            if not hidden or not self._differs(cuts.with_constants(stretch)):
                return
        found, rest = False, stretch
        while special := self._first_special(rest):
            own = [each for each in special if each in rest] or rest[:1]
            if fault := judge(special):
                found = True
                yield cuts.smallest(own, fault, judge)
            rest = rest[rest.index(own[-1 if fault else 0]) + 1 :]
        every = cuts.with_constants(stretch)
        self.in_one_piece &= self._nodes.spread.predictable(every) == every
        # Honest fusions may have led that search past a fault that reaches further.
        if not found and (fault := judge(every)):
            yield cuts.smallest(stretch, fault, judge)

    def _first_special(self, nodes: Run) -> Run | None:
        length = 1
        while length < 2 * len(nodes):
            if special := self._differs(self._cuts.with_constants(nodes[:length])):
                return self._cuts.smallest(nodes[:length], special, self._differs)
            length *= 2
        return None

    def _differs(self, nodes: Run) -> Run | None:
        cuts, chain = self._cuts, self._nodes.chain
        execution = cuts.whole if cuts.is_whole(nodes) else cuts.execute(cuts.cut(nodes, chain))
        if execution.verdict:
            return None
        outputs = cuts.outputs(nodes)
        for run, got in enumerate(execution.outputs):
            pairs = ((y, chain[index][run]) for y, index in zip(got, outputs, strict=False) if index in chain)
            if len(got) != len(outputs) or not all(
                y.shape == x.shape and same_bits([y], [x]) for y, x in pairs
            ):
                return nodes
        return None

    def _judge(self, cuts: Cuts, nodes: Run) -> Fault | None:
        """By the intervals of a short run, and by the spread of honest results."""
        profile, spread = cuts.reference.profile, self._nodes.spread
        if not (nodes := spread.predictable(nodes)):
            return None
        specimen = cuts.cut(nodes)
        execution = cuts.whole if cuts.is_whole(nodes) else cuts.execute(specimen)
        if execution.verdict not in (None, Verdict.FAIL):
            return None  # the whole model runs, so this is the cut's doing
        short = len(set(nodes).intersection(cuts.sequence)) <= _LONGEST_FOR_INTERVALS
        if short and intervals_hold(specimen.graph):
            with suppress(Unsupported):  # a state behind another node
                evidence = cuts.weigh(oracle.bounded(specimen, profile), execution)
                wrong = evidence.result.verdict in WRONG
                if wrong and oracle.reference_passes(evidence.prepared, oracle.computed(specimen), profile):
                    return Fault(tuple(nodes), evidence, BOUND)
        try:
            for trial in spread.trials(nodes, cuts.outputs(nodes), specimen):
                if (evidence := cuts.weigh(trial, execution)).result.verdict not in WRONG:
                    self.in_one_piece &= not _is_far(evidence)
                    return None
        except InvalidInput:
            return None  # rounding can make an index or a divisor invalid
        return Fault(tuple(nodes), evidence, SPREAD)


def _is_far(evidence: Evidence) -> bool:
    for run, outputs in zip(evidence.trial.runs, evidence.execution.outputs, strict=True):
        for expected, got in zip(run.expected, outputs, strict=True):
            value = expected.window.value
            finite = value[np.isfinite(value)].astype(np.float64)
            size = max(np.ptp(finite), np.abs(finite).max() * (got.dtype.kind == "f")) if finite.size else 0
            if largest_gap(got, value) > max(_FAR * size, 4 * (got.dtype.kind != "f")):
                return True
    return False

"""Finds nodes that are right alone and wrong together.

A backend that does nothing special to a run of nodes gives the same bits for it as for its nodes one by
one. That is quick to see, and finds where it does something special. Those places are then judged.

A last SOFTMAX, LOGISTIC or ARG_MAX can flatten a difference, so the model also runs without it. Each
smallest run of nodes whose bits differ is judged in two ways. If none is wrong, the whole is judged in the
second way, and bisected if it fails.

- Intervals, for up to four nodes, each monotonic or with a rule of its own: Each node's bound, carried
  through the next, as in the graph cases.
- Spread, for any run: The reference runs up to 12 more times with every result moved as far as its own
  check allows: at random, all up, all down, outwards and inwards. Codes are rounded up or down at random,
  or lean by the quarter step that the bias check allows. The limit is 3 times the largest change in the
  output tensor.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby

from harness.diagnose import oracle
from harness.diagnose.compare.checks import Check
from harness.diagnose.compare.cuts import Cuts, Run
from harness.diagnose.compare.findings import SPREAD, Fault
from harness.diagnose.compare.nodes import Nodes
from harness.diagnose.compare.reference import BOUND
from harness.errors import Unsupported
from harness.reference.propagation import intervals_hold
from harness.runner.execution import same_bits
from harness.runner.result import WRONG, Verdict

_LONGEST_FOR_INTERVALS = 4
_MOST_FOR_INTERVALS = 1 << 20  # elements of a tensor
_HIDING = ("SOFTMAX", "LOGISTIC", "ARG_MAX", "ARG_MIN")  # at the end of a model, these flatten its errors


class Runs:
    def __init__(self, cuts: Cuts, nodes: Nodes) -> None:
        self._cuts, self._nodes = cuts, nodes
        self.fused: list[Run] = []  # the smallest runs that give other bits than their nodes one by one
        self.whole_passes = False  # the model's own outputs have passed a check that could have failed
        self._unjudged: list[list[int]] = []  # stretches that differ from their nodes, with no wrong part

    def wrong_in_places(self) -> list[Fault]:
        """Judges each smallest run of nodes that gives other bits than its nodes one by one."""
        return [fault for stretch in self._stretches() for fault in self._wrong_in(stretch)]

    def wrong_throughout(self) -> list[Fault]:
        """Judges the stretches as wholes, since honest fusions may hide a fault that reaches further."""
        cuts, judge, found = self._cuts, partial(self._judge, self._cuts), list[Fault]()
        while self._unjudged:
            stretch = self._unjudged.pop(0)
            if fault := judge(cuts.with_constants(stretch)):
                found.append(self._located(stretch, cuts.smallest(stretch, fault, judge)))
        return found

    def _located(self, stretch: list[int], fault: Fault) -> Fault:
        cuts = self._cuts
        if cuts.reference.is_resized and len(fault.nodes) == len(cuts.with_constants(stretch)):
            # No part shows it, but one may if it is resized like the whole.
            fault = cuts.smallest(stretch, fault, partial(self._judge, cuts.with_resizes()))
        return cuts.located(fault)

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
            self.fused.append(special)
            own = [each for each in special if each in rest] or rest[:1]
            if fault := judge(special):
                found = True
                yield self._located(stretch, cuts.smallest(own, fault, judge))
            rest = rest[rest.index(own[-1 if fault else 0]) + 1 :]
        if not found:
            self._unjudged.append(stretch)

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
        outputs = [cuts.reference.known(index, chain) for index in cuts.outputs(nodes)]
        for run, got in enumerate(execution.outputs):
            pairs = ((y, runs[run]) for y, runs in zip(got, outputs, strict=False) if runs)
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
        fed_model = cuts.cut(nodes)
        execution = cuts.whole if cuts.is_whole(nodes) else cuts.execute(fed_model)
        if execution.verdict not in (None, Verdict.FAIL):
            return None  # the whole model runs, so this is the cut's doing
        short = len(set(nodes).intersection(cuts.sequence)) <= _LONGEST_FOR_INTERVALS
        sizes = (math.prod(tensor.shape) for tensor in fed_model.graph.tensors if tensor.data is None)
        if short and max(sizes, default=0) <= _MOST_FOR_INTERVALS and intervals_hold(fed_model.graph):
            with suppress(Unsupported):  # a state behind another node
                evidence = cuts.weigh(Check.of(oracle.bounded(fed_model, profile)), execution)
                wrong = evidence.result.verdict in WRONG
                if wrong and oracle.reference_passes(evidence.prepared, oracle.computed(fed_model), profile):
                    return Fault(tuple(nodes), evidence, BOUND)
                self.whole_passes |= cuts.is_whole(nodes) and evidence.result.verdict == Verdict.PASS
        found = spread.weigh(nodes, cuts.outputs(nodes), fed_model, execution, cuts.target.name)
        if found and found.result.verdict in WRONG:
            return Fault(tuple(nodes), found, SPREAD)
        self.whole_passes |= bool(cuts.is_whole(nodes) and found and found.result.verdict == Verdict.PASS)
        return None

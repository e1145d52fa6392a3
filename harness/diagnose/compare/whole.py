"""Traces the outputs of the whole model back to its inputs, through values of the backend's own.

Each node, or each group of fused nodes, is judged on the inputs that the backend itself gave it. So, unlike a
bound through the whole network, this check does not widen with depth. The values come from the backend's
node-by-node run, or from a run of the model with its intermediate tensors as further outputs. Either counts
only if it ends in the very bits that the model gave as it is.

The steps are these:

1. If the model gives the same bits as its nodes one by one, those are the values. Otherwise the model runs
  again with its intermediate tensors as further outputs. A tensor stays hidden if exposing it changes the
  bits of the model's outputs, and its writer and readers then form a group.
2. Each node or group is judged on the inputs that the backend itself gave it. The spread allows for the
  backend having used these unrounded. A node that seems wrong is judged again with its neighbours, in case
  an exposed tensor is only a copy. A node needs no new check if it gives the same bits alone, within a
  sixteenth of the range of the reference's.

The whole model passes if every node is judged, and either this trace is complete or the outputs pass a
spread that rejects zeros and the negated, halved and shifted result. If neither holds, it is `not judged`,
unless it is wrong in one of these ways:

- The run with every tensor exposed has a wrong node.
- The output of a last SOFTMAX does not add up to 1.
- The backend fuses no short run of nodes, and an output is exactly its node-by-node result zeroed, negated,
  halved or shifted.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from harness.cases import BuiltCase
from harness.diagnose import oracle
from harness.diagnose.compare.checks import Check, PartialEvidence, check_of, is_only_noisy
from harness.diagnose.compare.cuts import Cuts, Run
from harness.diagnose.compare.findings import SPREAD, Fault, Row, same_arrays
from harness.diagnose.compare.nearness import GROSS, is_far
from harness.diagnose.compare.nodes import Nodes
from harness.diagnose.compare.parts import Part, split_of
from harness.diagnose.compare.reference import Reference, results_of, with_fallback
from harness.diagnose.compare.second_checks import exact_values
from harness.diagnose.compare.spread import Spread, unbounded
from harness.diagnose.model_with_inputs import ModelWithInputs, Values
from harness.diagnose.oracle import Evidence
from harness.model import Array
from harness.runner.execution import Execution
from harness.runner.result import WRONG, Verdict

_MOST_RUNS = 48  # of the model, in the search for tensors that can be exposed
_MOST_EXPOSED = 48 << 20  # bytes in one run, unless one tensor or the model's own outputs are larger
_MOST_RECOMPUTED = 4  # nodes in a row that a backend may compute twice
_DRIFT = 1 / 16  # of a tensor's range. Further from the reference's values, a node is judged anew

_Group = tuple[int, ...]


@dataclass
class Trace:
    """What the backend's own values show."""

    right: set[int] = field(default_factory=set)  # nodes
    open: set[int] = field(default_factory=set)  # nodes that are shown neither right nor wrong
    faults: list[Fault] = field(default_factory=list)


@dataclass(frozen=True)
class _Exposed:
    """Holds the runs of the model with further outputs. A large model needs several to show them all."""

    outputs: list[tuple[int, ...]] = field(default_factory=list)  # of each of those models
    values: dict[int, list[Array]] = field(default_factory=dict)  # by tensor; none if the run is of no use

    def __or__(self, other: "_Exposed") -> "_Exposed":
        return _Exposed(self.outputs + other.outputs, self.values | other.values)


class WholeModel:
    """For a model that the backend gets through, and in whose parts nothing is wrong."""

    def __init__(self, cuts: Cuts, nodes: Nodes, rows: Sequence[Row]) -> None:
        self._cuts, self._nodes, self._reference = cuts, nodes, cuts.reference
        graph = self._reference.graph
        self._given = results_of(cuts.whole, graph.outputs)
        self._passed = {row.node for row in rows if row.verdict == Verdict.PASS}
        self._writers = {i: at for at in cuts.sequence for i in self._reference.outputs(at)}
        self._inner = [i for i in self._writers if i not in graph.outputs and not graph.tensors[i].foreign]
        self._meaningless = {i for i in self._inner if self._writers[i] in nodes.without_range}
        self._runs_left = _MOST_RUNS

    def trace(self, fused: Sequence[Run], thorough: bool) -> Trace:
        """Exposing a tensor inside a `fused` run may change the bits. If `thorough`, it finds out which."""
        cuts, reference = self._cuts, self._reference
        unwritten = (index for index in reference.graph.outputs if index not in self._writers)
        if not self._gives(self._nodes.chain, unwritten):
            return Trace(open=set(range(len(reference.graph.nodes))))
        usable = set(self._inner) - self._meaningless
        if self._gives(self._nodes.chain, reference.graph.outputs):
            trace = self._traced(self._nodes.chain, usable, None)
            if trace.faults or not self._nodes.gaps & trace.open:
                return trace
        inside = {i for run in fused for at in run for i in reference.graph.nodes[at].outputs}
        inside -= {index for run in fused for index in reference.whole.outputs_of(run)}
        batches = self._batches(usable)
        self._runs_left += 2 * (len(batches) - 1)
        exposed = _Exposed()
        for batch in batches:
            exposed |= self._exposable([sorted(batch - inside), sorted(batch & inside)], thorough)
        if not exposed.values and len(self._groups(())) == 1 and not thorough:
            return Trace(open=set(cuts.sequence))
        trace = self._traced_in(exposed)
        if trace.open and not trace.faults and thorough:
            # This run proves nothing right, since it ends in other bits. But what is wrong in it is wrong.
            every = self._run(sorted(usable)) if len(batches) == 1 else _Exposed()
            if every.values and not self._gives(every.values, reference.graph.outputs):
                trace.faults = self._traced_in(every).faults
        return trace

    def _batches(self, tensors: set[int]) -> list[set[int]]:
        """Shares the tensors out among runs, so that none holds too many at once."""
        values, batches, size = self._reference.values, [set[int]()], 0
        most = max(_MOST_EXPOSED, sum(runs[0].nbytes for runs in self._given.values()))
        for index in (each for each in self._writers if each in tensors):
            own = values[index][0].nbytes if index in values else 0
            if size and size + own > most:
                batches.append(set())
                size = 0
            batches[-1].add(index)
            size += own
        return batches

    def _traced_in(self, exposed: _Exposed) -> Trace:
        reference = self._reference
        exposed = exposed if exposed.values else _Exposed([reference.graph.outputs], self._given)
        values = {i: runs for i, runs in reference.values.items() if i not in self._writers} | exposed.values
        return self._traced(values, exposed.values.keys() & self._inner, exposed)

    def _gives(self, values: Values, outputs: Iterable[int]) -> bool:
        """Tells whether these are the bits that the backend gave for the model as it is."""
        graph, runs = self._reference.graph, self._cuts.whole.outputs
        wanted = set(outputs)
        return bool(self._given) and all(
            same_arrays([run[place] for run in runs], self._reference.known(index, values))
            for place, index in enumerate(graph.outputs)
            if index in wanted
        )

    def _exposable(self, pending: list[list[int]], thorough: bool) -> _Exposed:
        """Returns a run that exposes as many of these sets of tensors as leave the outputs as they were."""
        found, kept = _Exposed(), list[int]()
        while pending and self._runs_left > 0:
            part = pending.pop(0)
            if not part:
                continue
            exposed = self._run([*kept, *part])
            if exposed.values and self._gives(exposed.values, self._reference.graph.outputs):
                found, kept = exposed, [*kept, *part]
            elif thorough and len(part) > 1:
                pending += (part[: len(part) // 2], part[len(part) // 2 :])
        return found

    def _run(self, tensors: Sequence[int]) -> _Exposed:
        graph = self._reference.graph
        outputs = (*graph.outputs, *tensors)
        execution = self._cuts.target.handle.execute(self._with_outputs(outputs).job())
        self._runs_left = 0 if execution.verdict == Verdict.TIMEOUT else self._runs_left - 1
        values = results_of(execution, outputs)
        usable = execution.left == self._cuts.whole.left and all(
            y.dtype == graph.tensors[index].dtype for index, runs in values.items() for y in runs
        )
        same = {i: runs for i, runs in self._given.items() if same_arrays(runs, values.get(i))}
        return _Exposed([outputs], self._reference.keep(values | same) if usable else {})

    def _with_outputs(self, outputs: tuple[int, ...]) -> ModelWithInputs:
        return with_fallback(self._reference.whole.with_graph(outputs=outputs))

    def _groups(self, visible: Collection[int]) -> list[_Group]:
        """Joins each node with those whose outputs it reads, unless these are visible or the model's own."""
        graph = self._reference.graph
        groups: dict[int, set[int]] = {}
        for position in self._cuts.sequence:
            hidden = (i for i in graph.nodes[position].inputs if i not in visible and i not in graph.outputs)
            group = {position}.union(*(groups[self._writers[i]] for i in hidden if i in self._writers))
            groups |= dict.fromkeys(group, group)
        return sorted({tuple(sorted(group)) for group in groups.values()})

    def _traced(self, values: Values, visible: set[int], exposed: _Exposed | None) -> Trace:
        """Without `exposed`, the values are those of the node-by-node run."""
        verdicts: dict[tuple[_Group, tuple[int, ...]], Evidence | bool] = {}

        def judge(group: _Group, shown: set[int]) -> Evidence | bool:
            if (key := (group, tuple(self._outputs(group, shown)))) not in verdicts:
                verdicts[key] = self._judge(group, values, shown, exposed is None)
            return verdicts[key]

        trace, pending = Trace(), self._groups(visible)
        while pending:
            group = pending.pop(0)
            if not isinstance(verdict := judge(group, visible), Evidence):
                (trace.right if verdict else trace.open).update(group)
            elif exposed and (fewer := self._excuse(group, visible, judge)) is not None:
                visible = fewer
                trace, pending = Trace(), self._groups(visible)
            else:
                return Trace(faults=[self._fault(group, verdict, self._outputs(group, visible), exposed)])
        return trace

    def _excuse(
        self, group: _Group, visible: set[int], judge: Callable[[_Group, set[int]], Evidence | bool]
    ) -> set[int] | None:
        """Returns fewer visible tensors, with which a group that seems wrong is not, or None.

        An exposed tensor may be a copy that no node reads. If a reader seems wrong too, the copy may be at
        fault. And the group's inputs may have been computed twice, with other roundings for the copy.
        """
        nodes = self._reference.graph.nodes
        outputs = visible.intersection(self._outputs(group, visible))
        for other in self._groups(visible):
            read = outputs.intersection(index for at in other for index in nodes[at].inputs)
            if other != group and read and isinstance(judge(other, visible), Evidence):
                return visible - read
        for _ in range(_MOST_RECOMPUTED):
            if not (inputs := visible.intersection(index for at in group for index in nodes[at].inputs)):
                break
            visible = visible - inputs
            group = next(each for each in self._groups(visible) if group[0] in each)
            if not isinstance(verdict := judge(group, visible), Evidence):
                return visible
            if _is_gross(verdict):
                break
        return None

    def _outputs(self, group: _Group, visible: Collection[int]) -> list[int]:
        outputs = self._reference.graph.outputs
        return [i for i, at in self._writers.items() if at in group and (i in visible or i in outputs)]

    def _judge(
        self, group: _Group, values: Values, visible: Collection[int], chained: bool
    ) -> Evidence | bool:
        """Returns the evidence if these nodes are wrong, and otherwise whether they are shown to be right."""
        reference, nodes = self._reference, self._nodes
        outputs, position = self._outputs(group, visible), group[0]
        by_runtime = set(group) <= set(self._cuts.whole.left)
        if by_runtime and (chained or not all(reference.bases[at].runnable for at in group)):
            return True
        if not outputs or (chained and nodes.gaps.intersection(group)):
            return False
        trusted = len(group) == 1 and (by_runtime or position in self._passed)

        def repeats() -> bool:
            """The node gives the same bits as it does alone, where it has been judged."""
            inputs = (i for i in reference.graph.nodes[position].inputs if i in values)
            known = position not in nodes.gaps and all(
                same_arrays(values[i], nodes.chain.get(i)) for i in inputs
            )
            alone = nodes.chain if known else nodes.run_alone(position, values)
            return all(same_arrays(values[index], alone.get(index)) for index in outputs)

        if trusted and (by_runtime or not self._drifted(outputs, values)) and repeats():
            return True
        if set(group) & (nodes.doubtful - nodes.without_range) and not trusted:
            return False
        evidence = self._weigh(group, values, outputs)
        if evidence and evidence.result.verdict in WRONG:
            return False if nodes.doubtful.intersection(group) else evidence
        return bool(evidence and evidence.result.verdict == Verdict.PASS) or (trusted and repeats())

    def _drifted(self, tensors: Sequence[int], values: Values) -> bool:
        return any(is_far(values[index], self._reference.values[index], _DRIFT) for index in tensors)

    def _weigh(self, group: _Group, values: Values, outputs: Sequence[int]) -> Evidence | None:
        """Judges one node by its own check, and by the spread if that fails, since its inputs are rounded."""
        cuts, reference = self._cuts, self._reference
        left = tuple(at for at, node in enumerate(group) if node in cuts.whole.left)
        fed_model = replace(reference.whole.cut(group, values, reference.constants, outputs), left_out=left)
        if not any(y.size for index in outputs for y in values[index]):
            return None
        runs = range(len(fed_model.feeds))
        execution = Execution([[values[index][run] for index in outputs] for run in runs])
        if len(group) == 1 and not reference.profile.narrow and split_of(fed_model):
            # As a rule it passes, and then its costly reference run is not needed.
            _, check = reference.build(group[0], fed_model, cuts.target, cuts.witnesses)
            if check and self._settles(evidence := cuts.weigh(check, execution)):
                return None if is_only_noisy(evidence) else evidence
        part = Reference(fed_model, reference.profile, reference.timeout)
        pairs = (
            pair
            for at, node in zip(group, part.graph.nodes, strict=True)
            for pair in zip(reference.graph.nodes[at].inputs, node.inputs, strict=True)
        )
        computed = {local for index, local in pairs if index in self._writers}
        spread, every = Spread(part, sorted(computed.intersection(part.graph.inputs))), range(len(group))
        for position in every:
            basis, check = part.bases[position], None
            if basis.runnable and not basis.clipped:
                _, check = part.build(position, part.cut([position]), cuts.target, cuts.witnesses)
            if not check:
                return None
            if len(group) == 1 and self._settles(evidence := cuts.weigh(check, execution)):
                return None if is_only_noisy(evidence) else evidence
            spread.note(position, check)
        if spread.predictable(every) != list(every):
            return None
        return spread.weigh(every, part.graph.outputs, part.whole, execution, cuts.target.name)

    @staticmethod
    def _settles(evidence: Evidence) -> bool:
        """The spread cannot say more of a node that passes, or whose sums only scatter."""
        return evidence.result.verdict == Verdict.PASS or is_only_noisy(evidence)

    def _fault(
        self, group: _Group, found: Evidence, outputs: Sequence[int], exposed: _Exposed | None
    ) -> Fault:
        """Blames the nodes if they are as wrong in a model of their own, and otherwise the whole model."""
        cuts = self._cuts
        check = check_of(found)
        again = cuts.weigh(check, cuts.execute(check.model))
        if again.result.verdict == Verdict.FAIL or not exposed:
            evidence = again if again.result.verdict == Verdict.FAIL else found
            return cuts.located(Fault(group, evidence, SPREAD))
        shown = next(each for each in exposed.outputs if outputs[-1] in each)
        model, runs = self._with_outputs(shown), range(len(check.model.feeds))
        got = [[exposed.values[index][run] for index in shown] for run in runs]
        note = (
            f"inside the model, {self._reference.named(group[-1])} is the first whose output "
            "does not follow from the backend's own values before it"
        )

        def build(_: Part | None) -> BuiltCase:
            expected = [
                tuple(
                    run.expected[outputs.index(index)]
                    if index in outputs
                    else unbounded(y, cuts.target.profile)
                    for index, y in zip(shown, ys, strict=True)
                )
                for run, ys in zip(check.build(None).runs, got, strict=True)
            ]
            return oracle.with_expectations(model, expected, note)

        if not self._reference.is_large:
            return Fault((), cuts.weigh(Check(model, build), Execution(got)), SPREAD)
        result = replace(found.result, message=f"{found.result.message}\n{note}")
        return Fault(
            (), PartialEvidence(found.prepared, found.execution, result, Check(model, build), None), SPREAD
        )


def _is_gross(evidence: Evidence) -> bool:
    pairs = zip(evidence.execution.outputs, exact_values(evidence.built), strict=False)
    return bool(evidence.execution.verdict) or any(is_far(got, right, GROSS) for got, right in pairs)

"""Compares a streaming model, in which resource variables carry values from each run to the next.

Without its state nodes such a model is an ordinary one, whose further inputs are what it reads and whose
further outputs are what it assigns. That part is compared as usual, and the state nodes are judged apart.
A run of the real model with those tensors as further outputs then shows that the two parts make up the whole.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.diagnose import oracle
from harness.diagnose.compare.checks import Check
from harness.diagnose.compare.findings import (
    BACKEND,
    IN_THE_MODEL,
    NOT_JUDGED,
    RUNTIME,
    Fault,
    Findings,
    Row,
    Whole,
    difference,
    same_arrays,
    unit_of,
)
from harness.diagnose.compare.nearness import GROSS, is_far, near
from harness.diagnose.compare.reference import BOUND, narrowed, results_of, with_fallback
from harness.diagnose.compare.spread import unbounded
from harness.diagnose.compare.variables import Variables, state_nodes
from harness.diagnose.model_with_inputs import ModelWithInputs, Values, op_and_data
from harness.diagnose.oracle import LITERT_KERNELS, Evidence, Witnesses
from harness.diagnose.target import Target
from harness.model import Graph
from harness.ops.composite import COMPOSITE
from harness.runner.execution import Execution
from harness.runner.reference_kernels import LITERT_REFERENCE
from harness.runner.result import WRONG, Verdict

# Compares a model without variables, given the backend's run of it.
Compare = Callable[[ModelWithInputs, Execution], Findings]
_NUMBERS = re.compile(r"(?:(?<=\bnode )|(?<=together with ))\d+(?:, \d+)*")


def is_streaming(graph: Graph) -> bool:
    """Tells whether it has state nodes, and exchanges only plain numbers with them and with its caller."""
    nodes = [graph.nodes[at] for at in state_nodes(graph)]
    inner = (graph.tensors[index] for node in nodes for index in (*node.inputs, *node.outputs) if index >= 0)
    ends = (graph.tensors[index] for index in (*graph.inputs, *graph.outputs))
    return bool(nodes) and not any(each.foreign for each in (*ends, *(t for t in inner if not t.resource)))


class Streaming:
    """`whole` is the backend's run of the whole model, if that has been made already.

    Messages number the nodes from `first`.
    """

    def __init__(
        self,
        model: ModelWithInputs,
        target: Target,
        witnesses: Witnesses,
        whole: Execution | None,
        first: int,
    ) -> None:
        self._model = model = narrowed(model, target.profile)
        self._graph, self._target, self._witnesses, self._first = model.graph, target, witnesses, first
        self._whole = whole or target.handle.execute(with_fallback(model).job())
        self._variables = variables = Variables(model, target, self._whole.left, witnesses.timeout)
        self._state = list(variables.names)
        self._others = [at for at in range(len(model.graph.nodes)) if at not in variables.names]
        self._read, self._computed = variables.results(self._state), model.outputs_of(self._others)
        self._exposed = self._exposing([*self._read, *self._computed])
        self._exposed_run = self._whole if self._whole.verdict else target.handle.execute(self._exposed.job())
        outputs = self._exposed.graph.outputs
        self._own = results_of(self._exposed_run, outputs)
        runs = (
            oracle.run_within_limits(name, self._exposed, "the model", witnesses.timeout)
            for name in ("CpuRef", LITERT_REFERENCE)
        )
        self._right = next(filter(None, (results_of(run, outputs) for run in runs)), {})

    def findings(self, compare: Compare) -> Findings | None:
        """Returns None if nothing gets through the model, so that its variables have no values."""
        right, own = self._right, self._own
        if not right and not own:
            return None
        # A wrong node spoils the state, and so would hide the faults of the nodes that read it.
        spoiled = not own or bool(right and any(is_far(own[i], right[i], GROSS) for i in self._read))
        rows, faults = self._state_alone(right or own)
        part, run, findings = self._stateless(right if spoiled else own, compare)
        if spoiled and own and not faults and not findings.faults:
            part, run, findings = self._stateless(own, compare)
        findings.rows = sorted([*findings.rows, *rows], key=lambda row: row.node)
        findings.faults = [*faults, *findings.faults]
        note = (
            "" if findings.faults or self._whole.verdict else self._in_the_model(findings, part, run, compare)
        )
        for fault in findings.faults:
            for row in (findings.rows[at] for at in fault.nodes if at in self._variables.names):
                others = ", ".join(str(self._first + at) for at in fault.nodes if at != row.node)
                row.verdict, row.judged_by = fault.evidence.result.verdict, fault.judged_by
                row.note = f"only together with {others}" if others else ""
        findings.whole = self._verdict(findings, note)
        return findings

    def _exposing(self, tensors: Sequence[int]) -> ModelWithInputs:
        outputs = self._graph.outputs
        return with_fallback(
            self._model.with_graph(outputs=(*outputs, *(i for i in tensors if i not in outputs)))
        )

    def _stateless(self, values: Values, compare: Compare) -> tuple[ModelWithInputs, Execution, Findings]:
        """Returns the other nodes as a model, its run, and the findings under the real model's numbers."""
        given = {**self._model.fed(), **{index: values[index] for index in self._read}}
        part = narrowed(self._model.cut(self._others, given, outputs=self._computed), self._target.profile)
        if not self._others:
            return part, Execution([[] for _ in part.feeds]), Findings(whole=Whole(Verdict.PASS.value))
        job = with_fallback(part).job()
        if set(self._others) <= set(self._whole.left):
            run = self._witnesses[LITERT_KERNELS].execute(job)
            return part, run, Findings(list(map(self._row, self._others)), whole=Whole(Verdict.PASS.value))
        findings = compare(part, run := self._target.handle.execute(job))
        for row in findings.rows:
            row.node, row.note = self._others[row.node], self._renumbered(row.note)
        findings.faults = [
            replace(f, nodes=tuple(self._others[at] for at in f.nodes)) for f in findings.faults
        ]
        findings.whole.note = self._renumbered(findings.whole.note)
        return part, run, findings

    def _renumbered(self, note: str) -> str:
        def real(listed: re.Match[str]) -> str:
            places = map(int, listed[0].split(", "))
            return ", ".join(
                str(self._first + self._others[at] if at < len(self._others) else at) for at in places
            )

        return _NUMBERS.sub(real, note)

    def _row(self, position: int) -> Row:
        node = self._graph.nodes[position]
        op, data = op_and_data(self._graph, node)
        row = Row(position, op, data.dtype.name if data and not data.foreign else "", "")
        row.composite = node.label if op == COMPOSITE.name else None
        # An assignment has no output, so it goes by the name of its handle.
        for tensor in [self._graph.tensors[index] for index in (*node.outputs, *node.inputs)[:1]]:
            row.output, row.unit = tensor.name, unit_of(data or tensor)
        if position in self._whole.left:
            row.ran_by, row.verdict = RUNTIME, Verdict.UNSUPPORTED.value
        elif self._whole.verdict is None:
            row.ran_by = BACKEND
        return row

    def _state_alone(self, values: Values) -> tuple[list[Row], list[Fault]]:
        variables, values = self._variables, {**self._model.fed(), **values}
        rows = list(map(self._row, self._state))
        evidence = variables.examine(self._state, values)
        if evidence and evidence.result.verdict in WRONG:
            faults = variables.faults(evidence, values)
            wrong = {name for fault in faults for at in fault.nodes for name in self._names_of_one(at)}
            for name in set(variables.every_name) - wrong:
                self._note(
                    rows, variables.nodes_of([name]), variables.examine(variables.nodes_of([name]), values)
                )
            for row in (row for row in rows if row.verdict == NOT_JUDGED):
                row.note = "another node of its variable is wrong"
            return rows, faults
        self._note(rows, self._state, evidence)
        return rows, []

    def _names_of_one(self, position: int) -> set[tuple[str, str]]:
        """An initializer serves many variables, and need not be wrong for all."""
        return set() if self._graph.nodes[position].op == "CALL_ONCE" else self._variables.names[position]

    def _note(
        self, rows: Sequence[Row], nodes: Sequence[int], evidence: Evidence | None, way: str = BOUND
    ) -> None:
        """Gives the verdict of a check that found no fault to those of its nodes that have none yet."""
        variables = self._variables
        read = set().union(*(variables.names[at] for at in nodes if variables.results([at])))
        for row in (row for row in rows if row.node in nodes and row.verdict == NOT_JUDGED):
            if read.isdisjoint(variables.names[row.node]):
                row.note = "no node reads a variable of its own"
            elif not evidence:
                row.note = "no bound covers the nodes that share its variables"
            elif evidence.result.verdict == Verdict.PASS:
                row.verdict, row.judged_by, row.note = Verdict.PASS.value, way, ""
                row.ran_by, row.bound_used = BACKEND, evidence.result.bound_used
            else:
                row.note = evidence.result.message
                if evidence.result.verdict == Verdict.UNSUPPORTED and not row.ran_by:
                    row.verdict = Verdict.UNSUPPORTED.value

    def _in_the_model(
        self, findings: Findings, part: ModelWithInputs, run: Execution, compare: Compare
    ) -> str:
        """Adds the faults that only the real model shows. Returns why it cannot be judged, if that is so."""
        if not self._own:
            return f"it does not run with its variables' values as outputs: {self._exposed_run.message}"
        variables, own = self._variables, {**self._own, **self._model.fed()}
        evidence = variables.in_the_model(self._state, own)
        if evidence and evidence.result.verdict in WRONG:
            each = (
                (name, variables.in_the_model(variables.nodes_of([name]), own))
                for name in variables.every_name
            )
            names = [name for name, found in each if found and found.result.verdict in WRONG]
            blamed = variables.blamable(variables.nodes_of(names), "VAR_HANDLE", "CALL_ONCE")
            findings.faults.append(Fault(blamed, self._as_exposed(evidence), IN_THE_MODEL))
            return ""
        self._note(findings.rows, self._state, evidence, IN_THE_MODEL)
        by_runtime = set(self._state) <= set(self._whole.left)
        if self._read and not by_runtime and not (evidence and evidence.result.verdict == Verdict.PASS):
            return "what it reads from its variables could not be judged"
        if findings.whole.verdict != Verdict.PASS or run.verdict:
            return findings.whole.note or run.message
        parts = self._model.sources() | own | results_of(run, self._computed)
        for model, execution in (
            (with_fallback(self._model), self._whole),
            (self._exposed, self._exposed_run),
        ):
            right = [
                [parts[i][min(n, len(parts[i]) - 1)] for i in model.graph.outputs]
                for n in range(len(part.feeds))
            ]
            if all(map(same_arrays, execution.outputs, right)):
                continue
            evidence = self._weigh(near(model, right, self._target.profile), execution)
            if evidence.result.verdict != Verdict.PASS:
                got = own | results_of(execution, model.graph.outputs)
                as_part = replace(
                    run, outputs=[[got[i][n] for i in self._computed] for n in range(len(right))]
                )
                if evidence.result.verdict in WRONG and self._others and compare(part, as_part).faults:
                    findings.faults.append(Fault(self._hidden_by_exposing(), evidence, IN_THE_MODEL))
                return "it gives other outputs than its parts, which rounding may explain"
        return ""

    def _as_exposed(self, evidence: Evidence) -> Evidence:
        """Turns the check of what the state nodes gave into one of the exposed model, which shows it."""
        expected = [
            tuple(
                run.expected[self._read.index(i)] if i in self._read else unbounded(y, self._target.profile)
                for i, y in zip(self._exposed.graph.outputs, got, strict=True)
            )
            for run, got in zip(evidence.built.runs, self._exposed_run.outputs, strict=True)
        ]
        note = "inside the model, a variable does not give back what the backend itself assigned to it"
        return self._weigh(
            Check.of(oracle.with_expectations(self._exposed, expected, note)), self._exposed_run
        )

    def _weigh(self, check: Check, execution: Execution) -> Evidence:
        return check.weigh(execution, self._target.name, self._target.profile)

    def _hidden_by_exposing(self) -> tuple[int, ...]:
        """Finds the nodes of the variables that are right only while their values are outputs too."""
        variables, outputs, names = self._variables, self._graph.outputs, []
        for name in variables.every_name:
            nodes = (self._graph.nodes[at] for at in variables.nodes_of([name]))
            hidden = {index for node in nodes for index in (*node.inputs, *node.outputs)}
            model = self._exposing([i for i in self._exposed.graph.outputs if i not in hidden])
            got = results_of(self._target.handle.execute(model.job()), model.graph.outputs)
            if got and not all(same_arrays(got[index], self._own[index]) for index in outputs):
                names.append(name)
        return variables.blamable(variables.nodes_of(names), "VAR_HANDLE", "CALL_ONCE")

    def _verdict(self, findings: Findings, note: str) -> Whole:
        whole, graph = self._whole, self._graph
        if whole.verdict in WRONG and not findings.faults:
            return Whole(note=f"{whole.verdict}, but in no part of it: {whole.message}", stuck=True)
        if whole.verdict:
            return Whole(whole.verdict.value, whole.message)
        got = results_of(whole, graph.outputs)
        differences = [
            difference(got[i], self._right[i], graph.tensors[i]) if got and self._right else None
            for i in graph.outputs
        ]
        if findings.faults:
            return Whole(Verdict.FAIL.value, differences=differences)
        for row in [row for row in findings.rows if row.verdict == NOT_JUDGED][: not note]:
            note = f"node {self._first + row.node} ({row.op}) could not be judged: {row.note}"
        return Whole(NOT_JUDGED if note else Verdict.PASS.value, note, differences=differences)

"""Judges each node alone on the reference's values, and runs it again on the backend's own."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial

from harness.cases import BuiltCase
from harness.diagnose import oracle
from harness.diagnose.compare.checks import Check, PartialEvidence, is_only_noisy, without_arrays
from harness.diagnose.compare.findings import (
    BACKEND,
    RUNTIME,
    RUNTIME_WRONG,
    Fault,
    Row,
    difference,
    same_arrays,
    unit_of,
)
from harness.diagnose.compare.reference import BOUND, Basis, Reference, results_of, with_fallback
from harness.diagnose.compare.second_checks import SecondChecks, exact_values
from harness.diagnose.compare.spread import Spread, is_wide
from harness.diagnose.model_with_inputs import ModelWithInputs, Values, by_tensor, op_and_data, parameters
from harness.diagnose.oracle import LITERT_KERNELS, Evidence, Witnesses
from harness.diagnose.target import Target
from harness.model import Array
from harness.ops.composite import COMPOSITE
from harness.runner.execution import Execution, same_bits
from harness.runner.handle import BackendHandle
from harness.runner.result import WITHIN_BOUNDS, WRONG, Verdict

_Form = Callable[[Values], ModelWithInputs]
_NO_RANGE = 2.0**-64


class Nodes:
    """`whole` is the backend's run of the whole model."""

    def __init__(self, reference: Reference, target: Target, witnesses: Witnesses, whole: Execution) -> None:
        self._reference, self._target, self._witnesses, self._whole = reference, target, witnesses, whole
        self._parameters = parameters(reference.graph)
        self._second = SecondChecks(target, witnesses)
        self._forms_run: dict[int, _Form] = {}
        self._shared: set[int] = set()  # composites whose decomposition the backend runs only in part
        self.spread = Spread(reference)
        self.chain = dict(reference.values)  # the backend's own values, each node run alone on those before
        self.gaps: set[int] = set()  # nodes whose values in `chain` are the reference's instead
        self.doubtful: set[int] = set()  # nodes that give wrong numbers, whoever runs them
        self.without_range: set[int] = set()  # those of them whose every output code stands for 0
        self.faults: list[Fault] = []

    def check(self, position: int) -> Row:
        """In execution order."""
        reference = self._reference
        basis, row = reference.bases[position], self._row(position)
        row.note = basis.note
        if row.ran_by == RUNTIME:
            row.verdict = Verdict.UNSUPPORTED.value
        own = self._judge(position, row) if basis.runnable else {}
        own = {
            index: reference.values[index] if same_arrays(runs, reference.values.get(index)) else runs
            for index, runs in own.items()
        }
        self.chain |= reference.keep(own)
        if own:
            index = reference.outputs(position)[0]
            row.accumulated = difference(own[index], reference.values[index], reference.graph.tensors[index])
        else:
            self.gaps.add(position)
        return row

    def run_alone(self, position: int, values: Values) -> dict[int, list[Array]]:
        """Returns what the node gives on these values, or nothing if it does not run alone."""
        if position not in self._forms_run:
            return {}
        execution = self._runner(position).execute(self._forms_run[position](values).job())
        return results_of(execution, self._reference.outputs(position))

    def _runner(self, position: int) -> BackendHandle:
        left = position in self._whole.left and position not in self._shared
        return self._witnesses[LITERT_KERNELS] if left else self._target.handle

    def _row(self, position: int) -> Row:
        graph = self._reference.graph
        op, data = op_and_data(graph, graph.nodes[position])
        row = Row(position, op, data.dtype.name if data and not data.foreign else "", "")
        row.composite = graph.nodes[position].label if op == COMPOSITE.name else None
        if outputs := self._reference.outputs(position):
            row.output, row.unit = graph.tensors[outputs[0]].name, unit_of(graph.tensors[outputs[0]])
        if position in self._whole.left:
            row.ran_by = RUNTIME
        elif self._whole.verdict is None:
            row.ran_by = BACKEND
        return row

    def _judge(self, position: int, row: Row) -> dict[int, list[Array]]:
        """Fills in the row, and returns the node's values for the chain."""
        reference, left = self._reference, row.ran_by == RUNTIME
        backend = self._runner(position)
        form, execution = self._first_that_runs(position, backend)
        alone = form(reference.values)
        basis, check = reference.build(position, alone, self._target, self._witnesses)
        row.note, evidence = basis.note, None
        if check:
            self.spread.note(position, check)
            evidence = check.weigh(execution, backend.info.name, self._target.profile)
        if left:
            if evidence and evidence.result.verdict in WRONG and not is_only_noisy(evidence):
                self.doubtful.add(position)
                row.note = RUNTIME_WRONG
            if row.composite and (part := self._judge_inside(position, row, alone, basis, check)):
                form, execution, evidence = partial(_with_fallback, form), part, None
        elif execution.verdict == Verdict.UNSUPPORTED:
            row.note = f"declined alone: {execution.message}" if row.ran_by else execution.message
            row.verdict = row.verdict if row.ran_by else Verdict.UNSUPPORTED.value
        elif check and evidence:
            self._decide(row, basis, check, execution, evidence)
        if not left and not execution.verdict and self._deserves_other_operands(position, row):
            right = [reference.values[index] for index in reference.outputs(position)]
            self._conclude(position, row, self._second.on_other_operands(alone, execution, right))
        if execution.verdict or (evidence and evidence.execution.verdict):
            return {}
        self._forms_run[position] = form
        if (own := self._if_inputs_are_the_same(position, execution)) is not None:
            return own
        del execution, evidence, check  # they may be large
        return self.run_alone(position, self.chain)

    def _error(self, position: int, execution: Execution, evidence: Evidence) -> float:
        """For a node that is cut into parts, CpuRef's values stand for the exact ones."""
        reference = self._reference
        index, got = reference.outputs(position)[0], [run[0] for run in execution.outputs]
        if isinstance(evidence, PartialEvidence):
            return difference(got, reference.values[index], reference.graph.tensors[index])
        return difference(
            got, [run[0] for run in exact_values(evidence.built)], reference.graph.tensors[index]
        )

    def _judge_inside(
        self, position: int, row: Row, alone: ModelWithInputs, basis: Basis, check: Check | None
    ) -> Execution | None:
        """Checks what a delegate does inside a composite that it leaves. Returns None if that is nothing."""
        target = self._target
        execution = target.handle.execute(with_fallback(alone).job())
        if execution.verdict == Verdict.UNSUPPORTED:
            return None
        self._shared.add(position)
        row.verdict = Verdict.NOT_JUDGED.value
        if check:
            check = Check.of(replace(check.first or check.build(None), left_out=(0,)))
            evidence = check.weigh(execution, target.name, target.profile)
            if evidence.result.verdict not in WRONG or position not in self.doubtful:
                self._decide(row, basis, check, execution, evidence)
        if row.verdict == Verdict.PASS:  # the runtime's share of the work earns the backend no pass
            row.verdict, row.ran_by = Verdict.UNSUPPORTED.value, RUNTIME
            row.note = "the backend runs a part of its decomposition, and the result is right"
        return execution

    def _forms(self, position: int) -> Iterator[_Form]:
        """As in the model, and then with the shapes that a runtime would have worked out at load."""
        reference, node = self._reference, self._reference.graph.nodes[position]
        cut = partial(reference.whole.cut, [position])
        yield partial(cut, constant=reference.constants)
        computed = self._parameters.intersection(node.inputs, reference.values) - reference.constants
        if computed and all(_is_steady(reference.values[index]) for index in computed):
            yield partial(cut, constant=reference.constants | computed)

    def _first_that_runs(self, position: int, backend: BackendHandle) -> tuple[_Form, Execution]:
        tried = []
        for form in self._forms(position):
            tried.append((form, execution := backend.execute(form(self._reference.values).job())))
            if execution.verdict not in (Verdict.UNSUPPORTED, Verdict.ERROR):
                return tried[-1]
        return tried[0]

    def _decide(self, row: Row, basis: Basis, check: Check, execution: Execution, evidence: Evidence) -> None:
        reference, position, result = self._reference, row.node, evidence.result
        row.ran_by = BACKEND
        if is_only_noisy(evidence):  # random operands will tell
            row.note = "its sums scatter widely on these values, but each is within its worst case"
            return
        if result.verdict == Verdict.FAIL:
            self.doubtful.add(position)
        if result.verdict not in (*WITHIN_BOUNDS, *WRONG):
            row.note = result.message
        elif (
            result.verdict in WRONG
            and result.verdict != Verdict.FAIL
            and not self._spoils_the_whole(position)
        ):
            row.note = f"{result.verdict} only as a model of its own: " + result.message.partition("\n")[0]
        elif result.verdict in WRONG and basis.kind == BOUND and not self._bound_fits(evidence):
            row.note = "the harness's own reference is outside the bound on these values too"
        elif result.verdict == Verdict.FAIL and result.worst and (scale := _no_range(evidence.built)):
            row.note = f"it does not saturate, but at an output scale of {scale:.2g} every code stands for 0"
            self.without_range.add(position)
        elif result.verdict in WITHIN_BOUNDS and reference.is_empty(position):
            row.note = "its outputs are empty on these inputs"
        elif result.verdict in WRONG or not basis.clipped:
            row.verdict, row.judged_by, row.bound_used = result.verdict, basis.kind, result.bound_used
            if not evidence.execution.verdict:
                row.error = self._error(position, execution, evidence)
            if result.verdict in WRONG:
                kept = without_arrays(evidence, check) if reference.is_large else evidence
                self.faults.append(Fault((position,), kept, basis.kind or ""))
            elif basis.kind == BOUND and is_wide(evidence.built):
                row.note = "its bound is very wide after so many steps"
                self._conclude(position, row, self._second.by_litert(evidence))
            if row.verdict == Verdict.NOT_JUDGED:
                row.note, row.judged_by = result.message, None
                self._conclude(position, row, self._second.by_nearness(evidence))

    def _conclude(self, position: int, row: Row, found: tuple[Evidence, str] | None) -> None:
        """Takes the verdict of a second check, if that has come to one."""
        if found:
            evidence, row.judged_by = found
            row.verdict, row.bound_used = evidence.result.verdict, evidence.result.bound_used
            if row.verdict in WRONG:
                self.doubtful.add(position)
                self.faults.append(Fault((position,), *found))

    def _deserves_other_operands(self, position: int, row: Row) -> bool:
        basis = self._reference.bases[position]
        excluded = basis.clipped or self._reference.is_empty(position) or position in self.without_range
        return row.verdict == Verdict.NOT_JUDGED and basis.kind is not None and not excluded

    def _spoils_the_whole(self, position: int) -> bool:
        """Runtimes trip over a lone node of constants, which no real model has as an output."""
        node = self._reference.graph.nodes[position]
        return self._whole.verdict is not None and not self._reference.constants.issuperset(node.outputs)

    def _bound_fits(self, evidence: Evidence) -> bool:
        computed = oracle.computed(ModelWithInputs.of(evidence.built))
        return oracle.reference_passes(evidence.prepared, computed, self._target.profile)

    def _if_inputs_are_the_same(self, position: int, alone: Execution) -> dict[int, list[Array]] | None:
        """Returns the node's values for the chain, or None if it must run again to give them."""
        reference, outputs = self._reference, self._reference.outputs(position)
        inputs = [index for index in reference.graph.nodes[position].inputs if index in self.chain]
        if any(
            x.shape != y.shape
            for i in inputs
            for x, y in zip(self.chain[i], reference.values[i], strict=True)
        ):
            return {}
        if all(same_bits(self.chain[index], reference.values[index]) for index in inputs):
            return by_tensor(alone.outputs, outputs) if len(alone.outputs[0]) == len(outputs) else {}
        return None


def _with_fallback(form: _Form, values: Values) -> ModelWithInputs:
    return with_fallback(form(values))


def _no_range(built: BuiltCase) -> float | None:
    """Converters write such a scale for a tensor that calibration saw only at 0."""
    parameters = built.graph.tensors[built.graph.outputs[0]].quantization
    return max(parameters.scales) if parameters and max(parameters.scales) < _NO_RANGE else None


def _is_steady(runs: Collection[Array]) -> bool:
    return len({(x.shape, x.tobytes()) for x in runs}) == 1

"""Judges each node alone on the reference's values, and runs it again on the backend's own."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from harness.cases import Trial
from harness.diagnose import oracle
from harness.diagnose.compare.by_litert import by_litert
from harness.diagnose.compare.findings import BACKEND, RUNTIME, RUNTIME_WRONG, Fault, Row, difference, unit_of
from harness.diagnose.compare.reference import BOUND, LITERT, Basis, Reference, run_on
from harness.diagnose.compare.spread import Spread
from harness.diagnose.oracle import LITERT_KERNELS, Evidence
from harness.diagnose.specimen import Specimen, Values, by_tensor, op_and_data, parameters
from harness.diagnose.target import Target
from harness.errors import Unsupported
from harness.model import Array
from harness.ops.propagation import stored
from harness.runner.execution import Execution, same_bits
from harness.runner.handle import BackendHandle
from harness.runner.judge import prepare_trial
from harness.runner.result import WRONG, Verdict

_Form = Callable[[Values], Specimen]
_NO_RANGE = 2.0**-64
_BLIND = 0.25  # a bound that is wider than this share of the results' range finds little


class Nodes:
    """`whole` is the backend's run of the whole model."""

    def __init__(self, reference: Reference, target: Target, whole: Execution) -> None:
        self._reference, self._target, self._whole = reference, target, whole
        self._parameters = parameters(reference.graph)
        self.spread = Spread(reference)
        self.chain = dict(reference.values)  # the backend's own values, each node run alone on those before
        self.gaps: set[int] = set()  # nodes whose values in `chain` are the reference's instead
        self.doubtful: set[int] = set()  # nodes that give wrong numbers, whoever runs them
        self.faults: list[Fault] = []

    def check(self, position: int) -> Row:
        """In execution order."""
        reference = self._reference
        basis, row = reference.advance(), self._row(position)
        outputs = reference.whole.outputs_of([position])
        own: dict[int, list[Array]] = {}
        row.note = basis.note
        if basis.runnable:
            own = self._judge(position, row)
        if not own:
            self.gaps.add(position)
        self.chain |= own or {
            index: reference.values[index] for index in outputs if index in reference.values
        }
        if own:
            pairs = ((own[i], reference.values[i], reference.graph.tensors[i]) for i in outputs[:1])
            row.accumulated = max(difference(*pair) for pair in pairs)
        return row

    def _row(self, position: int) -> Row:
        graph = self._reference.graph
        op, data = op_and_data(graph, graph.nodes[position])
        row = Row(position, op, data.dtype.name if data and not data.foreign else "", "")
        if outputs := self._reference.whole.outputs_of([position]):
            row.output, row.unit = graph.tensors[outputs[0]].name, unit_of(graph.tensors[outputs[0]])
        if position in self._whole.left:
            row.ran_by = RUNTIME
        elif self._whole.verdict is None:
            row.ran_by = BACKEND
        return row

    def _judge(self, position: int, row: Row) -> dict[int, list[Array]]:
        """Fills in the row, and returns the node's values for the chain."""
        reference, left = self._reference, row.ran_by == RUNTIME
        backend = reference.witnesses[LITERT_KERNELS] if left else self._target.handle
        form, execution = self._first_that_runs(position, backend)
        alone = form(reference.values)
        basis, trial = reference.trial(position, alone)
        row.note = basis.note
        if trial and basis.kind == BOUND:
            self.spread.note(position, trial)
        evidence = self._evidence(trial, execution, backend) if trial else None
        if left:
            row.verdict = Verdict.UNSUPPORTED.value
            if evidence and evidence.result.verdict in WRONG:
                self.doubtful.add(position)
                row.note = RUNTIME_WRONG
        elif execution.verdict == Verdict.UNSUPPORTED:
            row.note = f"declined alone: {execution.message}" if row.ran_by else execution.message
            row.verdict = row.verdict if row.ran_by else Verdict.UNSUPPORTED.value
        elif evidence:
            self._decide(position, row, basis, evidence)
        if execution.verdict or (evidence and evidence.execution.verdict):
            return {}
        return self._chained(position, form, execution, backend)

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

    def _evidence(self, trial: Trial, execution: Execution, backend: BackendHandle) -> Evidence:
        return oracle.weigh(prepare_trial(trial), execution, backend.info.name, self._target.profile)

    def _decide(self, position: int, row: Row, basis: Basis, evidence: Evidence) -> None:
        reference, result = self._reference, evidence.result
        row.ran_by = BACKEND
        if result.verdict == Verdict.FAIL:
            self.doubtful.add(position)
        if result.verdict not in (Verdict.PASS, *WRONG):
            row.note = result.message
        elif (
            result.verdict in WRONG
            and result.verdict != Verdict.FAIL
            and not self._spoils_the_whole(position)
        ):
            row.note = f"{result.verdict} only as a model of its own: " + result.message.partition("\n")[0]
        elif result.verdict in WRONG and basis.kind == BOUND and not self._bound_fits(evidence):
            row.note = "the harness's own reference is outside the bound on these values too"
        elif result.verdict == Verdict.FAIL and result.worst and (scale := _no_range(evidence.trial)):
            row.note = f"it does not saturate, but at an output scale of {scale:.2g} every code stands for 0"
        elif result.verdict in WRONG or not basis.clipped:
            row.verdict, row.judged_by, row.bound_used = result.verdict, basis.kind, result.bound_used
            if not evidence.execution.verdict:
                output = reference.graph.tensors[reference.whole.outputs_of([position])[0]]
                got = [run[0] for run in evidence.execution.outputs]
                row.error = difference(got, _exact(evidence.trial), output)
            if result.verdict in WRONG:
                self.faults.append(Fault((position,), evidence, basis.kind or ""))
            elif basis.kind == BOUND and _is_blind(evidence.trial):
                self._look_again(position, row, evidence)

    def _look_again(self, position: int, row: Row, evidence: Evidence) -> None:
        """The bound of a loop grows with each step. In plain float32, LiteRT's reference still tells."""
        specimen, target = Specimen.of(evidence.trial), self._target
        row.note = "its bound is very wide after so many steps"
        if target.profile.half or any(each.quantization for each in specimen.graph.tensors):
            return
        with suppress(Unsupported):
            trial = by_litert(specimen, target, self._reference.witnesses)
            second = self._evidence(trial, evidence.execution, target.handle)
            row.verdict, row.judged_by, row.bound_used = (
                second.result.verdict,
                LITERT,
                second.result.bound_used,
            )
            if second.result.verdict in WRONG:
                self.doubtful.add(position)
                self.faults.append(Fault((position,), second, LITERT))

    def _spoils_the_whole(self, position: int) -> bool:
        """Runtimes trip over a lone node of constants, which no real model has as an output."""
        node = self._reference.graph.nodes[position]
        return self._whole.verdict is not None and not self._reference.constants.issuperset(node.outputs)

    def _bound_fits(self, evidence: Evidence) -> bool:
        computed = oracle.computed(Specimen.of(evidence.trial))
        return oracle.reference_passes(evidence.prepared, computed, self._target.profile)

    def _chained(
        self, position: int, form: _Form, alone: Execution, backend: BackendHandle
    ) -> dict[int, list[Array]]:
        reference, outputs = self._reference, self._reference.whole.outputs_of([position])
        inputs = [index for index in reference.graph.nodes[position].inputs if index in self.chain]
        if any(
            x.shape != y.shape
            for i in inputs
            for x, y in zip(self.chain[i], reference.values[i], strict=True)
        ):
            return {}
        if all(same_bits(self.chain[index], reference.values[index]) for index in inputs):
            return by_tensor(alone.outputs, outputs) if len(alone.outputs[0]) == len(outputs) else {}
        return run_on(backend, form(self.chain), outputs)


def _no_range(trial: Trial) -> float | None:
    """Converters write such a scale for a tensor that calibration saw only at 0."""
    parameters = trial.graph.tensors[trial.graph.outputs[0]].quantization
    return max(parameters.scales) if parameters and max(parameters.scales) < _NO_RANGE else None


def _is_steady(runs: Collection[Array]) -> bool:
    return len({(x.shape, x.tobytes()) for x in runs}) == 1


def _exact(trial: Trial) -> list[Array]:
    """The first output, saturated but not rounded."""
    values = []
    for expected, *_ in (run.expected for run in trial.runs):
        limits = np.iinfo(expected.dtype) if expected.rules and expected.dtype.kind != "f" else None
        value = expected.window.value
        values.append(np.asarray(value.clip(limits.min, limits.max)) if limits else value)
    return values


def _is_blind(trial: Trial) -> bool:
    expected = trial.runs[-1].expected[0]
    loops = trial.graph.called or any(tensor.variable for tensor in trial.graph.tensors)
    if not loops or expected.rules is None or expected.window.value.size < 2:
        return False
    with np.errstate(all="ignore"):
        window = stored(expected)
        least = 4 if expected.dtype.kind != "f" else 0
        return bool(np.max(window.high - window.low) > max(_BLIND * np.ptp(window.value), least) > 0)

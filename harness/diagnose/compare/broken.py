"""For a model that the backend takes, but does not get through: the nodes that stop it."""

from dataclasses import replace
from functools import partial

from harness.accuracy.expected import Expected
from harness.diagnose import oracle
from harness.diagnose.compare.checks import Check
from harness.diagnose.compare.cuts import Cuts, Run
from harness.diagnose.compare.findings import Fault
from harness.diagnose.compare.reference import with_fallback
from harness.diagnose.compare.spread import unbounded
from harness.diagnose.model_with_inputs import ModelWithInputs, zeros
from harness.diagnose.oracle import LITERT_KERNELS, Evidence
from harness.errors import InvalidModel
from harness.runner.execution import Execution
from harness.runner.result import WRONG


def what_breaks(cuts: Cuts) -> Fault | None:
    """None if the backend may be right to refuse."""
    reference = cuts.reference
    if cuts.whole.message.startswith(InvalidModel.__name__):
        return None  # it holds the file to rules that LiteRT does not
    valid = [each for each in cuts.sequence if reference.bases[each].runnable]
    for way in (cuts, cuts.with_resizes()) if reference.is_resized else (cuts,):
        if fault := _breaks(way, way.with_constants(valid)):
            return way.located(way.smallest(valid, fault, partial(_breaks, way)))
    whole = with_fallback(reference.whole)
    if len(valid) < len(cuts.sequence) or _runtime_breaks(cuts, whole):
        return None
    return Fault((), _unfinished(cuts, whole, reference.graph.outputs, cuts.whole), "")


def _breaks(cuts: Cuts, nodes: Run) -> Fault | None:
    if not set(nodes).intersection(cuts.sequence):
        return None
    execution = cuts.execute(fed_model := cuts.cut(nodes))
    if execution.verdict != cuts.whole.verdict or _runtime_breaks(cuts, fed_model):
        return None
    return Fault(tuple(nodes), _unfinished(cuts, fed_model, cuts.outputs(nodes), execution), "")


def _runtime_breaks(cuts: Cuts, fed_model: ModelWithInputs) -> bool:
    """Without the backend, where that leaves nodes to it."""
    runtime = cuts.witnesses[LITERT_KERNELS]
    return bool(cuts.whole.left) and runtime.execute(fed_model.job()).verdict in WRONG


def _unfinished(cuts: Cuts, fed_model: ModelWithInputs, outputs: Run, execution: Execution) -> Evidence:
    """Any values will do for this check, if only the backend gets through it."""
    reference = cuts.reference

    def anything(index: int, run: int) -> Expected:
        runs = reference.values.get(index)
        return unbounded(runs[run] if runs else zeros(reference.graph.tensors[index]), reference.profile)

    expected = [tuple(anything(index, run) for index in outputs) for run in range(len(fed_model.feeds))]
    return cuts.weigh(Check.of(oracle.with_expectations(fed_model, expected)), replace(execution, outputs=[]))

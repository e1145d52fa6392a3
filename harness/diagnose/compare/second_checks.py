"""Checks for a node whose own bound is too wide, or does not apply, on the reference's values."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from harness.accuracy.blind_spots import right_output
from harness.accuracy.expected import Expected
from harness.cases import BuiltCase
from harness.diagnose import oracle
from harness.diagnose.compare.by_litert import by_litert
from harness.diagnose.compare.checks import PartialEvidence
from harness.diagnose.compare.findings import EXACT, OTHER_OPERANDS
from harness.diagnose.compare.nearness import GROSS, is_far, near
from harness.diagnose.compare.operands import other_operands
from harness.diagnose.compare.reference import BOUND, LITERT, Reference
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.diagnose.oracle import Evidence, Witnesses
from harness.diagnose.target import Target
from harness.errors import Unsupported
from harness.model import Array
from harness.runner.execution import Execution
from harness.runner.judge import prepare_built
from harness.runner.result import JUDGED, WITHIN_BOUNDS, Verdict

_NOTE = "the operands are random, because those of the model could not tell right from wrong"


class SecondChecks:
    """Each check returns its evidence and its name, or None if it comes to no verdict either."""

    def __init__(self, target: Target, witnesses: Witnesses) -> None:
        self._target, self._witnesses = target, witnesses

    def by_litert(self, first: Evidence) -> tuple[Evidence, str] | None:
        """The bound of a loop grows with each step. In plain float32, LiteRT's reference still tells."""
        fed_model = ModelWithInputs.of(first.built)
        if self._target.profile.narrow or any(each.quantization for each in fed_model.graph.tensors):
            return None
        with suppress(Unsupported):
            evidence = self._weigh(by_litert(fed_model, self._target, self._witnesses), first.execution)
            return (evidence, LITERT) if evidence.result.verdict in JUDGED else None
        return None

    def by_nearness(self, first: Evidence) -> tuple[Evidence, str] | None:
        """Passes an output that is near the exact result. It blames no other, which may be honest too."""
        if isinstance(first, PartialEvidence):
            return None
        right = [list(map(right_output, run.expected)) for run in first.built.runs]
        check = near(ModelWithInputs.of(first.built), right, self._target.profile)
        evidence = check.weigh(first.execution, self._target.name, self._target.profile)
        return (evidence, EXACT) if evidence.result.verdict == Verdict.PASS else None

    def on_other_operands(
        self, alone: ModelWithInputs, first: Execution, right: Sequence[Sequence[Array]]
    ) -> tuple[Evidence, str] | None:
        """`right` has each output in each run. If `first` is far from that, the node cannot pass here."""
        got = zip(*first.outputs, strict=True)
        far = len(first.outputs[0]) != len(right) or any(
            is_far(x, y, GROSS) for x, y in zip(got, right, strict=True)
        )
        for fed_model in other_operands(alone):
            evidence = self._examine(fed_model)
            verdict = evidence and evidence.result.verdict
            if evidence and (verdict == Verdict.FAIL or (verdict == Verdict.PASS and not far)):
                return evidence, OTHER_OPERANDS
        return None

    def _examine(self, fed_model: ModelWithInputs) -> Evidence | None:
        """Returns None for operands that bring in a hazard, or that the bound does not fit."""
        target = self._target
        reference = Reference(fed_model, target.profile, self._witnesses.timeout)
        basis, check = reference.build(0, reference.whole, target, self._witnesses)
        if not check or basis.clipped:
            return None
        if not all(np.isfinite(y).all() for runs in reference.values.values() for y in runs):
            return None
        outputs = (reference.values[index] for index in reference.graph.outputs)
        ours = Execution(list(map(list, zip(*outputs, strict=True))))
        if basis.kind == BOUND and check.weigh(ours, "", target.profile).result.verdict not in WITHIN_BOUNDS:
            return None
        return check.with_note(_NOTE).weigh(
            target.handle.execute(check.model.job()), target.name, target.profile
        )

    def _weigh(self, built: BuiltCase, execution: Execution) -> Evidence:
        return oracle.weigh(prepare_built(built), execution, self._target.name, self._target.profile)


def exact_values(built: BuiltCase) -> list[list[Array]]:
    """Returns each output of each run, saturated but not rounded."""

    def saturated(expected: Expected) -> Array:
        value = expected.interval.value
        if not expected.rules or expected.dtype.kind in "fc":
            return value
        return np.asarray(value.clip(np.iinfo(expected.dtype).min, np.iinfo(expected.dtype).max))

    return [list(map(saturated, run.expected)) for run in built.runs]

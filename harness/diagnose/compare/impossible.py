"""Recognizes outputs that no rounding gives, in a model so sensitive that rounding could move them far."""

from collections.abc import Sequence

import numpy as np

from harness.accuracy.blind_spots import gross_errors
from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.diagnose.compare.cuts import Cuts, Run
from harness.diagnose.compare.findings import SPREAD, Fault, largest_gap
from harness.diagnose.compare.nearness import GROSS, is_far, near
from harness.diagnose.compare.reference import with_fallback
from harness.diagnose.model_with_inputs import Values
from harness.model import Array, Tensor
from harness.reference.shared import results
from harness.runner.result import Verdict

_LONGEST_FUSION = 4  # in nodes


def impossible_output(cuts: Cuts, chain: Values, fused: Sequence[Run]) -> Fault | None:
    """`chain` has the backend's node-by-node values, and `fused` the runs of nodes that give other bits."""
    reference, graph = cuts.reference, cuts.reference.graph
    own = [reference.known(index, chain) or () for index in graph.outputs]
    if not all(own):
        return None
    # A fused kernel can honestly give 0 where its nodes alone leave a rounding error.
    fuses = any(len(set(run).intersection(cuts.sequence)) <= _LONGEST_FUSION for run in fused)
    whole = with_fallback(reference.whole)
    with np.errstate(all="ignore"):
        check = near(whole, list(zip(*own, strict=True)), reference.profile)
        evidence = cuts.weigh(check, cuts.whole)
        if evidence.execution.verdict == Verdict.FAIL and _has_other_types(cuts):
            return Fault((), evidence, SPREAD)
        for place, index in enumerate(() if evidence.execution.verdict else graph.outputs):
            got, expected = [run[place] for run in cuts.whole.outputs], evidence.built.runs[0].expected[place]
            cause = None
            if any(node.op == "SOFTMAX" and index in node.outputs for node in graph.nodes):
                cause = _wrong_sum(got, own[place], graph.tensors[index], reference.profile)
            if not fuses and not is_far(own[place], reference.known(index) or (), GROSS):
                cause = _gross_error(got, own[place], expected) or cause
            if cause and evidence.result.verdict == Verdict.FAIL:
                return Fault((), cuts.weigh(check.with_note(f"output {place} {cause}"), cuts.whole), SPREAD)
    return None


def _has_other_types(cuts: Cuts) -> bool:
    """Tells whether the outputs differ from the model's in number or in type. Rounding can change a shape."""
    graph = cuts.reference.graph
    wanted = [graph.tensors[index].dtype for index in graph.outputs]
    return any([y.dtype for y in run] != wanted for run in cuts.whole.outputs)


def _wrong_sum(got: Sequence[Array], own: Sequence[Array], tensor: Tensor, profile: Profile) -> str | None:
    """Whatever its inputs are, the results of a SOFTMAX add up to 1."""
    step = tensor.scale if tensor.dtype.kind != "f" else profile.precision(tensor.dtype).eps
    for x, y in zip(got, own, strict=True):
        sums, own_sums = (np.ravel(results.real(each, tensor).sum(-1)) for each in (x, y))
        limit = GROSS + float(step) * x.shape[-1]
        if (wrong := sums[(np.abs(sums - 1) > limit) & (np.abs(own_sums - 1) < limit / 2)]).size:
            return f"is the result of a SOFTMAX, but adds up to {wrong[0]:.3g} instead of 1"
    return None


def _gross_error(got: Sequence[Array], own: Sequence[Array], expected: Expected) -> str | None:
    """Rounding does not reproduce such an error in every element of every run."""
    if not all(is_far([x], [y], GROSS) for x, y in zip(got, own, strict=True)):
        return None
    precision = (
        1 if expected.rules and expected.dtype.kind in "iu" else 0
    )  # a halved code may be cut or rounded
    errors = [_errors_of(y, expected) for y in own]
    for error in errors[0]:
        if all(largest_gap(x, each[error]) <= precision for x, each in zip(got, errors, strict=True)):
            return f"is what the backend's nodes give one by one, but {error}"
    return None


def _errors_of(own: Array, expected: Expected) -> dict[str, Array]:
    return {**gross_errors(own, expected), "shifted back by one element": np.roll(own, -1)}

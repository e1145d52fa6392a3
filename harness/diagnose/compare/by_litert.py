"""For a node that has no bound of its own: LiteRT's reference says what is right."""

import numpy as np

from harness.cases import BuiltCase, seeded
from harness.diagnose import oracle
from harness.diagnose.compare.findings import difference
from harness.diagnose.compare.nearness import has_quantized_weights, near
from harness.diagnose.model_with_inputs import ModelWithInputs, every_node, has_control_flow
from harness.diagnose.oracle import LITERT_KERNELS, Witnesses
from harness.diagnose.target import Target
from harness.errors import Unsupported
from harness.model import Array, Graph
from harness.runner.execution import Execution
from harness.runner.judge import prepare_built
from harness.runner.reference_kernels import LITERT_REFERENCE
from harness.runner.result import Verdict

RANDOM = ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL")
_MARGIN = 2
_NOTE = "expected values are those of LiteRT's reference, which may be the one that is wrong"


def by_litert(fed_model: ModelWithInputs, target: Target, witnesses: Witnesses) -> BuiltCase:
    """Raises Unsupported unless LiteRT has one answer."""
    if is_random(fed_model.graph):
        raise Unsupported("its results are random")
    if target.name == LITERT_REFERENCE:
        raise Unsupported("LiteRT's reference cannot judge itself")
    execution = witnesses[LITERT_REFERENCE].execute(fed_model.job())
    if execution.verdict:
        raise Unsupported("LiteRT's reference cannot run it")
    least = _MARGIN * _quantizing_noise(fed_model, execution, witnesses)
    built = near(fed_model, execution.outputs, target.profile, _NOTE, least).build(None)
    if (
        oracle.examine(prepare_built(built), witnesses[LITERT_KERNELS], target.profile).result.verdict
        == Verdict.FAIL
    ):
        raise Unsupported("LiteRT's reference and optimized kernels disagree")
    return built


def _quantizing_noise(fed_model: ModelWithInputs, first: Execution, witnesses: Witnesses) -> float:
    """Measures how far the outputs move, as a share of the largest, if the inputs round to other codes.

    A kernel with quantized weights may quantize each row of a float input, as LiteRT's reference does.
    """
    fed = {
        index: runs for index, runs in fed_model.fed().items() if runs[0].dtype.kind == "f" and runs[0].ndim
    }
    if not fed or not has_quantized_weights(fed_model.graph) or has_control_flow(fed_model.graph):
        return 0
    rng = seeded("quantizing noise")

    def moved(x: Array) -> Array:
        step = np.abs(x).max(-1, keepdims=True, initial=0) / 127
        return np.asarray(x + step * rng.uniform(-0.5, 0.5, x.shape), x.dtype)

    with np.errstate(all="ignore"):
        other = fed_model.with_values({index: list(map(moved, runs)) for index, runs in fed.items()})
    second = witnesses[LITERT_REFERENCE].execute(other.job())
    tensors = [fed_model.graph.tensors[index] for index in fed_model.graph.outputs]
    changes = (
        difference([x], [y], tensor)
        for got, wanted in zip(second.outputs, first.outputs, strict=False)
        for x, y, tensor in zip(got, wanted, tensors, strict=True)
        if y.dtype.kind == "f"
    )
    return max(filter(np.isfinite, changes), default=0)


def is_random(graph: Graph) -> bool:
    return any(node.op in RANDOM for node in every_node(graph))

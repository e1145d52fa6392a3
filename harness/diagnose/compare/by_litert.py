"""For a node that has no bound of its own: LiteRT's reference says what is right."""

import math
from dataclasses import replace

import numpy as np

from harness.accuracy.expected import Expected, QuantizedRules, Window
from harness.accuracy.profiles import Profile
from harness.cases import Trial
from harness.diagnose import oracle
from harness.diagnose.oracle import LITERT_KERNELS, LITERT_REFERENCE, Witnesses
from harness.diagnose.specimen import Specimen, every_node, every_tensor
from harness.diagnose.target import Target
from harness.errors import Unsupported
from harness.model import Array, Graph, Tensor
from harness.ops import results
from harness.runner.judge import prepare_trial
from harness.runner.result import Verdict

RANDOM = ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL")
_STEPS = 2  # both may be 1 LSB off
_DYNAMIC_RANGE = 0.04  # of the largest output; the reference's own quantizing costs up to 0.02
_NOTE = "expected values are those of LiteRT's reference, which may be the one that is wrong"


def by_litert(specimen: Specimen, target: Target, witnesses: Witnesses) -> Trial:
    """Raises Unsupported unless LiteRT has one answer."""
    if is_random(specimen.graph):
        raise Unsupported("its results are random")
    if target.name == LITERT_REFERENCE:
        raise Unsupported("LiteRT's reference cannot judge itself")
    execution = witnesses[LITERT_REFERENCE].execute(specimen.job())
    if execution.verdict:
        raise Unsupported("LiteRT's reference cannot run it")
    graph = specimen.graph
    dynamic = any(map(is_quantized_weight, every_tensor(graph)))
    expected = [
        tuple(
            _around(y, graph.tensors[i], target.profile, dynamic)
            for y, i in zip(run, graph.outputs, strict=True)
        )
        for run in execution.outputs
    ]
    trial = oracle.trial_of(specimen, expected, _NOTE)
    if (
        oracle.examine(prepare_trial(trial), witnesses[LITERT_KERNELS], target.profile).result.verdict
        == Verdict.FAIL
    ):
        raise Unsupported("LiteRT's reference and optimized kernels disagree")
    return trial


def is_random(graph: Graph) -> bool:
    return any(node.op in RANDOM for node in every_node(graph))


def is_quantized_weight(tensor: Tensor) -> bool:
    return tensor.data is not None and bool(tensor.foreign or tensor.type in ("qint8", "quint8", "qint4"))


def _around(y: Array, tensor: Tensor, profile: Profile, dynamic: bool) -> Expected:
    """The arithmetic is unknown, so half of the digits must agree, counted from the largest output."""
    if y.dtype.kind == "c":
        raise Unsupported("its results are complex")
    tensor = replace(tensor, dtype=y.dtype)
    if y.dtype.kind == "f":
        share = max(math.sqrt(profile.precision(y.dtype).eps), _DYNAMIC_RANGE * dynamic)
        width = share * float(np.abs(y[np.isfinite(y)]).max(initial=0))
        return results.within(y.astype(np.float64), width, tensor, replace(profile, strict=False))
    if tensor.quantization:
        rules = QuantizedRules(tensor.quantization.zero_points[0])
        return Expected(y.dtype, Window.around(y.astype(np.float64), _STEPS), rules)
    return results.exact(y, tensor, profile)

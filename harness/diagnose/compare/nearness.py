"""How near an output must be to the right values where no useful bound covers its arithmetic."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy.expected import Expected, Interval, QuantizedRules
from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase
from harness.diagnose import oracle
from harness.diagnose.compare.findings import largest_gap
from harness.diagnose.model_with_inputs import ModelWithInputs, every_tensor
from harness.errors import Unsupported
from harness.model import Array, Graph, Tensor
from harness.reference.shared import results

GROSS = 0.25  # of an output's range: an error that nobody would call rounding
_STEPS = 2  # both may be 1 LSB off
_DYNAMIC_RANGE = 0.04  # of the largest output, where a kernel quantizes its inputs


def near(
    fed_model: ModelWithInputs,
    right: Sequence[Sequence[Array]],
    profile: Profile,
    note: str = "",
    least: float = 0,
) -> BuiltCase:
    """Returns a case that accepts what is near the `right` outputs of each run. Raises Unsupported.

    Floats may be off by at least the share `least` of the largest output.
    """
    graph = fed_model.graph
    least = max(least, _DYNAMIC_RANGE * has_quantized_weights(graph))
    expected = [
        tuple(_around(y, graph.tensors[i], profile, least) for y, i in zip(run, graph.outputs, strict=True))
        for run in right
    ]
    return oracle.with_expectations(fed_model, expected, note)


def is_far(got: Sequence[Array], right: Sequence[Array], share: float) -> bool:
    """Tells whether any run is off by more than this share of its range, and by more than 2 codes."""
    for x, y in zip(got, right, strict=True):
        finite = y[np.isfinite(y)].real.astype(np.float64)
        size = max(np.ptp(finite), np.abs(finite).max() if y.dtype.kind == "f" else 0) if finite.size else 0
        if largest_gap(x, y) > max(share * size, _STEPS if y.dtype.kind in "iu" else 0):
            return True
    return False


def has_quantized_weights(graph: Graph) -> bool:
    return any(map(_is_quantized_weight, every_tensor(graph)))


def _is_quantized_weight(tensor: Tensor) -> bool:
    return tensor.data is not None and bool(
        tensor.foreign or tensor.bits or tensor.type in ("qint8", "quint8")
    )


def _around(y: Array, tensor: Tensor, profile: Profile, least: float) -> Expected:
    """The arithmetic is unknown, so half of the digits must agree, counted from the largest output."""
    if y.dtype.kind == "c":
        raise Unsupported("its results are complex")
    tensor = replace(tensor, dtype=y.dtype)
    if y.dtype.kind == "f":
        share = max(math.sqrt(profile.precision(y.dtype).eps), least)
        width = share * float(np.abs(y[np.isfinite(y)]).max(initial=0))
        return results.within(y.astype(np.float64), width, tensor, replace(profile, strict=False))
    if tensor.quantization:
        rules = QuantizedRules(tensor.quantization.zero_points[0])
        return Expected(y.dtype, Interval.around(y.astype(np.float64), _STEPS), rules)
    return results.exact(y, tensor, profile)

"""How near an output must be to the right values where no useful bound covers its arithmetic."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy.expected import Expected, Interval, QuantizedRules
from harness.accuracy.profiles import Profile
from harness.diagnose.compare.checks import Check, around
from harness.diagnose.compare.findings import finite_range, largest_finite, largest_gap
from harness.diagnose.model_with_inputs import ModelWithInputs, every_tensor
from harness.model import Array, Graph, Tensor
from harness.model.parts import parts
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
) -> Check:
    """Returns a check that accepts what is near the `right` outputs of each run.

    Floats may be off by at least the share `least` of the largest output.
    """
    graph = fed_model.graph
    least = max(least, _DYNAMIC_RANGE * has_quantized_weights(graph))
    tensors, sizes = (
        [graph.tensors[i] for i in graph.outputs],
        [list(map(largest_finite, run)) for run in right],
    )
    return around(
        fed_model, right, lambda run, at, y: _around(y, sizes[run][at], tensors[at], profile, least), note
    )


def is_far(got: Sequence[Array], right: Sequence[Array], share: float) -> bool:
    """Tells whether any run is off by more than this share of its range, and by more than 2 codes."""
    for x, y in zip(got, right, strict=True):
        low, high = finite_range(y)
        size = max(high - low, -low, high) if y.dtype.kind in "fc" else high - low
        if largest_gap(x, y) > max(share * size, _STEPS if y.dtype.kind in "iu" else 0):
            return True
    return False


def has_quantized_weights(graph: Graph) -> bool:
    return any(map(_is_quantized_weight, every_tensor(graph)))


def _is_quantized_weight(tensor: Tensor) -> bool:
    return tensor.data is not None and bool(
        tensor.foreign or tensor.bits or tensor.type in ("qint8", "quint8")
    )


def _around(y: Array, largest: float, tensor: Tensor, profile: Profile, least: float) -> Expected:
    """The arithmetic is unknown, so half of the digits must agree, counted from the largest output."""
    tensor = replace(tensor, dtype=y.dtype)
    if y.dtype.kind in "fc":
        share = max(math.sqrt(profile.precision(y.dtype).eps), least)
        return results.within(
            parts(y).astype(np.float64), share * largest, tensor, replace(profile, strict=False)
        )
    if tensor.quantization:
        rules = QuantizedRules(tensor.quantization.zero_points[0])
        return Expected(y.dtype, Interval.around(y.astype(np.float64), _STEPS), rules)
    return results.exact(y, tensor, profile)

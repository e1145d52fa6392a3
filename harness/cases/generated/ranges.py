"""Decides whether a tensor of a generated graph is worth keeping: its values are ordinary, and known well.

The right values of a graph are intervals, which widen with every node until anything would pass. So the
generator keeps a node only if its results stay narrow beside their size, and beside their differences. In
detail, it keeps one only if:

- its values are finite and at most 200, with a mean magnitude of 0 or at least 2^-6;
- the mean radius of its intervals is at most a tenth, and the widest at most half, of the values' mean
  magnitude and of their mean difference;
- nothing overflows on the way, such as a partial product;
- its operator has a rule for uncertain inputs, or its inputs are exact.

Inputs and constants are values that half precision holds, so much of the arithmetic is exact in float32.
"""

from collections.abc import Sequence

import numpy as np

from harness.accuracy.expected import Expected, Interval
from harness.model import Array, Operation, Tensor
from harness.ops.record import FUSED
from harness.reference.registry import REFERENCES

_LARGEST = 200.0  # half precision holds the product of two such values
_SMALLEST = 2.0**-6  # for a tensor's mean magnitude; the product of two is still a normal half
_NEGLIGIBLE = 1e-9  # more than the reference's own rounding, which differs between processors
_MEAN_RADIUS, _WIDEST_RADIUS = 0.1, 0.5  # as shares of the mean magnitude, or of the mean difference


def is_useful(tensor: Tensor, expected: Sequence[Expected], held: Sequence[Interval]) -> bool:
    """Takes what is right for the tensor in each run, and what it may hold for the next node."""
    if not all(np.isfinite(answer.value).all() for each in expected for answer in each.intervals):
        return False
    value, low, high = (
        np.array([getattr(x, part) for x in held], np.float64) for part in ("value", "low", "high")
    )
    scale, centred = tensor.scale, value.ravel() - tensor.zero_point
    if not (max(high.max() - tensor.zero_point, tensor.zero_point - low.min()) * scale <= _LARGEST):
        return False
    size, width = np.abs(centred).mean(), high - low
    if not size:  # a node that gives zeros is a case of its own for an optimizer
        return bool(width.max() * scale < _SMALLEST or not tensor.quantization)
    difference = np.abs(np.diff(centred)).mean()
    limit = 2 * min(size, difference or size)
    return bool(
        size * scale >= _SMALLEST
        and width.mean() <= _MEAN_RADIUS * limit
        and width.max() <= _WIDEST_RADIUS * limit
    )


def nothing_overflows(node: Operation, inputs: Sequence[Array]) -> bool:
    """A result can look ordinary although a partial product, or an integer before its clamp, overflows."""
    if node.type == "int32" and node.options.get(FUSED, "NONE") != "NONE":
        return all(np.abs(x, dtype=np.int64).max() < 2**15 for x in inputs)
    return REFERENCES[node.op].stays_in_range(node, inputs)


def varies(held: Sequence[Interval]) -> bool:
    """Says whether a later node could learn anything from the tensor."""
    return bool(np.ptp(np.array([each.value for each in held], np.float64)) > _NEGLIGIBLE)


def are_equal(these: Sequence[Interval], those: Sequence[Interval]) -> bool:
    """Says whether two tensors have the same values in the same order, as a view has."""
    a, b = these[0].value, those[0].value
    return a.size == b.size and a.dtype.kind == b.dtype.kind and a.tobytes() == b.tobytes()

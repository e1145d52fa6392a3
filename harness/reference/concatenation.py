"""Says what CONCATENATION and PACK must give.

CONCATENATION is exact, since it copies. A quantized one that rescales or has a fused clamp is within 1 LSB,
and a fused TANH has TANH's bound.
"""

from collections.abc import Sequence

import numpy as np

from harness.accuracy import Expected, Profile
from harness.model import Array, Operation
from harness.model.graph import is_quantized
from harness.ops.concatenation import CONCATENATION, PACK
from harness.ops.shared.movement_operands import is_rescaled
from harness.reference.registry import reference
from harness.reference.shared import results
from harness.reference.shared.movement import coordinates, moves, with_axis_of_one


def concatenation(node: Operation, *xs: Array) -> Array:
    xs = tuple(x if x.ndim else with_axis_of_one(x, 0) for x in xs)
    axis, shape = node.options["axis"], list(xs[0].shape)
    shape[axis] = sum(x.shape[axis] for x in xs)
    y, start = np.zeros(shape, np.result_type(*{x.dtype for x in xs})), 0
    for x in xs:
        target = coordinates(x.shape)
        target[axis] = target[axis] + start
        y[tuple(target)] = x
        start += x.shape[axis]
    return y


@moves(PACK)
def pack(node: Operation, *xs: Array) -> Array:
    return concatenation(node, *(with_axis_of_one(x, node.options["axis"]) for x in xs))


@reference(CONCATENATION, monotonic=True)
def expect_concatenation(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    y, rescaled = node.output, [is_rescaled(source, node) for source in node.inputs]
    if any(rescaled) or (is_quantized(y.type) and node.options["fused_activation_function"] != "NONE"):
        rows = zip(inputs, node.inputs, rescaled, strict=True)
        real = concatenation(node, *(results.real(x, source if own else y) for x, source, own in rows))
        joined = results.quantized(real, y)
    else:
        values = concatenation(node, *map(np.asarray, inputs))
        joined = results.exact(values, y, profile)
    return results.activated(joined, node, profile)

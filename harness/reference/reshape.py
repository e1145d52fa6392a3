"""Says what RESHAPE, SQUEEZE and EXPAND_DIMS must give."""

import math

import numpy as np

from harness.model import Array, Operation
from harness.ops.reshape import EXPAND_DIMS, RESHAPE, SQUEEZE
from harness.reference.shared.movement import in_order, moves, with_axis_of_one


@moves(RESHAPE)
def reshape(node: Operation, x: Array, operand: Array | None = None) -> Array:
    option = list(node.options["new_shape"] or ())
    shape = [] if option == [0] else option
    if operand is not None and operand.ndim == 1 and not (option and node.inputs[1].dtype != np.int32):
        shape = operand.tolist()
    if -1 in shape:
        have, known = (math.prod(n for n in each if n > 0) for each in (x.shape, shape))
        shape[shape.index(-1)] = have // known if x.size or 0 in shape else 0
    return in_order(x, shape)


@moves(SQUEEZE)
def squeeze(node: Operation, x: Array) -> Array:
    named = node.options["squeeze_dims"] or range(x.ndim)
    kept = [n for axis, n in enumerate(x.shape) if n != 1 or not {axis, axis - x.ndim} & set(named)]
    return in_order(x, kept)


@moves(EXPAND_DIMS)
def expand_dims(node: Operation, x: Array, axis: Array) -> Array:
    return with_axis_of_one(x, axis.item())

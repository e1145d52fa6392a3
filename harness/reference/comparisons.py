"""Says what the six comparisons must give.

LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, EQUAL and NOT_EQUAL are exact, with two open results:

- Outside `strict`, two different subnormals or zeros may compare either way, since either may flush.
- In every profile, quantized inputs with different parameters may compare either way if they are within half
  the coarser step and not both 0, since both may be rounded to one scale first.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.model import Array, Operation
from harness.model.graph import is_quantized
from harness.ops.comparisons import EQUAL, GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, NOT_EQUAL
from harness.reference.registry import register_reference
from harness.reference.shared.elementwise import dequantize


def compared(
    relation: Callable[[Array, Array], Array], node: Operation, inputs: Sequence[Array], profile: Profile
) -> Expected:
    (a, b), (left, right) = inputs, node.inputs
    is_open: Array = np.zeros((), bool)
    if is_quantized(node.type) and left.quantization != right.quantization:
        a, b = dequantize(a, left), dequantize(b, right)
        # The inputs may be rounded to one scale first. Then those nearer than half a step can be equal.
        is_open = (np.abs(a - b) <= max(left.scale, right.scale) / 2) & ((a != 0) | (b != 0))
    elif left.dtype.kind == "f" and not profile.strict:
        tiny = profile.precision(left.dtype).tiny
        is_open = (np.abs(a) < tiny) & (np.abs(b) < tiny) & (a != b)  # either may be flushed
    holds = np.asarray(relation(a, b))
    value, low, high = (np.asarray(x, np.int64) for x in (holds, holds & ~is_open, holds | is_open))
    return Expected(node.output.dtype, Interval(value, low, high))


register_reference(LESS, partial(compared, operator.lt), monotonic=True)
register_reference(LESS_EQUAL, partial(compared, operator.le), monotonic=True)
register_reference(GREATER, partial(compared, operator.gt), monotonic=True)
register_reference(GREATER_EQUAL, partial(compared, operator.ge), monotonic=True)
register_reference(EQUAL, partial(compared, operator.eq))
register_reference(NOT_EQUAL, partial(compared, operator.ne))

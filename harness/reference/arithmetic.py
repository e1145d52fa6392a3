"""Says what ADD, SUB, MUL, DIV and SQUARED_DIFFERENCE must give; e is the format's epsilon."""

from collections.abc import Sequence

import numpy as np

from harness.model import Array, Operation
from harness.ops.arithmetic import ADD, DIV, MUL, SQUARED_DIFFERENCE, SUB
from harness.reference.shared import bounds
from harness.reference.shared.elementwise import define, keeps_its_sign

define(ADD, lambda a, b: a + b, bounds.ROUNDED, monotonic=True)
define(SUB, lambda a, b: a - b, bounds.ROUNDED, monotonic=True)
define(MUL, lambda a, b: a * b, bounds.ROUNDED, monotonic=True)
define(
    DIV,
    lambda a, b: a / b,
    bounds.DIVIDE,
    also=lambda site: (bounds.reciprocal_is_subnormal(site), site.x * 0),  # a * (1 / b), flushed
    integer_function=lambda a, b: np.sign(a) * np.sign(b) * (np.abs(a) // np.abs(b)),  # towards zero, as in C
    monotonic_on=keeps_its_sign,
)


def _squared_steps(node: Operation, operands: Sequence[Array]) -> Array:
    """TFLite rounds the finer input, twice, to 1/64 of the coarser step, and then squares the difference."""
    slip = 0.75 * max(tensor.scale for tensor in node.inputs) / 64
    error = slip * (2 * np.abs(operands[0] - operands[1]) + slip)
    return np.asarray(np.maximum(1, 0.75 + error / node.output.scale))


define(
    SQUARED_DIFFERENCE,
    lambda a, b: (a - b) ** 2,
    # The difference is off by e/2, which squaring doubles, and the square by e/2. The rest is second order.
    bounds.Bound(lambda site: 2 * site.relative, lambda site: 2 * site.relative),
    integer_function=lambda a, b: (a.astype(object) - b) ** 2,  # it needs up to 64 bits and a sign
    quantized_bound=_squared_steps,
    monotonic_on=lambda a, b: (a.low >= b.high) | (a.high <= b.low),
)

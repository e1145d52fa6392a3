"""Says what ADD, SUB, MUL, DIV and SQUARED_DIFFERENCE must give.

Integer DIV truncates towards zero. A float DIV is open where 1/b is subnormal: it is a/b, or a·0, from
a·(1/b) with the reciprocal flushed.

A qint8 SQUARED_DIFFERENCE gets max(1, 0.75 + d·(2|a - b| + d)/scale) LSB, because TFLite first rounds an
input, by up to d = 0.75/64 of the coarser step. That exceeds 1 only for a very fine output.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.model import Array, Operation
from harness.ops.arithmetic import ADD, DIV, MUL, SQUARED_DIFFERENCE, SUB
from harness.reference.propagation import at_corners
from harness.reference.registry import COMPLEX_REFERENCES
from harness.reference.shared import bounds
from harness.reference.shared.complex_operands import COMPLEX_PRODUCT
from harness.reference.shared.elementwise import define, keeps_its_sign
from harness.reference.shared.results import real

define(ADD, lambda a, b: a + b, bounds.ROUNDED, monotonic=True)
define(SUB, lambda a, b: a - b, bounds.ROUNDED, monotonic=True)
define(MUL, lambda a, b: a * b, bounds.ROUNDED, monotonic=True)
COMPLEX_REFERENCES[MUL.name] = COMPLEX_PRODUCT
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


def _squared_between(node: Operation, operands: Sequence[Interval], profile: Profile) -> tuple[Expected, ...]:
    """The result is least where the operands are nearest. If their intervals overlap, that is no corner."""
    (corners,) = at_corners(node, operands, profile)
    a, b = (x.through(partial(real, tensor=t)) for x, t in zip(operands, node.inputs, strict=True))
    zero = node.output.zero_point - 1 if node.output.quantization else 0
    low = np.where(
        (a.low < b.high) & (b.low < a.high), np.fmin(corners.interval.low, zero), corners.interval.low
    )
    return (replace(corners, interval=replace(corners.interval, low=low)),)


define(
    SQUARED_DIFFERENCE,
    lambda a, b: (a - b) ** 2,
    bounds.Bound(
        lambda site: 2 * site.relative,
        lambda site: 2 * site.relative,
        "2e·|r| in every profile. Squaring doubles the difference's rounding of e/2, and adds one more.",
    ),
    integer_function=lambda a, b: (a.astype(object) - b) ** 2,  # it needs up to 64 bits and a sign
    quantized_bound=_squared_steps,
    between=_squared_between,
)

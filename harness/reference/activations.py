"""Says what the activation functions must give.

These results are open:

- HARD_SWISH and GELU of -inf are 0, the limit, or NaN, from the formula's -inf·0.
- LEAKY_RELU of -inf with an alpha of 0 is NaN, from the formula, or 0, the limit.
- HARD_SWISH of up to 6 times the smallest normal number is x/2, or 0, from (x/6)·(x + 3) with x/6 flushed.
- SOFTSIGN, where 1/(1 + |x|) is subnormal or 0, is ±1, or x·0, from a product with the flushed reciprocal.
"""

import math

import numpy as np

from harness.model import Array
from harness.ops.activations import (
    ELU,
    GELU,
    HARD_SWISH,
    IDENTITY,
    LEAKY_RELU,
    LOGISTIC,
    RELU,
    RELU6,
    RELU_0_TO_1,
    RELU_N1_TO_1,
    SOFTSIGN,
    TANH,
)
from harness.reference.shared import bounds, custom_bounds, table_bounds
from harness.reference.shared.elementwise import define

# NaN in gives NaN out, in every profile: a clamp that turns NaN into 0 hides the fault before it.
# No standard fixes the sign of max(-0, 0), so these leave the sign of zero free.
define(RELU, lambda x: np.maximum(x, 0), bounds.EXACT, signed_zero=False, monotonic=True)
define(RELU6, lambda x: np.clip(x, 0, 6), bounds.EXACT, plateaus=(6,), signed_zero=False, monotonic=True)
define(RELU_N1_TO_1, lambda x: np.clip(x, -1, 1), bounds.EXACT, plateaus=(-1, 1), monotonic=True)
define(
    RELU_0_TO_1, lambda x: np.clip(x, 0, 1), bounds.EXACT, plateaus=(1,), signed_zero=False, monotonic=True
)
define(
    LEAKY_RELU,
    lambda x, alpha: np.where(x > 0, x, alpha * x),
    bounds.LEAKY_RELU,
    parameters=("alpha",),
    extrema=(0,),  # with a negative alpha
    also=lambda site: (np.isneginf(site.x) & (site.options["alpha"] == 0), 0),  # the limit, for 0 * -inf
    signed_zero=False,
    monotonic=True,
)
define(
    LOGISTIC,
    lambda x: 1 / (1 + np.exp(-x)),
    bounds.LOGISTIC,
    int16_bound=table_bounds.sigmoid_table(stretch=1),
    monotonic=True,
)
define(TANH, np.tanh, bounds.TANH, int16_bound=table_bounds.sigmoid_table(stretch=2), monotonic=True)
define(ELU, lambda x: np.where(x > 0, x, np.expm1(x)), bounds.ELU, signed_zero=False, monotonic=True)


def _regrouped_gate(site: bounds.Site) -> tuple[Array, Array]:
    """For x * gate(x) the limit at -inf is 0, but the formula gives -inf * 0. And (x / 6) * (x + 3) flushes
    while the result is still up to three times the smallest normal number."""
    return np.isneginf(site.x) | (np.abs(site.x) <= 6 * site.format.tiny), site.x * 0


define(
    HARD_SWISH,
    lambda x: np.where(x <= -3, 0, x * (np.clip(x + 3, 0, 6) / 6)),
    bounds.HARD_SWISH,
    extrema=(-1.5,),
    also=_regrouped_gate,
    signed_zero=False,
    monotonic=True,
)

_erfc = np.vectorize(math.erfc, otypes=[np.float64])


def _gelu(x: Array, approximate: bool) -> Array:
    # (1 + erf(z)) / 2 = erfc(-z) / 2 and (1 + tanh(u)) / 2 = 1 / (1 + exp(-2u)); these forms do not cancel.
    if approximate:
        gate = 1 / (1 + np.exp(-2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    else:
        gate = _erfc(-x / math.sqrt(2)) / 2
    return np.where(gate == 0, 0, x * gate)


define(
    GELU,
    _gelu,
    bounds.GELU,
    parameters=("approximate",),
    also=lambda site: (np.isneginf(site.x), np.nan),  # the formula gives -inf * 0
    signed_zero=False,
    int16_bound=table_bounds.interpolated,
    extrema=(-0.752,),
    monotonic=True,
)
define(
    SOFTSIGN,
    lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x))),
    custom_bounds.SOFTSIGN,
    # x * (1 / (1 + |x|)) with the reciprocal flushed, which is NaN at infinity, as inf / inf is.
    also=lambda site: (bounds.reciprocal_is_subnormal(custom_bounds.as_quotient(site)), site.x * 0),
    monotonic=True,
)
define(IDENTITY, lambda x: x, bounds.EXACT, monotonic=True)

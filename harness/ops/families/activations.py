"""Activation functions."""

import math

import numpy as np

from harness.accuracy import bounds, table_bounds
from harness.model import Array, Quantization
from harness.ops.elementwise import activation, types
from harness.ops.elementwise.sampling import Sampling

# NaN in gives NaN out, in every profile: a clamp that turns NaN into 0 hides the fault before it.
# No standard fixes the sign of max(-0, 0), so these leave the sign of zero free.
RELU = activation(
    "RELU",
    lambda x: np.maximum(x, 0),
    bounds.EXACT,
    types=types(qint8=2, quint8=2, qint16=3),
    edges=(0,),
    signed_zero=False,
)
RELU6 = activation(
    "RELU6",
    lambda x: np.clip(x, 0, 6),
    bounds.EXACT,
    types=types(qint8=2, quint8=1, qint16=3),
    edges=(0, 6),
    plateaus=(6,),
    signed_zero=False,
)
RELU_N1_TO_1 = activation(
    "RELU_N1_TO_1",
    lambda x: np.clip(x, -1, 1),
    bounds.EXACT,
    types=types(qint8=1, quint8=1),
    edges=(-1, 1),
    plateaus=(-1, 1),
)
RELU_0_TO_1 = activation(
    "RELU_0_TO_1",
    lambda x: np.clip(x, 0, 1),
    bounds.EXACT,
    types=types(qint8=1, quint8=1),
    edges=(0, 1),
    plateaus=(1,),
    signed_zero=False,
)
LEAKY_RELU = activation(
    "LEAKY_RELU",
    lambda x, alpha: np.where(x > 0, x, alpha * x),
    bounds.LEAKY_RELU,
    types=types(qint8=1, quint8=1, qint16=2),
    parameters=("alpha",),
    # Above 1, max(x, alpha * x) is wrong. 0 is the schema's default, which is not stored in the file.
    variants=({"alpha": 0.3}, {"alpha": 0}, {"alpha": 1.7}, {"alpha": -0.6}),
    sampling=Sampling(options=tuple({"alpha": alpha} for alpha in (0.0001, 0.01, 0.5, 1, -1, 300))),
    edges=(0,),
    turns=(0,),  # with a negative alpha
    also=lambda site: (np.isneginf(site.x) & (site.options["alpha"] == 0), 0),  # the limit, for 0 * -inf
    signed_zero=False,
)
LOGISTIC = activation(
    "LOGISTIC",
    lambda x: 1 / (1 + np.exp(-x)),
    bounds.LOGISTIC,
    types=types(qint8=2, quint8=1, qint16=3),
    fixed_output={
        "qint8": Quantization.per_tensor(1 / 256, -128),
        "quint8": Quantization.per_tensor(1 / 256, 0),
        "qint16": Quantization.per_tensor(1 / 32768),
    },
    int16_bound=table_bounds.sigmoid_table(stretch=1),
    aliases=("sigmoid",),
)
TANH = activation(
    "TANH",
    np.tanh,
    bounds.TANH,
    types=types(qint8=2, quint8=1, qint16=3),
    edges=(0,),
    fixed_output={
        "qint8": Quantization.per_tensor(1 / 128, 0),
        "quint8": Quantization.per_tensor(1 / 128, 128),
        "qint16": Quantization.per_tensor(1 / 32768),
    },
    int16_bound=table_bounds.sigmoid_table(stretch=2),
)
ELU = activation(
    "ELU",
    lambda x: np.where(x > 0, x, np.expm1(x)),
    bounds.ELU,
    types=types(qint8=1),
    edges=(0,),
    signed_zero=False,
)


def _regrouped_gate(site: bounds.Site) -> tuple[Array, Array]:
    """For x * gate(x) the limit at -inf is 0, but the formula gives -inf * 0. And (x / 6) * (x + 3) flushes
    while the result is still up to three times the smallest normal number."""
    return np.isneginf(site.x) | (np.abs(site.x) <= 6 * site.format.tiny), site.x * 0


HARD_SWISH = activation(
    "HARD_SWISH",
    lambda x: np.where(x <= -3, 0, x * (np.clip(x + 3, 0, 6) / 6)),
    bounds.HARD_SWISH,
    types=types(qint8=1, quint8=1),
    edges=(-3, 0, 3),
    turns=(-1.5,),
    also=_regrouped_gate,
    signed_zero=False,
)

_erfc = np.vectorize(math.erfc, otypes=[np.float64])


def _gelu(x: Array, approximate: bool) -> Array:
    # (1 + erf(z)) / 2 = erfc(-z) / 2 and (1 + tanh(u)) / 2 = 1 / (1 + exp(-2u)); these forms do not cancel.
    if approximate:
        gate = 1 / (1 + np.exp(-2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    else:
        gate = _erfc(-x / math.sqrt(2)) / 2
    return np.where(gate == 0, 0, x * gate)


GELU = activation(
    "GELU",
    _gelu,
    bounds.GELU,
    types=types(float16=3, qint8=2, quint8=2, qint16=1),
    parameters=("approximate",),
    variants=({}, {"approximate": True}),
    edges=(0,),
    also=lambda site: (np.isneginf(site.x), np.nan),  # the formula gives -inf * 0
    signed_zero=False,
    int16_bound=table_bounds.interpolated,
    zoom=(-6, -2.6),  # the two forms differ by at most 0.0005, near -2.7
    turns=(-0.752,),
)

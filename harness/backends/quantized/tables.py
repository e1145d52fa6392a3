"""Each quantized function of one input as a table with an entry for every input value."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from harness.backends import fused
from harness.backends.quantized import functions8, functions16
from harness.backends.quantized.fixed_point import rescale, split
from harness.backends.quantized.roundings import Build, followed_build, ratio
from harness.backends.rounding import round_half_away
from harness.model import Array, Operation, Quantization, Tensor

_f32 = np.float32


def table(node: Operation) -> Array:
    """Indexed by the input's bits read as an unsigned number. It is shared, and so read-only."""
    quantizations = node.inputs[0].quantization, node.output.quantization
    return _table(node.op, node.output.dtype, quantizations, tuple(node.options.items()), followed_build())


@lru_cache(maxsize=32)
def _table(
    op: str,
    dtype: np.dtype[Any],
    quantizations: tuple[Quantization, ...],
    options: tuple[tuple[str, Any], ...],
    _build: Build,  # only a key of the cache
) -> Array:
    source, output = (Tensor("", dtype, (), quantization) for quantization in quantizations)
    node = Operation(op, (source,), (output,), dict(options))
    stored = np.arange(1 << 8 * dtype.itemsize).astype(dtype).astype(np.int64)
    with np.errstate(all="ignore"):
        steps = _RECIPES[node.op](node, stored - node.inputs[0].zero_point)
    entries: Array = np.clip(steps + node.output.zero_point, *fused.stored_limits(node)).astype(dtype)
    entries.flags.writeable = False
    return entries


# A recipe goes from inputs less their zero point to outputs less theirs, before saturation.


def _scaled(node: Operation, x: Array, factor: float = 1) -> Array:
    return rescale(x, *split(ratio(node.op, [node.inputs[0].scale, factor], [node.output.scale])))


def _leaky_relu(node: Operation, x: Array) -> Array:
    return np.where(x >= 0, _scaled(node, x), _scaled(node, x, node.options["alpha"]))


def _evaluated(function: Callable[[Array], Array], node: Operation, x: Array) -> Array:
    """Dequantize, evaluate and quantize, in float32 as TFLite does."""
    real = _f32(node.inputs[0].scale) * x.astype(_f32)
    return round_half_away(function(real.astype(np.float64)).astype(_f32) * (1 / _f32(node.output.scale)))


def _sampled(function: Callable[[Array], Array], node: Operation, x: Array) -> Array:
    if node.type == "qint16":
        return functions16.interpolate(function, node.inputs[0].scale, node.output.scale, x)
    return _evaluated(function, node, x)


def _logistic(node: Operation, x: Array) -> Array:
    if node.type == "qint16":
        return functions16.logistic(node.inputs[0].scale, x)
    return _evaluated(lambda v: 1 / (1 + np.exp(-v).astype(_f32)), node, x)  # each step rounds to float32


def _tanh(node: Operation, x: Array) -> Array:
    if node.type == "qint16":
        return functions16.tanh(node.inputs[0].scale, x)
    return _evaluated(np.tanh, node, x)


def _gelu(node: Operation, x: Array) -> Array:
    """Rounded to float32 wherever TFLite does, which shows in int16 tables."""

    def with_erf(v: Array) -> Array:
        z = v.astype(_f32) * _f32(-math.sqrt(0.5))
        return v / 2 * np.array([math.erfc(value) for value in z], _f32)

    def with_tanh(v: Array) -> Array:
        w = v.astype(_f32)
        u = _f32(math.sqrt(2 / math.pi)) * (w + _f32(0.044715) * w * w * w)
        return v / 2 * (1 + np.tanh(u.astype(np.float64)).astype(_f32))

    return _sampled(with_tanh if node.options["approximate"] else with_erf, node, x)


def _log(node: Operation, x: Array) -> Array:
    lowest = (np.iinfo(node.output.dtype).min - node.output.zero_point) * node.output.scale
    return _sampled(lambda v: np.where(v > 0, np.log(v), lowest), node, x)


def _rsqrt(node: Operation, x: Array) -> Array:
    if node.type == "qint16":
        return _sampled(lambda v: np.where(v > 0, 1 / np.sqrt(v), 32767 * node.output.scale), node, x)
    return functions8.rsqrt(node.inputs[0].scale, node.output.scale, x)


def _hard_swish(node: Operation, x: Array) -> Array:
    return functions8.hard_swish(node.inputs[0].scale, node.output.scale, x)


_RECIPES: dict[str, Callable[[Operation, Array], Array]] = {
    **dict.fromkeys(("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1"), _scaled),  # `table` clamps
    "LEAKY_RELU": _leaky_relu,
    "ABS": lambda node, x: _scaled(node, np.abs(x)),
    "LOGISTIC": _logistic,
    "TANH": _tanh,
    "ELU": partial(_evaluated, lambda v: np.where(v < 0, np.expm1(v), v)),
    "HARD_SWISH": _hard_swish,
    "GELU": _gelu,
    "SQRT": partial(_evaluated, lambda v: np.sqrt(np.maximum(v, 0))),
    "RSQRT": _rsqrt,
    "EXP": partial(_sampled, np.exp),
    "LOG": _log,
}
OPERATORS = tuple(_RECIPES)

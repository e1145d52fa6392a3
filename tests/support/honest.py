"""Backends that are right, but not in our way. None of them may raise an alarm."""

import math

import numpy as np

import harness
from harness.backends.cpu_ref import CpuRef
from harness.delegate.kernels import FLOATS, QUANTIZED

_erf = np.vectorize(math.erf, otypes=[float])


def _gelu(x, approximate):
    if approximate:
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return x / 2 * (1 + _erf(x * math.sqrt(0.5)).astype(x.dtype))


def _logistic(x):
    return np.where(x < 0, np.exp(x) / (1 + np.exp(x)), 1 / (1 + np.exp(-x)))


# The formulas of a textbook, with every step rounded to the type of x.
TEXTBOOK = {
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "RELU_N1_TO_1": lambda x: np.clip(x, -1, 1),
    "RELU_0_TO_1": lambda x: np.clip(x, 0, 1),
    "LEAKY_RELU": lambda x, alpha: np.maximum(x, 0) + alpha * np.minimum(x, 0),
    "LOGISTIC": _logistic,
    "TANH": np.tanh,
    "ELU": lambda x: np.where(x < 0, np.exp(x) - 1, x),
    "HARD_SWISH": lambda x: x * np.clip(x * (1 / 6) + 0.5, 0, 1),
    "GELU": _gelu,
    "ABS": np.abs,
    "NEG": np.negative,
    "CEIL": np.ceil,
    "FLOOR": np.floor,
    "ROUND": np.rint,
    "SIGN": lambda x: (x > 0).astype(x.dtype) - (x < 0),
    "SQUARE": np.square,
    "SQRT": np.sqrt,
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "EXP": np.exp,
    "LOG": np.log,
    "SIN": np.sin,
    "COS": np.cos,
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": np.divide,
}


def textbook(node, *inputs):
    options = {name: value for name, value in node.options.items() if name in ("alpha", "approximate")}
    result = np.asarray(TEXTBOOK[node.op](*inputs, **options))
    fused = node.options.get("fused_activation_function", "NONE")
    return result if fused == "NONE" else TEXTBOOK[fused](result)


def _flush(x):
    return np.where(np.abs(x) < np.finfo(x.dtype).tiny, x * 0, x)


class Textbook(CpuRef):
    """Floats in their own precision. Quantized values through float32, rounded half to even."""


Textbook.kernel(TEXTBOOK, FLOATS)(textbook)


@Textbook.kernel("DIV", FLOATS)
def _times_reciprocal(node, a, b):
    return textbook(harness.Operation("MUL", (), (), node.options), a, 1 / b)


def _through_floats(rounding):
    def kernel(node, *inputs):
        reals = [
            (x.astype(np.float32) - t.zero_point) * np.float32(t.scale)
            for x, t in zip(inputs, node.inputs, strict=True)
        ]
        steps = rounding(textbook(node, *reals).astype(np.float64) / node.output.scale)
        limits = np.iinfo(node.output.dtype)
        return np.clip(steps + node.output.zero_point, limits.min, limits.max).astype(node.output.dtype)

    return kernel


Textbook.kernel(TEXTBOOK, QUANTIZED)(_through_floats(np.rint))


def _half_up_twice(steps):
    return np.floor(np.floor(steps * 2 + 0.5) / 2 + 0.5)


class Flushing(CpuRef):
    """Subnormals are zero, divisions are products, and quantized results are rounded twice, half up."""


@Flushing.kernel(TEXTBOOK, FLOATS)
def _flushing(node, *inputs):
    inputs = [_flush(x) for x in inputs]
    if node.op == "DIV":
        node, inputs = harness.Operation("MUL", (), (), node.options), [inputs[0], _flush(1 / inputs[1])]
    return _flush(textbook(node, *inputs))


Flushing.kernel(TEXTBOOK, QUANTIZED)(_through_floats(_half_up_twice))


class HalfPrecision(CpuRef):
    """float32 tensors, computed in half precision."""


@HalfPrecision.kernel(TEXTBOOK, "float32")
def _in_half(node, *inputs):
    return textbook(node, *(x.astype(np.float16) for x in inputs)).astype(np.float32)

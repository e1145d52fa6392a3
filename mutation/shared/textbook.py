"""Formulas as a textbook has them, with every step rounded to the type of the operands."""

import math
from functools import reduce

import ml_dtypes
import numpy as np

_erf = np.vectorize(math.erf, otypes=[float])


def _gelu(x, approximate):
    if approximate:
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return x / 2 * (1 + _erf(x * math.sqrt(0.5)).astype(x.dtype))


def _logistic(x):
    return np.where(x < 0, np.exp(x) / (1 + np.exp(x)), 1 / (1 + np.exp(-x)))


def _selu(x, alpha, gamma):
    return gamma * np.where(x > 0, x, alpha * np.exp(x) - alpha)


def _selu_grad(gradient, x, alpha, gamma):
    """From the forward result, as TensorFlow does, and with PyTorch's slope at 0."""
    return gradient * np.where(x > 0, x.dtype.type(gamma), _selu(x, alpha, gamma) + alpha * gamma)


def _power(a, b):
    """exp(b * log|a|), with the special cases of a math library around it."""
    size = np.where((b == 0) | (np.abs(a) == 1), 1, np.exp(b * np.log(np.abs(a)))).astype(a.dtype)
    fractional = (a < 0) & np.isfinite(a) & (b != np.floor(b))
    return np.where(fractional, np.nan, np.where(np.signbit(a) & (np.abs(b) % 2 == 1), -size, size)).astype(
        a.dtype
    )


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
    "TAN": lambda x: np.sin(x) / np.cos(x),
    "SELU": _selu,
    "SELU_GRAD": _selu_grad,
    "SOFTSIGN": lambda x: x / (1 + np.abs(x)),
    "IDENTITY": np.copy,
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "DIV": np.divide,
    "SQUARED_DIFFERENCE": lambda a, b: np.square(a - b),
    "FLOOR_DIV": lambda a, b: np.floor(a / b),
    "FLOOR_MOD": lambda a, b: a - np.floor(a / b) * b,
    "MAXIMUM": np.fmax,
    "MINIMUM": lambda a, b: np.where(a < b, a, b),
    "PRELU": lambda x, alpha: np.maximum(x, 0) + alpha * np.minimum(x, 0),
    "POW": _power,
    "ATAN2": lambda y, x: np.arctan2(y + 0, x + 0),  # without the signs of zeros
    "STABLEHLO_ADD": np.add,
    "STABLEHLO_MULTIPLY": np.multiply,
    "STABLEHLO_MAXIMUM": np.maximum,
    "STABLEHLO_MINIMUM": np.minimum,
    "ADD_N": lambda *terms: reduce(np.add, reversed(terms)),
}


def textbook(node, *inputs):
    options = {
        name: value for name, value in node.options.items() if name in ("alpha", "gamma", "approximate")
    }
    result = np.asarray(TEXTBOOK[node.op](*inputs, **options))
    fused = node.options.get("fused_activation_function", "NONE")
    return result if fused == "NONE" else TEXTBOOK[fused](result)


def flush(x):
    return np.where(np.abs(x) < ml_dtypes.finfo(x.dtype).tiny, x * 0, x)


def _running_mean(terms):
    """Of the first axis, one term after another, in their own precision."""
    mean = np.add.accumulate(terms)[-1] * terms.dtype.type(1 / len(terms))
    return np.where(np.isfinite(mean), mean, np.add.accumulate(terms / len(terms))[-1])


def _terms(x, axes):
    """The axes as one, in front."""
    moved = np.moveaxis(x, axes, range(len(axes)))
    return moved.reshape(math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :])


def two_passes(terms):
    mean = _running_mean(terms)
    return mean, _running_mean(np.square(terms - mean))


def welford(terms):
    mean = squares = np.zeros_like(terms[0])
    for count, term in enumerate(terms, 1):
        before = term - mean
        mean = mean + before / count
        squares = squares + before * (term - mean)
    return mean, squares / len(terms)


def folded_batch_norm(node, x, scale, bias, mean, variance, statistics=two_passes):
    """x * gain + offset, as nearly every runtime computes it."""
    options, running = node.options, []
    axes = [a for a in range(x.ndim) if a != options["axis"] % x.ndim] if options["spatial"] else [0]
    if options["training"]:
        batch = statistics(_terms(x, axes))
        running = [
            old + (1 - options["momentum"]) * (new - old)
            for old, new in zip((mean, variance), batch, strict=True)
        ]
        mean, variance = batch
    gain = (1 if scale is None else scale) / np.sqrt(variance + options["epsilon"])
    offset = (0 if bias is None else bias) - mean * gain
    y = x * np.expand_dims(gain, axes) + np.expand_dims(offset, axes)
    fused = options["fused_activation_function"]
    return [y if fused == "NONE" else TEXTBOOK[fused](y), *running]


def running_mean(node, x, axes):
    axes = sorted({axis % x.ndim for axis in axes.ravel().tolist()})
    mean = _running_mean(_terms(x, axes))
    return np.expand_dims(mean, axes) if node.options["keep_dims"] else mean

"""Backends that are right, but not in our way. None of them may raise an alarm."""

import math
from functools import partial, reduce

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
    "ADD_N": lambda *terms: reduce(np.add, reversed(terms)),
}


def textbook(node, *inputs):
    options = {
        name: value for name, value in node.options.items() if name in ("alpha", "gamma", "approximate")
    }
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
    if node.op == "SELU_GRAD":  # TensorFlow's way: the side goes by the sign of the forward result
        (gradient, x), alpha, gamma = inputs, node.options["alpha"], node.options["gamma"]
        forward = np.where(x < 0, np.exp(x) - 1, x)
        return _flush(gradient * np.where(forward < 0, (forward + 1) * (alpha * gamma), x.dtype.type(gamma)))
    if node.op == "DIV":
        node, inputs = harness.Operation("MUL", (), (), node.options), [inputs[0], _flush(1 / inputs[1])]
    if node.op == "FLOOR_DIV":
        return np.floor(_flush(inputs[0] * _flush(1 / inputs[1])))
    if node.op == "SOFTSIGN":
        return _flush(inputs[0] * _flush(1 / (1 + np.abs(inputs[0]))))
    return _flush(textbook(node, *inputs))


Flushing.kernel(TEXTBOOK, QUANTIZED)(_through_floats(_half_up_twice))


class HalfPrecision(CpuRef):
    """float32 tensors, computed in half precision."""


@HalfPrecision.kernel(TEXTBOOK, "float32")
def _in_half(node, *inputs):
    return textbook(node, *(x.astype(np.float16) for x in inputs)).astype(np.float32)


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


def _mean(node, x, axes):
    axes = sorted({axis % x.ndim for axis in axes.ravel().tolist()})
    mean = _running_mean(_terms(x, axes))
    return np.expand_dims(mean, axes) if node.options["keep_dims"] else mean


def _quantize(node, x):
    steps = np.rint(x * x.dtype.type(1 / node.output.scale) + node.output.zero_point).astype(np.float64)
    limits = np.iinfo(node.output.dtype)
    return np.clip(steps, limits.min, limits.max).astype(node.output.dtype)


def _dequantize(node, x, dtype=np.float32):
    scale = dtype(node.inputs[0].scale)
    return (x.astype(dtype) * scale - node.inputs[0].zero_point * scale).astype(np.float32)


def _halved(kernel):
    def in_half(node, *inputs):
        halves = (x.astype(np.float16) if x is not None and x.dtype.kind == "f" else x for x in inputs)
        results = kernel(node, *halves)
        results = results if isinstance(results, list) else [results]
        return [np.asarray(y, tensor.dtype) for y, tensor in zip(results, node.outputs, strict=True)]

    return in_half


def _by_welford(node, *inputs):
    inputs = (x if x is None else _flush(x) for x in inputs)
    # An infinite term makes Welford's mean NaN, so such a batch is summed.
    return folded_batch_norm(
        node, *inputs, lambda terms: (welford if np.isfinite(terms).all() else two_passes)(terms)
    )


def _only(backend, op, types, kernel, fits):
    """For the forms that `kernel` is written for. The others are left to CpuRef."""

    @backend.prepare(op, types)
    def prepare(_, node):
        return partial(kernel, node) if fits(node) else CpuRef()._kernel_for(node)


def _plain_conversion(node):
    """Per tensor, between float32 and 8 or 16 bits."""
    real, codes = sorted((node.inputs[0], node.output), key=lambda tensor: tensor.type in QUANTIZED)
    return real.type == "float32" and codes.type in QUANTIZED and len(codes.quantization.scales) == 1


def _plain_mean(node):
    """Of floats, and of at least one term."""
    return node.output.type in FLOATS and 0 not in node.inputs[0].shape


Textbook.kernel("BATCH_NORM", FLOATS)(folded_batch_norm)
HalfPrecision.kernel("BATCH_NORM")(_halved(folded_batch_norm))
for _op, _kernel, _fits in (("MEAN", _mean, _plain_mean), ("QUANTIZE", _quantize, _plain_conversion)):
    _only(Textbook, _op, FLOATS, _kernel, _fits)
    _only(HalfPrecision, _op, "float32", _halved(_kernel), _fits)
_only(Textbook, "DEQUANTIZE", QUANTIZED, _dequantize, _plain_conversion)
_only(HalfPrecision, "DEQUANTIZE", QUANTIZED, partial(_dequantize, dtype=np.float16), _plain_conversion)
Flushing.kernel("BATCH_NORM", FLOATS)(_by_welford)

COMPARISONS = {
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
}
Flushing.kernel(COMPARISONS, FLOATS)(lambda node, a, b: COMPARISONS[node.op](_flush(a), _flush(b)))


@Textbook.kernel(COMPARISONS, QUANTIZED)
def _at_the_coarser_scale(node, *inputs):
    scale = max(tensor.scale for tensor in node.inputs)
    steps = (
        np.rint((x.astype(float) - t.zero_point) * (t.scale / scale))
        for x, t in zip(inputs, node.inputs, strict=True)
    )
    return COMPARISONS[node.op](*steps)

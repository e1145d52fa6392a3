"""SVDF and the LSTMs in other honest arithmetic."""

from functools import cache, partial
from unittest import mock

import numpy as np

from harness.backends import recurrent
from harness.backends.cpu_ref import CpuRef, recurrent_integer
from harness.backends.cpu_ref.recurrent import remember
from harness.backends.quantized import recurrent as fixed
from harness.ops.shared import lstm_rules
from mutation.entries import right, variant
from mutation.shared.layers import FUSED, LSTM, LSTMS, SVDF

_CLAMPS = {"NONE": (-np.inf, np.inf), "RELU": (0, np.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}


def _activated(node, z):
    return (
        np.tanh(z)
        if node.options[FUSED] == "TANH"
        else z.clip(*map(z.dtype.type, _CLAMPS[node.options[FUSED]]))
    )


def _in_order(terms):
    return np.add.accumulate(terms, -1)[..., -1]


def _dot(rows, matrix):
    return _in_order(rows[:, None] * matrix)


def _real(node, inputs, dtype):
    """With dynamic-range weights dequantized."""
    pairs = zip(inputs, node.spread(node.inputs), strict=True)
    return [tensor and (x * np.float32(recurrent.weight_scale(tensor))).astype(dtype) for x, tensor in pairs]


def svdf(dtype, node, *inputs):
    x, feature, time, bias, _ = _real(node, inputs, dtype or inputs[0].dtype)
    history = remember(inputs[4], _dot(x, feature), time.shape[1]).astype(x.dtype)
    rank = node.options["rank"]
    y = _in_order((history * time).reshape(len(x), len(time) // rank, rank * time.shape[1])[..., ::-1])
    return _activated(node, y if bias is None else y + bias).astype(inputs[0].dtype)


def lstm(dtype, node, *inputs):
    """It rounds after every operation, adds one term at a time and takes E[z²] - E[z]²."""
    if lstm_rules.is_basic(node):
        return right(node, *inputs)
    dtype = np.dtype(dtype or inputs[0].dtype).type
    w, one = lstm_rules.named(_real(node, inputs, dtype)), dtype(1)

    def gate(at, x, h, c):
        feedback = w.recurrent_weights[at]
        z = _dot(x, w.input_weights[at]) + (h * feedback if feedback.ndim == 1 else _dot(h, feedback))
        if w.peepholes[at] is not None:
            z += w.peepholes[at] * c
        if w.norms[at] is not None:
            mean, square = (_in_order(each)[:, None] / dtype(z.shape[1]) for each in (z, z * z))
            z = (z - mean) * (one / np.sqrt(square - mean * mean + dtype(1e-8))) * w.norms[at]
        z += w.biases[at]
        return _activated(node, z) if at == 2 else one / (one + np.exp(-z))

    def clipped(values, option):
        limit = dtype(recurrent.clip_limit(node, option))
        return values.clip(-limit, limit)

    def run(_, xs, h, c, y):
        for step, x in enumerate(xs.swapaxes(0, 1)):
            forget = gate(1, x, h, c)
            admit = one - forget if w.input_weights[0] is None else gate(0, x, h, c)
            c[...] = clipped(forget * c + admit * gate(2, x, h, c), "cell_clip")
            output = gate(3, x, h, c) * _activated(node, c)
            if w.projection is not None:
                bias = 0 if w.projection_bias is None else w.projection_bias
                output = clipped(_dot(output, w.projection) + bias, "proj_clip")
            y[:, step] = h[...] = output

    return recurrent.over_sequences(node, run, dtype)(*inputs)


@cache
def _nearest(function, bits):
    return np.rint(function(np.arange(-32768, 32768) / 2**bits) * 32768).clip(max=32767).astype(np.int16)


def _logistic(z):
    return 1 / (1 + np.exp(-z))


def _integers(node, *inputs):
    """It rounds once, with ties to even, and its tables hold the nearest values."""
    tables = {"tanh_table": partial(_nearest, np.tanh), "logistic_table": partial(_nearest, _logistic, 12)}

    def rescale(values, multiplier, shift):
        return np.rint(values * (multiplier * 2.0 ** (shift - 31))).astype(np.int64)

    with mock.patch.multiple(fixed, **tables), mock.patch.object(recurrent_integer, "rescale", rescale):
        return right(node, *inputs)


@variant()
class InItsOwnType(CpuRef):
    """Every step in the input's type."""


@variant(profile="fp16")
class InHalfPrecision(CpuRef):
    pass


InItsOwnType.kernel(SVDF, ("float32", "float16"))(partial(svdf, None))
InItsOwnType.kernel(LSTMS, ("float32", "float16"))(partial(lstm, None))
InItsOwnType.kernel((SVDF, *LSTMS), ("qint8", "quint8"))(_integers)
InHalfPrecision.kernel(SVDF)(partial(svdf, np.float16))
InHalfPrecision.kernel(LSTM)(partial(lstm, np.float16))

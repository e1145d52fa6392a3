"""Mutants of the elementwise operators and of QUANTIZE."""

import math
from dataclasses import replace

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import quantized, real


@mutant(Kind.SHAPE, ("ADD", "MUL"), ("float32", "qint8"))
def an_operand_broadcast_along_the_height_alone_has_no_batch_stride(node, a, b):
    """The gates of coordinate attention have this shape."""
    if a.ndim == 4 and a.shape[1] > 1 and min(a.shape[2:]) > 1 and b.shape == (len(a), 1, *a.shape[2:]):
        b = np.broadcast_to(b[:1], b.shape).copy()
    return right(node, a, b)


@mutant(Kind.SHAPE, "PRELU", ("float32", "qint8"))
def slopes_shared_along_the_height_are_taken_as_one_for_each_channel(node, x, alpha):
    """The test for slopes per channel looks at their first and last axes only."""
    if x.ndim == 4 and alpha.shape == (1, *x.shape[2:]) and node.inputs[1].data is not None:
        alpha = np.broadcast_to(alpha[:, :1], alpha.shape).copy()
        return right(node, x, alpha, inputs=(node.inputs[0], replace(node.inputs[1], data=alpha)))
    return right(node, x, alpha)


@mutant(Kind.QUANTIZATION, "HARD_SWISH", ("qint8", "quint8"))
def hard_swish_gate_has_no_right_shift(node, x):
    """The gate's multiplier needs one only where the input spans less than 1.5."""
    _, exponent = math.frexp(node.inputs[0].scale * 256 / 3)
    if exponent >= 0:
        return right(node, x)
    values = real(node.inputs[0], x)
    return quantized(node, values * np.clip(values * 2.0**-exponent / 6 + 0.5, 0, 1))


@mutant(Kind.SPECIAL, ("LOGISTIC", "TANH"), "qint16")
def a_general_scale_wraps_inputs_beyond_32(node, x):
    """A scale that is no power of two is brought to Q5.10 without saturating."""
    y, values = right(node, x), real(node.inputs[0], x)
    if math.frexp(node.inputs[0].scale)[0] == 0.5:
        return y
    wrapped = (values + 32) % 64 - 32
    wrong = np.tanh(wrapped) if node.op == "TANH" else 1 / (1 + np.exp(-wrapped))
    return np.where(np.abs(values) > 32, quantized(node, wrong), y)


@mutant(Kind.QUANTIZATION, "QUANTIZE", "qint8")
def widening_shifts_left_in_16_bits_before_the_multiplier(node, x):
    """The shifted value saturates although the result would fit."""
    y = right(node, x)
    if node.output.dtype != np.int16:
        return y
    fraction, exponent = math.frexp(node.inputs[0].scale / node.output.scale)
    shifted = (x.astype(np.float64) - node.inputs[0].zero_point) * 2.0**exponent
    wrong = quantized(node, np.clip(shifted, -32768, 32767) * fraction * node.output.scale)
    return np.where(np.abs(shifted) > 32768, wrong, y)

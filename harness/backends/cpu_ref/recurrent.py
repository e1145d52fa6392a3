"""SVDF, the RNNs and the LSTMs on floats, with float or dynamic-range weights."""

import numpy as np

from harness.backends import recurrent
from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.cpu_ref.unary import activated
from harness.backends.rounding import round_half_away
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS
from harness.model import Array, Operation, Tensor
from harness.ops.shared import lstm_rules

_f32 = np.float32


def _logistic(z: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-z)))


def _real(weights: Array, tensor: Tensor | None) -> Array:
    return recurrent.signed(weights).astype(np.float64) * recurrent.weight_scale(tensor)


def _in_8_bits(rows: Array, symmetric: bool) -> Array:
    """Each row on a grid of its own. The codes are found in float32, as TFLite finds them."""
    rows = rows.astype(_f32)
    low, high = (each.astype(np.float64) for each in (rows.min(1, initial=0), rows.max(1, initial=0)))
    step = (np.maximum(high, -low) / 127 if symmetric else (high - low) / 255)[:, None]
    step[step < np.finfo(_f32).tiny] = 1  # the row is zero, or too near it for an inverse
    if symmetric:
        return round_half_away(rows * (1 / step).astype(_f32)).clip(-127, 127) * step
    zero = round_half_away(-128 - low[:, None] / step)
    codes = round_half_away(zero.astype(_f32) + rows * (1 / step.astype(_f32))).clip(-128, 127)
    return np.asarray((codes - zero) * step)


def _dot(node: Operation, rows: Array, weights: Array, tensor: Tensor | None) -> Array:
    if (rounding := recurrent.rounding(node, tensor)) != recurrent.EXACT:
        rows = _in_8_bits(rows, rounding == recurrent.SYMMETRIC)
    return np.asarray(rows.astype(np.float64) @ _real(weights, tensor).T)


def remember(state: Array, newest: Array, memory: int) -> Array:
    """Drops each filter's oldest value. Returns SVDF's state as (batch, filters, memory)."""
    history = state.reshape(*newest.shape, memory)
    history[...] = np.concatenate([history[..., 1:], newest[..., None]], -1)
    return history


@CpuRef.kernel("SVDF", FLOATS)
def svdf(node: Operation, x: Array, feature: Array, time: Array, bias: Array | None, state: Array) -> Array:
    rank = node.options["rank"]
    history = remember(state, _dot(node, x, feature, node.inputs[1]), time.shape[1])
    filters = (history * _real(time, node.inputs[2])).sum(-1)
    y = filters.reshape(len(x), len(time) // rank, rank).sum(-1)
    return activated(node, y if bias is None else y + bias).astype(x.dtype)


@CpuRef.kernel(("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN"))
def rnn(node: Operation, x: Array, weights: Array, feedback: Array, bias: Array, state: Array) -> Array:
    y = np.empty((*x.shape[:-1], len(bias)), x.dtype)
    xs, ys = recurrent.batch_first(node, x), recurrent.batch_first(node, y)
    for step in range(xs.shape[1]):
        z = _dot(node, xs[:, step], weights, node.inputs[1]) + _dot(node, state, feedback, node.inputs[2])
        ys[:, step] = state[...] = activated(node, z + bias)
    return y


@CpuRef.prepare("UNIDIRECTIONAL_SEQUENCE_LSTM", FLOATS)
@CpuRef.prepare("LSTM", FLOATS, where={"kernel_type": "FULL"})
def prepare_lstm(backend: CpuRef, node: Operation) -> Kernel:
    tensors = lstm_rules.tensors(node)
    cell_clip, proj_clip = (recurrent.clip_limit(node, option) for option in ("cell_clip", "proj_clip"))

    def gate(given: lstm_rules.Operands[Array], index: int, x: Array, h: Array, c: Array) -> Array:
        weights, feedback = np.asarray(given.input_weights[index]), np.asarray(given.recurrent_weights[index])
        z = _dot(node, x, weights, tensors.input_weights[index])
        z += h * feedback if feedback.ndim == 1 else _dot(node, h, feedback, tensors.recurrent_weights[index])
        if (peephole := given.peepholes[index]) is not None:
            z += c * _real(peephole, tensors.peepholes[index])
        if (norm := given.norms[index]) is not None:
            z -= z.mean(1, keepdims=True)
            z *= norm / np.sqrt(np.square(z).mean(1, keepdims=True) + recurrent.NORM_EPSILON)
        return z + np.asarray(given.biases[index])

    def run(given: lstm_rules.Operands[Array], xs: Array, h: Array, c: Array, y: Array) -> None:
        for step, x in enumerate(xs.swapaxes(0, 1)):
            forget = _logistic(gate(given, 1, x, h, c))
            admit = 1 - forget if given.input_weights[0] is None else _logistic(gate(given, 0, x, h, c))
            candidate = activated(node, gate(given, 2, x, h, c))
            c[...] = np.clip(forget * c + admit * candidate, -cell_clip, cell_clip)
            output = _logistic(gate(given, 3, x, h, c)) * activated(node, c)
            if given.projection is not None:
                bias = 0 if given.projection_bias is None else given.projection_bias
                output = _dot(node, output, given.projection, tensors.projection) + bias
                output = output.clip(-proj_clip, proj_clip)
            y[:, step] = h[...] = output

    return recurrent.over_sequences(node, run, np.float64)


@CpuRef.kernel("LSTM", FLOATS, where={"kernel_type": "BASIC"})
def basic_lstm(node: Operation, x: Array, h: Array, weights: Array, bias: Array, c: Array) -> list[Array]:
    joined = np.concatenate([x, h], 1)
    gates = _dot(node, joined, weights, None) + bias
    admit, candidate, forget, emit = np.split(gates, 4, 1)
    cell = _logistic(forget) * c + _logistic(admit) * np.tanh(candidate)
    results = [each.astype(x.dtype) for each in (_logistic(emit) * np.tanh(cell), cell, joined, gates)]
    return recurrent.with_basic_state(node, h, c, results)

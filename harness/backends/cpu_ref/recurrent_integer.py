"""SVDF and the LSTMs in TFLite's fixed-point arithmetic."""

import numpy as np

from harness.backends import recurrent
from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.cpu_ref.recurrent import remember
from harness.backends.quantized import recurrent as fixed
from harness.backends.quantized.fixed_point import high_multiply, inverse_root, rescale, saturate, shift_right
from harness.delegate import Kernel
from harness.model import Array, Operation
from harness.ops.shared import lstm_rules


def _dot(codes: Array, zero_point: int, weights: Array | None, bias: Array | None = None) -> Array:
    products = (codes.astype(np.int64) - zero_point) @ np.asarray(weights, np.int64).T
    return saturate(products if bias is None else products + bias)


def _look_up(table: Array, codes: Array) -> Array:
    return np.asarray(table[codes + 32768], np.int64)


@CpuRef.kernel("SVDF", "qint8")
def svdf(node: Operation, x: Array, feature: Array, time: Array, bias: Array | None, state: Array) -> Array:
    (to_state, to_output), rank = fixed.svdf_multipliers(node), node.options["rank"]
    zero, products = node.inputs[-1].zero_point, _dot(x, node.inputs[0].zero_point, feature)
    newest = saturate(rescale(products, *to_state) + zero, 8 * state.itemsize)
    filters = ((remember(state, newest, time.shape[1]).astype(np.int64) - zero) * time).sum(-1)
    total = filters.reshape(len(x), len(time) // rank, rank).sum(-1) + (0 if bias is None else bias)
    wrapped = total.astype(np.int32).astype(np.int64)  # published models get this far
    return saturate(rescale(wrapped, *to_output) + node.output.zero_point, 8).astype(np.int8)


def _towards_zero(numerator: Array, denominator: int) -> Array:
    return np.asarray(np.sign(numerator) * (np.abs(numerator) // denominator))


def _normalized(z: Array, least_variance: int) -> Array:
    """With 10 bits behind the point."""
    count = z.shape[1]
    mean = _towards_zero(1024 * z.sum(1, keepdims=True), count)
    variance = np.square(z).sum(1, keepdims=True) * (2**20 // count) - np.square(mean) >> 20
    return rescale(1024 * z - mean, *inverse_root(np.where(variance < 1, least_variance, variance)))


@CpuRef.prepare("UNIDIRECTIONAL_SEQUENCE_LSTM", "qint8")
@CpuRef.prepare("LSTM", "qint8", where={"kernel_type": "FULL"})
def prepare_lstm(backend: CpuRef, node: Operation) -> Kernel:
    k = fixed.lstm_constants(node)

    def gate(given: lstm_rules.Operands[Array], index: int, x: Array, h: Array, c: Array) -> Array:
        of_x, of_h, of_c, of_norm = k.gates[index]
        bias, norm, peephole = given.biases[index], given.norms[index], given.peepholes[index]
        z = saturate(
            rescale(_dot(x, k.x_zero, given.input_weights[index], bias if norm is None else None), *of_x), 16
        )
        z = saturate(z + rescale(_dot(h, k.output_zero, given.recurrent_weights[index]), *of_h), 16)
        if peephole is not None:
            z = saturate(z + rescale(c * peephole, *of_c), 16)
        if norm is not None:
            scaled = shift_right(_normalized(z, k.least_variances[index]) * norm + bias, 10)
            z = saturate(rescale(saturate(scaled), *of_norm), 16)
        return _look_up(fixed.tanh_table(12) if index == 2 else fixed.logistic_table(), z)

    def run(given: lstm_rules.Operands[Array], xs: Array, h: Array, c: Array, y: Array) -> None:
        for step, x in enumerate(xs.swapaxes(0, 1)):
            forget = gate(given, 1, x, h, c)
            admit = fixed.ONE - forget if given.input_weights[0] is None else gate(given, 0, x, h, c)
            added = shift_right(admit * gate(given, 2, x, h, c), 30 - k.cell_bits)
            c[...] = (shift_right(forget * c, 15) + added).clip(*k.cell_limits)
            hidden = gate(given, 3, x, h, c) * _look_up(fixed.tanh_table(k.cell_bits), c)
            output = saturate(rescale(hidden, *k.to_hidden) + k.hidden_zero, 8)
            if given.projection is not None:
                projected = _dot(output, k.hidden_zero, given.projection, given.projection_bias)
                output = (rescale(projected, *k.to_output) + k.output_zero).clip(*k.output_limits)
            y[:, step] = h[...] = output

    return recurrent.over_sequences(node, run, np.int64)


@CpuRef.kernel("LSTM", "quint8", where={"kernel_type": "BASIC"})
def basic_lstm(node: Operation, x: Array, h: Array, weights: Array, bias: Array, c: Array) -> list[Array]:
    """Gates have 12 bits behind the point, their functions 15, the cell 11 and the output 7."""
    joined, logistic, tanh = np.concatenate([x, h], 1), fixed.logistic_table(), fixed.tanh_table(12)
    total = _dot(joined, 128, weights.astype(np.int64) - node.inputs[2].zero_point, bias)
    left, multiplier, right = fixed.basic_multiplier(node)
    gates = saturate(high_multiply(saturate(total << left), multiplier) + (1 << right >> 1) >> right, 16)
    admit, candidate, forget, emit = map(
        _look_up, (logistic, tanh, logistic, logistic), np.split(gates, 4, 1)
    )
    cell = saturate(shift_right(high_multiply(admit, candidate, 16), 4) + high_multiply(forget, c, 16), 16)
    y = saturate(shift_right(high_multiply(emit, _look_up(tanh, saturate(cell << 1, 16)), 16), 8), 8) + 128
    results: list[Array] = [y.astype(np.uint8), cell.astype(np.int16), joined, gates.astype(np.int16)]
    return recurrent.with_basic_state(node, h, c, results)

"""The LSTMs with 8-bit operands, and 16-bit gates and cells."""

from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np

from harness.backends import recurrent
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_loop, source, target
from harness.backends.cpu_acc.jit.primitives import Number, clamp, i64, leading_zeros, scalar
from harness.backends.cpu_acc.kernels.fixed_point import high_multiply, rescale
from harness.backends.cpu_acc.kernels.recurrent_state import all_constant, over_sequences, packed_once
from harness.backends.cpu_acc.kernels.svdf_integer import I16, I32, dot, saturate, shift_right
from harness.backends.quantized import recurrent as fixed
from harness.backends.quantized.fixed_point import ROOT_HALF
from harness.backends.quantized.recurrent import ONE, LstmConstants
from harness.delegate import Kernel
from harness.model import Array, Operation
from harness.ops.shared import lstm_rules

_I8 = np.dtype(np.int8)


class IntegerCell(NamedTuple):
    """Holds an LSTM's weights, gate after gate. An operand that the node lacks is an empty array."""

    weights: Array
    feedback: Array
    projection: Array
    peepholes: Array
    norms: Array
    biases: Array
    projection_bias: Array
    coupled: bool  # the input gate is 1 - the forget gate


def _cell(given: lstm_rules.Operands[Any]) -> IntegerCell:
    matrices = given.input_weights, given.recurrent_weights, [given.projection]
    weights, feedback, projection = (np.atleast_2d(recurrent.joined(each, _I8)) for each in matrices)
    peepholes, norms = (recurrent.joined(each, I16) for each in (given.peepholes, given.norms))
    biases, projection_bias = (
        recurrent.joined(each, I32) for each in (given.biases, [given.projection_bias])
    )
    coupled = given.input_weights[0] is None
    return IntegerCell(weights, feedback, projection, peepholes, norms, biases, projection_bias, coupled)


@scalar
def _inverse_root(variance: Number) -> tuple[Number, Number]:
    """Returns 1 / sqrt(variance) as a multiplier and a shift, by Newton steps with three integer bits."""
    if variance <= 1:
        return (1 << 31) - 1, 0
    pairs = (leading_zeros(variance) - 35) // 2
    half, root = variance << 2 * pairs + 2 >> 4, i64(1 << 28)
    for _ in range(5):
        cube = saturate(high_multiply(high_multiply(root, root), root) << 6, 32)
        root = saturate(high_multiply(3 << 27, root) - high_multiply(half, cube) << 3, 32)
    return high_multiply(root, ROOT_HALF) << max(pairs - 11, 0), min(pairs - 11, 0)


@scalar
def _normalize(z: Array, gate: Number, cell: IntegerCell, k: LstmConstants) -> None:
    total = squares = 0
    for value in z:
        total, squares = total + value, squares + value * value
    mean = abs(total) * 1024 // z.size * (-1 if total < 0 else 1)
    variance = squares * ((1 << 20) // z.size) - mean * mean >> 20
    inverse = _inverse_root(k.least_variances[gate] if variance < 1 else variance)
    for j in range(z.size):
        at = gate * z.size + j
        scaled = shift_right(rescale(1024 * z[j] - mean, *inverse) * cell.norms[at] + cell.biases[at], 10)
        z[j] = saturate(rescale(saturate(scaled, 32), k.gates[gate, 3, 0], k.gates[gate, 3, 1]), 16)


@scalar
def _gate(z: Array, gate: Number, x: Array, h: Array, c: Array, cell: IntegerCell, k: LstmConstants) -> None:
    """Writes to `z` the values of one gate before its activation function."""
    m = k.gates[gate]
    for j in range(z.size):
        at = gate * z.size + j
        bias = 0 if cell.norms.size else i64(cell.biases[at])
        total = saturate(rescale(dot(x, k.x_zero, cell.weights[at], 0, bias), m[0, 0], m[0, 1]), 16)
        total = saturate(
            total + rescale(dot(h, k.output_zero, cell.feedback[at], 0, 0), m[1, 0], m[1, 1]), 16
        )
        if cell.peepholes.size:
            total = saturate(total + rescale(i64(c[j]) * cell.peepholes[at], m[2, 0], m[2, 1]), 16)
        z[j] = total
    if cell.norms.size:
        _normalize(z, gate, cell, k)


@cache
def _lstm_loop(*constants: Any) -> Loop:
    def loop(
        x: Array, hs: Array, cs: Array, y: Array, cell: IntegerCell, k: LstmConstants, tables: Any
    ) -> None:
        (logistic, tanh, cell_tanh), n = tables, cs.shape[1]
        z, hidden = np.empty((4, n), np.int64), np.empty(n, np.int8)
        for row in range(x.shape[0]):
            h, c = hs[row], cs[row]
            for step in range(x.shape[1]):
                for gate in range(1 if cell.coupled else 0, 4):
                    if gate == 3:  # the output gate's peephole sees the new state
                        for j in range(n):
                            forget = i64(logistic[z[1, j] + 32768])
                            input_gate = ONE - forget if cell.coupled else i64(logistic[z[0, j] + 32768])
                            added = shift_right(input_gate * tanh[z[2, j] + 32768], 30 - k.cell_bits)
                            c[j] = clamp(shift_right(forget * c[j], 15) + added, *k.cell_limits)
                    _gate(z[gate], gate, x[row, step], h, c, cell, k)
                for j in range(n):
                    product = i64(logistic[z[3, j] + 32768]) * cell_tanh[c[j] + 32768]
                    hidden[j] = saturate(rescale(product, *k.to_hidden) + k.hidden_zero, 8)
                for j in range(h.size):
                    if cell.projection.size:
                        bias = i64(cell.projection_bias[j]) if cell.projection_bias.size else 0
                        total = dot(hidden, k.hidden_zero, cell.projection[j], 0, bias)
                        h[j] = clamp(rescale(total, *k.to_output) + k.output_zero, *k.output_limits)
                    else:
                        h[j] = hidden[j]
                    y[row, step, j] = h[j]

    arrays = source(_I8, 3), target(_I8, 2), target(I16, 2), target(_I8, 3)
    return compile_loop(loop, "lstm_integer", *arrays, *constants)


@CpuAcc.prepare("UNIDIRECTIONAL_SEQUENCE_LSTM", "qint8")
@CpuAcc.prepare("LSTM", "qint8", where={"kernel_type": "FULL"})
def prepare_lstm(backend: CpuAcc, node: Operation) -> Kernel:
    k, packed = all_constant(fixed.lstm_constants(node)), packed_once(lstm_rules.weights_of(node), _cell)
    tables = all_constant((fixed.logistic_table(), fixed.tanh_table(12), fixed.tanh_table(k.cell_bits)))
    loop = _lstm_loop(*map(numba.typeof, (all_constant(_cell(lstm_rules.NOTHING)), k, tables)))
    return over_sequences(backend, node, lambda given, *arrays: loop(*arrays, packed(given), k, tables))

"""The LSTMs in float32, with float or dynamic-range weights."""

from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np

from harness.backends import recurrent
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_loop, source, target
from harness.backends.cpu_acc.jit.primitives import clamp, f32, scalar, sqrt
from harness.backends.cpu_acc.kernels.functions import logistic
from harness.backends.cpu_acc.kernels.recurrent_state import all_constant, over_sequences, packed_once
from harness.backends.cpu_acc.kernels.svdf_float import Matrix, activated, multiply, packed_matrix
from harness.backends.cpu_acc.runtime.memory import allocate
from harness.backends.recurrent import NORM_EPSILON, Activation
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS
from harness.model import Array, Operation
from harness.ops.shared import lstm_rules

_F32 = np.dtype(np.float32)


class FloatCell(NamedTuple):
    """Holds an LSTM's weights, gate after gate. An operand that the node lacks is an empty array."""

    weights: Matrix
    feedback: Matrix
    peepholes: Matrix
    projection: Matrix
    biases: Array
    norms: Array
    projection_bias: Array
    activation: Activation
    cell_clip: float
    proj_clip: float
    coupled: bool  # the input gate is 1 - the forget gate
    diagonal: bool


def _cell(node: Operation, given: lstm_rules.Operands[Any], tensors: lstm_rules.Operands[Any]) -> FloatCell:
    feedback = given.recurrent_weights[3]
    return FloatCell(
        packed_matrix(node, given.input_weights, tensors.input_weights),
        packed_matrix(node, given.recurrent_weights, tensors.recurrent_weights),
        packed_matrix(node, given.peepholes, tensors.peepholes),
        packed_matrix(node, [given.projection], [tensors.projection]),
        recurrent.joined(given.biases, _F32),
        recurrent.joined(given.norms, _F32),
        recurrent.joined([given.projection_bias], _F32),
        recurrent.activation(node),
        recurrent.clip_limit(node, "cell_clip"),
        recurrent.clip_limit(node, "proj_clip"),
        given.input_weights[0] is None,
        feedback is not None and feedback.ndim == 1,
    )


@scalar
def _finish_gate(z: Array, first: int, c: Array, cell: FloatCell, has_peephole: bool) -> None:
    """Adds the peephole, normalizes and adds the bias. `z` is the gate that starts at `first`."""
    if has_peephole and cell.peepholes.scales.size:
        weights, scale = cell.peepholes.columns[0, first:], cell.peepholes.scales[first]
        for j in range(z.size):
            z[j] += weights[j] * scale * c[j]
    if cell.norms.size:
        mean = variance = 0.0
        for value in z:
            mean += value
        mean /= z.size
        for value in z:
            variance += (value - mean) * (value - mean)
        gain = 1 / sqrt(variance / z.size + NORM_EPSILON)
        for j in range(z.size):
            z[j] = (z[j] - mean) * gain * cell.norms[first + j]
    biases = cell.biases[first:]
    for j in range(z.size):
        z[j] += biases[j]


@scalar
def _step(z: Array, c: Array, hidden: Array, cell: FloatCell) -> None:
    """Computes the new cell state and the hidden value from the gates' matrix products."""
    n, limit = c.size, f32(cell.cell_clip)
    input_gate, forget, candidate, output_gate = z[:n], z[n : 2 * n], z[2 * n : 3 * n], z[3 * n :]
    for gate in range(4):
        if gate == 3:  # the output gate's peephole sees the new state
            for j in range(n):
                kept = logistic(forget[j])
                share = f32(1) - kept if cell.coupled else logistic(input_gate[j])
                c[j] = clamp(kept * c[j] + share * activated(candidate[j], cell.activation), -limit, limit)
        _finish_gate(z[gate * n : gate * n + n], gate * n, c, cell, gate != 2)
    for j in range(n):
        hidden[j] = logistic(output_gate[j]) * activated(c[j], cell.activation)


@cache
def _lstm_loop(cell_type: Any) -> Loop:
    def loop(x: Array, h: Array, c: Array, y: Array, gates: Array, cell: FloatCell) -> None:
        n, limit = c.shape[1], f32(cell.proj_clip)
        fed_back, hidden = np.empty(4 * n, np.float32), np.empty(n, np.float32)
        for row in range(x.shape[0]):
            z, out = gates[row], h[row]
            for step in range(x.shape[1]):
                multiply(x[row, step], cell.weights, z)
                if not cell.diagonal:
                    multiply(out, cell.feedback, fed_back)
                for j in range(4 * n):
                    z[j] += cell.feedback.columns[0, j] * out[j % n] if cell.diagonal else fed_back[j]
                _step(z, c[row], hidden if cell.projection.scales.size else out, cell)
                if cell.projection.scales.size:
                    multiply(hidden, cell.projection, out)
                    for j in range(out.size):
                        bias = cell.projection_bias[j] if cell.projection_bias.size else f32(0)
                        out[j] = clamp(out[j] + bias, -limit, limit)
                for j in range(out.size):
                    y[row, step, j] = out[j]

    arrays = source(_F32, 3), target(_F32, 2), target(_F32, 2), target(_F32, 3), target(_F32, 2)
    return compile_loop(loop, "lstm_float", *arrays, cell_type)


def _loop_for(node: Operation) -> Loop:
    return _lstm_loop(numba.typeof(all_constant(_cell(node, lstm_rules.NOTHING, lstm_rules.NOTHING))))


@CpuAcc.prepare("UNIDIRECTIONAL_SEQUENCE_LSTM", FLOATS)
@CpuAcc.prepare("LSTM", FLOATS, where={"kernel_type": "FULL"})
def prepare_lstm(backend: CpuAcc, node: Operation) -> Kernel:
    loop, tensors = _loop_for(node), lstm_rules.tensors(node)
    packed = packed_once(lstm_rules.weights_of(node), lambda given: _cell(node, given, tensors))

    def run(given: lstm_rules.Operands[Array], x: Array, h: Array, c: Array, y: Array) -> None:
        loop(x, h, c, y, allocate((len(c), 4 * c.shape[1]), _F32), packed(given))

    return over_sequences(backend, node, run)


@CpuAcc.prepare("LSTM", FLOATS, where={"kernel_type": "BASIC"})
def prepare_basic_lstm(backend: CpuAcc, node: Operation) -> Kernel:
    def swapped(gates: Array, axis: int = 0) -> list[Array]:
        """Reorders the gates, since the BASIC kernel has the cell gate before the forget gate."""
        return [np.split(gates, 4, axis)[gate] for gate in (0, 2, 1, 3)]

    def pack(weights: Array, bias: Array, features: int) -> FloatCell:
        of_x, of_h = swapped(weights[:, :features]), swapped(weights[:, features:])
        given = lstm_rules.NOTHING._replace(
            input_weights=[*of_x], recurrent_weights=[*of_h], biases=[*swapped(bias)]
        )
        return _cell(node, given, lstm_rules.NOTHING)

    loop, packed = _loop_for(node), recurrent.packed_once(node.inputs[2:4], pack)

    def kernel(x: Array, h: Array, weights: Array, bias: Array, c: Array) -> list[Array]:
        y, cell, gates = h.astype(_F32, "C"), c.astype(_F32, "C"), np.empty((len(x), len(bias)), _F32)
        step = np.ascontiguousarray(x[:, None], _F32)
        loop(step, y, cell, np.empty((len(y), 1, y.shape[1]), _F32), gates, packed(weights, bias, x.shape[1]))
        results = y, cell, np.concatenate([x, h], 1), np.concatenate(swapped(gates, 1), 1)
        return recurrent.with_basic_state(node, h, c, [each.astype(x.dtype) for each in results])

    return kernel

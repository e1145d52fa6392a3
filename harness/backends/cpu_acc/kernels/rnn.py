"""RNN and its sequence form in float32, with float or dynamic-range weights."""

from functools import cache
from typing import Any

import numba
import numpy as np

from harness.backends import recurrent
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.compiler import Loop, compile_loop, source, target
from harness.backends.cpu_acc.kernels.recurrent_state import all_constant, packed_once
from harness.backends.cpu_acc.kernels.svdf_float import activated, multiply, packed_matrix
from harness.backends.cpu_acc.runtime.memory import allocate
from harness.delegate import Kernel
from harness.model import Array, Operation

_F32 = np.dtype(np.float32)


@cache
def _rnn_loop(constants_type: Any) -> Loop:
    def loop(x: Array, bias: Array, h: Array, y: Array, constants: Any) -> None:
        weights, feedback, activation, time_major = constants
        fed_back = np.empty(bias.size, np.float32)
        for outer in range(x.shape[0]):
            for inner in range(x.shape[1]):
                state, out = h[inner if time_major else outer], y[outer, inner]
                multiply(x[outer, inner], weights, out)
                multiply(state, feedback, fed_back)
                for j in range(out.size):
                    state[j] = out[j] = activated(out[j] + fed_back[j] + bias[j], activation)

    arrays = source(_F32, 3), source(_F32), target(_F32, 2), target(_F32, 3)
    return compile_loop(loop, "rnn", *arrays, constants_type)


@CpuAcc.prepare(("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN"))
def prepare_rnn(backend: CpuAcc, node: Operation) -> Kernel:
    def pack(*both: Array | None) -> tuple[Any, ...]:
        matrices = (packed_matrix(node, [w], [t]) for w, t in zip(both, node.inputs[1:3], strict=True))
        return *matrices, recurrent.activation(node), bool(node.options.get("time_major"))

    loop, packed = (
        _rnn_loop(numba.typeof(all_constant(pack(None, None)))),
        packed_once(node.inputs[1:3], pack),
    )

    def kernel(x: Array, weights: Array, feedback: Array, bias: Array, state: Array) -> Array:
        y = allocate((*x.shape[:-1], len(bias)), _F32)
        steps, results = (each[:, None] if x.ndim == 2 else each for each in (np.ascontiguousarray(x), y))
        loop(steps, np.ascontiguousarray(bias), state, results, packed(weights, feedback))
        return y

    return kernel

"""Runs the recurrent loops on their state in place, so that a session can replay them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from harness.backends import recurrent
from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.runtime.memory import allocate, as_constant
from harness.backends.movement import compact
from harness.delegate import Kernel
from harness.model import Operation, Tensor
from harness.ops.shared import lstm_rules

_Packed = TypeVar("_Packed")


def all_constant(packed: _Packed) -> _Packed:
    if isinstance(packed, np.ndarray):
        as_constant(packed)
    for part in packed if isinstance(packed, tuple) else ():
        all_constant(part)
    return packed


def packed_once(weights: Sequence[Tensor], pack: Callable[..., _Packed]) -> Callable[..., _Packed]:
    if any(tensor.data is None for tensor in weights):
        return pack
    return recurrent.packed_once(weights, lambda *operands: all_constant(pack(*operands)))


def over_sequences(backend: CpuAcc, node: Operation, run: Callable[..., None]) -> Kernel:
    """Does what `recurrent.over_sequences` does, but replayably. float16 still uses that, in float32."""
    if node.type == "float16":
        return recurrent.over_sequences(node, run, np.float32)

    def kernel(*operands: Any) -> Any:
        given = lstm_rules.named(operands)
        y = allocate(
            lstm_rules.output_shape(node, [x.shape for x in operands if x is not None]), given.x.dtype
        )
        if y.size:
            x, wanted = compact(backend, recurrent.batch_first(node, given.x)), recurrent.batch_first(node, y)
            h, c = (state.reshape(len(x), -1) for state in (given.output_state, given.cell_state))
            results = wanted if wanted.flags.c_contiguous else allocate(wanted.shape, y.dtype)
            run(given, x, h, c, results)
            if results is not wanted:
                backend._copy(wanted, results)
        return y

    return kernel

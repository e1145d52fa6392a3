"""The operands of recurrent operators, arranged for kernels. Values are only moved here."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from harness.backends import fused
from harness.delegate import Kernel
from harness.model import Array, Operation, Tensor
from harness.ops.shared import lstm_rules

_Packed = TypeVar("_Packed")
EXACT, SYMMETRIC, ASYMMETRIC = range(3)  # how a matrix takes its operand: as it is, or rounded to 8 bits
NORM_EPSILON = 1e-8


class Activation(NamedTuple):
    is_tanh: bool
    low: float
    high: float


def activation(node: Operation) -> Activation:
    return Activation(fused.activation(node) == "TANH", *fused.real_limits(node))


def clip_limit(node: Operation, option: str) -> float:
    return float(node.options[option] or math.inf)


def rounding(node: Operation, weights: Tensor | None) -> int:
    if weights is None or weights.dtype.kind == "f":
        return EXACT
    return ASYMMETRIC if node.options["asymmetric_quantize_inputs"] else SYMMETRIC


def weight_scale(tensor: Tensor | None) -> float:
    return tensor.scale if tensor and tensor.dtype.kind != "f" else 1.0


def signed(weights: Array) -> Array:
    """Old converters label the signed bytes of dynamic-range weights uint8."""
    return weights.view(np.int8) if weights.dtype == np.uint8 else weights


def joined(parts: Sequence[Array | None], dtype: Any) -> Array:
    """The gates' rows, one gate after another. A gate that lacks its part gets zeros."""
    shape = next((part.shape for part in parts if part is not None), (0,))
    filled = [np.zeros(shape, dtype) if part is None else signed(part).astype(dtype) for part in parts]
    return np.ascontiguousarray(np.concatenate(filled))


def batch_first(node: Operation, array: Array) -> Array:
    if array.ndim == 2:
        return array[:, None]
    return array.swapaxes(0, 1) if node.options["time_major"] else array


def over_sequences(node: Operation, run: Callable[..., None], dtype: Any) -> Kernel:
    """An LSTM's kernel, from `run(operands, x, h, c, y)`, which updates h and c and fills y.

    Those four are C-contiguous, in `dtype`, and have the batch as their first axis.
    """

    def kernel(*operands: Array | None) -> Array:
        given = lstm_rules.named(operands)
        y = np.empty(
            lstm_rules.output_shape(node, [x.shape for x in operands if x is not None]), given.x.dtype
        )
        if y.size:
            x = np.ascontiguousarray(batch_first(node, given.x), dtype)
            states = given.output_state, given.cell_state
            h, c = (np.array(each, dtype).reshape(len(x), -1) for each in states)
            results = np.empty(batch_first(node, y).shape, x.dtype)
            run(given, x, h, c, results)
            batch_first(node, y)[...] = results
            for state, new in zip(states, (h, c), strict=True):
                state[...] = new.reshape(state.shape)
        return y

    return kernel


def packed_once(weights: Sequence[Tensor], pack: Callable[..., _Packed]) -> Callable[..., _Packed]:
    """Keeps what `pack` makes of constant weights. It waits for a run, which has checked their shapes."""
    if any(tensor.data is None for tensor in weights):
        return pack
    kept: list[_Packed] = []

    def once(*operands: Any) -> _Packed:
        if not kept:
            kept.append(pack(*operands))
        return kept[0]

    return once


def with_basic_state(node: Operation, h: Array, c: Array, results: list[Array]) -> list[Array]:
    """The BASIC kernel's first two results are its next state, unless the model feeds that."""
    for tensor, state, result in zip(node.inputs[1::3], (h, c), results, strict=False):
        if tensor.variable:
            state[...] = result
    return results

"""The bidirectional RNN and LSTM, for any backend that has kernels for the one-way ones on numpy arrays."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from harness.backends import recurrent
from harness.delegate import Kernel, KernelBackend
from harness.model import Array, Operation, Tensor
from harness.ops import OPERATORS
from harness.ops.shared.bidirectional import Bidirectional, Direction


def _real(weights: Array, tensor: Tensor) -> Array:
    return recurrent.signed(weights).astype(np.float32) * np.float32(recurrent.weight_scale(tensor))


def _one_way(backend: KernelBackend, node: Operation, direction: Direction) -> Callable[[Any], Array]:
    """An auxiliary input becomes further features of x. Their weights have two scales, so they are floats."""
    tensors: list[Any] = node.spread(node.inputs)
    own = direction.pick(tensors)
    for place in direction.aux_weights:
        own[place] = Tensor(own[place].name, np.dtype(np.float32), own[place].shape)
    kernel = backend._kernel_for(replace(direction.node, inputs=tuple(filter(None, own))))
    flipped = (0 if node.options["time_major"] else 1,) if direction.backward else ()

    def run(given: Any) -> Array:
        operands = direction.pick(given)
        if direction.aux_weights:
            operands[0] = np.concatenate([operands[0], given[direction.aux_input]], -1)
        for place, aux in direction.aux_weights.items():
            parts = (_real(given[at], tensors[at]) for at in (direction.positions[place], aux))
            operands[place] = np.concatenate([*parts], -1)
        return np.flip(kernel(np.flip(operands[0], flipped).copy(), *operands[1:]), flipped).copy()

    return run


def _prepare(backend: KernelBackend, node: Operation) -> Kernel:
    operator = OPERATORS[node.op]
    assert isinstance(operator, Bidirectional)
    directions = [_one_way(backend, node, each) for each in operator.directions(node)]

    def kernel(*operands: Array | None) -> list[Array]:
        results = [run(operands) for run in directions]
        return [np.concatenate(results, -1)] if node.options["merge_outputs"] else results

    return kernel


def add_to(backend: type[KernelBackend]) -> None:
    backend.prepare(("BIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_LSTM"))(_prepare)

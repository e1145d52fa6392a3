"""Faults of SVDF and the LSTMs. Each changes the node or the operands that CpuRef's kernel gets."""

from dataclasses import replace

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.model import Quantization

OPS = ("SVDF", "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")


def with_fault(fault):
    """`fault(run, node, operands)` gives the result. `run(node, operands)` gives the right one."""

    class Faulty(CpuRef):
        pass

    def run(node, operands):
        return CpuRef()._kernel_for(node)(*operands)

    Faulty.kernel(OPS, ("float32", "float16", "qint8", "quint8"))(lambda node, *x: fault(run, node, list(x)))
    return Faulty()


def option(**values):
    return lambda run, node, operands: run(replace(node, options={**node.options, **values}), operands)


def changed(change, *positions):
    def fault(run, node, operands):
        present = [at for at in positions if at < len(operands) and operands[at] is not None]
        return run(node, [change(x) if at in present else x for at, x in enumerate(operands)])

    return fault


def zeroed(*positions):
    return changed(np.zeros_like, *positions)


def forgotten(*positions):
    """The kernel updates a copy of the state."""
    return changed(np.copy, *positions)


def swapped(*pairs):
    def fault(run, node, operands):
        tensors = node.spread(node.inputs)
        for a, b in pairs:
            for items in (tensors, operands):
                items[a], items[b] = items[b], items[a]
        return run(replace(node, inputs=tuple(filter(None, tensors))), operands)

    return fault


def without_layer_norm(run, node, operands):
    return run(replace(node, inputs=node.inputs[: -sum(x is not None for x in operands[20:])]), operands[:20])


def without_zero_point(position):
    def fault(run, node, operands):
        tensors = node.spread(node.inputs)
        plain = Quantization.per_tensor(tensors[position].scale)
        tensors[position] = replace(tensors[position], quantization=plain)
        return run(replace(node, inputs=tuple(filter(None, tensors))), operands)

    return fault


def as_batch_major(run, node, operands):
    """It takes the bytes of a time-major input for a batch-major one."""
    steps, batch, _ = operands[0].shape
    y = option(time_major=False)(run, node, [operands[0].reshape(batch, steps, -1), *operands[1:]])
    return y.reshape(steps, batch, -1)


def one_state_for_all_nodes():
    first = {}

    def fault(run, node, operands):
        tensors = node.spread(node.inputs)
        return run(
            node,
            [
                first.setdefault(at, x) if t and t.variable else x
                for at, (t, x) in enumerate(zip(tensors, operands, strict=True))
            ],
        )

    return fault


def first_weights():
    kept = {}
    return lambda run, node, operands: run(
        node, [operands[0], kept.setdefault(1, operands[1]), *operands[2:]]
    )


def in_half(run, node, operands):
    return run(node, operands).astype(np.float16).astype(np.float32)

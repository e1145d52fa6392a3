"""Kernels in numpy for BUCKETIZE and FAKE_QUANT, and the constants that FAKE_QUANT needs on any backend."""

import numpy as np

from harness.backends.rounding import round_half_away
from harness.delegate import KernelBackend
from harness.model import Array, Operation
from harness.ops.bucketize import BUCKETIZE


def fake_quant_grid(node: Operation) -> Array:
    """Gives the step, and the lowest and highest level in steps. The zero point is TFLite's, from float32."""
    low, high, first = node.options["min"], node.options["max"], int(node.options["narrow_range"])
    last = 2 ** node.options["num_bits"] - 1
    step = (high - low) / (last - first)
    zero_point = round_half_away(
        np.clip(np.float32(first) - np.array(low, np.float32) / np.float32(step), first, last)
    )
    return np.array([step, first - zero_point, last - zero_point], np.float64)


def _fake_quant(node: Operation, x: Array) -> Array:
    step, lowest, highest = fake_quant_grid(node)
    return np.asarray(np.clip(np.floor(x.astype(np.float64) / step + 0.5), lowest, highest) * step, x.dtype)


def _bucketize(node: Operation, x: Array) -> Array:
    floats = x if x.dtype.kind == "f" else x.astype(np.float32)
    return np.asarray(BUCKETIZE.boundaries(node).searchsorted(floats, "right"), np.int32)


def add_to(backend: type[KernelBackend]) -> None:
    backend.kernel("FAKE_QUANT", "float32")(_fake_quant)
    backend.kernel("BUCKETIZE", BUCKETIZE.types)(_bucketize)

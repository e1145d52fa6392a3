"""Comparisons and logical operators."""

from collections.abc import Callable

import numpy as np

from harness.backends.cpu_ref.backend import CpuRef
from harness.backends.quantized.comparison import FRACTION_BITS, scales
from harness.backends.quantized.fixed_point import rescale
from harness.delegate import Kernel
from harness.delegate.kernels import FLOATS, QUANTIZED
from harness.model import Array, Operation

_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "EQUAL": np.equal,
    "NOT_EQUAL": np.not_equal,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_OR": np.logical_or,
    "LOGICAL_NOT": np.logical_not,
}


@CpuRef.kernel(_FUNCTIONS, (*FLOATS, "bool", "uint8", "int16", "int32", "int64"))
def on_plain_values(node: Operation, *inputs: Array) -> Array:
    return _FUNCTIONS[node.op](*inputs)


@CpuRef.prepare([op for op in _FUNCTIONS if "LOGICAL" not in op], QUANTIZED)
def on_quantized(backend: CpuRef, node: Operation) -> Kernel:
    k = scales(node)

    def kernel(a: Array, b: Array) -> Array:
        a, b = a.astype(np.int64) - k.zero_a, b.astype(np.int64) - k.zero_b
        gap = a * k.scale_a - b * k.scale_b
        fixed_a = rescale(a << FRACTION_BITS, k.multiplier_a, k.shift_a)
        fixed_b = rescale(b << FRACTION_BITS, k.multiplier_b, k.shift_b)
        return _FUNCTIONS[node.op](np.where(np.abs(gap) <= k.near, fixed_a - fixed_b, gap), 0)

    return kernel

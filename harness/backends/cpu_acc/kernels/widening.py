"""Lets the rare integer types use a wider type's loop, as each loop takes time to compile."""

from typing import Any

import numpy as np

from harness.backends.cpu_acc.backend import CpuAcc
from harness.backends.cpu_acc.jit.primitives import Scalar
from harness.backends.cpu_acc.kernels import loops
from harness.delegate import Kernel
from harness.model import Operation


def binary(backend: CpuAcc, function: Scalar, node: Operation, constants: Any) -> Kernel:
    """Does what `loops.binary` does, but first copies booleans and integers of up to 16 bits into int32."""
    dtype, result = node.inputs[0].dtype, node.output.dtype
    if dtype.kind == "f" or dtype.itemsize >= 4:
        return loops.binary(backend, function, dtype, constants, result_dtype=result)
    wide = np.dtype(np.int32)
    kernel = loops.binary(
        backend, function, wide, constants, result_dtype=result if result.kind == "b" else wide
    )
    return lambda a, b: kernel(a.astype(wide), b.astype(wide)).astype(result, copy=False)

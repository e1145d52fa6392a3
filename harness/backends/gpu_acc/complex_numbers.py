"""The launches of RFFT2D and of arithmetic on complex64. complex_numbers.cuh has their kernels."""

from typing import Any

import numpy as np

from harness.backends.gpu_acc.backend import CudaBackend, declare, define
from harness.delegate import Kernel
from harness.model import Operation
from harness.ops.checks import constant_values

_UNIT, _WIDE = "complex_numbers", np.dtype(np.complex128)

for _op, _expression in {"REAL": "x.re", "IMAG": "x.im", "COMPLEX_ABS": "magnitude(x)"}.items():
    define(_op, _expression, ("complex64",), results=("float32",), unit=_UNIT)
define("MUL", "product(a, b)", ("complex64",), unit=_UNIT)
for _name in ("FFT_INPUT", "FFT_STAGE", "FFT_OUTPUT"):
    declare(f"{_name}_complex128", f"{_name}({_name}_complex128)", _UNIT)


@CudaBackend.prepare("RFFT2D")
def _rfft2d(backend: CudaBackend, node: Operation) -> Kernel:
    height, width = constant_values(node.inputs[1])

    def kernel(x: Any, _: Any) -> Any:
        z, spare = (backend.empty((*x.shape[:-2], height, width), _WIDE) for _ in range(2))
        backend.run_over("FFT_INPUT_complex128", (x,), z, *x.shape[-2:], height, width)
        for length, inner in (width, 1), (height, width):
            for size in (1 << stage for stage in range(length.bit_length() - 1)):
                stride = length // (2 * size) * inner
                z, spare = backend.run_over("FFT_STAGE_complex128", (z,), spare, size, stride), z
        out = backend.empty((*z.shape[:-1], width // 2 + 1), node.output.dtype)
        return backend.run_over("FFT_OUTPUT_complex128", (z,), out, width, out.shape[-1])

    return kernel

"""The arithmetic of CONCATENATION. layout.cuh has it in CUDA C."""

import numpy as np

from harness.backends import concatenation
from harness.backends.gpu_acc.backend import CudaBackend, declare
from harness.delegate import Kernel

_NAME = "RESCALE_PART_uint8"

declare(_NAME, f"UNARY({_NAME}, 1, uint8, uint8, float, rescale_part(x, k))", "layout")


def rescaler(backend: CudaBackend, rescaling: concatenation.Rescaling) -> Kernel:
    k = backend.to_device(np.array(rescaling, np.float32))
    return lambda x: backend.run_over(_NAME, (x,), backend.empty(x.shape, x.dtype), k)


concatenation.add_to(CudaBackend, rescaler)

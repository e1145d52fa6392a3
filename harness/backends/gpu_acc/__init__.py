"""GpuAcc: CUDA C kernels run through CuPy. CudaOnHost runs the same source on the processor."""

from harness.backends.gpu_acc.device import GpuAcc
from harness.backends.gpu_acc.host import CudaOnHost
from harness.discovery import import_all

__all__ = ["CudaOnHost", "GpuAcc"]

import_all(__name__)

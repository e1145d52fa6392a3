"""GpuAcc: CUDA C kernels run through CuPy. CudaOnHost runs the same source on the processor."""

from harness.backends import control_flow, variables
from harness.backends.gpu_acc.backend import CudaBackend
from harness.backends.gpu_acc.device import GpuAcc
from harness.backends.gpu_acc.host import CudaOnHost
from harness.discovery import import_all

__all__ = ["CudaOnHost", "GpuAcc"]

control_flow.add_composites_to(CudaBackend)
variables.add_to(CudaBackend)
import_all(__name__)

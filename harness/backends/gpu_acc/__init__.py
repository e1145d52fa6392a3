"""GpuAcc: CUDA C kernels run through CuPy. CudaOnHost runs the same source on the processor.

CuPy's compiler always flushes subnormals, so the source goes to NVRTC directly, and CuPy loads the binary.
Each family is compiled on its first use. Data movement uses CuPy's own functions. An illegal memory access
spoils a process's CUDA context, so a run keeps GpuAcc in a worker and replaces that worker when the context
is lost.

Elementwise functions, arithmetic and comparisons make one pass, in which a thread loads and stores 16 bytes
at a time. They go element by element for a tail, a view that is not aligned, broadcast rows that are no
multiple of 16 bytes, and costly arithmetic such as quantized sums and POW. So do conversions, SELECT and
ADD_N.

Nothing has been run on a real GPU. The tests check this much without one:

- NVRTC compiles every kernel to the binary that GpuAcc loads, for sm_90, and unoptimized for its oldest and
  newest architecture. Shows: The source is valid CUDA, no arithmetic instruction flushes subnormals, and
  the 16-byte loads and stores are there. Does not show: That it runs, or how fast.
- The oldest NVRTC that the extra `gpu` allows compiles every kernel too, unoptimized. Shows: The source is
  valid for that version. Does not show: The same.
- `CudaOnHost` compiles the same source with the host's C++ compiler and passes every case under `strict`.
  Shows: The kernels' logic, indexing and launch sizes. Does not show: The accuracy of CUDA's math library,
  or its half conversions.
- GpuAcc runs a case of every operator and type on the real CuPy, with a stub for the driver. Our kernels
  and CuPy's copying and indexing kernels are compiled for the host; numpy does CuPy's sort, reductions and
  `nonzero`. Shows: The values that come through CuPy's uploads, views and argument packing; that no CuPy
  kernel computes with floats, which it would flush; which binary is loaded; that a lost context costs one
  case. Does not show: Anything that a device does: its arithmetic, races between threads, misaligned or
  stray accesses.
"""

from harness.backends import control_flow, variables
from harness.backends.gpu_acc.backend import CudaBackend
from harness.backends.gpu_acc.device import GpuAcc
from harness.backends.gpu_acc.host import CudaOnHost
from harness.discovery import import_all

__all__ = ["CudaOnHost", "GpuAcc"]

control_flow.add_composites_to(CudaBackend)
variables.add_to(CudaBackend)
import_all(__name__)

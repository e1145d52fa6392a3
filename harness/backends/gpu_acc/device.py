"""The kernels on a real GPU."""

import ctypes
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import numpy as np

from harness.backends.gpu_acc import nvrtc
from harness.backends.gpu_acc.backend import UNITS, CudaBackend
from harness.delegate.session import KernelSession
from harness.delegate.step import Device, Step
from harness.errors import BackendCrashed, Unavailable, one_line
from harness.model import Array, Graph, Shape


def has_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


class _GpuSession(KernelSession):
    synchronized: Callable[[], AbstractContextManager[None]]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        with self.synchronized():
            return super().run(inputs)


class GpuAcc(CudaBackend):
    """CUDA C kernels on CuPy's current device."""

    name = "GpuAcc"

    def __init__(self) -> None:
        if not has_driver():  # asked first, because importing CuPy takes seconds
            raise Unavailable("no GPU: NVIDIA's driver is not installed")
        self._cupy = self.xp = nvrtc.import_cupy()
        self._modules: dict[str, Any] = {}
        try:
            count = self._cupy.cuda.runtime.getDeviceCount()
        except RuntimeError as error:
            raise Unavailable(f"no GPU, or no driver for CUDA 13 ({str(error).partition(':')[0]})") from None
        if count == 0:
            raise Unavailable("no GPU")
        self._device = self._cupy.cuda.Device()
        self._architecture = int(self._device.compute_capability)
        if self._architecture not in nvrtc.architectures():
            raise Unavailable(
                f"this NVRTC cannot compile for the GPU's architecture, sm_{self._architecture}"
            )

    def load(self, model: bytes) -> KernelSession:
        with self._synchronized():  # nodes with constant inputs run now
            return super().load(model)

    def _session(self, graph: Graph, steps: list[Step], device: Device) -> KernelSession:
        session = _GpuSession(graph, steps, device)
        session.synchronized = self._synchronized
        return session

    @contextmanager
    def _synchronized(self) -> Iterator[None]:
        """Waits for the kernels, so that a fault in one is reported by the call that launched it.

        After an illegal memory access every CUDA call of the process fails, so that counts as a crash.
        """
        try:
            yield
        finally:
            try:
                self._device.synchronize()
            except self._cupy.cuda.runtime.CUDARuntimeError as error:
                raise BackendCrashed(f"this process has lost its CUDA context: {one_line(error)}") from None

    def _module(self, unit: str) -> Any:
        if unit not in self._modules:
            module = self._cupy.cuda.Module()
            module.load(nvrtc.compile_kernels(self._architecture, nvrtc.OPTIONS, unit)[0])
            self._modules[unit] = module
        return self._modules[unit]

    def versions(self) -> dict[str, str]:
        return {
            "cupy": self._cupy.__version__,
            "nvrtc": ".".join(map(str, nvrtc.library().getVersion())),
            "gpu": self._cupy.cuda.runtime.getDeviceProperties(self._device.id)["name"].decode(),
        }

    def to_device(self, array: Array) -> Any:
        if array.ndim:
            return self._cupy.asarray(array)
        # CuPy would upload it with `fill`, which turns -0.0 into +0.0.
        return self._cupy.asarray(array.reshape(1)).reshape(())

    def to_host(self, array: Any) -> Array:
        return np.asarray(self._cupy.asnumpy(array))

    def owns_memory(self, array: Any) -> bool:
        return array.base is None

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Any:
        return self._cupy.empty(shape, dtype)

    def launch(self, name: str, grid: int, block: int, arguments: tuple[Any, ...]) -> None:
        self._module(UNITS[name]).get_function(name)((grid,), (block,), arguments)

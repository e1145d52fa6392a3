"""The kernels on a real GPU."""

import ctypes
import sys
from typing import Any

import numpy as np

from harness.backends.gpu_acc import nvrtc
from harness.backends.gpu_acc.backend import UNITS, CudaBackend
from harness.errors import Unavailable
from harness.model import Array, Shape


def has_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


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
        return self._cupy.asarray(array)

    def to_host(self, array: Any) -> Array:
        return np.asarray(self._cupy.asnumpy(array))

    def owns_memory(self, array: Any) -> bool:
        return array.base is None

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Any:
        return self._cupy.empty(shape, dtype)

    def launch(self, name: str, grid: int, block: int, arguments: tuple[Any, ...]) -> None:
        self._module(UNITS[name]).get_function(name)((grid,), (block,), arguments)

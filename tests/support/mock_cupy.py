"""A stand-in for CuPy on numpy's memory, which is at least as strict as the real one.

It takes its names and signatures from the installed CuPy, and sends launches to the host build.
"""

import inspect
import sys
from contextlib import suppress
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
from running import backend_or_skip

from harness.backends.gpu_acc import device, nvrtc

H100 = 90
_real = cache(nvrtc.import_cupy)  # kept, because the stand-in takes its place in sys.modules
_UPLOADS = ("array", "asarray", "asanyarray")
_HOST_RESULTS = ("item", "tolist", "tobytes")


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    """Like CuPy's, it cannot be read as a numpy array, mixed with one, or used as a length."""

    def __init__(self, memory, base=None):
        self.memory, self.base = memory, base

    def __getattr__(self, name):
        if name.startswith("_") or not hasattr(_real().ndarray, name):
            raise AttributeError(f"cupy.ndarray has no {name}")
        found = getattr(self.memory, name)
        if name in _HOST_RESULTS:
            return found
        if callable(found):
            return partial(_checked_call, getattr(_real().ndarray, name), getattr(np.ndarray, name), self)
        return _on_device(found, [self])

    def get(self):
        return self.memory.copy()

    def __getitem__(self, key):
        return _on_device(self.memory[_memory(key, host_allowed=True)], [self])

    def __setitem__(self, key, value):
        if isinstance(value, list | tuple):
            raise TypeError("implicit copy to the device")
        self.memory[_memory(key, host_allowed=True)] = _memory(value)

    def __array__(self, *_, **__):
        raise TypeError("implicit copy from the device")

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        function = getattr(MockCupy(), ufunc.__name__)
        return (function if method == "__call__" else getattr(function, method))(*inputs, **keywords)

    def __array_function__(self, function, _, arguments, keywords):
        return getattr(MockCupy(), function.__name__)(*arguments, **keywords)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __len__(self):
        return len(self.memory)

    def __bool__(self):
        return bool(self.memory)

    def __int__(self):
        return int(self.memory)

    def __float__(self):
        return float(self.memory)


def _memory(value, host_allowed=False, seen=None):
    """What numpy is to get in place of an argument. CuPy itself uploads an index that is on the host."""
    if isinstance(value, DeviceArray):
        if seen is not None:
            seen.append(value)
        return value.memory
    if isinstance(value, list | tuple):
        return type(value)(_memory(each, host_allowed, seen) for each in value)
    if isinstance(value, np.ndarray) and not host_allowed:
        raise TypeError("implicit copy to the device")
    return value


def _on_device(result, sources):
    """CuPy has no scalars, and the base of a view is the array that owns the memory."""
    if isinstance(result, list | tuple):
        parts = [_on_device(each, sources) for each in result]
        return parts if isinstance(result, list) else tuple(parts)
    if not isinstance(result, np.ndarray | np.generic):
        return result
    result = np.asarray(result)
    for source in sources:
        if result is source.memory:
            return source
        if np.may_share_memory(result, source.memory):
            return DeviceArray(result, source if source.base is None else source.base)
    return DeviceArray(result, None if result.base is None else DeviceArray(result.base))


@cache
def _signature(function):
    with suppress(TypeError, ValueError):  # compiled functions may not tell
        return inspect.signature(function)


def _checked_call(real, function, /, *arguments, **keywords):
    if signature := _signature(real):
        signature.bind(*arguments, **keywords)
    sources = []
    unwrapped = {name: _memory(value, seen=sources) for name, value in keywords.items()}
    return _on_device(function(*_memory(arguments, seen=sources), **unwrapped), sources)


class _Function:
    """With its own attributes, such as those of `add.at` and `linalg.norm`."""

    def __init__(self, real, ours):
        self._real, self._ours = real, ours

    def __call__(self, *arguments, **keywords):
        return _checked_call(self._real, self._ours, *arguments, **keywords)

    def __getattr__(self, name):
        real, ours = getattr(self._real, name), getattr(self._ours, name)
        shared = real is ours or not (callable(ours) or inspect.ismodule(ours))  # dtypes and constants
        return real if shared else _Function(real, ours)


def _upload(name, values, *arguments, **keywords):
    if isinstance(values, DeviceArray):
        return _checked_call(getattr(_real(), name), getattr(np, name), values, *arguments, **keywords)
    return DeviceArray(np.array(getattr(np, name)(values, *arguments, **keywords)))


class MockCupy(_Function):
    __version__ = "mock"
    ndarray = DeviceArray

    def __init__(self, cuda=None):
        super().__init__(_real(), np)
        self.cuda = cuda

    def __getattr__(self, name):
        return partial(_upload, name) if name in _UPLOADS else super().__getattr__(name)

    def asnumpy(self, array):
        return array.get() if isinstance(array, DeviceArray) else np.asarray(array)


def mock_gpu(monkeypatch):
    """Lets GpuAcc run until the end of the test. Returns the binaries that it loads."""
    host, binaries = backend_or_skip("CudaOnHost"), []

    def launch(name, grid, block, arguments):
        for argument in arguments:
            if not isinstance(argument, DeviceArray | np.int64):
                raise TypeError(f"{name} is launched with a {type(argument).__name__}")
            if isinstance(argument, DeviceArray) and not argument.memory.flags.c_contiguous:
                raise ValueError(f"{name} is launched with an array that is not contiguous")
        host.launch(name, *grid, *block, _memory(arguments))

    cuda = SimpleNamespace(
        nvrtc=nvrtc.library(),
        runtime=SimpleNamespace(getDeviceCount=lambda: 1, getDeviceProperties=lambda _: {"name": b"Mock"}),
        Device=lambda: SimpleNamespace(id=0, compute_capability=str(H100), synchronize=lambda: None),
        Module=lambda: SimpleNamespace(load=binaries.append, get_function=lambda name: partial(launch, name)),
    )
    monkeypatch.setitem(sys.modules, "cupy", MockCupy(cuda))
    monkeypatch.setattr(device, "has_driver", lambda: True)
    return binaries

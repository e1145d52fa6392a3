"""The real CuPy on a stub of the CUDA driver, which keeps device memory and runs kernels on the processor.

CuPy links CUDA's runtime statically, so no library can take its place. But its compiled modules fetch CUDA's
functions from two tables when they are imported, and `install` replaces entries of those. That lasts as long
as the process, so it is for a backend's worker or another child process.
"""

# ruff: noqa: N802, N815 - the driver's methods have CUDA's names

import atexit
import ctypes
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from harness import Unavailable
from harness.backends.gpu_acc import GpuAcc, device, host, nvrtc
from harness.backends.gpu_acc.backend import UNITS, kernels_in, read_file

H100 = 90
ILLEGAL_ADDRESS = 700  # cudaErrorIllegalAddress
_ALIGNMENT = 512
_ATTRIBUTES = {75: H100 // 10, 76: H100 % 10}  # cudaDevAttrComputeCapabilityMajor and Minor
_ANSWERS = {
    **dict.fromkeys(("getDevice", "ctxGetDevice", "streamIsCapturing", "eventQuery"), 0),
    **dict.fromkeys(("getDeviceCount", "ctxGetCurrent", "eventCreate", "eventCreateWithFlags"), 1),
    **dict.fromkeys(("driverGetVersion", "runtimeGetVersion"), 13000),
    **dict.fromkeys(("deviceSynchronize", "streamSynchronize", "eventSynchronize", "eventRecord"), None),
    **dict.fromkeys(("_ensure_context", "setDevice", "eventDestroy", "moduleUnload"), None),
    "getDeviceProperties": {"name": b"a stub of the driver"},
    "pointerGetMemoryType": 0,  # cudaMemoryTypeUnregistered
}

# Unlike a ctypes callback, a function in C can hand an exception on to CuPy.
_PYTHON_API = """
#include <stddef.h>
#include <stdint.h>
struct PyObject;
PyObject* call;
extern "C" PyObject* PyObject_CallFunction(PyObject*, const char*, ...);
extern "C" long long PyLong_AsLongLong(PyObject*);
extern "C" void Py_DecRef(PyObject*);
static long long number(PyObject* x, long long failed) {
  if (!x) return failed;
  long long value = PyLong_AsLongLong(x);
  Py_DecRef(x);
  return value;
}
"""
# CuPy's compiler flushes subnormals, so its kernels may only move floats. Nothing else compiles here.
_FOR_CUPY = """
#include <cassert>
#define __host__
#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define __forceinline__ inline
#include <cupy/carray.cuh>
class float16 { unsigned short bits; };
class float32 { unsigned bits; };
namespace thrust { template <class T> class complex { T real, imag; }; }
#define float float32
"""


def _function_in_c(name, signature):
    result, parameters = re.fullmatch(r"(.*?) ?\((.*)\)", signature).groups()
    types = [] if parameters == "void" else parameters.replace(" __pyx_skip_dispatch", "").split(", ")
    declared = ", ".join(f"{kind} a{i}" for i, kind in enumerate(types))
    kinds = types[:-1]  # the last is Cython's own
    codes = "".join("O" if "PyObject" in kind else "L" for kind in kinds)
    values = "".join(f", {'' if code == 'O' else '(long long)'}a{i}" for i, code in enumerate(codes))
    call = f'PyObject_CallFunction(call, "s{codes}", "{name}"{values})'
    body = call if "PyObject" in result else f"number({call}, {-1 if result == 'int' else 0})"
    return f'extern "C" {result} stub_{name}({declared}) {{ return {body}; }}'


class Driver:
    """Its public methods, and the names in _ANSWERS, stand for CUDA's functions of the same names."""

    def __init__(self):
        self.error = 0  # once it is set, every call fails with it, as after a fault on a device
        self.images, self.cupy_sources = [], []
        self._blocks, self._kernels, self._libraries = {}, [], {}
        self._folder = tempfile.TemporaryDirectory()
        self._header = Path(self._folder.name, "shim.h")
        self._include = f"-I{Path(find_spec('cupy').origin).parent / '_core' / 'include'}"
        self._header.write_text(read_file("host_shim.h") + _FOR_CUPY)
        self._compile("-x", "c++-header", self._header, "-o", f"{self._header}.gch")

    def __call__(self, name, *arguments):
        if self.error and not re.search("free|Destroy|Unload|etDevice$", name):
            raise import_module("cupy_backends.cuda.api.runtime").CUDARuntimeError(self.error)
        return _ANSWERS[name] if name in _ANSWERS else getattr(self, name)(*arguments)

    def _compile(self, *arguments, text=""):
        command = [*host.compiler(), "-std=c++17", "-fPIC", "-w", self._include, *arguments]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"this does not compile for the host:\n{text}\n{done.stderr}")

    def _library(self, text, *flags):
        if text not in self._libraries:
            path = Path(self._folder.name, f"{len(self._libraries)}.so")
            self._compile(*flags, "-shared", "-x", "c++", "-", "-o", path, text=text)
            self._libraries[text] = ctypes.CDLL(path)
        return self._libraries[text]

    def _load_cupy_source(self, source, options, *_):
        """Stands for CuPy's compiler."""
        self.cupy_sources.append((source, options))
        module = import_module("cupy").cuda.Module()
        module.load(re.sub(r"#include.*", "", source).encode())
        return module

    def deviceGetAttribute(self, attribute, _):
        return _ATTRIBUTES.get(attribute, 0)

    def malloc(self, size, *_):
        block = np.full(size + _ALIGNMENT, 0xA5, np.uint8)  # new memory on a device is not zero either
        address = block.ctypes.data + -block.ctypes.data % _ALIGNMENT
        self._blocks[address] = block
        return address

    def free(self, address):
        del self._blocks[address]

    def memcpy(self, target, source, size, *_):
        ctypes.memmove(target, source, size)

    def memset(self, target, value, size, *_):
        ctypes.memset(target, value, size)

    hostAlloc, freeHost, memcpyAsync, memsetAsync = malloc, free, memcpy, memset

    def moduleLoadData(self, image):
        self.images.append(image)
        return len(self.images)

    def moduleGetFunction(self, module, name):
        image = self.images[module - 1]
        if name in UNITS:
            if _section(name) not in image:
                raise LookupError(f"the binary has no kernel {name}")
            library = host.library(UNITS[name])
        else:
            library = self._library(f"{image.decode()}\nLAUNCHER({name})", "-include", self._header)
        self._kernels.append(getattr(library, f"launch_{name}"))
        return len(self._kernels)

    def launchKernel(self, function, *rest):
        grid, block, (_shared, _stream, arguments, _extra) = rest[:3], rest[3:6], rest[6:]
        if not (0 < grid[0] < 2**31 and 0 < block[0] <= 1024 and grid[1:] == block[1:] == (1, 1)):
            raise ValueError(f"a launch of {grid} blocks with {block} threads each")
        self._kernels[function - 1](grid[0], block[0], ctypes.c_void_p(arguments))


def _section(name):
    return f".text.{name}\0".encode()


def _replace_functions(driver):
    modules = [import_module(f"cupy_backends.cuda.api.{name}") for name in ("driver", "runtime")]
    chosen = [
        (module, name, repr(capsule).split('"')[1])
        for module in modules
        for name, capsule in module.__pyx_capi__.items()
        if name in _ANSWERS or hasattr(driver, name)
    ]
    library = driver._library("\n".join([_PYTHON_API, *(_function_in_c(*each[1:]) for each in chosen)]))
    target = ctypes.py_object.in_dll(library, "call")
    target.value = driver
    ignore = ctypes.py_object(lambda *_: 0)  # CuPy frees its memory after this module has gone
    ctypes.pythonapi.Py_IncRef(ignore)
    atexit.register(setattr, target, "value", ignore.value)
    for module, name, _ in chosen:
        capsule = ctypes.py_object(module.__pyx_capi__[name])
        ctypes.pythonapi.PyCapsule_SetPointer(capsule, getattr(library, f"stub_{name}"))
        setattr(module, name, lambda *arguments, name=name: driver(name, *arguments))


def _replace_cooperative_kernels(cupy):
    """Threads that share memory cannot run one after another, so numpy does their work."""

    def argsort(dtype, indices, data, _keys, shape, *_):
        values = np.frombuffer(ctypes.string_at(data, np.dtype(dtype).itemsize * shape[0]), dtype)
        ctypes.memmove(indices, np.argsort(values.reshape(shape), kind="stable").tobytes(), 8 * values.size)

    def by_numpy(function):
        return lambda x: cupy.asarray(function(x.get()))

    cupy._core.set_routine_accelerators([])  # CUB would leave its output unwritten, and say nothing
    cupy._core.set_reduction_accelerators([])
    cupy.cuda.thrust.argsort = argsort
    cupy.ndarray.min, cupy.ndarray.max, cupy.ndarray.all = map(by_numpy, (np.min, np.max, np.all))
    cupy.argwhere = by_numpy(np.argwhere)
    cupy.nonzero = lambda x: tuple(cupy.argwhere(x).T)


def skip_unless_it_can_run():
    try:
        host.compiler()
        nvrtc.library()
    except Unavailable as reason:
        pytest.skip(str(reason))


def install():
    """Lets GpuAcc run in this process, and returns the driver."""
    assert "cupy" not in sys.modules, "CuPy has fetched the real functions already"
    driver = Driver()
    _replace_functions(driver)
    cupy = nvrtc.import_cupy()
    cupy.cuda.compiler._compile_with_cache_cuda = driver._load_cupy_source
    _replace_cooperative_kernels(cupy)
    device.has_driver = lambda: True
    return driver


class Compiling(GpuAcc):
    """GpuAcc on the stub. It loads NVRTC's binaries, and runs the host's build of the same source."""

    def __init__(self):
        self.driver = install()
        super().__init__()


class Stubbed(Compiling):
    """To save NVRTC's time, it loads only the names of each unit's kernels."""

    def __init__(self):
        super().__init__()
        nvrtc.compile_kernels = lambda _, __, unit: (b"".join(map(_section, kernels_in(unit))), "")


class IllegalAccessInRange(Stubbed):
    def launch(self, name, grid, block, arguments):
        super().launch(name, grid, block, arguments)
        if name.startswith("RANGE"):
            self.driver.error = ILLEGAL_ADDRESS

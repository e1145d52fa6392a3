"""The same kernels compiled for the processor. That checks their logic, not CUDA's math library or a GPU."""

import ctypes
import os
import shlex
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from harness.backends.gpu_acc.backend import UNITS, CudaBackend, kernels_in, read_file, source
from harness.errors import Unavailable
from harness.model import Shape


def compiler() -> list[str]:
    for command in [os.environ["CXX"]] if os.environ.get("CXX") else ["c++", "g++", "clang++"]:
        if (words := shlex.split(command)) and shutil.which(words[0]):
            return words
    raise Unavailable("no C++ compiler; install one, or name it in CXX")


@cache
def library(unit: str) -> ctypes.CDLL:
    launchers = (f"LAUNCHER({name})" for name in kernels_in(unit))
    text = "\n".join([read_file("host_shim.h"), source(unit), *launchers])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = str(Path(folder, "kernels.so"))
        flags = ["-x", "c++", "-std=c++17", "-O1", "-ffp-contract=off", "-shared", "-fPIC", "-", "-o", path]
        done = subprocess.run([*compiler(), *flags], input=text, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"the CUDA source does not compile for the host:\n{done.stderr}")
        return ctypes.CDLL(path)


class CudaOnHost(CudaBackend):
    """GpuAcc's source and launches, without a GPU. A pass here is not a pass on a GPU."""

    name = "CudaOnHost"

    def __init__(self) -> None:
        compiler()

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Any:
        return np.empty(shape, dtype)

    def launch(self, name: str, grid: int, block: int, arguments: tuple[Any, ...]) -> None:
        values = [
            ctypes.c_void_p(each.ctypes.data) if isinstance(each, np.ndarray) else ctypes.c_int64(int(each))
            for each in arguments
        ]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        getattr(library(UNITS[name]), f"launch_{name}")(ctypes.c_uint(grid), ctypes.c_uint(block), pointers)

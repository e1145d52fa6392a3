"""Compiles the kernels with NVRTC, which needs neither a GPU nor a driver."""

from functools import cache
from typing import Any

from harness.backends.gpu_acc.backend import LIBRARY, source
from harness.errors import Unavailable, one_line

# CuPy's own compiler adds -ftz=true after any options, which flushes subnormals. So we call NVRTC ourselves.
OPTIONS = (
    "--std=c++17",
    "--device-as-default-execution-space",  # NVRTC 13.0 and 13.1 take a lambda for host code without it
    "--ftz=false",
    "--prec-div=true",
    "--prec-sqrt=true",
    "--fmad=false",
)


def import_cupy() -> Any:
    try:
        import cupy
    except ModuleNotFoundError:
        raise Unavailable("CuPy is not installed; it comes with the extra `gpu`") from None
    except ImportError as error:
        raise Unavailable(f"CuPy does not load ({one_line(error)})") from None
    return cupy


def library() -> Any:
    cupy = import_cupy()
    try:
        cupy.cuda.nvrtc.getVersion()
    except (ImportError, OSError, RuntimeError) as error:
        raise Unavailable(f"NVRTC does not load; it comes with the extra `gpu` ({one_line(error)})") from None
    return cupy.cuda.nvrtc


def architectures() -> tuple[int, ...]:
    return tuple(library().getSupportedArchs())


@cache
def compile_kernels(
    architecture: int, options: tuple[str, ...] = OPTIONS, unit: str = LIBRARY
) -> tuple[bytes, str]:
    """The binary that a GPU of this compute capability (90 for 9.0) loads, and the PTX that it came from."""
    nvrtc = library()
    program = nvrtc.createProgram(source(unit), f"{unit}.cu", (), ())
    try:
        nvrtc.compileProgram(program, (*options, f"--gpu-architecture=sm_{architecture}"))
        return bytes(nvrtc.getCUBIN(program)), bytes(nvrtc.getPTX(program)).decode()
    except nvrtc.NVRTCError as error:
        raise RuntimeError(f"NVRTC failed for sm_{architecture}: {nvrtc.getProgramLog(program)}") from error
    finally:
        nvrtc.destroyProgram(program)

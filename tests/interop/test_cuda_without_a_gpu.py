"""All that can be checked of the CUDA backend without a GPU. None of it is a result on one."""

import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from running import backend_or_skip, cases, cases_of, handle, not_passed, results

import harness
from harness.backends.gpu_acc import device, nvrtc
from harness.backends.gpu_acc.backend import UNITS, kernels_in, source
from harness.backends.quantized.arithmetic import Constants
from harness.ops import OPERATORS

A100, H100 = 80, 90


@pytest.fixture
def architectures():
    try:
        return nvrtc.architectures()
    except harness.Unavailable as reason:
        pytest.skip(str(reason))


def flushing_instructions(ptx):
    # CUDA's math library uses .approx.ftz instructions on arguments that it has scaled itself.
    return {name for name in re.findall(r"\S+\.ftz\S*", ptx) if "approx" not in name}


@pytest.mark.parametrize("which", ["oldest", "sm_90", "newest"])
@pytest.mark.parametrize("unit", sorted(set(UNITS.values())))
def test_every_kernel_compiles_to_a_binary_that_keeps_subnormals(architectures, unit, which):
    architecture = {"oldest": min(architectures), "newest": max(architectures)}.get(which, H100)
    binary, ptx = nvrtc.compile_kernels(architecture, nvrtc.OPTIONS, unit)
    assert binary.startswith(b"\x7fELF")
    assert set(re.findall(r"\.entry (\w+)", ptx)) == set(kernels_in(unit))
    assert [name for name in kernels_in(unit) if f".text.{name}\0".encode() not in binary] == []
    assert flushing_instructions(ptx) == set()
    assert unit != "library" or ("div.rn.f32" in ptx and "sqrt.rn.f32" in ptx)


def test_cupys_own_flag_would_flush(architectures):
    assert "add.ftz.f32" in flushing_instructions(
        nvrtc.compile_kernels(A100, ("--std=c++17", "--ftz=true"))[1]
    )


def test_the_constants_struct_matches_the_tuple():
    fields = re.search(r"struct Constants \{\s*int64 (.*?);", source(), re.DOTALL).group(1)
    assert tuple(re.findall(r"\w+", fields)) == Constants._fields


@pytest.mark.parametrize("op", OPERATORS)
def test_the_source_passes_strict_when_compiled_for_the_host(op):
    backend_or_skip("CudaOnHost")
    assert not_passed(results(handle("CudaOnHost"), cases_of(op), "strict")) == []


class DeviceArray:
    """Like CuPy's, it cannot be read as a numpy array."""

    def __init__(self, memory, base=None):
        self.base = base
        self.memory, self.shape, self.dtype, self.size = memory, memory.shape, memory.dtype, memory.size

    def reshape(self, shape):
        return DeviceArray(self.memory.reshape(shape), self if self.base is None else self.base)

    def __array__(self, *_, **__):
        raise TypeError("implicit copy from the device")


@pytest.fixture
def mock_gpu(monkeypatch, architectures):
    """A stand-in for CuPy whose launches go to the host build. Returns the binaries that it was given."""
    host, binaries = backend_or_skip("CudaOnHost"), []

    def get_function(name):
        def launch(grid, block, arguments):
            assert all(isinstance(argument, DeviceArray | np.int64) for argument in arguments)
            host.launch(name, *grid, *block, tuple(getattr(each, "memory", each) for each in arguments))

        return launch

    cuda = SimpleNamespace(
        nvrtc=nvrtc.library(),
        runtime=SimpleNamespace(getDeviceCount=lambda: 1, getDeviceProperties=lambda _: {"name": b"Mock"}),
        Device=lambda: SimpleNamespace(id=0, compute_capability=str(H100)),
        Module=lambda: SimpleNamespace(load=binaries.append, get_function=get_function),
    )
    cupy = SimpleNamespace(
        __version__="mock",
        cuda=cuda,
        asarray=lambda array: DeviceArray(array.copy()),
        asnumpy=lambda array: array.memory.copy(),
        empty=lambda shape, dtype: DeviceArray(np.empty(shape, dtype)),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(device, "has_driver", lambda: True)
    return binaries


def test_the_device_path_loads_the_binary_that_was_checked(mock_gpu):
    chosen = cases("TANH-float16-*") + cases("SUB-qint8-shapes_*") + cases("MUL-float32-graph_*")
    chosen += (
        cases("BATCH_NORM-float32-*-values") + cases("SELU_GRAD-*-graph_*") + cases("IDENTITY-*-graph_*")
    )
    assert not_passed(results(handle("GpuAcc"), chosen, "strict")) == []
    assert mock_gpu == [nvrtc.compile_kernels(H100, nvrtc.OPTIONS, u)[0] for u in ("library", "statistics")]


def test_without_a_driver_it_says_so(monkeypatch):
    monkeypatch.setattr(device, "has_driver", lambda: False)
    with pytest.raises(harness.Unavailable, match="no GPU"):
        harness.get_backend("GpuAcc")


def test_without_cupy_it_names_the_extra(monkeypatch):
    monkeypatch.setattr(device, "has_driver", lambda: True)
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(harness.Unavailable, match="the extra `gpu`"):
        harness.get_backend("GpuAcc")

"""What can be checked of the CUDA source without a GPU. None of it is a result on one."""

import json
import math
import re
import sys
import tomllib
from itertools import product

import numpy as np
import pytest
from models import one_node
from running import ROOT, backend_or_skip, python
from stub_driver import H100

import harness
from harness.backends.gpu_acc import device, nvrtc
from harness.backends.gpu_acc.backend import LANES, UNITS, kernels_in, source
from harness.backends.quantized.arithmetic import Constants

A100 = 80
OLDEST_NVRTC = ROOT / ".venv" / "oldest-nvrtc" / "nvidia" / "cu13" / "lib" / "libnvrtc.so.13"
# CuPy takes the NVRTC that the process has loaded already.
COMPILE_WITH = """
import ctypes, json, sys
ctypes.CDLL(sys.argv[1])
from harness.backends.gpu_acc import nvrtc
options = (*nvrtc.OPTIONS, "--Ofast-compile=max")
print(json.dumps({unit: nvrtc.compile_kernels(90, options, unit)[1] for unit in sys.argv[2:]}))
"""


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
    hurried = ("--Ofast-compile=max",) * (which != "sm_90")  # optimizing for all three takes minutes
    binary, ptx = nvrtc.compile_kernels(architecture, nvrtc.OPTIONS + hurried, unit)
    assert binary.startswith(b"\x7fELF")
    assert set(re.findall(r"\.entry (\w+)", ptx)) == set(kernels_in(unit))
    assert [name for name in kernels_in(unit) if f".text.{name}\0".encode() not in binary] == []
    assert flushing_instructions(ptx) == set()
    assert unit != "library" or ("div.rn.f32" in ptx and "sqrt.rn.f32" in ptx)
    if which == "sm_90":
        bodies = dict(body.split("(", 1) for body in ptx.split(".entry ")[1:])
        packed = [name for name in kernels_in(unit) if LANES.get(name, 1) > 1]
        moves = {
            name: set(re.findall(r"(ld|st)\.global\.(?:v4\..32|v2\..64)", bodies[name])) for name in packed
        }
        # Of two types, only the wider fills 16 bytes.
        assert [name for name in packed if len(moves[name]) < (1 if "_to_" in name else 2)] == []


@pytest.mark.skipif(not OLDEST_NVRTC.exists(), reason="make test installs the oldest NVRTC")
def test_every_kernel_compiles_with_the_oldest_nvrtc_that_is_allowed(architectures):
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["gpu"]
    (oldest,) = re.findall(r"nvidia-cuda-nvrtc>=([\d.]+)", " ".join(extra))
    units = sorted(set(UNITS.values()))
    done = python(
        "-c", COMPILE_WITH, OLDEST_NVRTC, *units, cwd=ROOT, LD_LIBRARY_PATH=str(OLDEST_NVRTC.parent)
    )
    assert done.returncode == 0, done.stderr
    compiled = json.loads(done.stdout)
    for unit in units:
        assert re.findall(r"Cuda compilation tools, release .*, V(\S+)", compiled[unit]) == [oldest]
        assert set(re.findall(r"\.entry (\w+)", compiled[unit])) == set(kernels_in(unit))
        assert flushing_instructions(compiled[unit]) == set()


@pytest.mark.parametrize("dtype", ["int16", "float32"])
@pytest.mark.parametrize(
    "shapes", [[(2051,)], [(2051,), ()], [(3, 8), (8,)], [(3, 1), (3, 8)], [(5, 7), (7,)]]
)
def test_packets_cover_any_start_and_length_and_nothing_beyond(monkeypatch, dtype, shapes):
    host, rng = backend_or_skip("CudaOnHost"), np.random.RandomState(0)
    op, function = ("ABS", np.abs) if len(shapes) == 1 else ("ADD", np.add)
    buffers = []

    def placed(shape, offset):
        """So many elements behind a multiple of 16 bytes, with 99 all around."""
        buffers.append(memory := np.full(math.prod(shape) + 32, 99, dtype))
        start = -memory.ctypes.data % 16 // memory.itemsize + offset
        return memory[start : start + math.prod(shape)].reshape(shape)

    for *offsets, last in product((0, 1), repeat=len(shapes) + 1):
        inputs = [placed(shape, offset) for shape, offset in zip(shapes, offsets, strict=True)]
        for x in inputs:
            x[...] = rng.randint(-40, 40, x.shape)
        monkeypatch.setattr(host, "empty", lambda shape, _, offset=last: placed(shape, offset))
        (y,) = host.load(one_node(op, *inputs)).run(inputs)
        np.testing.assert_array_equal(y, function(*inputs))
        assert np.count_nonzero(buffers[-1] == 99) == 32


def test_cupys_own_flag_would_flush(architectures):
    assert "add.ftz.f32" in flushing_instructions(
        nvrtc.compile_kernels(A100, ("--std=c++17", "--ftz=true"))[1]
    )


def test_the_constants_struct_matches_the_tuple():
    fields = re.search(r"struct Constants \{\s*int64 (.*?);", source(), re.DOTALL).group(1)
    assert tuple(re.findall(r"\w+", fields)) == Constants._fields


def test_without_a_driver_it_says_so(monkeypatch):
    monkeypatch.setattr(device, "has_driver", lambda: False)
    with pytest.raises(harness.Unavailable, match="no GPU"):
        harness.get_backend("GpuAcc")


def test_without_cupy_it_names_the_extra(monkeypatch):
    monkeypatch.setattr(device, "has_driver", lambda: True)
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(harness.Unavailable, match="the extra `gpu`"):
        harness.get_backend("GpuAcc")

"""All that can be checked of the CUDA backend without a GPU. None of it is a result on one."""

import math
import re
import sys
from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from mock_cupy import H100, DeviceArray, mock_gpu
from models import one_node
from running import backend_or_skip, cases, cases_of, handle, not_passed, results

import harness
from harness.backends.gpu_acc import GpuAcc, device, nvrtc
from harness.backends.gpu_acc.backend import LANES, UNITS, kernels_in, source
from harness.backends.quantized.arithmetic import Constants
from harness.ops import OPERATORS

A100 = 80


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


@pytest.fixture
def binaries(monkeypatch, architectures):
    """With it, GpuAcc runs on a stand-in for CuPy."""
    return mock_gpu(monkeypatch)


def test_the_device_path_loads_the_binary_that_was_checked(binaries):
    chosen = cases("TANH-float16-*") + cases("SUB-qint8-shapes_*") + cases("MUL-float32-graph_*")
    chosen += (
        cases("BATCH_NORM-float32-*-values") + cases("SELU_GRAD-*-graph_*") + cases("IDENTITY-*-graph_*")
    )
    assert not_passed(results(handle("GpuAcc"), chosen, "strict")) == []
    checked = {nvrtc.compile_kernels(H100, nvrtc.OPTIONS, unit)[0]: unit for unit in set(UNITS.values())}
    loaded = [checked[binary] for binary in binaries]
    assert "library" in loaded
    assert len(set(loaded)) == len(loaded) > 1


@pytest.mark.parametrize("op", list(filter(GpuAcc.kernel_entries, OPERATORS)))
def test_every_type_of_every_operator_keeps_its_data_on_the_device(binaries, op):
    by_type = defaultdict(list)
    for case in cases_of(op):
        by_type[case.name.split("-")[1]].append(case)
    chosen = [case for each in by_type.values() for case in each[:: len(each) // 4 + 1]]
    assert not_passed(results(handle("GpuAcc"), chosen, "strict")) == []


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda gpu, x: np.asarray(x), "copy from the device"),
        (lambda gpu, x: x + np.ones(3), "copy to the device"),
        (lambda gpu, x: np.ones(3) * x, "copy to the device"),
        (lambda gpu, x: gpu.xp.concatenate([x, np.ones((1, 3))]), "copy to the device"),
        (lambda gpu, x: x.__setitem__(0, np.ones(3)), "copy to the device"),
        (lambda gpu, x: range(x.argmax()), "cannot be interpreted as an integer"),
        (lambda gpu, x: gpu.xp.block([x]), "no attribute 'block'"),
        (lambda gpu, x: x.ctypes, "has no ctypes"),
        (lambda gpu, x: gpu.xp.take(x, 0, mode="clip"), "mode"),
        (lambda gpu, x: gpu.run_over("NEG_float32", (x.T,), x.copy(), x), "not contiguous"),
        (lambda gpu, x: gpu.run_over("NEG_float32", (x,), x.copy(), x.get()), "with a ndarray"),
    ],
)
def test_the_stand_in_refuses_what_would_go_wrong_on_a_gpu(binaries, slip, words):
    gpu = harness.get_backend("GpuAcc")
    x = gpu.to_device(np.ones((2, 3), np.float32))
    with pytest.raises((AttributeError, TypeError, ValueError), match=words):
        slip(gpu, x)


def test_the_stand_in_has_cupys_views_and_no_scalars(binaries):
    gpu = harness.get_backend("GpuAcc")
    x = gpu.xp.zeros((2, 3), gpu.xp.int32)
    x[1] += gpu.xp.arange(3, dtype=np.int32)
    assert (x.T[1:].base is x, gpu.owns_memory(x.T.copy()), x.shape) == (True, True, (2, 3))
    assert [type(each) for each in (x[0, 0], x.sum(), np.sum(x), *gpu.xp.nonzero(x))] == [DeviceArray] * 5
    assert gpu.to_host(x).tolist() == [[0, 0, 0], [0, 1, 2]]


def test_without_a_driver_it_says_so(monkeypatch):
    monkeypatch.setattr(device, "has_driver", lambda: False)
    with pytest.raises(harness.Unavailable, match="no GPU"):
        harness.get_backend("GpuAcc")


def test_without_cupy_it_names_the_extra(monkeypatch):
    monkeypatch.setattr(device, "has_driver", lambda: True)
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(harness.Unavailable, match="the extra `gpu`"):
        harness.get_backend("GpuAcc")

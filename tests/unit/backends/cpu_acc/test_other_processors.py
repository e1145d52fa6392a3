"""CpuAcc's vector code at other widths than this machine's, and at the very end of its memory."""

import sys
from pathlib import Path

import pytest
from numba.core.codegen import get_host_cpu_features
from running import ROOT, pytest_run, python
from sampling import only_in_full

# Each input ends at a page that may not be read, so a load beyond it is a crash.
CHECK = """
import ctypes, mmap, sys
import numpy as np
import harness
from running import cases
from harness.accuracy.profiles import STRICT
from harness.backends.cpu_acc.jit import lanes
from harness.runner.judge import prepare

def fenced(x):
    size = -(-x.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + size), mmap.PAGESIZE, 0) == 0
    copy = memory[size - x.nbytes : size].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy

count, backends = 0, [harness.get_backend(name) for name in ("CpuAcc", "CpuRef")]
for pattern in sys.argv[1:]:
    for case in cases(pattern):
        prepared, count = prepare(case, STRICT), count + 1
        job = prepared.job
        inputs = [fenced(x) for x in job.feeds[0]]
        got, wanted = (backend.load(job.model).run(inputs)[0] for backend in backends)
        assert prepared.compare(0, 0, got).ok, case.name
        if got.dtype.kind == "f":
            reach = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(got, wanted, 1e-5, 1e-4 * reach + 1e-37, err_msg=case.name)
        else:
            np.testing.assert_array_equal(got, wanted, case.name)
print(lanes.LANES, count)
"""
PATTERNS = [
    "CONV_2D-float32-images*",
    "CONV_2D-qint8-per_channel*",
    "DEPTHWISE_CONV_2D-float32-images*",
    "DEPTHWISE_CONV_2D-qint8-per_channel*",
    "MAX_POOL_2D-qint8-filter*",
    "RESIZE_BILINEAR-q*int8-*",
    "RESIZE_NEAREST_NEIGHBOR-qint8-*",
    "ARG_MAX-int8-*",
    "LOGISTIC-qint8-*",
    "TRANSPOSE-int8-*",
    "PAD-int8-*",
    "MUL-float32-shape*",
    *(f"{op}-float32-*" for op in ("EXP", "LOG", "LOGISTIC", "TANH", "ELU", "SIN", "COS")),
]
PROCESSORS = {
    "this one": {},
    "AVX2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma"},
    "no special code, as on Arm": {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
}


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("name", PROCESSORS)
@only_in_full
def test_results_are_cpu_refs(name, tmp_path):
    if name == "AVX2" and "+avx2" not in get_host_cpu_features():
        pytest.skip("this processor has no AVX2")
    own_cache = {"NUMBA_CACHE_DIR": str(tmp_path)} if PROCESSORS[name] else {}
    done = python("-c", CHECK, *PATTERNS, cwd=tmp_path, **PROCESSORS[name], **own_cache)
    assert done.returncode == 0, done.stderr
    lanes, count = map(int, done.stdout.split())
    assert count > 100
    assert lanes == 8 or name == "this one"


@pytest.mark.parametrize(
    ("features", "lanes"),
    [("+avx2,+fma,+avx512f,+avx512vl,+avx512vnni", 8), ("+avx2,+fma,+avx512f,+avx512vl,+avx512bw", 16)],
    ids=["VNNI at 256 bits", "AVX-512 without VNNI"],
)
def test_int8_convolutions_are_cpu_refs(features, lanes, tmp_path):
    if not set(features.split(",")) <= set(get_host_cpu_features().split(",")):
        pytest.skip(f"this processor lacks some of {features}")
    chosen = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": features, "NUMBA_CACHE_DIR": str(tmp_path)}
    done = python(
        "-c", CHECK, "CONV_2D-qint8-per_channel*", "FULLY_CONNECTED-qint8-per_*", cwd=tmp_path, **chosen
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout.split()[0]) == lanes


@pytest.mark.parametrize(
    "features",
    [
        "",
        "+avx2,+fma",
        "+avx2,+fma,+avx512f,+avx512vl,+avx512vnni",
        "+avx2,+fma,+avx512f,+avx512vl,+avx512bw",
    ],
)
@only_in_full
def test_the_kernels_for_language_models(features, tmp_path):
    if features and not set(features.split(",")) <= set(get_host_cpu_features().split(",")):
        pytest.skip(f"this processor lacks some of {features}")
    chosen = {"NUMBA_CPU_NAME": "haswell" if features else "generic", "NUMBA_CPU_FEATURES": features}
    file = Path(__file__).with_name("test_language_kernels.py")
    done = pytest_run(file, cwd=ROOT, NUMBA_CACHE_DIR=str(tmp_path), **chosen)
    assert done.returncode == 0, done.stdout

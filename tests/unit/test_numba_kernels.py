"""What is particular to the numba backend: its polynomials, threads, half floats and disk cache."""

import inspect

import numba
import numpy as np
import pytest
from models import run_one
from running import ROOT, python

import harness
from harness.backends.cpu_acc import coefficients, primitives


def test_the_coefficients_are_what_the_script_fits():
    assert python("scripts/fit_polynomials.py", cwd=ROOT).stdout == inspect.getsource(coefficients)


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        ("SIN", [(400_003,)]),
        ("SUB", [(400_003,), ()]),
        ("DIV", [(7, 1, 301), (211, 1)]),
        ("MUL", [(1, 1, 1), (3, 150_001)]),
    ],
)
def test_threads_change_nothing(op, shapes):
    rng = np.random.default_rng(0)
    inputs = [np.asarray(rng.standard_cauchy(shape) * 1e3, np.float32) for shape in shapes]
    one, three = (run_one(harness.get_backend("CpuAcc", threads=n), op, *inputs) for n in (1, 3))
    assert one.tobytes() == three.tobytes()


def test_threads_share_out_a_large_tensor_and_leave_a_small_one_whole():
    for size, expected in ((1000, [(0, 1000)]), (300_001, [(0, 150_000), (150_000, 300_001)])):
        spans = []
        harness.get_backend("CpuAcc", threads=2).split(size, lambda *span, spans=spans: spans.append(span))
        assert sorted(spans) == expected


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2", True])
def test_a_bad_thread_count(threads):
    with pytest.raises(harness.UsageError, match="threads must be a whole number"):
        harness.get_backend("CpuAcc", threads=threads)


@pytest.mark.parametrize("op", ["EXP", "LOGISTIC", "TANH", "LOG", "SIN", "GELU"])
def test_the_vector_body_and_the_scalar_tail_agree(op):
    x = np.random.default_rng(0).uniform(0.01, 9, 67).astype(np.float32)
    backend = harness.get_backend("CpuAcc")
    assert run_one(backend, op, x).tolist() == [run_one(backend, op, value).item() for value in x]


def test_half_conversions_are_numpys():
    @numba.njit
    def convert(halves, floats):
        return [primitives.from_half(h) for h in halves], [primitives.to_half(x) for x in floats]

    bits = np.arange(1 << 16, dtype=np.uint16)
    exact = bits.view(np.float16).astype(np.float32)
    with np.errstate(all="ignore"):
        middles = (exact[:-1] + exact[1:]) / 2
        floats = np.concatenate(
            [exact, middles, *(np.nextafter(middles, np.float32(s * np.inf)) for s in (1, -1))]
        )
        floats = np.append(floats, np.float32([65519.996, 65520, 1e30, 1e-30, 1e-45]))
        widened, narrowed = convert(bits, floats)
        np.testing.assert_array_equal(widened, exact)
        np.testing.assert_array_equal(np.uint16(narrowed).view(np.float16), floats.astype(np.float16))


CACHE_REPORT = """
import numba, numpy as np, re
from harness.backends.cpu_acc import loops, unary
for function in (unary.exp, unary.logistic, unary.tanh, unary.log, unary.cos, unary.gelu_erf):
    loop = loops._unary_loop(function, np.dtype("float32"), numba.none)
    if loop.stats.cache_hits:
        print("cached")
    else:
        code = loop.inspect_llvm(loop.signatures[0])
        print("vector" if re.search(r"fmuladd.(nx)?v\\d", code) else "scalar")
"""


def test_kernels_vectorize_and_the_next_process_finds_them_on_disk(tmp_path):
    first, second = (
        python("-c", CACHE_REPORT, cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)
    )
    assert first.stdout.split() == ["vector"] * 6, first.stderr
    assert second.stdout.split() == ["cached"] * 6

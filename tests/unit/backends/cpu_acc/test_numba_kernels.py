"""What is particular to the numba backend: its polynomials, threads, half floats and disk cache."""

import ast
import inspect
import math
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import run_one
from running import ROOT, python

import harness
from harness.backends.cpu_acc.jit import argument_packing, compiler, primitives
from harness.backends.cpu_acc.kernels import coefficients, fixed_point, loops, unary
from harness.backends.cpu_acc.runtime import memory
from harness.backends.quantized.fixed_point import rescale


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


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2", True])
def test_a_bad_thread_count(threads):
    with pytest.raises(harness.UsageError, match="threads must be a whole number"):
        harness.get_backend("CpuAcc", threads=threads)


@pytest.mark.parametrize("op", ["EXP", "LOGISTIC", "TANH", "LOG", "SIN", "GELU"])
def test_the_vector_body_and_the_scalar_tail_agree(op):
    x = np.random.default_rng(0).uniform(0.01, 9, 67).astype(np.float32)
    backend = harness.get_backend("CpuAcc")
    assert run_one(backend, op, x).tolist() == [run_one(backend, op, value).item() for value in x]


@pytest.mark.parametrize("function", [unary.negative, unary.tanh])
def test_a_long_range_at_any_alignment_is_written_once_and_nothing_beside_it(function):
    loop, x = loops._unary_loop(function, np.dtype("f4"), numba.none), np.linspace(1, 2, 5000, dtype="f4")
    parts = [part.copy() for part in np.split(x, 50)]
    for part in parts:
        loop.run(loop.pack((part, part, None))[0], part.size)
    for start, stop in product(range(17), (4981, 4999)):
        y, wanted = x.copy(), x.copy()
        wanted[start:stop] = np.concatenate(parts)[start:stop]
        assert loop.enter(loop.pack((y, y, None))[0], start, stop)
        np.testing.assert_array_equal(y, wanted)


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
from harness.backends.cpu_acc.kernels import loops
from harness.backends.cpu_acc.kernels import unary
for function in (unary.exp, unary.logistic, unary.tanh, unary.log, unary.cos, unary.gelu_erf):
    loop = loops._unary_loop(function, np.dtype("float32"), numba.none).compiled
    if loop.cache_hits:
        print("cached")
    else:
        print("vector" if re.search(r"fmuladd.(nx)?v\\d", loop.inspect_llvm()) else "scalar")
"""


def test_kernels_vectorize_and_processes_that_compile_at_once_leave_them_on_disk(tmp_path):
    def report(_=None):
        done = python("-c", CACHE_REPORT, cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path))
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    with ThreadPoolExecutor() as pool:
        for each in zip(*pool.map(report, range(2)), strict=True):
            assert "vector" in each
    assert report() == ["cached"] * 6


EDITED_MEANWHILE = """
import pathlib, numpy as np, harness
from models import run_one
backend, file = harness.get_backend("CpuAcc"), pathlib.Path("harness/backends/cpu_acc/kernels/unary.py")
file.write_text(file.read_text().replace("return -x\\n", "return x + x\\n"))
print(run_one(backend, "NEG", np.float32([2])))
"""


def test_code_from_before_an_edit_is_not_cached_for_the_edited_file(tmp_path):
    shutil.copytree(ROOT / "harness", tmp_path / "harness", ignore=shutil.ignore_patterns("__pycache__"))
    runs = [python("-c", EDITED_MEANWHILE, cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert [done.stdout.strip() for done in runs] == ["[-2.]", "[4.]"], runs[-1].stderr


def test_the_cache_goes_by_every_backend_file_that_a_kernel_imports():
    for file in (ROOT / "harness/backends/cpu_acc").rglob("*.py"):
        imported = set()
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                imported.update(each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, file
                imported.update([node.module, *(f"{node.module}.{each.name}" for each in node.names)])
        paths = [ROOT / name.replace(".", "/") for name in imported if name.startswith("harness.backends")]
        files = [each for path in paths for each in (path.with_suffix(".py"), path / "__init__.py")]
        assert set(filter(Path.is_file, files)) <= set(compiler._imports(file)), file


def test_addresses_are_right_even_if_numpy_moves_its_field(monkeypatch):
    x = np.zeros(9)[3:]
    assert argument_packing.address(x) == x.ctypes.data
    monkeypatch.setattr(argument_packing, "_DATA", 0)
    assert argument_packing._address_reader()(x) == x.ctypes.data


OTHER_NUMBA = """
import harness
from numba.core.cpu import CPUContext
own = CPUContext.create_cfunc_wrapper
CPUContext.create_cfunc_wrapper = {}
try:
    harness.get_backend("CpuAcc")
except harness.Unavailable as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("wrapper", "cause"),
    [("property(own.__get__, lambda *_: None)", "not get its arguments"), ("property(own.__get__)", "Error")],
    ids=["ignores ours", "refuses ours"],
)
def test_a_numba_that_keeps_its_own_wrapper_makes_the_backend_unavailable(wrapper, cause, tmp_path):
    done = python("-c", OTHER_NUMBA.format(wrapper), cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path))
    assert f"CpuAcc does not work with numba {numba.__version__}" in done.stdout, done.stderr
    assert cause in done.stdout


def test_numba_is_capped_at_the_version_that_is_tested():
    major, minor = re.search(r"^numba==(\d+)\.(\d+)", (ROOT / "constraints.txt").read_text(), re.M).groups()
    assert re.search(rf'"numba>=[\d.]+,<{major}\.{int(minor) + 1}"', (ROOT / "pyproject.toml").read_text())


NOTHING_WRITABLE = """
import numpy as np, tempfile, harness
from models import run_one
def refuse(*_, **__):
    raise PermissionError("read-only file system")
tempfile.TemporaryFile = refuse  # how numba tries a folder. Permissions would not stop root.
from harness.backends.cpu_acc.kernels import loops
from harness.backends.cpu_acc.kernels import unary
print(run_one(harness.get_backend("CpuAcc"), "NEG", np.float32([2])))
print(loops._unary_loop(unary.negative, np.dtype("f4"), __import__("numba").none).compiled.cache_hits)
"""


def test_it_compiles_for_itself_where_no_folder_is_writable(tmp_path):
    run_one(harness.get_backend("CpuAcc"), "NEG", np.float32([2]))  # a cache that it cannot use
    done = python("-c", NOTHING_WRITABLE, cwd=tmp_path)
    assert done.stdout.split() == ["[-2.]", "0"], done.stderr


def test_a_loop_refuses_an_array_that_it_would_misread():
    loop, good = loops._unary_loop(unary.negative, np.dtype("f4"), numba.none), np.zeros(4, "f4")
    for x, out in [
        (good.astype("f8"), good),
        (np.zeros(8, "f4")[::2], good),
        (good, memory.as_constant(good.copy())),
    ]:
        with pytest.raises(TypeError, match="a loop takes"):
            loop.pack((x, out, None))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_a_copy_between_any_views_is_numpys(data):
    shape = data.draw(st.lists(st.sampled_from([1, 2, 3, 17, 70]), max_size=3))
    dtype = data.draw(st.sampled_from(["u1", "i2", "f4", "i8", "c16"]))

    def view(memory, order, steps):
        cut = memory[(*(slice(None, None, step) for step in steps), ...)]
        return cut[(*(slice(shape[axis]) for axis in order), ...)].transpose(np.argsort(order))

    sides = []
    for start in (0, 7):
        order = data.draw(st.permutations(range(len(shape))))
        steps = [data.draw(st.sampled_from([1, 1, 2, -1])) for _ in shape]
        sizes = [
            shape[axis] * abs(step) + data.draw(st.integers(0, 1))
            for axis, step in zip(order, steps, strict=True)
        ]
        sides.append(((np.arange(math.prod(sizes)) + start).astype(dtype).reshape(sizes), order, steps))
    (got, *layout), origin = sides[0], view(*sides[1])
    view(wanted := got.copy(), *layout)[...] = origin
    harness.get_backend("CpuAcc")._copy(view(got, *layout), origin)
    assert np.array_equal(got, wanted)


def test_the_fixed_point_product_is_tflites_at_every_shift():
    @numba.njit
    def rescaled(x, multiplier, shift):
        return [fixed_point.rescale(each, multiplier, shift) for each in x]

    x = np.concatenate(
        [np.arange(-70, 70), np.random.default_rng(0).integers(-(2**31), 2**31, 99), [-(2**31)]]
    )
    for multiplier, shift in product(
        [0, 1 << 30, 3 << 29, 2**31 - 1, -(1 << 30), -1234567891], range(-40, 33)
    ):
        assert rescaled(x, multiplier, shift) == rescale(x, multiplier, shift).tolist(), (multiplier, shift)

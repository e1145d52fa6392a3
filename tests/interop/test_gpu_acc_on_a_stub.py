"""GpuAcc on the real CuPy, with a stub in place of the driver. None of it is a result on a GPU."""

from collections import defaultdict
from contextlib import closing
from operator import attrgetter

import numpy as np
import pytest
from models import one_node
from running import cases, cases_of, handle, not_passed, results
from sampling import only_in_full
from stub_driver import H100, skip_unless_it_can_run

from harness.backends.gpu_acc import GpuAcc, nvrtc
from harness.ops import OPERATORS
from harness.runner.execution import Job


def started(name):
    skip_unless_it_can_run()
    backend = handle(f"stub_driver:{name}", timeout=600)
    assert not backend.info.unavailable
    return closing(backend)


@pytest.fixture(scope="module")
def gpu():
    with started("Stubbed") as backend:
        yield backend


def run(gpu, op, *inputs):
    execution = gpu.execute(Job(one_node(op, *inputs), (0,), (inputs,), None))
    assert execution.outputs, execution.message
    return execution.outputs[0][0]


@only_in_full
def test_a_sample_of_every_type_of_every_operator_passes(gpu):
    """It is one test, because each process would compile all the kernels again."""
    by_type = defaultdict(list)
    for op in filter(GpuAcc.kernel_entries, OPERATORS):
        for case in cases_of(op):
            by_type[op, case.name.split("-")[1]].append(case)
    chosen = [each[len(each) // 2] for each in by_type.values()]
    assert not_passed(results(gpu, chosen, "strict")) == []


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_scalar_keeps_the_sign_of_zero(gpu, dtype):
    y = run(gpu, "NEG", np.array(-0.0, dtype))
    assert (y.shape, y.tobytes()) == ((), np.array(0.0, dtype).tobytes())


def test_a_subnormal_divisor_is_not_taken_for_zero(gpu):
    assert run(gpu, "FLOOR_DIV", np.float32([3 * 2.0**-149]), np.float32([2.0**-149])).tolist() == [3]


def test_an_illegal_memory_access_costs_one_case():
    chosen = [cases(f"{op}-int32-*")[0] for op in ("RANGE", "SCATTER_ND")]
    with started("IllegalAccessInRange") as gpu:
        first, second = results(gpu, chosen, "strict")
    assert (first.verdict, second.verdict) == ("crash", "pass")
    assert "lost its CUDA context" in first.message
    assert "cudaErrorIllegalAddress" in first.message


def test_it_loads_the_binaries_that_were_checked_and_each_once():
    chosen = [cases(start + "-*")[0] for start in ("RANGE-int32", "MAX_POOL_2D-float32", "RANGE-float32")]
    with started("Compiling") as gpu:
        assert not_passed(results(gpu, chosen, "strict")) == []
        loaded = [image for image in gpu.apply(attrgetter("driver.images")) if image.startswith(b"\x7fELF")]
    checked = [nvrtc.compile_kernels(H100, nvrtc.OPTIONS, unit)[0] for unit in ("indexing", "pooling")]
    assert loaded == checked

"""What only a real GPU can show. Without one these are skipped."""

import numpy as np
import pytest
from models import one_node
from running import backend_or_skip, cases, handle, results


@pytest.fixture
def gpu():
    return backend_or_skip("GpuAcc")


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_scalar_keeps_the_sign_of_zero(gpu, dtype):
    x = np.array(-0.0, dtype)
    (y,) = gpu.load(one_node("NEG", x)).run([x])
    assert (y.shape, y.tobytes()) == ((), np.array(0.0, dtype).tobytes())


def test_a_kernel_that_destroys_the_context_costs_one_case(gpu):
    backend = handle("faulty_gpu:AssertsInTanh")
    first, second = results(backend, [cases("TANH-float32-*")[0], cases("EXP-float32-*")[0]], "strict")
    backend.close()
    assert (first.verdict, second.verdict) == ("crash", "pass")
    assert "lost its CUDA context" in first.message

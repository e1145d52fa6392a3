"""CpuAcc's option fast_math."""

import numpy as np
import pytest
from models import one_node
from running import cases, cases_of, handle, not_passed, results
from sampling import only_in_full

import harness

CHANGED = ["LOGISTIC", "TANH", "EXP", "LOG"]


@pytest.fixture(scope="module")
def fast():
    return handle("CpuAcc", options={"fast_math": True})


@pytest.mark.parametrize("op", [*CHANGED, "MUL", "BATCH_NORM", "SELU", "SELU_GRAD"])
@only_in_full
def test_it_passes_fp16(fast, op):
    chosen = [case for case in cases_of(op) if op in CHANGED or "shape" not in case.name]
    assert not_passed(results(fast, chosen, "fp16")) == []


@pytest.mark.parametrize(
    ("case", "where"),
    [
        ("LOGISTIC-float32-values", np.isfinite),
        ("LOG-float32-values", np.isfinite),
        ("TANH-float32-tiny", lambda x: abs(x) < 2**-12),  # 2 * sigmoid - 1 cancels
        ("EXP-float32-huge", lambda x: 88.37 < x < 88.73),  # 2^k overflows before the result does
        ("LOG-float32-subnormal", lambda x: x < 2**-126),
        ("MUL-float32-graph_then_TANH", np.isfinite),
    ],
)
def test_the_harness_shows_where_it_fails_strict(fast, case, where):
    (result,) = results(fast, cases(case), "strict")
    assert result.verdict == "fail"
    assert all(where(element["inputs"][0]) for element in result.worst)
    assert not_passed(results(handle("CpuAcc"), cases(case), "strict")) == []


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("op", CHANGED)
def test_the_vector_body_and_the_scalar_tail_agree_at_every_length(op, dtype):
    x = np.random.default_rng(0).uniform(-0.5 if op == "LOG" else -9, 9, 200).astype(dtype)
    x[::17] = np.resize([np.nan, np.inf, -np.inf, 0, 88.5, -100, 6e-8], 12)
    session = harness.get_backend("CpuAcc", fast_math=True).load(one_node(op, x))
    alone = np.concatenate([session.run([x[i : i + 1]])[0] for i in range(x.size)])
    for length in range(x.size + 1):
        np.testing.assert_array_equal(session.run([x[:length]])[0], alone[:length])

"""LiteRT's reference kernels as a second opinion on the expectations and on our fixed-point arithmetic."""

import platform
import re
from importlib.metadata import version

import numpy as np
import pytest
from litert_faults import FAULTS
from models import f32, one_node, run_one
from running import ROOT, cases_of, handle, not_passed, results

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD
from harness.model import write_model
from harness.ops import OPERATORS

# Several faults are undefined behaviour in C++, so another build may not show them.
as_documented = pytest.mark.skipif(
    (version("ai-edge-litert"), platform.machine()) != ("2.4.1", "x86_64"),
    reason="the faults were recorded with ai-edge-litert 2.4.1 on x86-64",
)
each_fault = pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.title)


@pytest.fixture(scope="module")
def suite_backend():
    return handle("LiteRtRef")


@pytest.fixture(scope="module")
def litert():
    return harness.get_backend("LiteRtRef")


def explained(name):
    return any(re.fullmatch(fault.cases, name) for fault in FAULTS)


@pytest.mark.parametrize("op", OPERATORS)
def test_it_loads_our_models_and_agrees_or_the_disagreement_is_written_down(suite_backend, op):
    found = results(suite_backend, cases_of(op))
    declined = [r for r in found if r.verdict == "unsupported"]
    assert not_passed(r for r in found if r not in declined and not explained(r.case)) == []
    # It lacks many float16 kernels, and refuses a HARD_SWISH whose output is much finer than its input.
    assert (
        not_passed(r for r in declined if r.dtype != "float16" and "multiplier_exponent" not in r.message)
        == []
    )
    assert [r.message for r in declined if "version" in r.message] == []


@as_documented
@pytest.mark.parametrize(
    "op", [op for op in OPERATORS if op != "SQRT" and any("-q" in c.name for c in cases_of(op))]
)
def test_our_quantized_results_equal_its_own_wherever_those_are_right(litert, op):
    reference, compared = harness.get_backend("CpuRef"), 0
    for case in cases_of(op):
        if "-q" not in case.name or "shape" in case.name or (explained(case.name) and op != "DIV"):
            continue
        trial = case.build(STANDARD)
        model, run = write_model(trial.graph), trial.runs[0]
        try:
            theirs = litert.load(model).run(list(run.inputs))
        except harness.Unsupported:
            continue
        for got, ours, expected in zip(
            theirs, reference.load(model).run(list(run.inputs)), run.expected, strict=True
        ):
            right = compare(got, expected).shares < 1  # its DIV makes 1 of 0, which is exactly at the bound
            np.testing.assert_array_equal(got[right], ours[right], err_msg=case.name)
            compared += right.sum()
    assert compared > 1000


@each_fault
def test_the_right_value_is_ours_and_is_documented(fault):
    got = run_one(harness.get_backend("CpuRef"), fault.op, *fault.inputs, **fault.keywords)
    np.testing.assert_allclose(got, fault.right, rtol=1e-7, atol=fault.slack)
    assert f"| {fault.title} |" in (ROOT / "docs" / "litert.md").read_text()


@as_documented
@each_fault
def test_each_fault_is_still_there(litert, fault):
    try:
        got = run_one(litert, fault.op, *fault.inputs, **fault.keywords)
    except harness.BackendCrashed as crash:
        got = str(crash)
    assert (
        "SIGABRT" in got
        if "aborts" in fault.title
        else not np.allclose(got, fault.right, rtol=1e-5, atol=fault.slack)
    )


@as_documented
def test_an_abort_loses_the_sessions_but_not_the_backend(litert):
    model, abort = one_node("NEG", f32(1)), next(fault for fault in FAULTS if "aborts" in fault.title)
    earlier = litert.load(model)
    with pytest.raises(harness.BackendCrashed, match="SIGABRT"):
        run_one(litert, abort.op, *abort.inputs, **abort.keywords)
    assert litert.load(model).run([f32(1, 2)])[0].tolist() == [-1, -2]
    with pytest.raises(harness.BackendCrashed, match="load the model again"):
        earlier.run([f32(1)])

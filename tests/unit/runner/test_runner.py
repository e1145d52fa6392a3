"""Verdicts for backends that break the contract, and `get_backend`."""

import pytest
from running import cases, handle, results

import harness

RANK_3 = "ABS-float32-shape_2x3x5"


def verdict(backend, case=RANK_3):
    (result,) = results(backend, cases(case))
    return result


@pytest.mark.parametrize(
    ("name", "case", "expected", "words"),
    [
        ("TwoOutputs", RANK_3, "fail", "wrong number of outputs: expected 1, got 2"),
        ("BareArray", RANK_3, "fail", "wrong number of outputs: expected a list of 1, got a bare ndarray"),
        ("ReturnsNone", RANK_3, "fail", "wrong number of outputs"),
        ("ReturnsLists", RANK_3, "fail", "wrong dtype"),
        ("Flattens", RANK_3, "fail", "wrong shape: expected [2, 3, 5], got [30]"),
        ("Widens", RANK_3, "fail", "wrong dtype: expected float32, got float64"),
        ("Stale", RANK_3, "fail", "run 2 of 2"),
        ("WritesInput", RANK_3, "fail", "changed its inputs"),
        ("ReusesOutput", RANK_3, "fail", "overwritten by a later run"),
        ("ReusesOutput", "ABS-float32-shape_2x257x257x4", "fail", "run 1"),  # too large to be copied at once
        ("Raises", RANK_3, "error", "ZeroDivisionError: division by zero"),
        ("CallsExit", RANK_3, "error", "SystemExit"),
        ("Declines", RANK_3, "unsupported", "CONV_2D"),
        ("DeclinesSecondRun", "ABS-float32-resize", "unsupported", "static shapes only"),
        ("DeclinesSecondRun", RANK_3, "error", "no resize"),
        ("WrongThenDeclines", "ABS-float32-resize", "fail", "30 of 30 elements"),
        ("DelegatesFirstNode", "ABS-float32-graph_then_RELU6", "unsupported", "node 1 is not delegated"),
        ("DelegatesFirstNode", RANK_3, "pass", ""),
        ("LosesDevice", RANK_3, "unavailable", "device lost"),
        ("NoDevice", RANK_3, "unavailable", "no /dev/npu0"),
    ],
)
def test_verdict(name, case, expected, words):
    result = verdict(handle(f"misbehaving:{name}", in_process=True), case)
    assert (result.backend, result.verdict) == (name, expected)
    assert words in result.message


def test_a_kernel_with_the_wrong_dtype_fails_and_names_its_node():
    result = verdict(handle("misbehaving:WideKernel", in_process=True))
    assert result.verdict == "fail"
    assert "node 0 (ABS): output 0 has the wrong dtype" in result.message


def test_the_worker_sees_a_broken_contract_too():
    assert "overwritten" in verdict(handle("misbehaving:ReusesOutput")).message


def test_get_backend_takes_any_letter_case_and_module_paths():
    assert harness.get_backend("cpuref").name == "CpuRef"
    assert harness.get_backend("misbehaving:DiesOnRank3", how="exit").how == "exit"


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("CpuAc", {}, "unknown backend 'CpuAc'; did you mean CpuAcc"),
        ("CpuAcc", {"thread": 2}, "unknown CpuAcc option 'thread'; did you mean threads"),
        ("LiteRtRef", {"thread": 2}, "did you mean threads"),
        ("nowhere:Backend", {}, "No module named 'nowhere'"),
        ("misbehaving:np", {}, "is not a backend"),
        ("harness:Backend", {}, "is not a backend"),
    ],
)
def test_get_backend_refuses(name, options, words):
    with pytest.raises(harness.UsageError, match=words):
        harness.get_backend(name, **options)

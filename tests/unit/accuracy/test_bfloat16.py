"""The profile bf16. `test_no_false_alarms.py` and `test_mutation.py` try it on every operator."""

import json

import ml_dtypes
import numpy as np
import pytest
from diagnosing import compared, network
from running import cases, command, handle, not_passed, results

from harness.accuracy.formats import BFLOAT16, FLOAT16
from harness.accuracy.profiles import BF16
from harness.cases import floats
from harness.cases.generated.fixed_sample import generated_cases

STORES, STEPS = "mutation.variants.everywhere:StoresBfloat16", "mutation.variants.bfloat16:StepByStep"
TOO_COARSE = "BATCH_NORM-float32-custom-training-large_mean"


def test_it_rounds_as_ml_dtypes_does_around_every_tie():
    bits = (np.arange(1 << 16, dtype=np.uint32) << 16)[:, None] + np.uint32([0, 0x7FFF, 0x8000, 0x8001])
    with np.errstate(invalid="ignore"):
        x = bits.view(np.float32)
        np.testing.assert_array_equal(BFLOAT16.round(x), x.astype(ml_dtypes.bfloat16).astype(np.float64))


def test_a_double_is_rounded_once():
    assert BFLOAT16.round(np.array(1 + 2**-8 + 2**-40)) == 1 + 2**-7


def test_neighbours_cross_zero_powers_of_two_and_the_end_of_the_range():
    found = floats.neighbours(np.array([0, 1, BFLOAT16.max]), BFLOAT16, reach=1)[3:]
    assert found.tolist() == [2**-133, 1 + 2**-7, np.inf, -(2**-133), 1 - 2**-8, 2**128 - 2**121]


def test_float16_tensors_keep_half_precision():
    assert BF16.precision(np.dtype(np.float16)) == FLOAT16


def test_cases_feed_only_bfloat16_values():
    graphs = [case for case in generated_cases() if case.op == "ADD" and case.type == "float32"][:3]
    for case in (*graphs, *cases("DIV-float32-values"), *cases("MEAN-float32-block_layer_norm-fed_*")):
        built = case.build(BF16)
        assert {node.op for node in built.graph.nodes} <= case.ops
        for x in (x for run in built.runs for x in run.inputs if x.dtype == np.float32):
            np.testing.assert_array_equal(x.astype(ml_dtypes.bfloat16).astype(np.float32), x)


@pytest.mark.parametrize("backend", [STORES, STEPS])
@pytest.mark.parametrize(("profile", "verdict"), [("bf16", "pass"), ("fp16", "fail"), ("standard", "fail")])
def test_bfloat16_hardware_passes_only_its_own_profile(backend, profile, verdict):
    names = "MUL-float32-values", "EXP-float32-values", "DEQUANTIZE-float16-values"
    chosen = [case for name in names for case in cases(name)]
    assert {r.verdict for r in results(handle(backend, in_process=True), chosen, profile)} == {verdict}


def test_sums_in_bfloat16_pass_where_they_are_long():
    names = "SOFTMAX-float32-seams", "SUM-float32-shape_127-axes_0", "LSTM-float32-wide_layer"
    chosen = [case for name in (*names, "SELU_GRAD-float32-custom-inf") for case in cases(name)]
    assert not_passed(results(handle(STEPS, in_process=True), chosen, "bf16")) == []


@pytest.mark.parametrize(("profile", "right"), [("bf16", True), ("fp16", False)])
def test_compare_accepts_it_only_under_its_own_profile(profile, right):
    findings = compared(network(), STORES, profile=profile)
    assert findings.whole.verdict == ("pass" if right else "fail")


def test_a_case_that_could_not_fail_is_not_run_and_not_passed():
    (result,) = results(handle("gross:Zeroed", in_process=True), cases(TOO_COARSE), "bf16")
    assert result.verdict == "left_out"
    assert "would also accept the right values" in result.message


@pytest.mark.parametrize(("others", "status"), [(["--case=NEG-float32-shape_127"], 0), ([], 2)])
def test_a_run_passes_beside_a_case_that_is_left_out_but_not_on_it_alone(others, status, tmp_path):
    flags = "--backend=CpuRef", "--profile=bf16", "--json=r.json", f"--case={TOO_COARSE}"
    assert command("run", *flags, *others, cwd=tmp_path).returncode == status
    verdicts = [each["verdict"] for each in json.loads((tmp_path / "r.json").read_text())["results"]]
    assert verdicts == ["left_out", *["pass"] * len(others)]
    assert command("report", "r.json", cwd=tmp_path).returncode == status


def test_an_export_lacks_the_cases_that_are_left_out_and_says_so(tmp_path):
    chosen = f"--case={TOO_COARSE}", "--case=NEG-float32-shape_127"
    done = command("export", "out", "--profile=bf16", *chosen, cwd=tmp_path)
    assert "wrote 1 case for the profile bf16\nleft out 1 case" in done.stdout
    lines = (tmp_path / "out" / "manifest.txt").read_text().splitlines()
    assert [line.split()[1] for line in lines if line.startswith("case ")] == ["NEG-float32-shape_127"]

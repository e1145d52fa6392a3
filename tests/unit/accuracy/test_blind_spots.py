"""A check that could not have failed is not a pass."""

import json
from dataclasses import replace

import numpy as np
import pytest
from case_rules import gross_errors_accepted
from running import cases, cases_of, handle, pytest_run, results
from samples import given
from sampling import a_tenth, sampled

from harness.accuracy.blind_spots import blind_spots
from harness.accuracy.expected import Expected, FloatRules, Interval, QuantizedRules
from harness.accuracy.formats import FLOAT32
from harness.accuracy.profiles import PROFILES, STANDARD
from harness.cases import Case, Run, one_node, tensor
from harness.ops import OPERATORS

RAMP = np.arange(1.0, 101)


def floats(value, below, above):
    return Expected(np.dtype("f4"), Interval.around(value, (below, above)), FloatRules(FLOAT32, True, False))


def codes(value, zero_point, width=1):
    return Expected(np.dtype("i1"), Interval.around(np.asarray(value), width), QuantizedRules(zero_point))


def found(*runs):
    return {spot.error.split()[0]: spot.within_precision for spot in blind_spots([[run] for run in runs])}


@pytest.mark.parametrize(
    ("expected", "blind"),
    [
        (floats(RAMP, 0.1, 0.1), {}),
        (floats(RAMP, 0.6 * RAMP, 0), {"halved": False}),
        (floats(RAMP, RAMP, 0), {"halved": False, "zeroed": False}),
        (floats(RAMP, 2 * RAMP, 0), {"halved": False, "zeroed": False, "negated": False}),
        (floats(1000 + RAMP, 100, 100), {"shifted": False}),
        (floats(np.where(RAMP == 37, 1, 0.0), 0.1, 0.1), {}),  # one element is enough, wherever it is
        (floats(np.zeros(5), 9, 9), {}),  # nothing changes it
        (floats(np.full(3, 1e-40), 0, 0), {"halved": True, "zeroed": True, "negated": True}),
        (codes([-50.0, 10.0], -20), {}),
        (codes([-19.4, -19.4], -20), {"zeroed": True, "halved": True}),
        (codes([-16.0, -16.0], -20, 3), {"halved": False}),
    ],
)
def test_it_names_the_errors_that_would_pass(expected, blind):
    assert found(expected) == blind


def test_one_run_that_rejects_an_error_is_enough_but_another_output_is_not():
    wide, narrow = floats(RAMP, RAMP, 0), floats(RAMP, 0.1, 0.1)
    assert found(wide, narrow) == {}
    assert {spot.output for spot in blind_spots([[narrow, wide]])} == {1}


def test_a_blind_check_gives_no_pass_and_still_fails_what_is_outside_it():
    class Wide(Case):
        def build(self, profile):
            built = super().build(profile)
            return replace(built, runs=(Run(built.runs[0].inputs, (floats(RAMP, RAMP, 0),)),))

    case = Wide("NEG-float32-wide", given("NEG", {"x": -RAMP.astype("f4")}))
    (right,), (wrong,) = (results(handle(b, in_process=True), [case]) for b in ("CpuRef", "gross:Negated"))
    assert (right.verdict, wrong.verdict) == ("not_judged", "fail")
    assert right.message == "the check of output 0 would also accept the right values zeroed"


def test_a_users_check_that_cannot_fail_ends_with_status_2(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "import numpy as np\n"
        "def test_tanh(check_op):\n    check_op('TANH', [1, 2], np.tanh)\n"
        "def test_sine(check_op):\n    check_op('SIN', [1e20, 3e20], np.sin)\n"
    )
    done = pytest_run("--backend=CpuRef", "--profile=standard", "--json=r.json", cwd=tmp_path)
    verdicts = [result["verdict"] for result in json.loads((tmp_path / "r.json").read_text())["results"]]
    assert (done.returncode, verdicts) == (2, ["not_judged", "pass"])
    assert "would also accept the right values" in done.stdout


def test_values_that_happen_to_hide_an_error_are_drawn_again():
    draws = iter([1e-40, 1e-40, 5.0])
    sample = one_node(OPERATORS["NEG"], {"x": tensor("float32", (1,), fill=lambda _: next(draws))}, runs=1)
    assert Case("NEG", sample).build(STANDARD).runs[0].inputs[0] == 5


def has_float32(case):
    """A twin's or a session's sample does not list its tensors."""
    converts = {"DEQUANTIZE", "EMBEDDING_LOOKUP", "CAST", "TFLite_Detection_PostProcess"} & case.ops
    return (
        case.dtype == "float32" or converts or any(t.type == "float32" for t in case.sample.tensors.values())
    )


@pytest.mark.parametrize("op", OPERATORS)
def test_every_case_rejects_every_gross_error(op):
    """`test_every_case.py` checks `strict`. In LiteRT's full run the judge checks all of `standard`.

    `fp16` differs from that only where a tensor is float32.
    """
    floats = sampled([case for case in cases_of(op) if has_float32(case)], 6)
    for profile, chosen in (PROFILES["fp16"], floats), (PROFILES["standard"], a_tenth(op)):
        for case in chosen:
            assert gross_errors_accepted(case.build(profile)) == [], (case.name, profile.name)


@pytest.mark.parametrize("backend", ["gross:Zeroed", "gross:Negated", "gross:Halved"])
@pytest.mark.parametrize("profile", ["standard", "fp16"])
def test_the_weakest_cases_fail_a_grossly_wrong_backend(backend, profile):
    patterns = ["MEAN-float*-long*", "SUM-float*-long*", "SOFTMAX-*-very_long", "SOFTMAX-*-flat_*"]
    patterns += ["REDUCE_PROD-float32-*seam*", "REDUCE_MAX-*-subnormal", "FULLY_CONNECTED-*-subnormal"]
    chosen = [case for pattern in patterns for case in cases(pattern)]
    found = results(handle(backend, in_process=True), chosen, profile)
    assert [result.case for result in found if result.verdict != "fail"] == []


def test_a_mean_that_gives_up_on_long_rows_fails_in_half_precision():
    found = results(handle("gross:NoLongMeans", in_process=True), cases("MEAN-float32-*"), "fp16")
    failed = {result.case.removeprefix("MEAN-float32-") for result in found if result.verdict == "fail"}
    assert failed >= {"seams", "far_seam", "long", "long-axes_0", "long-sparse", "long-every_axis"}

"""Beyond being caught, which `test_mutation.py` checks: by which cases, and under which profiles."""

import pytest
from running import cases, handle, not_passed, results


def planted(name):
    return handle(f"mutation.mutants.{name}", in_process=True)


def honest(name):
    return handle(f"mutation.variants.elementwise:{name}", in_process=True)


def test_relu_for_relu6_fails_relu6_alone_and_only_above_six():
    backend = handle("misbehaving:ReluForRelu6", in_process=True)
    (wrong,) = results(backend, cases("RELU6-float32-values"))
    assert wrong.verdict == "fail"
    assert all(e["inputs"][0] > 6 and e["expected"] == 6 and e["got"] == e["inputs"][0] for e in wrong.worst)
    assert not_passed(results(backend, cases("RELU-float32-values"))) == []


@pytest.mark.parametrize(
    ("name", "pattern", "labels"),
    [
        ("activations:drops_nan", "RELU-float32-*", {"nan"}),
        ("unary_math:overflows_early", "EXP-float32-*", {"huge"}),
        ("activations:is_exp_in_the_tail", "LOGISTIC-float32-*", {"values", "edges"}),
        (
            "batch_norm:subtracts_the_squared_mean",
            "BATCH_NORM-float32-custom-training-[lv]*",
            {"large_mean"},
        ),
        (
            "batch_norm:subtracts_the_squared_mean_in_half",
            "BATCH_NORM-float16-custom-training-[lv]*",
            {"large_mean"},
        ),
    ],
)
def test_a_fault_fails_only_the_cases_about_it(name, pattern, labels):
    found = results(planted(name), cases(pattern))
    assert {
        r.case.removesuffix("-resize_paths").rpartition("-")[2] for r in found if r.verdict != "pass"
    } == labels


@pytest.mark.parametrize(
    ("name", "case", "words"),
    [
        (
            "arithmetic_quantized:leans_by_a_third_of_a_step",
            "ADD-qint8-calibrated",
            "a wrong rounding constant",
        ),
        ("arithmetic_quantized:tail_truncates", "ADD-quint8-calibrated", "a tail that truncates"),
        (
            "activations:int16_sigmoid_truncates",
            "TANH-qint16-calibrated",
            "where the function is nearly flat",
        ),
    ],
)
def test_a_slip_within_the_bound_is_named(name, case, words):
    (found,) = results(planted(name), cases(case))
    assert (found.verdict, found.bound_used <= 1) == ("fail", True)
    assert words in found.message


def test_half_precision_is_caught_under_standard():
    chosen = cases("TANH-float32-values") + cases("ADD-float32-values")
    assert {r.verdict for r in results(honest("HalfPrecision"), chosen)} == {"fail"}


@pytest.mark.parametrize(
    ("name", "op"),
    [
        ("activations:relu_for_relu6", "RELU6"),
        ("activations:skips_the_tail", "TANH"),
        ("activations:takes_the_larger_side", "LEAKY_RELU"),
        ("reduce:gives_up_on_a_long_sum", "MEAN"),
    ],
)
def test_gross_faults_are_caught_under_fp16(name, op):
    backend = planted(name)
    assert any(results(backend, [case], "fp16")[0].verdict == "fail" for case in cases(f"{op}-float32-*"))


def test_flushing_is_caught_under_strict():
    (found,) = results(honest("Flushing"), cases("ABS-float32-subnormal"), "strict")
    assert found.verdict == "fail"

"""Offsets beyond 2^16, and counts beyond 2^24 and 2^31."""

import math
from dataclasses import replace

import numpy as np
import pytest
from case_rules import tags_in_error
from product_models import model_of
from running import cases, handle, not_passed, results
from sampling import only_in_full
from specification import breaches

import harness
from harness.accuracy.profiles import STRICT
from harness.cases import Tag
from harness.cases.suite import all_cases, find_case, named_cases
from harness.errors import BackendCrashed, BackendTimedOut, DelegateFailed, Unsupported
from harness.reference import conv
from harness.runner.execution import ended_by
from harness.runner.judge import judge, prepare


def test_only_the_thorough_depth_has_the_large_counts_and_has_each_once():
    ops = ["CONV_2D", "GATHER"]
    large = [case.name for case in named_cases(ops) if case.has_large_count]
    assert "CONV_2D-qint8-per_channel-beyond_31_bits" in large
    assert [case.name for case in all_cases(ops, "thorough") if case.has_large_count] == large
    assert not any(case.has_large_count for case in all_cases(ops))


@only_in_full
def test_the_large_counts_keep_the_rules_and_pass_on_our_backends():
    """They are one test, so that only one of them is in memory at a time."""
    backends = handle("CpuRef"), handle("CpuAcc")
    for case in (case for case in named_cases() if case.has_large_count):
        assert not_passed(judge(case, backend, STRICT) for backend in backends) == []
        built = prepare(case, STRICT).built
        assert (case.sample.tags, len(built.runs)) == ({Tag.LARGE_COUNT}, 2), case.name
        assert (breaches(built), tags_in_error(case.sample, built), built.blind_spots) == ([], set(), [])
        del built
        prepare.cache_clear()


def test_one_convolution_has_more_than_2_to_the_31_elements_in_its_windows():
    sample = find_case("CONV_2D-qint8-per_channel-beyond_31_bits").sample
    x, weights = (sample.tensors[name].shape for name in ("x", "weights"))
    assert [sample.node.options[name] for name in ("padding", "stride_h", "stride_w")] == ["SAME", 1, 1]
    assert math.prod(x[:3]) * math.prod(weights[1:]) > 2**31


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_our_backends_sum_a_filter_as_large_as_its_image(backend):
    x, weights = np.ones((1, 216, 216, 1), np.int8), np.ones((1, 215, 215, 1), np.int8)
    scales = [(1, 0), (1, 0), (512, 0)]
    model = model_of("CONV_2D", x, weights, np.int32([0]), scales=scales, padding="SAME")
    (got,) = harness.get_backend(backend).load(model).run([x])
    cells = np.convolve(np.ones(216), np.ones(215), "same")
    assert abs(got[0, :, :, 0] - np.outer(cells, cells) / 512).max() < 0.51


def test_the_expectation_is_the_same_without_holding_the_windows(monkeypatch):
    chosen = cases("CONV_2D-qint8-per_channel-images_*")
    before = [case.build(STRICT).runs[0].expected[0].interval.value for case in chosen]
    monkeypatch.setattr(conv, "_MOST_IN_WINDOWS", 0)
    for case, wanted in zip(chosen, before, strict=True):
        np.testing.assert_array_equal(case.build(STRICT).runs[0].expected[0].interval.value, wanted)


def test_a_position_cut_to_16_bits_fails(monkeypatch):
    backend = handle("CpuRef", in_process=True)
    execute = backend.execute

    def cut(job):
        execution = execute(job)
        return replace(execution, outputs=[[run[0] & 0xFFFF] for run in execution.outputs])

    monkeypatch.setattr(backend, "execute", cut)
    assert {result.verdict for result in results(backend, cases("ARG_MAX-*-beyond_16_bits-*"))} == {"fail"}


@pytest.mark.parametrize(
    ("error", "usually", "when_large"),
    [
        (Unsupported("too large"), "unsupported", "unsupported"),
        (MemoryError(), "error", "unsupported"),
        (DelegateFailed("VK_ERROR_OUT_OF_DEVICE_MEMORY"), "error", "unsupported"),
        (
            BackendCrashed("its process died of SIGABRT; its output was:\nstd::bad_alloc"),
            "crash",
            "unsupported",
        ),
        (BackendCrashed("its process died of SIGKILL"), "crash", "not_judged"),
        (BackendTimedOut("no answer in 60 s"), "timeout", "not_judged"),
        (BackendCrashed("its process died of SIGSEGV"), "crash", "crash"),
        (DelegateFailed("invoke failed"), "error", "error"),
    ],
)
def test_a_large_count_blames_no_backend_for_lack_of_memory_or_time(monkeypatch, error, usually, when_large):
    backend, (case,) = handle("CpuRef", in_process=True), cases("NEG-float32-shape_127")
    monkeypatch.setattr(backend, "execute", lambda _: ended_by(error, []))
    large = replace(case, sample=case.sample.tagged(Tag.LARGE_COUNT))
    assert [result.verdict for result in results(backend, [case, large])] == [usually, when_large]

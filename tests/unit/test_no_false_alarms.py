"""Correct backends that work differently from ours pass."""

import pytest
from running import cases_of, handle, not_passed, results

from harness.ops import OPERATORS


def about_values(op):
    """Shapes make no difference to these backends, which all broadcast through numpy."""
    return [case for case in cases_of(op) if "shape" not in case.name]


@pytest.mark.parametrize("op", OPERATORS)
def test_standard_accepts_other_correct_arithmetic(op):
    backends = [handle(name, in_process=True) for name in ("honest:Textbook", "honest:Flushing", "CpuAcc")]
    assert not_passed(r for case in about_values(op) for b in backends for r in results(b, [case])) == []


@pytest.mark.parametrize("op", OPERATORS)
def test_fp16_accepts_half_precision_and_better(op):
    backends = [
        handle(name, in_process=True) for name in ("honest:HalfPrecision", "honest:Flushing", "CpuAcc")
    ]
    chosen = [case for case in about_values(op) if case.dtype == "float32"]
    assert not_passed(r for case in chosen for b in backends for r in results(b, [case], "fp16")) == []

"""Correct backends that work differently from ours pass."""

import honest
import numpy as np
import pytest
from running import cases_of, handle, not_passed, results

from harness.backends.cpu_ref import CpuRef
from harness.cases.quantization import Scheme
from harness.model import Quantization
from harness.ops import OPERATORS, all_cases
from harness.ops.elementwise.subject import Subject


def about_values(op):
    """Shapes make no difference to these backends, which all broadcast through numpy."""
    sums = op in ("MEAN", "BATCH_NORM")  # but the length of a sum does
    if not any(entry.owner is not CpuRef for entry in honest.Textbook.kernel_entries(op)):
        return all_cases([op], "quick")  # its family's tests have its other kinds of arithmetic
    return [case for case in cases_of(op) if sums or "shape" not in case.name]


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


@pytest.mark.parametrize("op", ["EXP", "LOG", "RSQRT", "GELU", "TANH", "LOGISTIC"])
def test_tflites_int16_tables_are_within_their_bounds_at_any_scales(op):
    """Users choose their own scales, so the bounds must hold beyond those of the suites."""
    definition, backend = OPERATORS[op].definition, handle("CpuRef")
    codes = np.arange(0 if definition.positive else -32768, 32768).astype(np.int16)
    subject, fixed = Subject(definition, "qint16", {}), definition.fixed_output.get("qint16")
    drawn = 10 ** np.random.default_rng(0).uniform(-6, -2.5, (60, 2))
    for source, output in [(3.5e-6, 7.2e-4), (1.5e-3, 2.9e-5), *drawn]:
        scheme = Scheme((Quantization.per_tensor(source),), fixed or Quantization.per_tensor(output))
        case = subject.case(f"{source}-{output}", lambda _, p, s=scheme: subject.trial([(codes,)], p, s))
        assert not_passed(results(backend, [case])) == []

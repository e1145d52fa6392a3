"""Correct backends pass beyond what the catalogue's variants show: in every operator, and at any scales."""

import numpy as np
import pytest
from running import cases_of, handle, not_passed, results
from sampling import a_tenth

from harness.cases.ops import Subject
from harness.cases.quantization import Scheme
from harness.model import Quantization
from harness.ops import OPERATORS
from harness.reference.shared.definition import DEFINITIONS


@pytest.mark.parametrize("op", OPERATORS)
def test_the_looser_profiles_accept_better_arithmetic_and_what_hardware_does_to_every_operator(op):
    everywhere = "mutation.variants.everywhere"
    by_profile = {
        "standard": ("CpuAcc", f"{everywhere}:FlushesEverywhere"),
        "fp16": ("CpuAcc", f"{everywhere}:FlushesEverywhere", f"{everywhere}:StoresHalves"),
        "bf16": (f"{everywhere}:StoresBfloat16",),
    }
    # A bound of `standard` can be the narrower one, as for RSQRT, so `strict` does not settle it.
    chosen = {case.name: case for case in a_tenth(op)}
    chosen |= {case.name: case for case in cases_of(op) if case.name == f"{op}-float32-values"}
    for profile, names in by_profile.items():
        backends = [handle(name, in_process=True) for name in names]
        tried = [case for case in chosen.values() if profile == "standard" or case.dtype == "float32"]
        found = [r for case in tried for b in backends for r in results(b, [case], profile)]
        assert not_passed(r for r in found if r.verdict != "left_out") == []
        assert sum(r.verdict == "left_out" for r in found) <= max(len(found) // 4, 1)


@pytest.mark.parametrize("op", ["EXP", "LOG", "RSQRT", "GELU", "TANH", "LOGISTIC"])
def test_tflites_int16_tables_are_within_their_bounds_at_any_scales(op):
    """Users choose their own scales, so the bounds must hold beyond those of the suites."""
    definition, backend = DEFINITIONS[op], handle("CpuRef")
    codes = np.arange(0 if definition.positive else -32768, 32768).astype(np.int16)
    np.random.default_rng(0).shuffle(codes)  # in order, an output shifted by one element would pass too
    subject, fixed = Subject(definition.op, "qint16", {}), definition.op.fixed_output.get("qint16")
    drawn = 10 ** np.random.default_rng(0).uniform(-6, -2.5, (60, 2))
    for source, output in [(3.5e-6, 7.2e-4), (1.5e-3, 2.9e-5), *drawn]:
        scheme = Scheme((Quantization.per_tensor(source),), fixed or Quantization.per_tensor(output))
        sample = subject.drawn_together(subject.sample([codes.shape], scheme=scheme), lambda *_: [(codes,)])
        case = subject.case(f"{source}-{output}", sample)
        assert not_passed(results(backend, [case])) == []

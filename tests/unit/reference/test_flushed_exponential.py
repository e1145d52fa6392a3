"""An exponential on hardware that flushes its intermediate product is honest; a worse one is still caught."""

import math

import numpy as np
import pytest
from running import cases

from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD, STRICT


def flushing_exp(x, flushes_below, to_integer):
    """s + (s * t) * p(t), with no error but the flush."""
    n = to_integer(x / math.log(2))
    s, t = 2.0**n, x - n * math.log(2)
    return np.where(np.abs(s * t) < flushes_below, s, np.exp(x))


def passes(op, dtype, profile, times_tiny=1, to_integer=np.rint):
    (case,) = cases(f"{op}-{dtype}-values")
    run = case.build(profile).runs[0]
    e = flushing_exp(run.inputs[0].astype(float), times_tiny * float(np.finfo(dtype).tiny), to_integer)
    return compare((e if op == "EXP" else e / (1 + e)).astype(dtype), run.expected[0]).ok


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("op", ["EXP", "LOGISTIC"])
def test_only_a_subnormal_product_may_flush_and_not_under_strict(op, dtype):
    assert passes(op, dtype, STANDARD)
    assert passes(op, dtype, STANDARD, to_integer=np.floor)
    assert not passes(op, dtype, STANDARD, times_tiny=4)
    assert not passes(op, dtype, STRICT)

"""Our quantized comparisons and functions of two inputs give LiteRT's bits wherever those are right."""

import numpy as np
import pytest
from models import run_one

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD
from harness.cases import integers, seeded
from harness.cases.build import build
from harness.cases.ops import Subject
from harness.cases.quantization import Scheme
from harness.model import Quantization
from harness.ops import OPERATORS

ORDERS = ("LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
EQUALITIES = ("EQUAL", "NOT_EQUAL")


@pytest.mark.parametrize("op", ["SQUARED_DIFFERENCE", "PRELU"])
def test_at_any_scales_its_results_are_ours_and_within_the_bound(litert, op):
    """Users choose their own scales, so this must hold beyond those of the suites."""
    rng, reference = seeded(op), harness.get_backend("CpuRef")
    subject = Subject(OPERATORS[op], "qint8", {})
    feed = tuple(x.astype(np.int8) for x in integers.pool(rng, subject.dtype, 2))
    for _ in range(12):
        a, b = 10 ** rng.uniform(-2.5, -0.5, 2)
        y = max(a, b) ** 2 * 10 ** rng.uniform(-2, 2)
        pairs = [(scale, rng.randint(-128, 128)) for scale in (a, b, y)]
        theirs, ours = (run_one(backend, op, *feed, quantization=pairs) for backend in (litert, reference))
        *inputs, output = (Quantization.per_tensor(*pair) for pair in pairs)
        sample = subject.sample([x.shape for x in feed], scheme=Scheme(tuple(inputs), output))
        (run,) = build(subject.drawn_together(sample, lambda *_: [feed]), rng, STANDARD).runs
        np.testing.assert_array_equal(theirs, ours)
        assert compare(theirs, run.expected[0]).ok, pairs

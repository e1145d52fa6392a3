"""The expectation for a graph covers every honest result."""

import numpy as np
import pytest
from models import tensor

from harness.accuracy.compare import compare
from harness.accuracy.expected import Interval
from harness.accuracy.profiles import STANDARD
from harness.model import Graph
from harness.ops.builder import operation
from harness.reference.propagation import expect_between, expect_graph


def test_a_uint64_that_reaches_an_output_as_it_is_keeps_its_highest_bit():
    x = np.uint64([2**63 + 5, 2**64 - 1, 3])
    (expected,) = expect_graph(Graph((tensor("x", x.shape, x.dtype),), (), (0,), (0,)), [x], STANDARD)
    assert expected.interval.value.tolist() == x.tolist()
    assert (compare(x, expected).wrong, compare(x - np.uint64(1), expected).wrong) == (0, 3)


@pytest.mark.parametrize(("op", "options"), [("LEAKY_RELU", {}), ("SELU", {"gamma": 1})])
def test_an_interval_around_the_kink_of_a_negative_alpha_reaches_zero(op, options):
    x, around_zero = tensor("x", (1,)), Interval(*np.array([[0.25], [-1], [1]]))
    (expected,) = expect_between(operation(op, [x], [x], {"alpha": -0.5, **options}), [around_zero], STANDARD)
    np.testing.assert_allclose([expected.interval.low[0], expected.interval.high[0]], [0, 1], atol=1e-5)

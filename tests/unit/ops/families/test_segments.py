"""The bounds and open results of the segment operators, UNIQUE, BUCKETIZE and FAKE_QUANT."""

import numpy as np
import pytest
from models import f32
from single_nodes import described, raw_model

import harness
from harness.accuracy.compare import compare
from harness.accuracy.expected import Interval
from harness.accuracy.profiles import FP16, STANDARD, STRICT
from harness.model import Graph, Node, read_model, write_model
from harness.ops import OPERATORS
from harness.reference.propagation import expect_between
from harness.reference.registry import expect_node

i32 = np.int32


def node_of(op, inputs, y, **options):
    graph = read_model(raw_model(op, inputs, y, **options))
    return OPERATORS[op].read(graph, graph.nodes[0])


def accepted(op, inputs, answers, profile=STANDARD, **options):
    (expected,) = expect_node(node_of(op, inputs, answers[0], **options), inputs, profile)
    return [compare(y, expected).ok for y in answers]


@pytest.mark.parametrize("name", ["CpuRef", "CpuAcc"])
def test_unique_keeps_the_first_zero_and_every_nan(name):
    x, y, places = f32(3, -0.0, np.nan, 3, 0, np.nan), f32(3, -0.0, np.nan, np.nan), i32([0, 1, 2, 0, 1, 3])
    graph = Graph(tuple(map(described, (x, y, places))), (Node("UNIQUE", (0,), (1, 2)),), (0,), (1, 2))
    got = harness.get_backend(name).load(write_model(graph)).run([x])
    assert [each.tobytes() for each in got] == [y.tobytes(), places.tobytes()]
    expected = expect_node(OPERATORS["UNIQUE"].read(graph, graph.nodes[0]), [x], STRICT)
    assert all(compare(*pair).ok for pair in zip(got, expected, strict=True))


def test_only_a_segment_of_infinities_may_be_infinite_and_only_a_half_may_stop_at_65504():
    inputs, lowest = [f32(-np.inf), i32([0]), i32([2])], np.finfo(np.float32).min
    answers = [f32(lowest, lowest), f32(-np.inf, lowest), f32(lowest, -np.inf), f32(-65504, -65504)]
    assert accepted("UNSORTED_SEGMENT_MAX", inputs, answers, STRICT) == [True, False, False, False]
    assert accepted("UNSORTED_SEGMENT_MAX", inputs, answers) == [True, True, False, False]
    assert accepted("UNSORTED_SEGMENT_MAX", inputs, answers, FP16) == [True] * 4


def test_a_repeated_index_may_get_any_of_its_values():
    inputs = [i32([0, 0, 1]), i32([2]), f32(1, 2, 5), f32(0)]
    answers = [f32(2, 5), f32(1, 5), f32(3, 5), f32(2, 2)]
    assert accepted("SPARSE_TO_DENSE", inputs, answers) == [True, True, False, False]


def test_a_mean_refuses_entries_out_of_order_and_a_sum_takes_them():
    inputs = [i32([0, 0]), i32([[1, 0], [0, 0]]), i32([2, 1]), f32(1, 2), f32([3])]
    total, mean = (
        harness.get_backend("CpuRef").load(
            raw_model("EMBEDDING_LOOKUP_SPARSE", inputs, f32([0], [0]), combiner=name)
        )
        for name in ("SUM", "MEAN")
    )
    assert total.run(inputs)[0].tolist() == [[6], [3]]
    with pytest.raises(harness.InvalidInput, match="sorted by row for the combiner MEAN"):
        mean.run(inputs)


def test_a_tie_may_take_either_level_but_nothing_between():
    answers = [f32(1, 1), f32(2, 1), f32(1.5, 1), f32(1, 2)]
    assert accepted("FAKE_QUANT", [f32(1.5, 1.49)], answers, min=0, max=3, num_bits=2) == [
        True,
        True,
        False,
        False,
    ]


def test_a_symmetric_range_may_lean_either_way():
    answers = [f32(-4, 2), f32(-2, 4), f32(-3, 3)]
    assert accepted("FAKE_QUANT", [f32(-9, 9)], answers, min=-3, max=3, num_bits=2) == [True, True, False]


def test_an_integer_that_float32_lacks_may_be_in_either_bucket():
    inputs, answers = [i32([2**24 + 3, 2**24 + 2])], [i32([1, 0]), i32([0, 0]), i32([1, 1])]
    assert accepted("BUCKETIZE", inputs, answers, STRICT, boundaries=(2.0**24 + 4,)) == [True, False, False]
    assert accepted("BUCKETIZE", inputs, answers, boundaries=(2.0**24 + 4,)) == [True, True, False]


@pytest.mark.parametrize("combiner", ["SUM", "MEAN", "SQRTN"])
def test_a_sparse_lookup_covers_uncertain_weights_and_rows(combiner):
    entries, rng = [i32([0, 1, 1]), i32([[0, 0], [0, 1], [1, 0]]), i32([2, 2])], np.random.default_rng(0)
    floats = f32(1, 2, -3), f32([1, -2], [4, 3])
    node = node_of("EMBEDDING_LOOKUP_SPARSE", [*entries, *floats], floats[1], combiner=combiner)
    operands = [*map(Interval.exactly, entries), *(Interval.around(x, 0.01) for x in floats)]
    (expected,) = expect_between(node, operands, STANDARD)
    for _ in range(50):
        moved = [x + rng.choice([-0.01, 0.01], x.shape) for x in floats]
        assert compare(expect_node(node, [*entries, *moved], STANDARD)[0].interval.value, expected).ok
    assert not compare(expected.interval.value * 1.05, expected).ok

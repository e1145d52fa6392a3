"""The expectation for a graph covers every honest result."""

from contextlib import suppress
from itertools import islice

import numpy as np
import pytest
from models import tensor

from harness.accuracy.compare import compare
from harness.accuracy.expected import Interval
from harness.accuracy.profiles import STANDARD
from harness.cases.build import GrowingModel
from harness.cases.drawing import draw_inputs
from harness.cases.ops import SAMPLERS
from harness.cases.rng import seeded
from harness.errors import Unsupported
from harness.model import Graph, Node, Quantization, Tensor
from harness.ops.builder import operation
from harness.reference.propagation import accepts_intervals, expect_between, expect_graph, stored
from harness.reference.registry import REFERENCES, expect_node
from harness.reference.sessions import expect_runs

WITH_A_RULE = [
    (op, type_name)
    for op, own in REFERENCES.items()
    for type_name in ("float32", "qint8")
    if op not in ("READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE")  # none has a result alone
    and type_name in SAMPLERS[op].types
    and (own.monotonic or own.monotonic_on or own.between)
]


@pytest.mark.parametrize(("sixth", "is_right"), [(1 / 6, True), (0.166666, False)])
def test_a_spelled_out_hard_swish_may_run_as_one_kernel(sixth, is_right):
    x = np.linspace(-4, 4, 999, dtype=np.float32)
    constants = [tensor(str(value), (), data=np.array(value, np.float32)) for value in (3, 1 / 6)]
    tensors = (*(tensor(name, x.shape) for name in ("x", "sum", "gate", "y")), *constants)
    add = Node("ADD", (0, 4), (1,), {"fused_activation_function": "RELU6"})
    graph = Graph(tensors, (add, Node("MUL", (1, 5), (2,)), Node("MUL", (0, 2), (3,))), (0,), (3,))
    (expected,) = expect_graph(graph, [x], STANDARD)
    fused = x * np.clip(x * np.float32(sixth) + np.float32(0.5), 0, 1)
    assert (compare(fused, expected).wrong == 0) == is_right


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


def test_an_int32_sum_of_uncertain_codes_moves_by_whole_products():
    x, w = (Tensor(name, np.dtype(np.int8), (1, 1), Quantization.per_tensor(0.125, 0)) for name in "xw")
    node = operation("BATCH_MATMUL", [x, w], [tensor("y", (1, 1), np.int32)], {})
    operands = Interval(*np.array([5, 4, 6]).reshape(3, 1, 1)), Interval.exactly(np.int8([[100]]))
    (expected,) = expect_between(node, operands, STANDARD)
    assert [compare(np.int32([[y]]), expected).wrong for y in (390, 400, 600, 610)] == [1, 0, 0, 1]


def test_a_variable_gives_back_the_interval_that_was_assigned_to_it():
    handle, x = Tensor("v", np.dtype(np.int32), (), resource=True), np.float32([1.5, -7])
    tensors = (tensor("x", (2,)), tensor("t", (2,)), handle, tensor("y", (2,)))
    nodes = (Node("EXP", (0,), (1,)), Node("VAR_HANDLE", (), (2,), {"shared_name": "v"}))
    nodes += (Node("ASSIGN_VARIABLE", (2, 1), ()), Node("READ_VARIABLE", (2,), (3,)))
    ((assigned, read),) = expect_runs(Graph(tensors, nodes, (0,), (1, 3)), [[x]], STANDARD)
    assert (assigned.interval.low < assigned.interval.high).all()
    assert np.array_equal(read.interval.low, assigned.interval.low)
    assert np.array_equal(read.interval.high, assigned.interval.high)


def drawn_node(op, type_name, rng):
    """Returns a random node of the operator, and the values of its inputs."""
    sample = SAMPLERS[op].draw(rng, type=type_name)
    inputs = draw_inputs(sample, rng, STANDARD)
    model = GrowingModel(dict(sample.tensors), inputs, sample.subgraphs)
    for name in sample.inputs:
        model.add_input(name)
    for spec in sample.nodes:
        model.expect(spec, model.operation(spec))
    node = model.operation_of(sample.node)
    return node, [model.held(x.name)[0].value for x in node.inputs]


def widened(x, source, size, rng):
    """Real numbers and truth values become uncertain, by up to `size` times 1 or 40 codes. Indices do not."""
    below, above = size * rng.rand(2, *x.shape)
    if x.dtype == bool:
        return Interval(x, np.asarray(x & (below < 0.2)), np.asarray(x | (above > 0.2)))
    if x.dtype.kind == "f":
        return Interval.around(x.astype(np.float64), (below, above))
    if source.quantization and source.data is None:
        limits, x = np.iinfo(x.dtype), x.astype(np.int64)
        ends = x - np.int64(40 * below), x + np.int64(40 * above)
        return Interval(x, *(np.asarray(end.clip(limits.min, limits.max)) for end in ends))
    return Interval.exactly(x)


def accepted_intervals(node, values, rng):
    """Yields ever narrower intervals around some of the values, with their size and their expectation."""
    for size in (1, 0.1, 1e-2, 1e-4)[rng.randint(3) :]:
        uncertain = rng.rand(len(values)) < 0.7
        operands = [
            widened(x, source, size, rng) if chosen else Interval.exactly(x)
            for x, source, chosen in zip(values, node.inputs, uncertain, strict=True)
        ]
        if any(each.low is not each.high for each in operands) and accepts_intervals(node, operands):
            with suppress(Unsupported):  # IF declines a condition that may go either way
                yield size, operands, expect_between(node, operands, STANDARD)


def point_in(interval, rng):
    """Picks one end for all elements, an end for each, or a place in between for each."""
    low, high, shape = interval.low, interval.high, interval.value.shape
    if low is high:
        return interval.value
    share = (rng.randint(2), rng.randint(2, size=shape), rng.rand(*shape))[rng.randint(3)]
    point = np.clip(low * (1.0 - share) + high * share, low, high)
    return np.asarray(point if low.dtype.kind == "f" else np.rint(point), low.dtype)


@pytest.mark.parametrize(("op", "type_name"), WITH_A_RULE)
@np.errstate(all="ignore")
def test_the_expectation_for_intervals_covers_that_of_every_point_in_them(op, type_name):
    rng, checked = seeded(f"{op}-{type_name}"), 0
    for _ in range(8):
        node, values = drawn_node(op, type_name, rng)
        for size, operands, whole in islice(accepted_intervals(node, values, rng), 1):
            checked += 1
            slack = 1e-4 * size  # a bound of some ULPs changes with the inputs, and need not peak at a corner
            for _ in range(6):
                at_point = expect_node(node, [point_in(each, rng) for each in operands], STANDARD)
                for inner, outer in zip(map(stored, at_point), map(stored, whole), strict=True):
                    assert not np.any(inner.low + slack < outer.low), node
                    assert not np.any(inner.high - slack > outer.high), node
    assert checked

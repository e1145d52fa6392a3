"""The operators that work along axes: known values, edges of the kernels, and bad nodes."""

from dataclasses import replace

import numpy as np
import pytest
from models import f32, tensor
from reduction_models import along

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD, STRICT
from harness.errors import InvalidModel
from harness.model import Graph, Node, read_model, write_model
from harness.ops import OPERATORS
from harness.reference.registry import expect_node

NAN, INF, ONE = np.nan, np.inf, (1, 0)
INT32 = {"output_type": "INT32"}
GRID = np.int32([[1, -2, 3], [4, 5, -16]])


def expectations(model, x, profile):
    graph = read_model(model)
    operator = OPERATORS[graph.nodes[0].op]
    node = operator.read(graph, graph.nodes[0])
    second = node.inputs[1].data
    return expect_node(node, [x, np.int32([]) if second is None else second], profile)


KNOWN = [  # the operator, x, its second input, other arguments of `along`, and the outputs
    ("MEAN", GRID, [1], {}, [[0, -2]]),
    ("MEAN", f32([1, 2], [4, 9]), [0, -2], {"keep_dims": True}, [[[2.5, 5.5]]]),
    ("MEAN", np.int32([2**31 - 1] * 3), [0], {}, [2**31 - 1]),
    ("MEAN", np.zeros((0, 1), np.float32), [0], {}, [[NAN]]),
    ("MEAN", np.zeros((0, 1), np.int32), [0], {}, [[0]]),
    ("MEAN", np.int8([13, 23, 36]), [0], {"source": (0.5, 4), "target": (0.25, -7)}, [33]),
    ("MEAN", np.full(300_000, -30000, np.int16), [0], {"source": ONE, "target": ONE}, [-30000]),
    ("SUM", GRID, [], {}, [GRID]),
    ("SUM", np.array(3, np.float32), [0], {}, [3]),
    ("SUM", np.int64([2**62, 2**62, 1]), [0], {}, [1 - 2**63]),
    ("REDUCE_PROD", GRID, [0], {}, [[4, -10, -48]]),
    ("REDUCE_PROD", np.int8([7, -3, 11]), [0], {"source": (0.5, 1), "target": (0.25, 9)}, [-111]),
    (
        "REDUCE_PROD",
        np.int16([2**14] * 3 + [1] * 5),
        [0],
        {"source": (2**-4, 0), "target": (0.125, 0)},
        [8192],
    ),
    ("REDUCE_PROD", np.int16([2**14] * 99 + [0]), [0], {"source": ONE, "target": ONE}, [0]),
    ("REDUCE_PROD", np.int8([[1], [0]]), [1], {"source": ONE, "target": (2**-40, 0)}, [[127, 0]]),
    ("REDUCE_MAX", f32(7, NAN, 4, 9, 2), [0], {}, [NAN]),
    ("REDUCE_MIN", f32(), [0], {}, [INF]),
    ("REDUCE_ALL", GRID > -3, [1], {}, [[True, False]]),
    ("REDUCE_ANY", GRID > 3, [0], {}, [[True, True, False]]),
    ("CUMSUM", GRID, 0, {}, [[[1, -2, 3], [5, 3, -13]]]),
    ("CUMSUM", GRID, -1, {"exclusive": True, "reverse": True}, [[[1, 3, 0], [-11, -16, 0]]]),
    ("ARG_MAX", f32([NAN, 3, 3], [NAN, -INF, NAN], [-0.0, 0, -1], [NAN] * 3), 1, INT32, [[1, 1, 0, 0]]),
    ("ARG_MIN", GRID, [0], {"output_type": "INT64"}, [[0, 0, 1]]),
    ("TOPK_V2", np.int8([-128, 5, 127, 5]), 4, {}, [[127, 5, 5, -128], [2, 1, 3, 0]]),
    ("TOPK_V2", f32(NAN, -INF, -0.0, 0), 3, {}, [[0, 0, -INF], [2, 3, 1]]),
    ("TOPK_V2", f32([5], [6]), 1, {}, [[[5], [6]], [[0], [0]]]),
]


@pytest.mark.parametrize(("op", "x", "second", "arguments", "right"), KNOWN)
def test_known_values_from_the_backends_and_the_expectation(backend, op, x, second, arguments, right):
    model = along(op, x, second, **arguments)
    outputs = backend.load(model).run([x])
    for got, wanted, expected in zip(outputs, right, expectations(model, x, STRICT), strict=True):
        np.testing.assert_array_equal(got, np.array(wanted, expected.dtype), strict=True)
        assert compare(got, expected).ok


@pytest.mark.parametrize(
    ("op", "x", "options", "first", "second", "wrong"),
    [
        ("REDUCE_MAX", f32(7, NAN, 4, 9, 2), {}, NAN, 9, 7),
        ("REDUCE_MIN", f32(), {}, INF, np.finfo(np.float32).max, 0),
        ("ARG_MAX", f32(7, NAN, 4, 9, 2), INT32, 3, 1, 0),
        ("ARG_MAX", f32(0, 1e-40, -1), INT32, 1, 0, 2),
        ("SUM", np.int32([2**31 - 1, 1]), {}, -(2**31), 2**31 - 1, 0),
    ],
)
def test_only_standard_takes_the_second_answer_to_an_open_result(op, x, options, first, second, wrong):
    for profile, verdicts in ((STRICT, [True, False, False]), (STANDARD, [True, True, False])):
        (expected,) = expectations(along(op, x, [0], **options), x, profile)
        assert [compare(np.array(y, expected.dtype), expected).ok for y in (first, second, wrong)] == verdicts


def test_top_k_at_every_small_length_and_k(backend):
    rng = np.random.RandomState(0)
    for length in range(1, 12):
        x = rng.randint(-3, 4, (3, length)).astype(np.int8)
        order = [sorted(range(length), key=lambda i, row=row: (-row[i], i)) for row in x.tolist()]
        for k in range(length + 1):
            assert backend.load(along("TOPK_V2", x, k)).run([x])[1].tolist() == [row[:k] for row in order]


@pytest.mark.parametrize("op", ["MEAN", "REDUCE_PROD", "REDUCE_MAX", "CUMSUM", "ARG_MAX", "TOPK_V2"])
def test_a_long_axis_of_an_empty_tensor(backend, op):
    x = np.zeros((0, 1, 2**27), np.float32)
    assert backend.load(along(op, x, 2, **INT32 if op == "ARG_MAX" else {})).run([x])[0].size == 0


@pytest.mark.parametrize("op", ["SUM", "CUMSUM", "ARG_MIN"])
def test_threads_change_nothing(op):
    x = np.random.RandomState(0).rand(7, 251, 263).astype(np.float32)
    model = along(op, x, 1, **INT32 if op == "ARG_MIN" else {})
    one, three = (harness.get_backend("CpuAcc", threads=count).load(model).run([x]) for count in (1, 3))
    np.testing.assert_array_equal(one, three)


def numbers(*values, dtype="int32"):
    return tensor("second", (len(values),), dtype, data=np.array(values, dtype))


X, Y, INDICES = tensor("x", (2, 3)), tensor("y", (2,)), tensor("indices", (2,), "int32")
QX, QY = tensor("x", (2, 3), "int8", ONE), tensor("y", (2,), "int8", (2, 0))


def model_of(op, inputs, outputs, options):
    every, count = tuple(range(len(inputs) + len(outputs))), len(inputs)
    fed = tuple(i for i, each in enumerate(inputs) if each.data is None)
    node = Node(op, every[:count], every[count:], options)
    return write_model(Graph((*inputs, *outputs), (node,), fed, every[count:]))


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "options", "words"),
    [
        ("SUM", [X], [Y], {}, "needs 2 inputs"),
        ("SUM", [X, numbers(2)], [Y], {}, "axis 2 is not in a tensor of rank 2"),
        ("SUM", [X, numbers(1, dtype="float32")], [Y], {}, "must be int32 or int64"),
        ("SUM", [X, numbers(1)], [INDICES], {}, "one dtype"),
        ("MEAN", [replace(QX, quantization=None), numbers(1)], [QY], {}, "not defined for int8"),
        ("MEAN", [QX, numbers(1)], [tensor("y", (2,), "int8", (0, 0))], {}, "scale"),
        ("REDUCE_MAX", [QX, numbers(1)], [QY], {}, "same scale"),
        ("REDUCE_ANY", [X, numbers(1)], [Y], {}, "only for bool"),
        ("CUMSUM", [X, numbers(0, 1)], [X], {}, "must be one number"),
        ("CUMSUM", [X, numbers()], [X], {}, "must be one number"),
        ("ARG_MAX", [X, numbers(1)], [INDICES], {}, "must be INT32 or INT64"),
        ("ARG_MAX", [X, numbers(1)], [INDICES], {"output_type": "INT64"}, "is int32"),
        ("ARG_MAX", [tensor("x", (2, 0)), numbers(1)], [INDICES], INT32, "no element to choose"),
        ("TOPK_V2", [X, numbers(1)], [Y], {}, "2 outputs"),
        ("TOPK_V2", [X, numbers(1)], [Y, Y], {}, "must be int32 or int16"),
        ("TOPK_V2", [X, numbers(4)], [Y, INDICES], {}, "k is 4"),
        ("TOPK_V2", [tensor("x", ()), numbers(1)], [Y, INDICES], {}, "scalar"),
        ("TOPK_V2", [tensor("x", (40000,)), numbers(2)], [Y, tensor("i", (2,), "int16")], {}, "do not fit"),
    ],
)
def test_a_bad_node_is_refused_with_its_cause(op, inputs, outputs, options, words):
    with pytest.raises((InvalidModel, harness.Unsupported), match=words):
        harness.get_backend("CpuRef").load(model_of(op, inputs, outputs, options))


@pytest.mark.parametrize("value", [-3, 2**30])
@pytest.mark.parametrize(
    ("op", "outputs", "options"),
    [("MEAN", [Y], {}), ("CUMSUM", [X], {}), ("ARG_MIN", [INDICES], INT32), ("TOPK_V2", [Y, INDICES], {})],
)
def test_a_bad_axis_or_k_at_run_time_is_refused(backend, op, outputs, options, value):
    session = backend.load(model_of(op, [X, tensor("second", (), "int32")], outputs, options))
    with pytest.raises(harness.InvalidInput, match=str(value)):
        session.run([np.zeros((2, 3), np.float32), np.array(value, np.int32)])

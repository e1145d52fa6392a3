"""SVDF and the LSTMs."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from recurrent_models import lstm, svdf
from running import cases

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD, STRICT
from harness.backends.cpu_ref import CpuRef, recurrent_integer
from harness.backends.quantized import recurrent as fixed
from harness.model import Quantization, read_model
from harness.model.graph import OMITTED
from harness.ops import OPERATORS
from harness.reference.registry import expect_node
from harness.reference.shared.steps import FIXED_FUNCTION_ERROR

SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM"
REFUSALS = (harness.InvalidModel, harness.Unsupported, harness.InvalidInput)


@cache
def built(name, profile=STANDARD):
    (case,) = cases(name)
    return case.build(profile)


def passes(backend, built_case):
    session = backend.load_graph(built_case.graph)
    return all(
        compare(got, expected).ok
        for run in built_case.runs
        for got, expected in zip(session.run(list(run.inputs)), run.expected, strict=True)
    )


def expected(model, x, *state):
    graph = read_model(model)
    operator = OPERATORS[graph.nodes[0].op]
    node = operator.read(graph, graph.nodes[0])
    weights = [tensor.data for tensor in node.inputs if tensor.data is not None]
    return expect_node(node, [np.float32(x), *weights, *map(np.float32, state)], STRICT)[0].interval.value


@pytest.fixture(params=["CpuRef", "CpuAcc"])
def backend(request):
    return harness.get_backend(request.param)


def test_svdf_by_hand():
    # The features are 5 and 2. They push 1 and 3 out of the memory.
    model = svdf([[1, 2], [0, 1]], [[10, 1], [1000, 100]])
    assert expected(model, [[1, 2]], [[1, 7, 3, 4]]).item() == 70 + 5 + 4000 + 200


def test_an_lstm_step_by_hand():
    admit, forget, emit = (1 / (1 + math.exp(-z)) for z in (0.75, 1.75, -0.25))
    cell = min(forget * 2 + admit * math.tanh(1.25), 2.125)
    model = lstm([0, 1, 0.5, -1], fused_activation_function="TANH", cell_clip=2.125)
    assert expected(model, [[0.5]], [[0.25]], [[2]]).item() == pytest.approx(
        emit * math.tanh(cell), rel=1e-12
    )


def test_the_state_belongs_to_the_session_and_a_reset_clears_it(backend):
    first, second = (backend.load(svdf([[1]], [[100, 10, 1]])) for _ in range(2))

    def run(session, x):
        return session.run([np.float32([[x]])])[0].item()

    assert [run(first, 1), run(first, 2), run(second, 7), run(first, 3), run(first, 4)] == [
        1,
        12,
        7,
        123,
        234,
    ]
    first.reset()
    assert run(first, 5) == 5


@pytest.mark.parametrize("bits", range(9, 16))
def test_the_fixed_point_functions_keep_within_their_allowance(bits):
    codes = np.arange(-32768, 32768)
    assert abs(fixed.tanh_table(bits) / 32768 - np.tanh(codes / 2**bits)).max() < FIXED_FUNCTION_ERROR
    assert abs(fixed.logistic_table() / 32768 - 1 / (1 + np.exp(-codes / 4096))).max() < FIXED_FUNCTION_ERROR


def test_integer_svdf_may_apply_its_relu_outside_strict():
    class Applied(CpuRef):
        pass

    Applied.kernel("SVDF", "qint8")(
        lambda node, *x: np.maximum(recurrent_integer.svdf(node, *x), np.int8(node.output.zero_point))
    )
    verdicts = [passes(Applied(), built("SVDF-qint8-zero_point_inside", each)) for each in (STANDARD, STRICT)]
    assert verdicts == [True, False]


def edited(name, at=None, options=None, node=None, **fields):
    """A case's graph, with these fields in the tensor at an input's position."""
    graph = built(name).graph
    tensors, first = list(graph.tensors), graph.nodes[0]
    if at is not None:
        tensors[first.inputs[at]] = replace(tensors[first.inputs[at]], **fields)
    first = replace(first, options={**first.options, **(options or {})}, **(node(first) if node else {}))
    return replace(graph, tensors=tuple(tensors), nodes=(first,))


def with_input(at, index):
    return lambda node: {"inputs": (*node.inputs[:at], index, *node.inputs[at + 1 :])}


@pytest.mark.parametrize(
    ("name", "edit", "words"),
    [
        ("SVDF-float32-values", {"at": 4, "variable": False}, "must be a variable"),
        ("LSTM-qint8-values", {"at": 19, "variable": False}, "must be a variable"),
        ("SVDF-float32-values", {"options": {"rank": 0}}, "must be positive"),
        ("SVDF-float32-values", {"options": {"rank": 2**30}}, "does not divide"),
        (
            "SVDF-qint8-values",
            {"at": 4, "dtype": np.dtype(np.int8)},
            "'time_weights' is qint16; here it must be qint8",
        ),
        ("SVDF-qint8-values", {"at": 1, "quantization": Quantization((1, 2), (0, 0))}, "per channel"),
        ("LSTM-float32-values", {"options": {"cell_clip": -1}}, "cell_clip is -1"),
        ("LSTM-float32-values", {"options": {"fused_activation_function": "SIGN_BIT"}}, "SIGN_BIT"),
        ("LSTM-float32-values", {"node": with_input(12, OMITTED)}, "biases are not for the same gates"),
        ("LSTM-float32-peephole", {"node": with_input(10, OMITTED)}, "only some of its gates"),
        ("LSTM-float32-projection_biased", {"node": with_input(16, OMITTED)}, "no projection weights"),
        ("LSTM-float32-values", {"node": lambda n: with_input(18, n.inputs[19])(n)}, "are one tensor"),
        ("LSTM-qint8-values", {"options": {"fused_activation_function": "RELU"}}, "only TANH"),
        ("LSTM-qint8-values", {"at": 19, "quantization": Quantization.per_tensor(3e-4)}, "2\\^-15 to"),
        ("LSTM-qint8-values", {"node": lambda _: {"intermediates": ()}}, "needs 5 intermediates"),
        ("LSTM-qint8-values", {"node": lambda _: {"intermediates": (0,) * 12}}, "8-bit gates"),
        ("LSTM-float32-basic", {"options": {"cell_clip": 1}}, "does not clip"),
    ],
)
def test_a_bad_node_is_refused_with_its_cause(name, edit, words):
    with pytest.raises(REFUSALS, match=words):
        harness.get_backend("CpuRef").load_graph(edited(name, **edit))


@pytest.mark.parametrize(
    "name",
    [
        "SVDF-float32-values",
        "SVDF-qint8-values",
        "LSTM-float32-fed_weights",
        "LSTM-qint8-strong_feedback-peephole-layer_norm",
        "LSTM-quint8-basic-fed_state",
        f"{SEQUENCE}-float32-diagonal",
    ],
)
def test_no_operand_of_a_wrong_shape_or_type_reaches_a_kernel(name):
    """The checks come before any backend, so CpuRef stands for the compiled ones."""
    built_case, reference = built(name), harness.get_backend("CpuRef")
    for at, index in enumerate(built_case.graph.nodes[0].inputs):
        if index == OMITTED:
            continue
        shape = built_case.graph.tensors[index].shape
        wrong = [{"shape": each} for each in ((), (*shape[:-1], shape[-1] + 1), (0,) * len(shape))]
        for fields in (*wrong, {"dtype": np.dtype(np.int64)}):
            graph = edited(name, at, **fields)
            feed = [np.zeros(graph.tensors[i].shape, graph.tensors[i].dtype) for i in graph.inputs]
            if graph.tensors[index].data is not None:
                blank = np.zeros(graph.tensors[index].shape, graph.tensors[index].dtype)
                graph = edited(name, at, data=blank, **fields)
            with pytest.raises(REFUSALS):
                reference.load_graph(graph).run(feed)


def test_a_batch_that_the_state_does_not_hold_is_refused(backend):
    session = backend.load_graph(built(f"{SEQUENCE}-qint8-values").graph)
    with pytest.raises(harness.InvalidInput, match="'output_state' has the shape"):
        session.run([np.zeros((4, 2, 7), np.int8)])


@pytest.mark.parametrize("name", ["SVDF-qint8-fed_weights", "LSTM-qint8-projection_biased"])
@pytest.mark.parametrize("scale", [1e-38, 1e38])
def test_our_backends_agree_on_extreme_scales(name, scale):
    graph, feed = (
        edited(name, 0, quantization=Quantization.per_tensor(scale)),
        list(built(name).runs[0].inputs),
    )
    np.testing.assert_array_equal(
        *(harness.get_backend(b).load_graph(graph).run(feed) for b in ("CpuRef", "CpuAcc"))
    )

"""The operators that TFLite lacks: their files, their two forms, and what they refuse."""

from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from flatbuffers import flexbuffers
from hypothesis import given, settings
from hypothesis import strategies as st
from models import f32, model_of, run_all, tensor
from running import cases, cases_of, handle, not_passed, results

import harness
from harness.accuracy.profiles import FP16, STANDARD, STRICT
from harness.model import Graph, Node, read_model, write_model
from harness.ops import OPERATORS, operator_of
from harness.ops.builder import LOWERINGS, operation
from harness.reference.registry import expect_node
from harness.reference.shared.definition import DEFINITIONS

CUSTOM = list(LOWERINGS)
ALPHA, GAMMA = 1.67326319217681884765625, 1.05070102214813232421875
X, THREE = np.arange(24, dtype=np.float32).reshape(2, 3, 4), f32(1, 2, 3)


@pytest.fixture
def backend():
    return harness.get_backend("CpuRef")


def test_which_they_are():
    assert sorted(CUSTOM) == ["BATCH_NORM", "IDENTITY", "SELU", "SELU_GRAD", "SOFTSIGN", "TAN"]


@pytest.mark.parametrize("op", CUSTOM)
@pytest.mark.parametrize("type_name", ["float32", "float16"])
def test_each_has_both_forms(op, type_name):
    (custom,), (lowered,) = (cases(f"{op}-{type_name}-{form}-values") for form in ("custom", "lowered"))
    assert custom.op == lowered.op == op
    assert [node.op for node in custom.build(STRICT).graph.nodes] == [f"CUSTOM:{op}"]
    assert all(operator_of(node).attributes is None for node in lowered.build(STRICT).graph.nodes)


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ({}, {"alpha": ALPHA, "gamma": GAMMA}),
        ({"alpha": 0.1, "gamma": 3}, {"alpha": np.float32(0.1), "gamma": 3}),
    ],
)
def test_attributes_are_flexbuffers_and_survive_a_round_trip(given, stored):
    model = model_of("SELU", X, **given)
    packed = fb.Model.GetRootAs(model)
    assert packed.OperatorCodes(0).CustomCode() == b"SELU"
    assert packed.Subgraphs(0).Operators(0).CustomOptionsFormat() == fb.CustomOptionsFormat.FLEXBUFFERS
    assert flexbuffers.Loads(packed.Subgraphs(0).Operators(0).CustomOptionsAsNumpy().tobytes()) == stored
    graph = read_model(write_model(read_model(model)))
    assert OPERATORS["SELU"].read(graph, graph.nodes[0]).options == stored


def with_options(model, content):
    graph = read_model(model)
    return write_model(replace(graph, nodes=(replace(graph.nodes[0], custom_options=bytes(content)),)))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "the attribute alpha is missing; it must be a finite number"),
        (flexbuffers.Dumps({"alpha": 1.0}), "the attribute gamma is missing"),
        (flexbuffers.Dumps({"alpha": 1.0, "gama": 1.0}), "unknown attribute 'gama'; did you mean gamma"),
        (
            flexbuffers.Dumps({"alpha": "1", "gamma": 1.0}),
            "the attribute alpha must be a finite number, not '1'",
        ),
        (flexbuffers.Dumps({"alpha": [1.0], "gamma": 1.0}), "the attribute alpha must be .*a list or a map"),
        (flexbuffers.Dumps({"alpha": 1.0, "gamma": float("nan")}), "the attribute gamma must be .*, not nan"),
        (flexbuffers.Dumps([1.0, 2.0]), "its custom options are not a FlexBuffers map"),
        (b"\x01\x02", "its custom options are not a FlexBuffers map"),
    ],
)
def test_a_file_with_bad_attributes_is_refused(backend, content, words):
    with pytest.raises(harness.InvalidModel, match=rf"node 0 \(CUSTOM:SELU\): {words}"):
        backend.load(with_options(model_of("SELU", X), content))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_damaged_attributes_are_refused_or_read(data):
    model = model_of("BATCH_NORM", X, None, None, THREE, THREE)
    content = bytearray(read_model(model).nodes[0].custom_options)
    for _ in range(data.draw(st.integers(1, 4))):
        content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    try:
        assert harness.get_backend("CpuRef").load(with_options(model, content)).delegated_nodes == (0,)
    except harness.InvalidModel as error:
        assert "BATCH_NORM" in str(error)  # noqa: PT017 - either outcome is right


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"epsilon": -1e-5}, "the attribute epsilon must be a finite number from 0 up, not -1e-05"),
        ({"epsilom": 1e-5}, "unknown attribute 'epsilom'; did you mean epsilon"),
        ({"momentum": 1.5}, "the attribute momentum must be a finite number from 0 to 1"),
        ({"axis": 1.0}, "the attribute axis must be a whole number"),
        ({"training": "no"}, "the attribute training must be true or false"),
        (
            {"fused_activation_function": "GELU"},
            "the attribute fused_activation_function must be one of NONE, RELU",
        ),
    ],
)
def test_bad_attributes_are_refused_when_building_and_when_loading(backend, options, words):
    with pytest.raises(harness.UsageError, match=f"BATCH_NORM: {words}"):
        model_of("BATCH_NORM", X, None, None, THREE, THREE, **options)
    content = flexbuffers.Dumps({**OPERATORS["BATCH_NORM"].complete_options({}), **options})
    with pytest.raises(harness.InvalidModel, match=rf"BATCH_NORM\): {words}"):
        backend.load(with_options(model_of("BATCH_NORM", X, None, None, THREE, THREE), content))


@pytest.mark.parametrize(
    ("shapes", "inputs", "options", "words"),
    [
        (
            [(2, 3), (3,), (4,)],
            (0, -1, -1, 1, 2),
            {},
            r"variance must have the shape \[3\], one value for each ch",
        ),
        ([(2, 3), (1, 3), (3,)], (0, 1, -1, 2, 2), {}, r"scale must have the shape \[3\].* not \[1, 3\]"),
        ([(2, 3, 4), (3,)], (0, -1, -1, 1, 1), {"spatial": False}, r"mean must have the shape \[3, 4\]"),
        ([(2, 3), (3,)], (0, -1, -1, 1, 1), {"axis": 2}, "the attribute axis must be from -2 to 1"),
        ([(), (1,)], (0, -1, -1, 1, 1), {}, "x must have rank 1 or more"),
        ([(2, 3), (3,)], (0, 1, 1, -1, 1), {}, "needs the inputs .* only scale and bias may be left out"),
        ([(2, 3), (3,)], (0, 1, 1), {}, "needs the inputs x, scale, bias, mean, variance"),
        (
            [(2, 3), (3,)],
            (0, 1, 1, 1, 1),
            {"training": True},
            "with training=True its outputs are y, running_",
        ),
    ],
)
def test_statistics_of_the_wrong_shape_are_refused(backend, shapes, inputs, options, words):
    tensors = tuple(tensor(f"t{i}", shape) for i, shape in enumerate([*shapes, shapes[0]]))
    content = bytes(flexbuffers.Dumps(OPERATORS["BATCH_NORM"].complete_options(options)))
    node = Node("CUSTOM:BATCH_NORM", inputs, (len(shapes),), custom_options=content)
    with pytest.raises(harness.InvalidModel, match=rf"BATCH_NORM\): {words}"):
        backend.load(write_model(Graph(tensors, (node,), tuple(range(len(shapes))), (len(shapes),))))


def test_a_resize_to_wrong_shapes_is_refused(backend):
    session = backend.load(model_of("BATCH_NORM", X, None, None, THREE, THREE, training=True))
    with pytest.raises(harness.InvalidInput, match=r"mean must have the shape \[2\]"):
        session.run([X[:, :2], THREE, THREE])
    with pytest.raises(harness.InvalidInput, match="needs elements to take statistics of"):
        session.run([X[:0], THREE, THREE])
    with pytest.raises(harness.InvalidInput, match=r"SELU_GRAD\): the inputs need one shape"):
        backend.load(model_of("SELU_GRAD", X, X)).run([X, X[0]])


@pytest.mark.parametrize("dtype", ["int32", "int8"])
def test_integer_selu_is_declined_with_the_reason(backend, dtype):
    tensors, content = (
        (tensor("x", dtype=dtype), tensor("y", dtype=dtype)),
        flexbuffers.Dumps({"alpha": 1, "gamma": 1}),
    )
    model = write_model(
        Graph(tensors, (Node("CUSTOM:SELU", (0,), (1,), custom_options=bytes(content)),), (0,), (1,))
    )
    with pytest.raises(
        harness.Unsupported, match=f"SELU: not defined for {dtype}.* ONNX defines it for floats only"
    ):
        backend.load(model)


def test_a_custom_operator_with_a_builtins_name_is_not_that_builtin(backend):
    model = write_model(Graph((tensor("x"), tensor("y")), (Node("CUSTOM:RELU", (0,), (1,)),), (0,), (1,)))
    with pytest.raises(harness.Unsupported, match="CUSTOM:RELU: no kernel"):
        backend.load(model)


@pytest.mark.parametrize("options", [{"alpha": ALPHA, "gamma": GAMMA}, {"alpha": -1.3, "gamma": 3}])
def test_selu_grad_is_the_derivative_of_selu(options):
    rng, step = np.random.default_rng(0), 1e-5
    x, gradient = rng.uniform(-8, 8, (2, 500))
    x = x[np.abs(x) > step]
    above, below = (DEFINITIONS["SELU"].function(x + h, **options) for h in (step, -step))
    ours = DEFINITIONS["SELU_GRAD"].function(gradient, x, **options)
    np.testing.assert_allclose(ours, gradient * (above - below) / (2 * step), rtol=1e-6)


@pytest.mark.parametrize("lowered", [False, True])
def test_batch_norm_on_numbers_that_are_easy_to_check(backend, lowered):
    x, scale, bias = f32([1, 10], [3, 10]), f32(2, 5), f32(0.5, -1)
    options = {"epsilon": 3, "momentum": 0.75, "lowered": lowered}
    (y,) = run_all(backend, "BATCH_NORM", x, scale, bias, f32(1, 4), f32(1, 6), **options)
    np.testing.assert_allclose(y, [[0.5, 9], [2.5, 9]], rtol=1e-6)
    y, mean, variance = run_all(
        backend, "BATCH_NORM", x, scale, bias, f32(1, 4), f32(1, 6), training=True, **options
    )
    # The batch has the means 2 and 10, and the variances 1 and 0.
    assert (y.tolist(), mean.tolist(), variance.tolist()) == ([[-0.5, -1], [1.5, -1]], [1.25, 5.5], [1, 4.5])


def test_the_expectation_of_batch_norm_is_the_definition_element_by_element():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3, 4, 2))
    for options, key in [
        *(({"axis": a}, lambda at, a=a: (at[a],)) for a in (0, 1, -1)),
        ({"spatial": False}, lambda at: at[1:]),
    ]:
        shape = tuple(np.add(key((2, 3, 1)), 1))
        scale, bias, mean, variance = rng.uniform(0.5, 2, (4, *shape))
        inputs = [x, scale, bias, mean, variance]
        for training in (False, True):
            node = operation("BATCH_NORM", [tensor("t")] * 5, [], {**options, "training": training})
            y, *running = (each.interval.value for each in expect_node(node, inputs, STRICT))
            for at in np.ndindex(x.shape):
                k, peers = key(at), [x[other] for other in np.ndindex(x.shape) if key(other) == key(at)]
                centre = sum(peers) / len(peers) if training else mean[k]
                spread = sum((peer - centre) ** 2 for peer in peers) / len(peers) if training else variance[k]
                assert y[at] == pytest.approx((x[at] - centre) / (spread + 1e-5) ** 0.5 * scale[k] + bias[k])
                updated = [0.9 * mean[k] + 0.1 * centre, 0.9 * variance[k] + 0.1 * spread] if training else []
                assert [each[k] for each in running] == pytest.approx(updated)


@pytest.mark.parametrize("profile", [STRICT, STANDARD, FP16], ids=lambda profile: profile.name)
@pytest.mark.parametrize("op", CUSTOM)
def test_a_lowered_bound_is_finite_and_small(op, profile):
    """A bound that is derived by machine could grow until it accepts anything."""
    for case in cases(f"{op}-float32-lowered*-values"):
        for expected in case.build(profile).runs[0].expected:
            window, eps = expected.interval, expected.rules.format.eps
            share = (window.high - window.low) / np.maximum(np.abs(window.value), 1)
            assert np.isfinite(share).all(), case.name
            assert np.median(share) < 300 * eps, case.name


def test_a_wrong_lowering_fails_and_does_not_move_the_expectation(monkeypatch):
    def forgets_the_abs(builder, node):
        (x,) = node.inputs
        builder.call("DIV", x, builder.call("ADD", x, builder.constant(1, x.dtype)), into=node.output)

    monkeypatch.setitem(LOWERINGS, "SOFTSIGN", forgets_the_abs)
    (result,) = results(handle("CpuRef"), cases("SOFTSIGN-float32-lowered-shape_127"), "fp16")
    assert result.verdict == "fail"


@pytest.mark.parametrize("op", CUSTOM)
def test_litert_runs_every_lowered_float32_form_within_its_bound(op):
    chosen = [case for case in cases_of(op) if "-float32-lowered-" in case.name]
    assert len(chosen) > 30
    assert not_passed(results(handle("LiteRtRef"), chosen)) == []

"""Proof of who ran a node, on the real XNNPACK in both precisions."""

import sys

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from ai_edge_litert.interpreter import Interpreter
from delegate_checks import KILLS_THE_RUNTIME, chain
from diagnosing import compared
from models import f32, one_node, run_one, tensor
from running import cases, handle, results

import harness
from harness.backends import registry
from harness.backends.litert import LiteRtSession, Xnnpack
from harness.backends.litert.environment import VARIABLE
from harness.model import Graph, Node, write_model
from harness.ops.builder import GraphBuilder


@pytest.fixture(scope="module", params=[False, True], ids=["single", "half"])
def fp16(request):
    return request.param


@pytest.fixture(scope="module")
def xnnpack(fp16):
    return Xnnpack(fp16=fp16)


def test_the_option_sets_the_precision_and_the_profile(xnnpack, fp16):
    assert xnnpack.profile == ("fp16" if fp16 else "standard")
    assert run_one(xnnpack, "ADD", f32(1), f32(2**-12)) == (1 if fp16 else 1 + 2**-12)


def test_a_fallback_is_unsupported_and_is_not_run(fp16):
    backend = handle("Xnnpack", options={"fp16": fp16})
    left = [
        "HARD_SWISH-qint8-calibrated",
        "ADD-float32-fused_TANH-values",  # the runtime would get it wrong
        "ADD-qint8-graph_then_RELU",  # it takes one node of two
        "ADD-qint16-pot_scale_int16-shapes_*",  # the runtime would abort when invoked
        KILLS_THE_RUNTIME,
    ]
    found = results(backend, [case for pattern in left for case in cases(pattern)], backend.info.profile)
    assert {result.verdict for result in found} == {"unsupported"}


@pytest.mark.parametrize("ops", [["CUSTOM:Unknown"], ["NEG", "CUSTOM:Unknown"]], ids=["alone", "second"])
def test_an_unresolved_custom_operator_is_unsupported(xnnpack, ops):
    with pytest.raises(harness.Unsupported):
        xnnpack.load(chain(*ops))


def test_part_of_a_model_runs_in_its_precision_and_is_named(xnnpack, fp16):
    session = xnnpack.load(chain("SQUARE", "ZEROS_LIKE", "COS"))
    assert (session.delegated_nodes, session.run([f32(3, 0)])[0].tolist()) == ((0, 2), [1, 1])
    (y,) = xnnpack.load(chain("SIGN", "SIN")).run([f32(3)])
    assert y[0] == pytest.approx(np.sin(1), 2e-3)
    assert (y[0] == np.float16(y[0])) == fp16


def test_compare_judges_the_whole_of_a_model_that_falls_back_in_part(fp16):
    findings = compared(chain("NEG", "SIGN", "ABS"), "Xnnpack", fp16=fp16)
    assert [row.verdict for row in findings.rows] == ["pass", "unsupported", "pass"]
    assert findings.whole.verdict == "pass"


def test_it_claims_a_fully_connected_of_rank_7_and_then_fails(xnnpack):
    weights = tensor("w", (3, 2), data=np.ones((3, 2), np.float32))
    tensors = (tensor("x", (1,) * 6 + (2,)), weights, tensor("y", (1,) * 6 + (3,)))
    node = Node("FULLY_CONNECTED", (0, 1, -1), (2,), {"keep_num_dims": True}, version=5)
    with pytest.raises(RuntimeError, match=r"the delegate failed: .*\(TfLiteXNNPackDelegate\) failed"):
        xnnpack.load(write_model(Graph(tensors, (node,), (0,), (2,))))


def test_a_resize_beyond_its_ranks_is_never_run_by_the_runtime(xnnpack):
    session = xnnpack.load(one_node("NEG", f32(1)))
    with pytest.raises(RuntimeError, match="the delegate failed"):
        session.run([np.ones((1,) * 7, np.float32)])
    assert session.run([f32(1, 2)])[0].tolist() == [-1, -2]


def test_inputs_and_outputs_keep_the_models_order_whatever_its_signature_says(xnnpack):
    nodes = (Node("SUB", (0, 1), (2,)), Node("NEG", (0,), (3,)))
    graph = Graph(tuple(tensor(name, (1,)) for name in "zayb"), nodes, (0, 1), (2, 3))
    model = fb.ModelT.InitFromPackedBuf(write_model(graph))
    inputs, outputs = ([fb.TensorMapT("zayb"[i], i) for i in side] for side in ((1, 0), (3, 2)))
    model.signatureDefs = [fb.SignatureDefT(inputs, outputs, "serving_default")]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    assert xnnpack.load(bytes(builder.Output())).run([f32(5), f32(2)]) == [3, -5]


def test_an_input_that_is_also_an_output_reaches_the_delegate(xnnpack):
    graph = Graph((tensor("x", (2,)), tensor("y", (2,))), (Node("NEG", (0,), (1,)),), (0,), (1, 0))
    session = xnnpack.load(write_model(graph))
    for x in (f32(1, 2), f32(3, 4, 5)):
        assert [y.tolist() for y in session.run([x])] == [(-x).tolist(), x.tolist()]


def test_a_session_can_be_made_of_any_interpreter():
    interpreter = Interpreter(model_content=chain("NEG"))
    interpreter.allocate_tensors()
    assert LiteRtSession(interpreter).run([f32(1, 2, 3)])[0].tolist() == [-1, -2, -3]


def test_no_adapter_is_collected_by_default():
    adapters = [spec for spec in registry.registered().values() if "backends.litert" in spec.target]
    assert len(adapters) >= 5
    assert [spec.name for spec in adapters if spec.default] == []


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("Xnnpack", {"fp16": "yes"}, "fp16 must be true or false"),
        ("LiteRtCpu", {"threads": 0}, "threads must be a whole number"),
        ("TfliteRuntime", {"kernels": "referance"}, "did you mean reference"),
        ("TfliteRuntime", {"python": "/no/python"}, "must name a Python executable"),
    ],
)
def test_a_bad_option_is_a_usage_error(name, options, cause):
    with pytest.raises(harness.UsageError, match=cause):
        registry.create(registry.find(name), options)


@pytest.mark.parametrize(
    ("python", "cause"),
    [("/no/python", VARIABLE), ("false", "exited with status 1"), (None, "needs numpy 1")],
)
def test_tflite_runtime_says_what_is_wrong_with_its_environment(monkeypatch, python, cause):
    monkeypatch.setenv(VARIABLE, python or sys.executable)
    with pytest.raises(harness.Unavailable, match=cause):
        registry.create(registry.find("TfliteRuntime"), {})


def test_a_session_from_get_backend_says_which_nodes_are_delegated():
    builder = GraphBuilder()
    y = builder.call("SIGN", builder.call("ABS", tensor("x")))
    assert harness.get_backend("Xnnpack").load(write_model(builder.graph(y))).delegated_nodes == (0,)

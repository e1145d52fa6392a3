"""`compare` on public models: it blames exactly the planted nodes, and LiteRT only where that is wrong."""

import pytest
from diagnosing import blamed, compared
from outside import MODEL_FOLDER, content, needs_models

from harness.model import read_model

pytestmark = needs_models


@pytest.mark.parametrize(
    ("name", "nodes"),
    [
        ("mlperf_vww_f32", (1, 12, 27)),
        ("mlperf_resnet8_int8", (2, 7, 14)),
        ("coral_mobilenet_v1_025_uint8", (0, 13)),
    ],
)
def test_it_blames_exactly_the_planted_nodes(name, nodes):
    graph = read_model(content(name))
    tensors = "|".join(graph.tensors[graph.nodes[node].outputs[0]].name for node in nodes)
    assert blamed(compared(content(name), "diagnosing:OffAt", tensors=tensors)) == [(n,) for n in nodes]


@pytest.mark.parametrize(
    "name",
    [
        "coral_mobilenet_v1_025_uint8",
        "litert_dynamic_shapes_f32",
        "litert_while_f32",
        "mlperf_kws_dynrange",
        "mlperf_resnet8_int8",
        "mlperf_vww_f32",
        "tflm_keyword_svdf_int8",
        "tflm_mnist_lstm_f32",
        "tflm_seanet_transpose_conv_int16x8",
    ],
)
def test_it_blames_no_node_on_litert(name):
    findings = compared(content(name), "LiteRtCpu")
    assert (findings.faults, findings.whole.verdict) == ([], "pass")
    assert {row.verdict for row in findings.rows} == {"pass"}


def test_a_detector_whose_scores_tie_passes():
    findings = compared(content("coral_traffic_detect_uint8"), "CpuAcc")
    assert ({row.verdict for row in findings.rows}, findings.whole.verdict) == ({"pass"}, "pass")


def test_it_blames_litert_where_that_gives_only_zeros():
    (fault,) = compared(content("litert_einsum_int16x8"), "LiteRtCpu").faults
    assert fault.evidence.result.op == "BATCH_MATMUL"
    assert not fault.evidence.execution.outputs[0][0].any()


def test_a_fault_in_the_last_step_of_a_long_sequence_is_found():
    graph = read_model(model := content("tflm_mnist_lstm_f32"))
    name = graph.tensors[graph.nodes[0].outputs[0]].name
    assert blamed(compared(model, "diagnosing:OffAt", tensors=name, share=0.01)) == [(0,)]


@pytest.mark.parametrize(
    ("name", "error", "outputs"),
    [
        ("mlperf_kws_int8", "halved", 1),
        ("mlperf_resnet8_int8", "zeroed", 0),
        ("mlperf_resnet8_int8", "shifted", 1),
        ("tflm_mnist_lstm_f32", "negated", 1),
    ],
)
def test_a_backend_that_is_right_on_every_part_is_wrong_if_it_spoils_the_whole(name, error, outputs):
    nodes = len(read_model(model := content(name)).nodes)
    findings = compared(model, "diagnosing:SpoilsTheWhole", error=error, nodes=nodes, outputs=outputs)
    assert findings.whole.verdict == "fail"


def test_a_backend_that_skips_roundings_passes_a_model_in_which_they_add_up():
    findings = compared(content("mlperf_resnet8_int8"), "diagnosing:SkipsRoundings")
    assert (findings.whole.verdict, findings.whole.differences[0] > 8) == ("pass", True)


def test_nan_is_found_in_a_model_whose_input_is_a_size():
    findings = compared(content("litert_dynamic_shapes_f32"), "diagnosing:GivesNan")
    assert {findings.rows[node].op for (node,) in blamed(findings)} >= {"BATCH_MATMUL", "SOFTMAX"}


@pytest.mark.parametrize(("name", "backend"), [("tiny_llama_int8", "LiteRtCpu"), ("minilm_int2", "Xnnpack")])
def test_a_language_model_passes(name, backend):
    """Both have empty constants. On the second, LiteRT's reference is itself 3% off."""
    if not (path := MODEL_FOLDER.parent / "modern" / f"{name}.tflite").exists():
        pytest.skip("no language model among the outside data")
    assert compared(path.read_bytes(), backend).whole.verdict == "pass"

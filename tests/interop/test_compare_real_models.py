"""`compare` on public models: it blames exactly the planted nodes, and LiteRT only where that is wrong."""

import pytest
from diagnosing import blamed, compared
from outside import content, needs_models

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
    assert findings.faults == []
    assert {row.verdict for row in findings.rows} == {"pass"}


def test_it_blames_litert_where_that_gives_only_zeros():
    (fault,) = compared(content("litert_einsum_int16x8"), "LiteRtCpu").faults
    assert fault.evidence.result.op == "BATCH_MATMUL"
    assert not fault.evidence.execution.outputs[0][0].any()


def test_a_fault_in_the_last_step_of_a_long_sequence_is_found():
    graph = read_model(model := content("tflm_mnist_lstm_f32"))
    name = graph.tensors[graph.nodes[0].outputs[0]].name
    assert blamed(compared(model, "diagnosing:OffAt", tensors=name, share=0.01)) == [(0,)]

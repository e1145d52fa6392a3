"""What a wrong result stores of its model and inputs."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from stored import document, stored

from harness.accuracy.profiles import find_profile
from harness.backends.cpu_ref import CpuRef
from harness.cases.suite import find_case
from harness.errors import UsageError
from harness.runner import model_record
from harness.runner.execution import Execution, execute
from harness.runner.judge import assess, prepare
from harness.runner.model_record import with_model
from harness.runner.result import Result, Verdict

STRIDED = (
    "CONV_2D-float16-images_1x9x6-channels_3x17-filter_3x3-stride_2x3-dilation_2x1-padding_SAME-fused_NONE"
)
HYBRID = "CONV_2D-float32-twin_nodes-stride_h"


def prepared(name):
    return prepare(find_case(name), find_profile("standard"))


def recorded(name, execution):
    case, ready = find_case(name), prepared(name)
    result = assess(ready, execution, partial(Result, name, "Npu", case.op, case.dtype, "standard"))
    return with_model(result, ready.built, execution)


def spoiled(name, *changes):
    """Each change is a run, a place in its first output, and what is added there."""
    execution = execute(CpuRef(), prepared(name).job)
    for run, place, amount in changes:
        execution.outputs[run][0].flat[place] += amount
    return recorded(name, execution)


def test_a_convolution_has_its_options_and_the_window_of_the_wrong_element():
    result = spoiled(STRIDED, (1, np.ravel_multi_index((0, 2, 1, 5), (1, 5, 2, 17)), 1000))
    ((node,),) = (graph["nodes"] for graph in result.graphs)
    assert {"stride_h=2", "stride_w=3", "dilation_h_factor=2", "padding=SAME"} <= set(node["options"])
    x, weights, bias = result.inputs
    assert (x["run"], x["shown"]) == (1, [[0, 1], [2, 7], [3, 6], [0, 3]])
    fed = prepared(STRIDED).built.runs[1].inputs[0]
    assert np.array_equal(np.float16(x["values"].split()), fed[0, 2:7, 3:6].ravel())
    assert (weights["run"], weights["shown"][0]) == (None, [5, 6])
    assert (bias["shown"], bias["needed"]) == ([[0, 17]], [[5, 6]])  # a small tensor is stored whole


@pytest.mark.parametrize("name", [STRIDED, HYBRID, "BATCH_MATMUL-float32-block_attention-long"])
def test_no_input_outside_the_needed_part_changes_the_element(name):
    ready = prepared(name)
    right = execute(CpuRef(), ready.job).outputs[0][0]
    needed = {x["name"]: x["needed"] for x in spoiled(name, (0, right.size // 3, 1000)).inputs}
    feed = []
    for at, x in zip(ready.built.graph.inputs, ready.built.runs[0].inputs, strict=True):
        box = tuple(slice(*ends) for ends in needed[ready.built.graph.tensors[at].name])
        feed.append(x * 3)
        feed[-1][box] = x[box]
    got = execute(CpuRef(), replace(ready.job, feeds=(tuple(feed),), steps=())).outputs[0][0]
    assert got.flat[right.size // 3] == right.flat[right.size // 3]


def test_the_share_of_the_shown_output_is_kept_beside_the_largest():
    first = spoiled("ABS-float32-values", (0, 3, 1e-3))
    both = spoiled("ABS-float32-values", (0, 3, 1e-3), (1, 3, np.nan))
    assert both.wrong_output == {"run": 0, "session": 0, "output": 0, "bound_used": first.bound_used}
    assert both.worst == first.worst


def test_each_session_has_its_graph_and_scales():
    result = spoiled("CONV_2D-qint8-twin_models-dilation_h_factor", (-1, 0, 64))
    assert [graph["title"] for graph in result.graphs] == ["Session A", "Session B"]
    first, second = (set(graph["nodes"][0]["options"]) for graph in result.graphs)
    assert {each.partition("=")[0] for each in first ^ second} == {"dilation_h_factor"}
    assert result.graphs[0]["tensors"][0]["quantization"].startswith("scale ")
    assert {x["session"] for x in result.inputs} == {result.wrong_output["session"]}


def test_an_error_has_the_inputs_of_the_run_that_did_not_finish():
    (done, *_) = execute(CpuRef(), prepared("CONV_2D-float32-nan_x").job).outputs
    x = recorded("CONV_2D-float32-nan_x", Execution([done], Verdict.ERROR)).inputs[0]
    nan = np.argwhere(np.isnan(prepared("CONV_2D-float32-nan_x").built.runs[1].inputs[0]))[0]
    assert (x["run"], len(x["values"].split())) == (1, 64)
    assert f"nan at {nan.tolist()}" in x["summary"]


def test_a_large_graph_is_cut_short_and_a_right_one_is_not_stored():
    graph = recorded("VAR_HANDLE-qint8-20_variables", Execution([], Verdict.CRASH))
    assert max(len(each["nodes"]) for each in graph.graphs) <= 64
    built = prepared("VAR_HANDLE-qint8-20_variables").built
    assert len(graph.graphs[0]["nodes"]) + graph.graphs[0]["more_nodes"] == len(built.graph.nodes)
    assert (spoiled("ABS-float32-values").graphs, spoiled("ABS-float32-values").inputs) == (None, None)


def test_a_model_that_cannot_be_described_keeps_its_verdict(monkeypatch):
    monkeypatch.setattr(model_record, "_tensor", lambda tensor: 1 / 0)
    result = spoiled("ABS-float32-values", (0, 3, 1))
    assert (result.verdict, result.graphs) == ("fail", None)
    assert "its model could not be described" in result.message


def test_it_is_read_back_as_written_even_with_complex_inputs():
    result = spoiled("CAST-complex64-to_float32-values", (0, 3, 1e30))
    fields = json.loads(json.dumps(vars(result), allow_nan=False))
    assert stored(document(fields))[0].results == [result]
    fields["graphs"][0]["tensors"].pop()
    with pytest.raises(UsageError, match="has a tensor that they lack"):
        stored(document(fields))

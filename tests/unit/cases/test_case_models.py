"""A default case has a model that TFLite's converter could have written. The others say what is unusual.

`test_every_case.py` holds every case to the quantization specification, and `make test-interop` holds it to
TFLite's own tools.
"""

import json
from dataclasses import replace

import pytest
from ai_edge_litert import schema_py_generated as fb
from models import f32, model_of
from running import cases, command
from specification import breaches

from harness.accuracy.profiles import STANDARD
from harness.cases.suite import all_cases, named_cases
from harness.model import Quantization, read_model, schema, write_model


def built(name):
    return cases(name)[0].build(STANDARD)


def written(name):
    return read_model(write_model(built(name).graph))


def table_of(content):
    return schema.UNIONS["builtinOptions"].get(
        fb.Model.GetRootAs(content).Subgraphs(0).Operators(0).BuiltinOptionsType()
    )


@pytest.mark.parametrize(
    ("case", "table"),
    [
        ("RESHAPE-float32-shape_2x3x5x7_to_6x35", None),
        ("CAST-float32-to_int32-values", None),
        ("ABS-float32-values", None),
        ("TRANSPOSE-float32-constant", None),
        ("NEG-float32-values", "NegOptions"),
        ("ADD-float32-values", "AddOptions"),
        ("RESHAPE-float32-empty_options", "ReshapeOptions"),
        ("RESHAPE-float32-shape_2x3x5-to_10x3-new_shape_10x3", "ReshapeOptions"),
        ("CAST-int32-to_float32-with_options", "CastOptions"),
    ],
)
def test_a_node_has_an_options_table_only_where_it_should_and_keeps_it_when_read(case, table):
    content = write_model(built(case).graph)
    assert table_of(content) == table_of(write_model(read_model(content))) == table


def test_a_users_cast_has_no_options_table():
    assert table_of(model_of("CAST", f32(1), out_data_type="INT32")) is None


@pytest.mark.parametrize(
    ("case", "versions"),
    [
        ("MAX_POOL_2D-qint8-graph_then_RELU6", [2, 2]),
        ("CONV_2D-qint8-per_channel-graph_then_RELU", [3, 2]),
        ("DIV-int32-resize_ladder", [2]),
        ("MAXIMUM-int8-resize_ladder", [3]),
        ("SUB-quint8-resize_ladder", [3]),
        ("SELECT-int32-resize_ladder", [3]),
        ("SELECT-qint8-shape_scalar", [1]),
        ("CONV_2D-qint16-per_tensor-calibrated", [8]),
        ("FULLY_CONNECTED-qint16-per_tensor-calibrated", [11]),
        ("TRANSPOSE_CONV-qint16-bias_type_INT32-calibrated", [3]),
        ("FULLY_CONNECTED-qint8-per_tensor-sparse_1x16-omitted_bias-fused_RELU6", [8]),
        ("TOPK_V2-float32-long-ascending", [3]),
    ],
)
def test_versions_are_those_of_the_finished_model(case, versions):
    assert [node.version for node in written(case).nodes] == versions


def test_a_random_case_gets_its_versions_too():
    chosen = (case for seed in range(20) for case in all_cases(["DIV"], "thorough", seed))
    case = next(case for case in chosen if case.name.startswith("DIV-int32-resize_ladder-seed"))
    assert case.build(STANDARD).graph.nodes[0].version == 2


@pytest.mark.parametrize(
    ("case", "shapes"),
    [
        ("PRELU-float32-shape_127", [(1, 127), (127,)]),
        ("PRELU-float32-shape_scalar", [(1,), ()]),
        ("PRELU-qint8-shapes_5x7_and_1x7", [(5, 7), (7,)]),
        ("PRELU-qint8-shapes_2x3x5x7_and_7-constant_b", [(2, 3, 5, 7), (1, 1, 7)]),
        ("CUMSUM-float32-long", [(3, 4099), ()]),
        ("TOPK_V2-float32-int16_k", [(3, 19), ()]),
    ],
)
def test_operands_have_the_converters_ranks(case, shapes):
    graph = written(case)
    assert [graph.tensors[index].shape for index in graph.nodes[0].inputs] == shapes


def test_an_unusual_case_is_only_at_the_thorough_depth():
    default, thorough = ({case.name for case in all_cases((), depth)} for depth in ("default", "thorough"))
    others = {case.name for case in named_cases()} - default
    assert {"CONV_2D-qint8-per_channel-weight_ends", "RESHAPE-float32-empty_options"} <= others <= thorough
    assert others == {case.name for case in named_cases() if {"unusual", "large_count"} & case.sample.tags}


def test_the_check_of_the_specification_finds_each_breach():
    assert breaches(built("CONV_2D-qint8-per_channel-weight_ends")) == ["a weight is -128"]
    assert "the weights have a zero point" in breaches(built("FULLY_CONNECTED-qint8-weights_zero_point-*"))
    for name, place, quantization, words in [
        ("CONV_2D-qint8-per_channel-calibrated", 0, Quantization.per_tensor(7.0), "the bias's scale"),
        ("LOGISTIC-qint8-calibrated", 1, Quantization.per_tensor(1 / 255, -128), "fixed parameters"),
        ("MAXIMUM-qint8-same_parameters", 0, Quantization.per_tensor(7.0), "different parameters"),
        ("ADD-qint8-calibrated", 0, Quantization((1.0, 2.0), (0, 0)), "several scales"),
        ("ADD-qint8-calibrated", 0, Quantization.per_tensor(1.0, 128), "outside its type"),
        ("ADD-qint16-calibrated", 0, Quantization.per_tensor(1.0, 1), "more than 8 bits"),
    ]:
        built_case = built(name)
        tensors = list(built_case.graph.tensors)
        tensors[place] = replace(tensors[place], quantization=quantization)
        (found,) = breaches(replace(built_case, graph=replace(built_case.graph, tensors=tuple(tensors))))
        assert words in found


def test_an_unusual_case_runs_by_name_and_its_failure_says_why(tmp_path):
    (tmp_path / "npu.py").write_text(
        "import harness\nclass Npu(harness.KernelBackend):\n    name = 'Npu'\n"
        "Npu.kernel('RESHAPE')(lambda node, x, *shape: 1 / 0)\n"
        "@Npu.kernel('FULLY_CONNECTED', 'qint8')\n"
        "def zeros(node, *inputs):\n    return __import__('numpy').zeros(node.output.shape, 'int8')\n"
    )
    weights, table = "FULLY_CONNECTED-qint8-per_tensor-weight_ends", "RESHAPE-float32-empty_options"
    run = ["run", "--backend", "npu:Npu", "--in-process", "--json", "out.json"]
    done = command(
        *run,
        "--case",
        weights,
        "--case",
        "RESHAPE-*-empty_o*",
        "--case",
        "RESHAPE-float32-old*",
        cwd=tmp_path,
    )
    found = {r["case"]: r for r in json.loads((tmp_path / "out.json").read_text())["results"]}
    assert (done.returncode, found[weights]["verdict"], found[table]["verdict"]) == (1, "fail", "error")
    for name, words in {weights: "beyond the quantization specification", table: "unusual encoding"}.items():
        assert words in found[name]["message"]
        assert words in " ".join(done.stdout.split())

    # A wider pattern leaves them out, and an entry for one is not stale in such a run.
    (tmp_path / "known.toml").write_text(f'format = 1\n[[known]]\ncases = ["{table}"]\nreason = "a table"\n')
    known = ["--known-failures", "known.toml", "--strict-known", "--json", "wide.json"]
    assert (
        command("run", "--backend", "CpuRef", "--case", "RESHAPE-float32-e*", *known, cwd=tmp_path).returncode
        == 0
    )
    assert table not in [r["case"] for r in json.loads((tmp_path / "wide.json").read_text())["results"]]

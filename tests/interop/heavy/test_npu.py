"""LiteRtNpu on the Intel plugin and dispatch library in LiteRT's wheel, with the CPU as the device."""

import json
import os
import platform
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator, Options
from manual import samples, words_of
from models import f32, model_of, one_node, tensor
from running import cases, handle, not_passed, python

import harness
from harness.accuracy.profiles import STANDARD
from harness.backends.npu import LiteRtNpu, libraries
from harness.backends.npu.claims import replaced_nodes
from harness.backends.npu.vendors import VENDORS, choose_target
from harness.cli import main
from harness.compilers.outline import Outline
from harness.errors import CompilerFailed, OnlyCompiled, UsageError
from harness.model import Graph, Model, Node, Signature, write_model
from harness.native.arena import UNWRITTEN
from harness.runner.judge import judge, prepare

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="Intel's libraries are for x86-64")

INTEL = libraries.WHEEL / "vendors" / "intel_openvino"
CPU = {"vendor": "intel", "device": "cpu"}
FAILS_TO_COMPILE = "DEPTHWISE_CONV_2D-quint8-weights_zero_point_0"
# Intel's plugin claims RELU and SUB, and not NEG. It claims REVERSE_V2, but cannot compile it for two axes.
TWO_AXES = write_model(
    Graph(
        (
            tensor("x", (2, 3, 4)),
            tensor("axes", (2,), "int32", data=np.int32([0, 2])),
            tensor("y", (2, 3, 4)),
        ),
        (Node("REVERSE_V2", (0, 1), (2,)),),
        (0,),
        (2,),
    )
)


def chain(*ops, name="t"):
    tensors = tuple(tensor(f"{name}{index}", (2,)) for index in range(len(ops) + 1))
    return Graph(tensors, tuple(Node(op, (at,), (at + 1,)) for at, op in enumerate(ops)), (0,), (len(ops),))


def composite_then_relu(*inner):
    options = {"name": "test.inner", "decomposition_subgraph_index": 1}
    graph = chain("STABLEHLO_COMPOSITE", "RELU")
    return replace(
        graph,
        nodes=(replace(graph.nodes[0], options=options), graph.nodes[1]),
        called={1: chain(*inner, name="inner")},
    )


@pytest.fixture(scope="module", params=["jit", "aot"])
def npu(request):
    return LiteRtNpu(**CPU, mode=request.param)


@pytest.fixture(scope="module")
def worker():
    backend = handle("LiteRtNpu", options=CPU)
    yield backend
    backend.close()


def test_what_it_computes_rightly_passes(worker):
    names = (
        "RELU-float32-values",
        "ABS-float32-shape_scalar",
        "ABS-qint8-calibrated",
        "ABS-qint16-shape_127",
    )
    assert not_passed([judge(case, worker) for name in names for case in cases(name)]) == []
    assert worker.info.versions["target"] == "intel cpu"
    assert worker.info.versions["sdk"].startswith("OpenVINO 20")


def test_declining_is_told_from_claiming_and_then_failing(npu):
    with pytest.raises(harness.Unsupported, match="does not claim NEG"):
        npu.load(write_model(chain("NEG")))
    with pytest.raises(harness.Unsupported, match="has 6 dimensions"):
        npu.load(one_node("RELU", np.ones((1,) * 6, np.float32)))
    with pytest.raises(CompilerFailed, match=r"claimed 1 of 1 nodes, and then failed: .*multiple axes"):
        npu.load(TWO_AXES)


def test_what_litert_calls_fully_accelerated_is_no_pass(worker):
    """With the CPU beside the NPU, XNNPACK computes what the plugin declines or fails on."""
    runtime = LiteRtNpu(**CPU)._runtime
    both = Options(HardwareAccelerator.NPU | HardwareAccelerator.CPU, **runtime._vendor_options)
    for name, verdict in (("NEG-float32-shape_127", "unsupported"), (FAILS_TO_COMPILE, "error")):
        (case,) = cases(name)
        model = prepare(case, STANDARD).job.model
        assert CompiledModel.from_buffer(
            model, environment=runtime._environment, options=both
        ).is_fully_accelerated()
        assert judge(case, worker).verdict == verdict


@pytest.mark.parametrize(
    ("graph", "delegated", "right"),
    [
        (chain("NEG", "RELU"), (1,), [3, 0]),
        (chain("RELU", "NEG", "ABS"), (0, 2), [0, 2]),  # two partitions
        (composite_then_relu("ABS", "SQUARE"), (0, 1), [9, 4]),
        (composite_then_relu("SQUARE", "NEG", "ABS"), (1,), [9, 4]),
    ],
    ids=["part", "two parts", "whole composite", "part of a composite"],
)
def test_it_says_which_nodes_the_plugin_runs(npu, graph, delegated, right):
    session = npu.load(write_model(graph))
    assert session.delegated_nodes == delegated
    assert session.run([f32(-3, 2)])[0].tolist() == right


@pytest.mark.parametrize(("left", "unclaimed"), [("FLOOR", 1), ("CUSTOM:DISPATCH_OP", 1)])
def test_a_node_that_was_rewritten_or_dropped_is_not_credited(left, unclaimed):
    graph = chain("RELU", "NEG")
    source, compiled = (Outline(write_model(each)) for each in (graph, chain("CUSTOM:DISPATCH_OP", left)))
    with pytest.raises(harness.Unsupported, match="fell back"):
        replaced_nodes(graph, source, compiled, unclaimed)


def test_inputs_and_outputs_keep_the_models_order(npu):
    tensors = tuple(tensor(each, (1,)) for each in ("b", "a", "difference", "product"))
    graph = Graph(tensors, (Node("SUB", (0, 1), (2,)), Node("MUL", (0, 1), (3,))), (1, 0), (3, 2))
    signature = Signature("serving_default", 0, {"p": 0, "q": 1}, {"r": 2, "s": 3})
    for model in (graph, Model((graph,), (signature,))):
        assert npu.load(write_model(model)).run([f32(2), f32(7)]) == [14, 5]


def test_a_dynamic_dimension_runs_only_as_one(npu):
    def relu(rows):
        tensors = tuple(tensor(name, (rows, 2), signature=(-1, 2)) for name in "xy")
        return write_model(Graph(tensors, (Node("RELU", (0,), (1,)),), (0,), (1,)))

    session = npu.load(relu(1))
    assert session.run([f32(-1, 1)[None]])[0].tolist() == [[0, 1]]
    with pytest.raises(harness.Unsupported, match="static"):
        session.run([np.ones((3, 2), np.float32)])
    with pytest.raises(harness.Unsupported, match="dynamic dimension of 3"):
        npu.load(relu(3))


def test_an_output_that_is_left_unwritten_holds_no_earlier_data(npu, monkeypatch):
    session = npu.load(write_model(chain("RELU")))
    monkeypatch.setattr("ai_edge_litert.compiled_model.CompiledModel.run_by_index", lambda *_: None)
    assert set(session.run([f32(1, 2)])[0].tobytes()) == {UNWRITTEN}


def test_compiling_leaves_no_file_and_no_descriptor(tmp_path, monkeypatch):
    backend, descriptors = LiteRtNpu(**CPU), Path("/proc/self/fd")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before = len(list(descriptors.iterdir()))
    for ops in (["RELU"], ["RELU", "NEG", "ABS"]):
        session = backend.load(write_model(chain(*ops)))
        session.run([f32(1, 2)])
        session.close()
    assert list(tmp_path.iterdir()) == []
    assert not backend._runtime._cache.exists()
    assert len(list(descriptors.iterdir())) <= before


def test_a_compile_only_run_says_what_compiles():
    backend = LiteRtNpu(**CPU, mode="compile_only")
    with pytest.raises(OnlyCompiled):
        backend.load(write_model(chain("RELU", "ABS")))
    with pytest.raises(harness.Unsupported, match=r"does not claim NEG$"):
        backend.load(write_model(chain("RELU", "NEG")))
    with pytest.raises(CompilerFailed):
        backend.load(TWO_AXES)


def test_the_commands_of_the_manual(tmp_path, capfd):
    lines = [line for text in samples("docs/reference/npu.md", "sh") for line in text.splitlines()]
    ends = []
    for line in filter(lambda line: line.startswith("tflite-harness"), lines):
        status = main([*words_of(line)[1:], "--case=SOFTMAX-float32-nan", f"--json={tmp_path / 'r.json'}"])
        (result,) = json.loads((tmp_path / "r.json").read_text())["results"]
        ends.append((result["verdict"], status))
    assert ends == [("known", 0), ("compiled", 2)], capfd.readouterr()


@pytest.mark.parametrize(
    ("vendor", "device", "settings", "profile"),
    [
        ("intel", "cpu", "", "standard"),
        ("intel", "cpu", "INFERENCE_PRECISION_HINT=bf16", "bf16"),
        ("intel", "gpu", "performance_mode=latency, INFERENCE_PRECISION_HINT=F16", "fp16"),
        ("intel", "npu", "", "fp16"),
        ("intel", "npu", "INFERENCE_PRECISION_HINT=f32", "standard"),
        ("qualcomm", "", "", "fp16"),
        ("google_tensor", "", "truncation_type=bfloat16", "bf16"),
    ],
)
def test_the_profile_follows_the_precision(vendor, device, settings, profile):
    assert choose_target(VENDORS[vendor], device, "", settings).profile == profile


def test_it_computes_in_float32_unless_told_otherwise(npu):
    x, weights = f32(1 + 2**-13, 1)[None], np.eye(2, dtype=np.float32)
    (y,) = npu.load(model_of("BATCH_MATMUL", x, weights)).run([x, weights])
    assert y.tolist() == x.tolist()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"vendor": "intle"}, "unknown vendor 'intle'; did you mean intel?"),
        ({"device": "tpu"}, "unknown device of intel 'tpu'"),
        ({"mode": "ahead"}, "unknown mode 'ahead'"),
        ({"soc": "PTL"}, "the option soc needs mode=aot"),
        ({"plugin_dir": "absent"}, "plugin_dir must name a folder"),
        ({"plugin_dir": INTEL / "dispatch"}, "exactly one libLiteRtCompilerPlugin*.so, but has none"),
        ({"dispatch_dir": INTEL / "compiler"}, "exactly one libLiteRtDispatch*.so, but has none"),
        (
            {"plugin_dir": INTEL.parent},
            "libLiteRtCompilerPlugin_IntelOpenvino.so, libLiteRtCompilerPlugin_MediaTek",
        ),
        ({"plugin_dir": INTEL.parent / "mediatek"}, "is not the plugin of intel; use vendor=MediaTek"),
        ({"settings": "fast"}, "KEY=VALUE,KEY=VALUE, not 'fast'"),
        ({"settings": "graph_backends=npu"}, "use the option device"),
        ({"settings": "SPEED=3"}, "Unsupported property SPEED"),
        ({"settings": "performance_mode=fast"}, "unknown value of performance_mode 'fast'"),
        ({"vendor": "qualcomm", "device": "", "settings": "vtcm_sise=4"}, "did you mean vtcm_size?"),
        ({"vendor": "mediatek", "device": "", "settings": "a=1"}, "only with mode=aot or compile_only"),
        (
            {"vendor": "mediatek", "device": "", "settings": "a=1", "mode": "compile_only"},
            "flag 'mediatek_a'",
        ),
    ],
    ids=lambda value: "",
)
def test_a_slip_gets_one_line(options, words):
    with pytest.raises(UsageError) as caught:
        LiteRtNpu(**CPU | options)
    assert words in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("vendor", "missing"),
    [
        ("qualcomm", "libQnnHtp.so"),
        ("mediatek", "NeuronAdapter"),
        ("google_tensor", "liblitert_plugin_compiler"),
    ],
)
def test_a_plugin_without_its_sdk_is_unavailable(vendor, missing):
    with pytest.raises(harness.Unavailable, match=missing):
        LiteRtNpu(vendor=vendor, mode="compile_only")


@pytest.mark.parametrize(
    ("option", "file", "source", "words"),
    [
        # Earlier releases looked up each function of a plugin by its name.
        (
            "plugin_dir",
            "CompilerPlugin",
            "int LiteRtGetCompilerPluginVersion() { return 0; }",
            "another version",
        ),
        (
            "dispatch_dir",
            "Dispatch",
            "int LiteRtDispatchGetApi() { return 1; }",
            "does not work on a plain ADD",
        ),
    ],
)
def test_a_library_for_another_litert_ends_the_run_with_one_line(
    tmp_path, capfd, option, file, source, words
):
    library = tmp_path / f"libLiteRt{file}_IntelOpenvino.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True)
    flags = [f"--backend-option={key}={value}" for key, value in (CPU | {option: tmp_path}).items()]
    assert main(["run", "--backend=LiteRtNpu", *flags, "--case=RELU-float32-values"]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert words in line


def test_openvinos_python_is_never_imported_and_its_absence_names_the_extra(tmp_path):
    """Stand-ins take the place of the real packages, so that even a failure here sends nothing."""
    package = tmp_path / "openvino"
    package.mkdir()
    for module in (package / "__init__.py", tmp_path / "openvino_telemetry.py"):
        module.write_text("print('imported')")
    shutil.copytree(INTEL / "compiler", tmp_path / "plugin")  # there it finds no OpenVINO by itself
    code = f"""
import os
from harness.backends.npu import LiteRtNpu
from models import f32, run_one
try:
    LiteRtNpu(device="cpu", plugin_dir="plugin")
except ValueError as error:
    print(str(error).rpartition("; ")[2])
os.symlink({str(libraries.openvino_folder())!r}, "openvino/libs")
print(run_one(LiteRtNpu(device="cpu", plugin_dir="plugin"), "ABS", f32(-1)))
"""
    done = python("-c", code, cwd=tmp_path, path=[tmp_path])
    assert done.stdout == "install tflite-delegate-harness[intel-npu]\n[1.]\n", done.stderr


@pytest.mark.parametrize(
    ("given", "limit"), [({}, "AVX2"), ({"ONEDNN_MAX_CPU_ISA": "AVX512_CORE"}, "AVX512_CORE")], ids=str
)
def test_openvino_and_its_onednn_get_the_same_limit(given, limit):
    with mock.patch.dict(os.environ, given, clear=True):
        libraries.limit_openvino_to_avx2()
        assert dict(os.environ) == {"OV_CPU_MAX_ISA": limit, "ONEDNN_MAX_CPU_ISA": limit}

"""WebGpu on the software Vulkan driver that `make test-interop` installs, and OpenVino."""

import json
import platform
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from flatbuffers import Builder
from models import f32, one_node, run_one, tensor
from running import ROOT, cases, command, handle, not_passed, python, results
from sampling import only_in_full
from smallest_inputs import smallest_inputs

import harness
from harness.accuracy.profiles import STANDARD
from harness.diagnose import oracle
from harness.diagnose.fuzz.causes import Cause
from harness.model import Graph, Node, write_model
from harness.native.arena import UNWRITTEN
from harness.runner.judge import judge, prepare_built
from harness.runner.known.findings import faults_of

VULKAN = ROOT / ".venv" / "vulkan"
BOTH = pytest.mark.parametrize("name", ["WebGpu", "OpenVino"])
RIGHT_ON_BOTH = [
    "RELU6-float32-values",
    "ABS-float32-resize",
    "ABS-float32-shape_scalar",
    "ABS-float32-graph_output_and_then_NEG",
    "SUB-float32-shape_2x3x5x7",
    "MUL-float32-graph_same_tensor_twice",
    "ADD-int32-shape_127",
    "ABS-qint8-calibrated",
    "ABS-qint16-shape_127",
]


@pytest.fixture(autouse=True)
def driver(monkeypatch):
    assert (VULKAN / "icd.json").exists(), "make test-interop installs the driver"
    monkeypatch.setenv("VK_ICD_FILENAMES", str(VULKAN / "icd.json"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(VULKAN / "loader"), prepend=":")


def limit_openvino(monkeypatch, instructions):
    for name in ("OV_CPU_MAX_ISA", "ONEDNN_MAX_CPU_ISA"):
        monkeypatch.setenv(name, instructions)


def judged(name, *patterns, **options):
    backend = handle(name, options=options)
    return [judge(case, backend) for pattern in patterns for case in cases(pattern)]


@BOTH
def test_what_it_computes_rightly_passes(name):
    assert not_passed(judged(name, *RIGHT_ON_BOTH)) == []


@pytest.mark.parametrize(
    ("name", "gives"), [("WebGpu", {"TANH": -1, "RELU": 0}), ("OpenVino", {"EXP": "inf"})], ids=str
)
def test_the_suites_find_what_it_makes_of_nan(name, gives):
    found = judged(name, *(f"{op}-float32-nan" for op in gives))
    assert {r.op: (r.verdict, r.worst[0]["inputs"], r.worst[0]["got"]) for r in found} == {
        op: ("fail", ["nan"], got) for op, got in gives.items()
    }


def verdicts_of(fault):
    if fault.gives.startswith("Claims"):
        return {"error"}
    dies = fault.gives.startswith(("SIG", "Exit"))
    return {"crash"} if dies else {"fail", "crash"} if "abort" in fault.notes else {"fail"}


def faults_found(name, fuzzed):
    return [fault for fault in faults_of(name) if ("-fuzz_" in fault.case) == fuzzed]


@BOTH
def test_each_listed_fault_has_a_case_or_a_smallest_input_of_its_own(name):
    listed = [case.name for fault in faults_found(name, fuzzed=False) for case in cases(fault.case)]
    assert len(set(listed)) == len(faults_found(name, fuzzed=False))
    assert {len(fault.smallest) for fault in faults_found(name, fuzzed=True)} == {1}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the faults were recorded on x86-64")
@BOTH
def test_each_listed_cause_shows_on_its_smallest_input_and_litert_is_right(name, monkeypatch):
    if name == "WebGpu" and "lvp" not in (VULKAN / "icd.json").read_text():
        pytest.skip("the faults were recorded on lavapipe")
    limit_openvino(monkeypatch, "AVX2")
    backend, reference = handle(name), handle("LiteRtRef")
    for fault in faults_found(name, fuzzed=True):
        prepared = prepare_built(oracle.bounded(smallest_inputs(fault)[0].with_inputs(), STANDARD))
        found, second = (oracle.examine(prepared, each, STANDARD) for each in (backend, reference))
        assert found.result.verdict in verdicts_of(fault), fault.title
        assert second.result.verdict == "pass", fault.title
        assert Cause.of(found).name == fault.case


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the faults were recorded on x86-64")
@BOTH
def test_each_listed_case_fails(name, monkeypatch):
    limit_openvino(monkeypatch, "AVX512_CORE")  # keeps OpenVINO from VNNI, as on the page
    here = {
        "Only on lavapipe": "lvp" in (VULKAN / "icd.json").read_text(),
        "Only with AVX-512": "avx512bw" in Path("/proc/cpuinfo").read_text(),
    }
    faults = [
        fault for fault in faults_found(name, fuzzed=False) if here.get(fault.notes.partition(".")[0], True)
    ]
    found = judged(name, *(fault.case for fault in faults))
    for fault, result in zip(faults, found, strict=True):
        assert result.verdict in verdicts_of(fault), f"{fault.title}: {fault.case}: {result.message}"


@pytest.mark.parametrize(
    ("name", "idle"),
    [
        ("WebGpu", "session._compiled.run_by_index = lambda *_: None"),
        ("OpenVino", "type(session._request).infer = lambda self, _: self.results"),
    ],
    ids=["WebGpu", "OpenVino"],
)
def test_an_output_that_is_left_unwritten_holds_no_earlier_data(name, idle, tmp_path):
    code = f"""
from harness.backends import registry
from models import f32, one_node
session = registry.create(registry.find({name!r}), {{}}).load(one_node("ABS", f32(1, 2)))
{idle}
print(*session.run([f32(1, 2)])[0].tobytes())
"""
    done = python("-c", code, cwd=tmp_path)
    assert done.stdout.split() == [str(UNWRITTEN)] * 8, done.stderr


def with_signature(model, inputs, outputs):
    tree = fb.ModelT.InitFromPackedBuf(model)
    maps = [[fb.TensorMapT(name, index) for name, index in side.items()] for side in (inputs, outputs)]
    tree.signatureDefs = [fb.SignatureDefT(*maps, "serving_default")]
    builder = Builder()
    builder.Finish(tree.Pack(builder), b"TFL3")
    return bytes(builder.Output())


@BOTH
def test_inputs_and_outputs_keep_the_models_order(name):
    tensors = tuple(tensor(each, (1,)) for each in ("b", "a", "difference", "product"))
    nodes = (Node("SUB", (0, 1), (2,)), Node("MUL", (0, 1), (3,)))
    model = write_model(Graph(tensors, nodes, (1, 0), (3, 2)))
    backend = harness.get_backend(name)
    for each in (model, with_signature(model, {"p": 0, "q": 1}, {"r": 2, "s": 3})):
        assert backend.load(each).run([f32(2), f32(7)]) == [14, 5]


@pytest.mark.parametrize(("fp16", "profile", "twice"), [(False, "standard", 2 + 2**-12), (True, "fp16", 2)])
def test_webgpu_computes_in_the_precision_that_it_is_judged_by(fp16, profile, twice):
    backend, x = harness.get_backend("WebGpu", fp16=fp16), f32(1 + 2**-13)
    assert (backend.profile, run_one(backend, "ADD", x, x)) == (profile, twice)
    assert "Software" in backend.versions()["adapter"]


def test_half_precision_passes_its_own_profile_and_not_standard():
    backend, chosen = handle("WebGpu", options={"fp16": True}), cases("RELU6-float32-values")
    assert [results(backend, chosen, profile)[0].verdict for profile in ("fp16", "standard")] == [
        "pass",
        "fail",
    ]


def test_a_node_that_the_gpu_leaves_makes_the_case_unsupported():
    whole, part = judged("WebGpu", "ABS-float32-shape_2x2x3x1x2x2x3", "ABS-qint16-graph_then_RELU")
    assert (whole.verdict, part.verdict) == ("unsupported", "unsupported")
    assert "not supported by GPU delegate: RELU" in part.message


def test_webgpu_is_unavailable_without_a_driver(tmp_path, monkeypatch):
    monkeypatch.setenv("VK_ICD_FILENAMES", str(tmp_path / "absent.json"))
    with pytest.raises(harness.Unavailable, match=r"for Vulkan: .*No adapters found"):
        harness.get_backend("WebGpu")


@pytest.mark.parametrize(("name", "op"), [("WebGpu", "TANH"), ("OpenVino", "EXP")])
@only_in_full
def test_a_run_completes_and_its_own_known_failures_make_it_green(tmp_path, name, op):
    run = ("run", "--backend", name, "--case", f"{op}-float32-*", "--json", "r.json")
    assert command(*run, "--write-known-failures", "k.toml", cwd=tmp_path).returncode == 1
    assert command(*run, "--known-failures", "k.toml", "--strict-known", cwd=tmp_path).returncode == 0
    verdicts = [r["verdict"] for r in json.loads((tmp_path / "r.json").read_text())["results"]]
    assert verdicts.count("pass") > verdicts.count("known") > 0


def test_openvino_declines_an_operator_that_it_lacks():
    with pytest.raises(harness.Unsupported, match="RELU_N1_TO_1"):
        harness.get_backend("OpenVino").load(one_node("RELU_N1_TO_1", np.ones(2, np.float32)))


def test_openvinos_telemetry_is_never_loaded(tmp_path):
    """A stand-in takes the place of the real package, so that even a failure here sends nothing."""
    (tmp_path / "openvino_telemetry.py").write_text("print('loaded'); raise ImportError")
    adapter = (
        "from harness.backends.open_vino import OpenVino; from models import *\n"
        "print(run_one(OpenVino(), 'ABS', f32(-1)))"
    )
    assert "loaded" in python("-c", "import openvino", cwd=tmp_path, path=[tmp_path]).stdout
    assert python("-c", adapter, cwd=tmp_path, path=[tmp_path]).stdout == "[1.]\n"


def test_openvino_is_unavailable_without_its_extra(tmp_path):
    (tmp_path / "openvino.py").write_text("raise ModuleNotFoundError('absent')")
    done = command("run", "--backend", "OpenVino", "--case", "ABS-float32-nan", cwd=tmp_path, path=[tmp_path])
    assert done.returncode == 2
    assert "install tflite-delegate-harness[openvino]" in done.stdout

"""`repro` finds the smallest model that fails in the same way, and its folder shows the fault."""

import json

import numpy as np
import pytest
from diagnosing import target, witnesses
from models import tensor
from running import cases, python

from harness.accuracy.profiles import STANDARD
from harness.backends.cpu_ref import CpuRef
from harness.cli import main
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.diagnose.oracle import computed, examine
from harness.diagnose.shrink import shrink
from harness.diagnose.shrink.moves import Stage
from harness.diagnose.shrink.structure import plainer_nodes
from harness.model import read_model
from harness.ops.builder import GraphBuilder
from harness.runner.judge import prepare
from mutation.entries import right

RELU_FOR_RELU6 = ["--backend", "misbehaving:ReluForRelu6", "--in-process"]


def shrunk(pattern, backend, monkeypatch=None, **keywords):
    """Of the first case that fails. `backend` is a name, or a kernel for the pattern's operator and type."""
    if callable(backend):
        planted = type("Planted", (CpuRef,), {})
        planted.kernel(*pattern.split("-")[:2])(backend)
        monkeypatch.setattr("diagnosing.Planted", planted, raising=False)
        backend = "diagnosing:Planted"
    chosen = target(backend, "standard", **keywords)
    found = (examine(prepare(case, STANDARD), chosen.handle, STANDARD) for case in cases(pattern))
    first = next(each for each in found if each.result.verdict not in ("pass", "unsupported"))
    result = shrink(first, chosen, witnesses())
    assert (result.caveat, result.last.result.verdict) == ("", first.result.verdict)
    return ModelWithInputs.of(result.last.built)


def values(fed_model):
    return [[x.tolist() for x in runs] for _, runs in sorted(fed_model.sources().items())]


def test_one_bad_value_is_all_that_is_left():
    ((x,),) = shrunk("RELU6-float32-values", "misbehaving:ReluForRelu6").feeds
    assert x.shape == (1,)
    assert x[0] > 6
    assert x[0] == np.float32(f"{x[0]:.0e}")


def test_a_fault_in_the_tail_keeps_its_length(monkeypatch):
    def skips_the_tail(node, x):
        y = right(node, x).ravel()
        y[y.size // 16 * 16 or y.size :] = 0
        return y.reshape(x.shape)

    assert values(shrunk("EXP-float32-*", skips_the_tail, monkeypatch)) == [[[0] * 17]]


def test_a_fault_of_one_rank_keeps_it(monkeypatch):
    def swaps_at_rank_3(node, a, b):
        return right(node, b, a) if a.ndim == 3 else right(node, a, b)

    (_, (a,)), (_, (b,)) = sorted(shrunk("SUB-float32-*", swaps_at_rank_3, monkeypatch).sources().items())
    assert (a.shape, b.size, abs(a - b).item()) == ((1, 1, 1), 1, 1)


@pytest.mark.parametrize(("scale", "is_bypassed"), [(0.5, True), (0.25, False)])
def test_a_node_that_rescales_is_never_bypassed(scale, is_bypassed):
    """The TRANSPOSE behind it would get an input with another scale than its output has."""
    x = tensor("x", (2, 2), np.int8, (0.5, 0))
    builder = GraphBuilder([x])
    clamped = builder.call("RELU6", x, into=tensor("clamped", (2, 2), np.int8, (scale, 0)))
    y = tensor("y", (2, 2), np.int8, (scale, 0))
    builder.call("TRANSPOSE", clamped, builder.constant([1, 0], np.int32), into=y)
    fed_model = ModelWithInputs(builder.graph(y), ((np.int8([[1, 2], [3, 4]]),),))
    tried = [make().graph for _, make in plainer_nodes(Stage(fed_model, computed(fed_model), STANDARD))]
    ops = [[node.op for node in graph.nodes] for graph in tried]
    assert ["RELU", "TRANSPOSE"] in ops
    assert (["TRANSPOSE"] in ops) == is_bypassed


def test_only_the_option_that_matters_stays(monkeypatch):
    def ignores_dilation(node, *inputs):
        same = node.options["padding"] == "SAME"
        return right(node, *inputs, options={**node.options, **({"dilation_w_factor": 1} if same else {})})

    fed_model = shrunk("CONV_2D-qint8-*dilation*", ignores_dilation, monkeypatch)
    options, (x, weights, *_) = fed_model.graph.nodes[0].options, fed_model.graph.tensors
    assert (options["dilation_w_factor"], options["dilation_h_factor"], options["stride_h"]) == (2, 1, 1)
    assert options["fused_activation_function"] == "NONE"
    assert max(np.prod(x.shape), np.prod(weights.shape)) <= 4


def test_a_shape_operand_follows_its_tensor(monkeypatch):
    def moves_nothing(node, x, permutation):
        return x.reshape(right(node, x, permutation).shape)

    fed_model = shrunk("TRANSPOSE-float32-*", moves_nothing, monkeypatch)
    assert [tensor.shape for tensor in fed_model.graph.tensors] == [(2, 2), (2,), (2, 2)]


def test_a_fault_of_the_second_run_keeps_two(monkeypatch):
    first = {}

    def remembers(node, x):
        return first.setdefault(id(node), (node, right(node, x)))[1]

    assert sorted(values(shrunk("ABS-float32-values", remembers, monkeypatch))[0]) == [[0], [1]]


def test_it_does_not_drift_to_another_fault(monkeypatch):
    def has_two_faults(node, a, b):
        y = right(node, a, b)
        return np.where((a == 0) | (b == 0) | (b == 1), np.nan, y * np.float32(1.01)).astype(np.float32)

    ((a, b),) = shrunk("DIV-float32-shapes_*", has_two_faults, monkeypatch).feeds
    assert (a.item(), b.item()) == (1, -1)


def test_a_graph_keeps_only_the_nodes_that_matter():
    graph = shrunk("DEPTHWISE_CONV_2D-float32-graph_*", "diagnosing:FoldsPadAtTheEnd").graph
    assert [node.op for node in graph.nodes] == ["PAD", "DEPTHWISE_CONV_2D"]


def test_a_crash_is_reduced_while_the_signal_stays():
    fed_model = shrunk("ADD-qint8-finest_output", "LiteRtRef")
    assert values(fed_model) == [[[0]], [[0]]]
    assert fed_model.graph.tensors[-1].scale < 1e-5


@pytest.mark.parametrize(
    ("case", "backend", "shown"),
    [
        ("DIV-float32-inf", "LiteRtCpu", "e+38, expected"),
        ("EXP-float32-*", "Xnnpack", "expected"),
        ("SQRT-qint8-calibrated", "LiteRtRef", "systematic bias"),
    ],
)
def test_the_script_of_a_runtime_shows_the_fault_without_the_harness(tmp_path, case, backend, shown):
    assert main(["repro", case, "--backend", backend, "--out", str(tmp_path / "bug")]) == 1
    (tmp_path / "harness.py").write_text("raise ImportError")
    done = python("bug/repro.py", cwd=tmp_path, path=[tmp_path])
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert shown in done.stdout


def test_the_folder_has_all_that_a_report_needs_and_its_script_sees_a_fix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["repro", "RELU6-float32-values", *RELU_FOR_RELU6]) == 1
    folder = tmp_path / "repro-RELU6-float32-values"
    assert read_model((folder / "model.tflite").read_bytes()).nodes[0].op == "RELU6"
    x, expected, got = (np.load(folder / f"{kind}_0.npy") for kind in ("input", "expected", "got"))
    assert (expected.tolist(), got.tolist()) == ([6], x.tolist())
    report = json.loads((folder / "report.json").read_text())
    assert (report["schema"], report["versions"]["numpy"]) == (1, np.__version__)
    assert python(folder / "repro.py", cwd=tmp_path).returncode == 1
    script = (folder / "repro.py").read_text()
    (folder / "repro.py").write_text(script.replace("misbehaving:ReluForRelu6", "CpuRef"))
    assert python(folder / "repro.py", cwd=tmp_path).stdout == "The outputs are right.\n"


def test_a_folder_is_overwritten_only_when_asked_and_keeps_other_files(tmp_path, capsys):
    for name in ("notes.txt", "model.tflite", "input_3.npy"):
        (tmp_path / name).write_text("mine")
    arguments = ["repro", "RELU6-float32-values", *RELU_FOR_RELU6, "--out", str(tmp_path)]
    assert main(arguments) == 2
    assert "--force" in capsys.readouterr().err
    assert (tmp_path / "model.tflite").read_text() == "mine"
    assert main([*arguments, "--force"]) == 1
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert not (tmp_path / "input_3.npy").exists()


@pytest.mark.parametrize(
    ("case", "backend", "status", "words"),
    [
        ("RELU6-float32-values", "CpuRef", 0, "nothing to reproduce"),
        ("RELU6-float32-valeus", "CpuRef", 2, "did you mean RELU6-float32-values"),
        ("SELU-float32-custom-values", "LiteRtRef", 2, "is unsupported on LiteRtRef"),
    ],
)
def test_without_a_failure_nothing_is_written(tmp_path, capsys, case, backend, status, words):
    assert main(["repro", case, "--backend", backend, "--out", str(tmp_path / "bug")]) == status
    assert words in "".join(capsys.readouterr())
    assert not (tmp_path / "bug").exists()

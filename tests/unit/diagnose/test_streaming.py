"""`compare`, `repro` and `bench` on a model that keeps its state in resource variables."""

import json

import pytest
from diagnosing import blamed, compared
from running import cases, command
from variable_faults import streaming_model

from harness.accuracy.profiles import STANDARD
from harness.model import read_model, write_model

both_types = pytest.mark.parametrize("type_name", ["float32", "qint8"])


@both_types
@pytest.mark.parametrize("backend", ["CpuAcc", "LiteRtCpu", "Xnnpack"])
def test_a_right_backend_passes_every_node_that_it_runs_and_the_whole(backend, type_name):
    findings = compared(streaming_model(type_name), backend)
    first = "unsupported" if backend == "Xnnpack" else "pass"  # it leaves CALL_ONCE to the runtime
    assert [(row.node, row.verdict) for row in findings.rows] == list(enumerate([first, *["pass"] * 12]))
    assert (findings.faults, findings.whole.verdict) == ([], "pass")


@pytest.mark.parametrize(
    "name",
    ["IF-float32-variable", "WHILE-float32-variable", "VAR_HANDLE-float32-pattern_two_containers-*"],
)
def test_variables_in_subgraphs_or_with_no_other_node_are_judged(name):
    built = cases(name)[0].build(STANDARD)
    findings = compared(write_model(built.graph), "LiteRtCpu")
    assert ({row.verdict for row in findings.rows}, findings.whole.verdict) == ({"pass"}, "pass")


@pytest.mark.parametrize(
    ("backend", "nodes"),
    [
        ("DropsTheSecondAssignment", [(11,)]),
        ("StartsAtZero", [(0,)]),
        ("IgnoresSharedNames", [(1, 7)]),
        ("RunsTwiceUnlessAReadIsAnOutput", [(8, 11)]),
    ],
)
def test_a_fault_in_a_variable_is_blamed_on_its_nodes(backend, nodes):
    findings = compared(streaming_model(), f"variable_faults:{backend}")
    assert (blamed(findings), findings.whole.verdict) == (nodes, "fail")
    assert {findings.rows[at].verdict for at in (3, 4, 6, 9, 10, 12)} == {"pass"}


def test_a_wrong_node_that_spoils_a_variable_is_blamed_alone():
    graph = read_model(streaming_model())
    name = graph.tensors[graph.nodes[4].outputs[0]].name
    findings = compared(streaming_model(), "variable_faults:Spoils", tensor=name)
    assert blamed(findings) == [(4,)]


def test_a_reproducer_keeps_only_the_nodes_that_the_fault_needs(tmp_path):
    case = "READ_VARIABLE-float32-streaming_convolution"
    done = command("repro", case, "--backend=variable_faults:StartsAtZero", "--out=small", cwd=tmp_path)
    (model,) = (tmp_path / "small").glob("*.tflite")
    ops = [node.op for node in read_model(model.read_bytes()).nodes]
    assert ops == ["CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE"], done.stdout


def test_bench_times_it_and_checks_it_afterwards(tmp_path):
    (tmp_path / "model.tflite").write_bytes(streaming_model())
    backends = ["--backend=CpuRef", "--backend=Xnnpack"]
    done = command("bench", "model.tflite", *backends, "--rounds=1", "--json=out.json", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    (benchmark,) = json.loads((tmp_path / "out.json").read_text())["benchmarks"]
    assert [(each["verdict"], bool(each["seconds"])) for each in benchmark["results"]] == [("pass", True)] * 2

"""`tflite-harness fuzz`, as a user runs it."""

import json
import re
import signal
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import graph_faults
import pytest
from running import command, python, users_environment
from stored import run_main

from harness.diagnose.fuzz.causes import Failure, Fault
from harness.report.fuzz_text import describe_fault
from harness.runner.result import Result

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def fuzz(capsys, backend, *arguments):
    return run_main(capsys, "fuzz", "--backend", backend, "--json", "r.json", "-n", 1, *arguments)


def saved(folder):
    return json.loads((folder / "r.json").read_text())


def verdicts(folder):
    return Counter(result["verdict"] for result in saved(folder)["results"])


def faults(output):
    return re.findall(r"^\d+\. (\S+): (\w+) in", output, re.MULTILINE)


def test_a_right_backend_passes_and_processes_share_out_the_same_graphs(capsys, tmp_path):
    runs = []
    for processes in (1, 2):
        status, out, _ = fuzz(capsys, "CpuRef", "--graphs", 20, "--op", "pad", "-n", processes)
        assert (status, verdicts(tmp_path), faults(out)) == (0, {"pass": 20}, [])
        runs.append({(result["case"], result["hash"]) for result in saved(tmp_path)["results"]})
        assert all("PAD" in result["ops"] for result in saved(tmp_path)["results"])
    assert runs[0] == runs[1]
    assert run_main(capsys, "report", "r.json")[0] == 0


def test_many_failures_become_two_faults_with_reproducers(capsys, tmp_path):
    backend = "graph_faults:TwoFaults"
    status, out, _ = fuzz(capsys, backend, "--graphs", 80, "--op", "SUB", "--op", "TANH", "--out", "found")
    assert status == 1
    assert verdicts(tmp_path)["fail"] >= 6
    names = sorted(name for name, _ in faults(out))
    assert [re.sub("-.*-", "-", name) for name in names] == ["SUB-fuzz_with_MUL", "TANH-fuzz_alone"]
    assert sorted(folder.name for folder in (tmp_path / "found").iterdir()) == names
    assert (tmp_path / "found" / names[0] / "model.tflite").is_file()
    failed = next(result for result in saved(tmp_path)["results"] if result["verdict"] == "fail")
    again = command("run", "--backend", backend, "--case", failed["case"], "--json", "r.json", cwd=tmp_path)
    assert (again.returncode, saved(tmp_path)["results"][0]["hash"]) == (1, failed["hash"])


def test_a_known_cause_excuses_its_graphs_and_no_others(capsys, tmp_path):
    (tmp_path / "k.toml").write_text(
        'format = 1\n[[known]]\ncases = ["TANH-float32-fuzz_alone"]\nverdict = "fail"\nreason = "A clamp"\n'
    )
    flags = "--graphs", 80, "--op", "SUB", "--op", "TANH", "--known-failures", "k.toml"
    status, out, _ = fuzz(capsys, "graph_faults:WrongTanh", *flags)
    assert (status, "known: A clamp" in out, verdicts(tmp_path)["fail"]) == (0, True, 0)
    status, out, _ = fuzz(capsys, "graph_faults:TwoFaults", *flags)
    assert (status, "1 new fault and 1 known" in out) == (1, True)


def test_a_crash_costs_one_graph(capsys, tmp_path):
    status, out, _ = fuzz(capsys, "graph_faults:DiesOnSoftmax", "--graphs", 5, "--op", "SOFTMAX")
    assert (status, faults(out)) == (1, [("SOFTMAX-float32-fuzz_alone", "crash")])
    assert verdicts(tmp_path).total() == 5


def test_it_learns_what_a_backend_declines(capsys, tmp_path):
    status, _, _ = fuzz(capsys, "graph_faults:TakesFewOperators", "--graphs", 30, "--in-process")
    assert status == 0
    assert verdicts(tmp_path)["pass"] >= 27


def test_a_backend_that_takes_everything_is_probed_once_for_each_operator_and_type(
    capsys, tmp_path, monkeypatch
):
    monkeypatch.setattr(graph_faults.CountsProbes, "probes", 0)
    fuzz(capsys, "graph_faults:CountsProbes", "--graphs", 30, "--op", "ADD", "--in-process")
    ops = {op for result in saved(tmp_path)["results"] for op in result["ops"]}
    assert 0 < graph_faults.CountsProbes.probes <= 3 * len(ops)


def test_a_declined_graph_teaches_it_which_node_was_the_reason(capsys, tmp_path):
    fuzz(capsys, "graph_faults:NoTensorTwice", "--graphs", 80, "--op", "MUL", "--in-process")
    later = [r["verdict"] for r in saved(tmp_path)["results"] if int(r["case"].split("_")[3]) >= 50]
    assert later.count("pass") >= 27


def test_a_node_that_fails_alone_is_the_cause_whatever_widens_its_bound(capsys, tmp_path):
    _, out, _ = fuzz(capsys, "graph_faults:UnclampedAdd", "--graphs", 40, "--op", "ADD", "--in-process")
    assert {re.sub("-.*-fuzz_([a-z]+).*", r"-\1", name) for name, _ in faults(out)} == {"ADD-alone"}
    smallest = (r["graphs"][-1]["nodes"] for r in saved(tmp_path)["results"] if r["verdict"] == "fail")
    assert {tuple(node["op"] for node in nodes) for nodes in smallest} == {("ADD",)}
    assert ["backend", "graph_faults:UnclampedAdd"] in saved(tmp_path)["backends"]["UnclampedAdd"]["flags"]


def causes(folder):
    return {r["message"].partition("the cause: ")[2] for r in saved(folder)["results"]} - {""}


def test_a_name_has_the_activation_that_the_fault_needs_and_the_list_has_every_name(capsys, tmp_path):
    _, out, _ = fuzz(capsys, "graph_faults:UnclampedAdd", "--graphs", 40, "--op", "ADD", "--in-process")
    names = causes(tmp_path)
    assert all(re.match(r"ADD-\w+-fuzz_alone-fused_(RELU|TANH)", name) for name in names)
    assert len(faults(out)) == len({name.split("-")[1] for name in names}) < len(names)
    assert set(re.findall(r"ADD-\w+-fuzz_alone[\w-]*", out)) == names


def test_a_name_has_a_wrong_shape_and_no_activation_that_the_fault_does_without(capsys, tmp_path):
    fuzz(capsys, "graph_faults:AddWithAnotherAxis", "--graphs", 30, "--op", "ADD", "--in-process")
    names = causes(tmp_path)
    assert "ADD-float32-fuzz_alone-wrong_shape" in names
    assert all("-wrong_shape" in name and "fused" not in name for name in names)


def test_a_long_list_of_names_is_wrapped_between_them():
    names = {f"ADD-float32-fuzz_with_RESHAPE-fused_RELU{number}-two_readers" for number in range(9)}
    result = Result("", "", "", "", "", "known", observed="fail", reason="A clamp")
    smallest = SimpleNamespace(built=SimpleNamespace(graph=SimpleNamespace(nodes=())))
    failure = Failure("", SimpleNamespace(name="ADD-float32-fuzz_alone"), smallest, result)
    text = describe_fault(1, Fault(failure, names=names), target=None)
    assert names <= set(text.replace(",", "").split())
    assert max(map(len, text.splitlines())) <= 103


def test_a_backend_that_declines_everything_does_not_pass(capsys):
    status, out, err = fuzz(capsys, "misbehaving:Declines", "--graphs", 2, "--op", "RELU", "--in-process")
    assert (status, "2 unsupported" in out) == (2, True), err


def test_a_time_limit_ends_it(capsys, tmp_path):
    assert fuzz(capsys, "CpuRef", "--max-time", 0.5)[0] == 0
    assert verdicts(tmp_path)["pass"] >= 1


@pytest.mark.parametrize("processes", ["1", "2"])
def test_ctrl_c_keeps_the_results(tmp_path, processes):
    start = "import signal, sys; signal.signal(2, signal.default_int_handler); from harness.cli import main"
    flags = ["--backend", "CpuRef", "--graphs", "1500", "--json", "r.json", "-n", processes]
    with subprocess.Popen(
        [sys.executable, "-c", f"{start}; sys.exit(main(sys.argv[1:]))", "fuzz", *flags],
        env=users_environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as child:
        assert "Fuzzing" in child.stdout.readline()
        child.send_signal(signal.SIGINT)
        output = child.stdout.read()
    assert (child.returncode, "Traceback" in output, saved(tmp_path)["complete"]) == (2, False, False)
    assert 0 < verdicts(tmp_path)["pass"] < 1500


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--graphs", "0"], "from 1 up"),
        (["--graphs", "5", "--max-time", "5"], "not allowed with"),
        (["--max-time", "soon"], "--max-time"),
        (["--seed", "-1"], "the seed"),
        (["--op", "WHILE"], "tflite-harness run --op WHILE"),
        (["--op", "SOFTMAKS"], "SOFTMAX"),
        (["--out", ".."], "--force"),
    ],
)
def test_bad_usage_is_refused(tmp_path, flags, words):
    done = python("-m", "harness", "fuzz", "--backend", "CpuRef", *flags, cwd=tmp_path)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr

"""benchmarks/targets.py, on a made-up clock."""

import os
import runpy
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import pacing
import pytest
from diagnosing import network
from models import tensor
from running import ROOT, python
from stub_driver import skip_unless_it_can_run

from harness.backends.gpu_acc import device
from harness.diagnose.bench import rounds
from harness.diagnose.bench.checks import Ruling
from harness.diagnose.bench.contenders import Contender
from harness.model import read_model, write_model
from harness.ops.builder import GraphBuilder

TICKING = partial(rounds.Schedule, turn=0.001, clock=pacing.ticking)


@pytest.fixture
def targets(monkeypatch):
    monkeypatch.setattr(rounds, "Schedule", TICKING)
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    with mock.patch.dict(os.environ):
        yield runpy.run_path(str(ROOT / "benchmarks" / "targets.py"))


def test_rows_are_chosen_by_name_and_judged(targets, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(device, "has_driver", lambda: False)
    (tmp_path / "net.tflite").write_bytes(network())
    targets["main"](["reference", "gpu", f"--models={tmp_path}", "--rounds=2"])
    printed = " ".join(capsys.readouterr().out.split())
    assert "net 1.00 ms 1.00 ms 1.00x" in printed
    assert "at least 0.85x not measured" in printed
    assert "threads" not in printed


def test_the_gain_from_a_second_thread_is_set_against_xnnpacks(targets, monkeypatch, capsys):
    seconds = {"Xnnpack,threads=1": 6, "Xnnpack,threads=2": 3, "CpuAcc,threads=1": 3, "CpuAcc,threads=2": 2}

    def measure(work, contenders, schedule):
        times = ([seconds[each.label.removesuffix(",bare")]] for each in contenders)
        return [rounds.Outcome(c, Ruling("pass"), seconds=s) for c, s in zip(contenders, times, strict=True)]

    def started(entries):
        return nullcontext([Contender(each.spec.name + each.suffix, None) for each in entries])

    for stub in (measure, started):
        monkeypatch.setitem(targets["main"].__globals__, stub.__name__, stub)
    assert targets["main"](["threads", "--only=ADD"]) == 1
    printed = " ".join(capsys.readouterr().out.split())
    assert "2.00x 1.50x 0.75x" in printed
    assert "at least 0.90x MISSED 0.75x" in printed


def two_layers():
    g = GraphBuilder()
    cache = g.call("NEG", tensor("x", (8,)))
    return write_model(g.graph(g.call("ABS", cache), cache))


def test_the_language_row_times_each_model_of_its_folder(targets, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(targets["main"].__globals__, "FIRST_NODES", 1)
    (tmp_path / "net.tflite").write_bytes(two_layers())
    targets["main"](["language", f"--language-models={tmp_path}", "--rounds=2"])
    printed = " ".join(capsys.readouterr().out.split())
    assert "net 1.00 ms 1.00 ms 1.00 ms 1.00x 1.00x" in printed
    assert "CpuAcc,threads=1: its first 1 nodes pass, and the rest are open" in printed


def test_a_language_model_gets_no_time_if_a_first_cache_is_wrong_or_an_output_is_not_finite(targets):
    model = targets["with_inputs"](read_model(two_layers()), {})
    entries = [targets["entry"]("CpuRef")]
    with (
        closing(targets["Witnesses"]()) as witnesses,
        targets["started"](entries, in_process=True) as (ours,),
    ):
        work, run = (
            targets["FirstLayers"]("net", model, witnesses, 1),
            ours.target.handle.execute(model.job()),
        )
        for factors, is_timed in (((1, 1), True), ((1, 2), False), ((np.inf, 1), False)):
            outputs = [[y * factor for y, factor in zip(ys, factors, strict=True)] for ys in run.outputs]
            ruling = work.judge(ours.target, replace(run, outputs=outputs))
            assert rounds.Outcome(ours, ruling).is_timed == is_timed


ON_THE_STUB = """
import runpy, pacing, stub_driver
from functools import partial
from harness.diagnose.bench.rounds import Schedule

gpu, schedule = stub_driver.Stubbed(), Schedule(1, turn=0.001, clock=pacing.ticking)
bandwidth = runpy.run_path("benchmarks/gpu_bandwidth.py")["bandwidth"]
print(bandwidth(gpu, "ADD", schedule, size=(1 << 18) + 5, launches=1).median)
launch = gpu.run_over

def without_the_tail(name, inputs, out, *rest):
    launch(name, inputs, out, *rest)[1 << 18 :] = 0
    return out

gpu.run_over = without_the_tail
print(bandwidth(gpu, "ADD", schedule, size=(1 << 18) + 5, launches=1))
"""


def test_the_gpu_row_runs_on_a_stub_of_the_driver_and_checks_its_results():
    skip_unless_it_can_run()
    done = python("-c", ON_THE_STUB, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    right, wrong = done.stdout.split()
    assert float(right) == pytest.approx(1.5)  # three arrays in the time of two
    assert wrong == "None"

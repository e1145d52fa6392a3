"""benchmarks/targets.py, on a made-up clock."""

import os
import runpy
from functools import partial
from unittest import mock

import pacing
import pytest
from diagnosing import network
from mock_cupy import mock_gpu
from running import ROOT

import harness
from harness.backends.gpu_acc import device, nvrtc
from harness.diagnose.bench import rounds

TICKING = partial(rounds.Schedule, turn=0.001, clock=pacing.ticking)


@pytest.fixture
def targets(monkeypatch):
    monkeypatch.setattr(rounds, "Schedule", TICKING)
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


def test_the_gpu_row_runs_on_the_stand_in_for_cupy_and_checks_its_results(targets, monkeypatch):
    try:
        mock_gpu(monkeypatch)
    except harness.Unavailable as reason:
        pytest.skip(str(reason))
    monkeypatch.setattr(nvrtc, "compile_kernels", lambda *_: (b"", ""))
    gpu = harness.get_backend("GpuAcc")
    bandwidth = partial(targets["bandwidth"], gpu, "ADD", TICKING(1), size=(1 << 18) + 5, launches=1)
    assert bandwidth().median == pytest.approx(1.5)  # three arrays in the time of two
    launch = gpu.run_over

    def without_the_tail(name, inputs, out, *rest):
        launch(name, inputs, out, *rest)[1 << 18 :] = 0
        return out

    monkeypatch.setattr(gpu, "run_over", without_the_tail)
    assert bandwidth() is None

"""TensorFlow's interpreter and tflite-runtime: on their own kernels, and as hosts of a delegate."""

import json
import subprocess
import sys
from copy import copy
from functools import partial

import numpy as np
import pytest
from delegate_checks import KILLS_THE_RUNTIME, DelegateChecks, chain, tiny
from models import f32, one_node, run_one
from running import ROOT, cases, handle, not_passed, results

import harness
from harness.backends.interpreter.probe import DelegateMode, refusal_of
from harness.backends.interpreter.runtimes import TFLITE_RUNTIME
from harness.backends.litert import TensorFlow, TfliteRuntime
from harness.backends.litert.environment import VARIABLE
from harness.process.worker import Worker

VENV = ROOT / ".venv" / "tflite-runtime"
each_runtime = pytest.mark.parametrize("name", ["TensorFlow", "TfliteRuntime"])


class TestOnTensorFlow(DelegateChecks):
    interpreter = "TensorFlow"


class TestOnTfliteRuntime(DelegateChecks):
    interpreter = "TfliteRuntime"


@pytest.mark.parametrize(
    ("name", "package"), [("TensorFlow", "tensorflow"), ("TfliteRuntime", "tflite-runtime")]
)
def test_its_own_kernels_pass_and_show_the_known_faults(name, package):
    backend = handle(name)
    assert list(backend.info.versions) == [package]
    faulty = results(backend, [*cases("DIV-float32-domain"), *cases(KILLS_THE_RUNTIME)])
    assert [result.verdict for result in faulty] == ["fail", "crash"]
    assert "SIGABRT" in faulty[1].message
    assert not_passed(results(backend, [*cases("RELU6-float32-s*"), *cases("MUL-qint8-resize")])) == []


@pytest.mark.parametrize("adapter", [TensorFlow, TfliteRuntime])
def test_the_option_kernels_chooses_who_computes(adapter):
    # Only the reference takes LOGISTIC for exp down here.
    reference, optimized = (
        run_one(adapter(kernels=kernels), "LOGISTIC", f32(-9.011045))
        for kernels in ("reference", "optimized")
    )
    np.testing.assert_allclose([reference[0], optimized[0]], [1.2205419e-4, 1.22039295e-4], rtol=1e-5)
    assert adapter(kernels="xnnpack").load(chain("NEG", "SIGN")).delegated_nodes == (0,)


@each_runtime
def test_xnnpack_is_not_blamed_for_the_runtimes_abort(name):
    backend = handle(name, options={"kernels": "xnnpack"}, in_process=True)
    found = results(
        backend, [*cases(KILLS_THE_RUNTIME), *cases("EXP-float16-resize"), *cases("ADD-float32-resize")]
    )
    assert [result.verdict for result in found][::2] == ["unsupported", "pass"]
    assert found[1].verdict in ("unsupported", "pass")


def test_a_failure_of_xnnpack_that_the_runtime_hides_is_an_error():
    backend = handle("TfliteRuntime", options={"kernels": "xnnpack"}, in_process=True)
    (result,) = results(backend, cases("ABS-float32-shape_0"))
    assert result.verdict == "error"
    assert "failed to create XNNPACK runtime" in result.message


def test_tflite_runtimes_environment_needs_nothing_but_it_and_numpy(tmp_path, monkeypatch):
    subprocess.run([VENV / "bin" / "python", "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    (packages,) = (tmp_path / "bare").glob("lib/*/site-packages")
    monkeypatch.setenv(VARIABLE, str(tmp_path / "bare" / "bin" / "python"))
    for pattern in ("numpy*", "tflite_runtime"):
        with pytest.raises(harness.Unavailable, match=f"No module named '{pattern.rstrip('*')}'"):
            TfliteRuntime()
        for package in VENV.glob(f"lib/*/site-packages/{pattern}"):
            (packages / package.name).symlink_to(package)
    assert TfliteRuntime(kernels="xnnpack").load(chain("NEG")).run([f32(1, 2)])[0].tolist() == [-1, -2]


def test_the_harness_itself_runs_in_that_environment_and_builds_the_same_cases(tmp_path):
    def run(python, *backend):
        selection = ["--case", "RELU6-*-values", "--case", "ADD-*-calibrated", "--json", "out.json"]
        subprocess.run([python, "-m", "harness", "run", *backend, *selection], cwd=tmp_path, check=True)
        found = json.loads((tmp_path / "out.json").read_text())["results"]
        return {(r["case"], r["verdict"], r["hash"]) for r in found}

    inside = VENV / "bin" / "python"
    for backend in (["--backend", "TfliteRuntime"], ["--delegate", tiny(), "--interpreter", "TfliteRuntime"]):
        assert run(inside, *backend) == run(sys.executable, *backend)


def test_the_probe_shows_that_tflite_runtime_cannot_resize_float16_under_a_static_delegate():
    worker = Worker(partial(copy, TFLITE_RUNTIME), python=str(VENV / "bin" / "python"))
    probe = partial(worker.call, refusal_of, one_node("NEG", np.float16([1])))
    assert probe(DelegateMode.NONE, [(3,)]) == ""
    assert "failed to prepare" in probe(DelegateMode.IDLE_STATIC, [(3,)])

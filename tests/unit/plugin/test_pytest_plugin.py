"""The plugin, in pytest runs of their own."""

import json
import re
import shlex

import pytest
from running import ROOT, advertise, cases_of, pytest_run
from sampling import only_in_full

SUITE = "from harness.suites.test_operators import test_operator\n"


def collected(folder, *arguments, **keywords):
    done = pytest_run("--collect-only", *arguments, cwd=folder, **keywords)
    return re.findall(r"::\w+\[(.*)\]$", done.stdout, re.MULTILINE)


@pytest.fixture
def project(tmp_path):
    """The suites, and plugins whose names stand inside other names ("npu" is in "input")."""
    (tmp_path / "test_suite.py").write_text(SUITE)
    return advertise(tmp_path, "vendor", dict.fromkeys(["Npu", "NpuV2", "CpuAccFast"], "misbehaving:Wrapper"))


@pytest.mark.parametrize(
    ("expression", "backends"),
    [
        ("", "CpuRef CpuAcc GpuAcc Npu NpuV2 CpuAccFast"),
        ("CpuAcc", "CpuAcc"),
        ("npu", "Npu"),
        ("LiteRtRef", "LiteRtRef"),
        ("Npu or CpuAcc", "Npu CpuAcc"),
        ("LiteRtRef or (GpuAcc)", "LiteRtRef GpuAcc"),
        ("not CpuAcc and not Npu", "CpuRef GpuAcc NpuV2 CpuAccFast"),
        ("Cpu", "CpuRef CpuAcc CpuAccFast"),
    ],
    ids=range(8),
)
@only_in_full
def test_a_backends_name_selects_exactly_that_backend(project, expression, backends):
    ids = collected(project, "-k", expression, "--op", "ELU", path=[project])
    assert {each.partition("-")[0] for each in ids} == set(backends.split())
    assert len(ids) == len(backends.split()) * len({each.partition("-")[2] for each in ids})


def test_an_operators_name_selects_exactly_that_operator_in_this_repository():
    ids = collected(ROOT, "tests/conformance", "-k", "CpuRef and RELU6")
    assert {tuple(each.split("-")[:2]) for each in ids} == {
        ("CpuRef", "RELU6"),
        ("CpuRef",),
    }  # and test_relu6


def test_a_broken_plugin_is_reported_and_stops_nothing_else(tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)
    (tmp_path / "broken.py").write_text("raise RuntimeError('no licence')\n")
    (tmp_path / "fatal.py").write_text("import os\nos.abort()\n")
    advertise(tmp_path, "vendor", {"Broken": "broken:Broken", "Fatal": "fatal:Fatal"})
    done = pytest_run("-k", "ABS-float32-edges", "-n", "2", "--json=r.json", cwd=tmp_path, path=[tmp_path])
    assert done.returncode == 0, done.stdout
    assert json.loads((tmp_path / "r.json").read_text())["selection"] == ["-k ABS-float32-edges"]
    assert re.search(r"CpuRef +strict +1 ", done.stdout)
    assert (
        "Broken is unavailable, so 1 case did not run: cannot import broken:Broken: RuntimeError: no licence"
        in done.stdout
    )
    assert re.search("Fatal is unavailable.*SIGABRT", done.stdout)


UNRELATED = """
import sys
import harness

def test_nothing_is_loaded(request, backend):
    assert not {"numpy", "numba", "rich", "ai_edge_litert", "harness.plugin"} & set(sys.modules)
    assert "pytest_tflite_harness.hooks" in sys.modules
    assert harness.THEIRS
    assert (backend, request.config.getoption("--timeout")) == ("postgres", "5")

def test_cpuacc_is_just_a_word_here(): pass
"""
THEIR_OPTIONS = """
import pytest

def pytest_addoption(parser):
    for flag in ("--backend", "--timeout", "--json", "--profile", "--op"):
        parser.addoption(flag)

@pytest.fixture
def backend(request):
    return request.config.getoption("--backend")
"""


@pytest.mark.parametrize("processes", ["0", "1"])
def test_a_run_that_does_not_use_it_loads_nothing_and_keeps_its_own_options(tmp_path, processes):
    (tmp_path / "test_other.py").write_text(UNRELATED)
    (tmp_path / "conftest.py").write_text(THEIR_OPTIONS)
    (tmp_path / "harness.py").write_text("THEIRS = True")
    done = pytest_run(
        "--backend", "postgres", "--timeout=5", "-k", "CpuAcc or loaded", "-n", processes, cwd=tmp_path
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.fullmatch(r"(bringing up nodes\S*\s+)*\.\. +\[100%\]\s+2 passed in \S+\s*", done.stdout)


def test_an_unknown_name_under_pytest(project):
    done = pytest_run("--profile", "fp17", cwd=project)
    assert done.returncode == 2
    assert done.stderr.splitlines() == ["Exit: unknown profile 'fp17'; did you mean fp16?"]


def test_only_an_unavailable_backend_is_not_green(project):
    done = pytest_run("-k", "GpuAcc", cwd=project, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 2
    assert "passed" not in done.stdout


@pytest.mark.parametrize("processes", [0, 2])
def test_without_a_gpu_one_skipped_test_reports_all_its_cases(project, processes):
    chosen = "--backend=GpuAcc", "--case=ELU-*", "--json=r.json", "-k", "gpuacc"
    done = pytest_run(*chosen, f"-n{processes}", cwd=project, CUDA_VISIBLE_DEVICES="")
    assert re.search("^1 skipped in", done.stdout, re.MULTILINE), done.stdout
    run = json.loads((project / "r.json").read_text())
    assert [each["verdict"] for each in run["results"]] == ["unavailable"] * len(cases_of("ELU"))
    assert run["selection"] == ["--case 'ELU-*'"]  # this -k leaves out no case


OWN_TESTS = """
import numpy as np, pytest

@pytest.mark.parametrize("top", [5, 9])
def test_relu6(check_op, top):
    check_op("RELU6", [-1, 2, top], lambda x: np.clip(x, 0, 6))
"""


def test_a_users_test_runs_on_every_backend_and_its_command_reruns_it(tmp_path):
    (tmp_path / "test_my own.py").write_text(OWN_TESTS)
    advertise(tmp_path, "vendor", {"Bad": "misbehaving:ReluForRelu6"})
    done = pytest_run("--json=r.json", cwd=tmp_path, path=[tmp_path], CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 1
    found = json.loads((tmp_path / "r.json").read_text())["results"]
    assert {r["case"] for r in found} == {f"RELU6-float32-test_my own.py::test_relu6-{top}" for top in (5, 9)}
    assert {r["backend"]: r["verdict"] for r in found if r["case"].endswith("9")} == {
        "Bad": "fail",
        "CpuAcc": "pass",
        "CpuRef": "pass",
        "GpuAcc": "unavailable",
    }
    _, *rerun = shlex.split(re.search("rerun: (.*)", done.stdout).group(1))
    assert re.search("^1 failed in", pytest_run(*rerun, cwd=tmp_path, path=[tmp_path]).stdout, re.MULTILINE)


def test_a_declined_check_does_not_hide_the_next_one_in_its_test(tmp_path):
    (tmp_path / "test_two.py").write_text(
        "def test_two(check_op):\n"
        "    check_op('ABS', [1], abs)\n"
        "    check_op('RELU6', [7], lambda x: x.clip(0, 6))\n"
    )
    done = pytest_run("--backend=misbehaving:ReluForRelu6", cwd=tmp_path)
    assert done.returncode == 1
    assert re.search(r"ReluForRelu6 +standard +0 +1 +1\n", done.stdout)


@pytest.mark.parametrize(
    ("word", "ops"), [("shape", {"NEG", "SHAPE"}), ("SHAPE", {"SHAPE"}), ("G-int32-v", {"NEG"})]
)
def test_shape_is_a_label_unless_it_is_in_capitals(project, word, ops):
    ids = collected(project, "-k", f"CpuRef and {word}", "--case", "NEG-*", "--case", "SHAPE-*")
    assert {each.split("-")[1] for each in ids} == ops

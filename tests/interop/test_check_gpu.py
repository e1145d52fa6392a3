"""scripts/check_gpu.py, as far as it can be run without a GPU."""

import re
import runpy
from pathlib import Path

import pytest
from running import ROOT, python

from harness.cli.arguments import parse

SCRIPT = ROOT / "scripts" / "check_gpu.py"
STEPS = runpy.run_path(str(SCRIPT))["steps"](Path("out"), 0)


def test_without_a_gpu_it_gives_the_cause_in_one_line_and_leaves_no_earlier_results(tmp_path):
    for name in ("results.json", "report.html"):
        (tmp_path / name).write_text("from an earlier run")
    done = python(SCRIPT, tmp_path, cwd=tmp_path, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 2
    (line,) = (done.stdout + done.stderr).splitlines()
    assert re.match("nothing was checked, because GpuAcc cannot run here: (no GPU|CuPy)", line)
    assert [path.name for path in tmp_path.iterdir()] == ["log.txt"]
    assert line in (tmp_path / "log.txt").read_text()


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "taken").write_text("")
    done = python(SCRIPT, "taken", cwd=tmp_path)
    assert done.returncode == 2
    assert "cannot write to taken" in done.stderr


@pytest.mark.parametrize("profile", ["strict", "standard", "fp16"])
def test_the_suites_run_whole_in_each_profile(profile):
    assert STEPS[profile][:2] == ["-m", "harness"]
    assert parse(STEPS[profile][2:]).command == "run"
    assert {"--backend=GpuAcc", "--require-backend=GpuAcc", f"--profile={profile}"} <= set(STEPS[profile])
    assert not [word for word in STEPS[profile] if re.match("--(depth|op|case|shard)", word)]


def test_the_tests_that_it_selects_are_those_of_gpu_acc():
    paths = [word for word in STEPS["tests"] if word.startswith("tests/")]
    few = [
        "tests/interop/test_on_a_gpu.py",
        "tests/unit/cases/test_every_case.py",
    ]  # collecting all takes long
    assert [path for path in paths if not (ROOT / path).exists()] == []
    assert all(file.startswith(tuple(paths)) for file in few)
    done = python(*(word for word in STEPS["tests"] if word not in paths), *few, "--collect-only", cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    selected = [line for line in done.stdout.splitlines() if "::" in line]
    assert {line.partition("::")[0] for line in selected} == set(few)
    assert [line for line in selected if "GpuAcc" not in line and "test_on_a_gpu" not in line] == []


def test_the_benchmark_has_its_row():
    done = python(*STEPS["benchmark"], cwd=ROOT, CUDA_VISIBLE_DEVICES="")
    assert "GpuAcc's bandwidth" in done.stdout, done.stderr

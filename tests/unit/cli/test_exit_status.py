"""Status 0 is earned, 1 is for a wrong backend, and all that is cut short or breaks gives 2."""

import errno
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest
from misbehaving import Wrapper
from running import ROOT, cases, command, handle, pytest_run, python, results, users_environment
from stored import document, reported, result, run_main

SUITE = "from harness.suites.test_operators import test_operator\n"
FEW = ("--case", "ABS-float32-shape_[12]*")
OURS = "internal error of the harness"
needs_dev_full = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


def saved_run(folder):
    return json.loads((folder / "r.json").read_text())


def check_no_pass(done, words):
    output = done.stdout + done.stderr
    assert done.returncode == 2, output
    assert words in output
    assert not re.search("Traceback|INTERNALERROR|is wrong in| has 1 serious", output)


def check_report_is_no_pass(capsys, folder):
    status, out, _ = run_main(capsys, "report", folder / "r.json")
    assert (status, "Nothing is wrong" in out) == (2, False)


def junit_errors(folder):
    return [error.text for error in ElementTree.parse(folder / "j.xml").iter("error")]


@pytest.fixture
def export(tmp_path):
    return shutil.copytree(ROOT / "fixtures" / "export_1", tmp_path / "export")


@pytest.fixture
def usual_signals():
    """A background job ignores SIGINT, nohup SIGHUP, and a child process inherits that."""
    earlier = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGINT, signal.SIGHUP)}
    yield
    for number, handler in earlier.items():
        signal.signal(number, handler)


# Runs that are cut short


@pytest.mark.usefixtures("usual_signals")
@pytest.mark.parametrize(("start", "name"), [(partial(command, "run"), "SIGINT"), (pytest_run, "SIGHUP")])
def test_two_signals_in_a_row_keep_the_results_as_incomplete(tmp_path, capsys, start, name):
    (tmp_path / "test_suite.py").write_text(SUITE)
    backend = ("--backend=misbehaving:SendsSignals", f"--backend-option=name={name}", "--in-process")
    done = start(*backend, *FEW, "--json=r.json", cwd=tmp_path)
    check_no_pass(done, "tests gave no result")
    if start is not pytest_run:
        assert ("interrupted after 2 of" in done.stdout, "--full-trace" in done.stdout) == (True, False)
    assert (saved_run(tmp_path)["complete"], len(saved_run(tmp_path)["results"])) == (False, 2)
    check_report_is_no_pass(capsys, tmp_path)


ENDS_EARLY = """
import pytest

def pytest_runtest_logfinish():
    pytest.exit("enough", returncode=0)
"""
BROKEN_FIXTURE = """
import pytest

@pytest.fixture(autouse=True)
def device(request):
    assert "127" not in request.node.name
"""


@pytest.mark.parametrize(("conftest", "processes"), [(ENDS_EARLY, "0"), (BROKEN_FIXTURE, "1")], ids=range(2))
def test_completeness_comes_from_the_results_and_not_from_pytests_status(tmp_path, conftest, processes):
    (tmp_path / "test_suite.py").write_text(SUITE)
    (tmp_path / "conftest.py").write_text(conftest)
    done = pytest_run("--backend=CpuRef", *FEW, "--json=r.json", "-n", processes, cwd=tmp_path)
    check_no_pass(done, "tests gave no result")
    assert not saved_run(tmp_path)["complete"]


def test_an_interrupted_judge_keeps_the_results_as_incomplete(export, tmp_path, capsys, monkeypatch):
    from harness.boards.returned import Returned

    def two_cases(self, case, *more, judged=Returned.judge):
        if case is self.cases[2]:
            raise KeyboardInterrupt
        return judged(self, case, *more)

    monkeypatch.setattr(Returned, "judge", two_cases)
    assert run_main(capsys, "judge", export, "--json", tmp_path / "r.json")[0] == 2
    assert (saved_run(tmp_path)["complete"], len(saved_run(tmp_path)["results"])) == (False, 2)


def test_outputs_that_a_board_did_not_return_blame_nobody(export, tmp_path, capsys):
    log = export / "outputs/log.txt"
    log.write_text(log.read_text().partition("case WHILE")[0])  # the one wrong case
    status, out, _ = run_main(capsys, "judge", export, "--json", tmp_path / "r.json")
    assert (status, " fault" in out) == (2, False)
    assert [r["verdict"] for r in saved_run(tmp_path)["results"] if r["verdict"] != "pass"] == ["error"]
    check_report_is_no_pass(capsys, tmp_path)


# Backends that were not judged


@pytest.mark.parametrize(
    "flags", [["--backend-option=where=load"], ["--backend-option=where=run", "--in-process"]]
)
def test_a_backend_that_becomes_unavailable_is_no_pass(tmp_path, capsys, flags):
    files = ("--json=r.json", "--junit-xml=j.xml")
    done = command("run", "--backend=misbehaving:LosesDeviceLater", *flags, *FEW, *files, cwd=tmp_path)
    check_no_pass(done, "LosesDeviceLater was lost on the way")
    assert "not a pass" in junit_errors(tmp_path)[0]
    check_report_is_no_pass(capsys, tmp_path)


def test_passes_on_empty_tensors_do_not_make_a_named_backend_judged(tmp_path, capsys):
    backends = ("--backend=misbehaving:TakesOnlyEmpty", "--in-process", "--backend=CpuRef")
    arguments = ("run", *backends, *FEW, "--case=ABS-float32-*0*", "--json=r.json")
    check_no_pass(command(*arguments, cwd=tmp_path), "TakesOnlyEmpty took only empty tensors")
    check_report_is_no_pass(capsys, tmp_path)
    assert command(*arguments, "--require-backend=TakesOnlyEmpty", cwd=tmp_path).returncode == 1


def test_a_board_that_takes_only_empty_tensors_is_no_pass(tmp_path, capsys):
    from exported import exported, on_board

    folder = exported(tmp_path / "export", cases("ABS-float32-shape_127") + cases("ABS-float32-*x0*"))
    on_board(folder)
    log = folder / "outputs/log.txt"
    log.write_text(re.sub(r"(shape_127\n)delegated .*", r"\1delegated 0", log.read_text()))
    status, out, _ = run_main(capsys, "judge", folder)
    assert (status, "took only empty tensors" in out) == (2, True)


EMPTY = result("ABS-float32-empty", elements=0)
DECLINED = result(verdict="unsupported", elements=5)
OTHER = result(backend="Other")


@pytest.mark.parametrize(
    ("found", "by_default", "status"),
    [
        ([EMPTY, DECLINED], False, 2),
        ([EMPTY, DECLINED], True, 2),
        ([EMPTY], False, 0),  # nothing else was asked for
        ([DECLINED, OTHER], False, 2),
        ([DECLINED, OTHER], True, 0),
        ([result(verdict="unavailable", message="no device"), OTHER], False, 0),
        ([result(verdict="unavailable", message="failed to start: SIGSEGV"), OTHER], False, 2),
        ([result(verdict="unavailable", message="failed to start: SIGSEGV"), OTHER], True, 0),
        ([result(verdict="not_judged"), OTHER], True, 2),
    ],
)
def test_what_a_report_accepts_of_a_backend(found, by_default, status):
    assert reported(document(*found, backends={"Npu": {"by_default": by_default}})).status == status


def test_a_report_is_no_pass_beside_a_file_that_judged_nothing():
    sweep = json.loads((ROOT / "fixtures/stored/sweep_1.json").read_text()) | {"verdict": "unavailable"}
    assert [reported(document(result()), other).status for other in (document(), sweep)] == [2, 2]


def test_repro_does_not_say_that_a_lost_backend_passes(capsys):
    flags = ("--backend=misbehaving:LosesDeviceLater", "--in-process")
    status, _, err = run_main(capsys, "repro", FEW[1], *flags)
    assert (status, "was lost on the way" in err) == (2, True)


# Errors of the harness

BREAKS = """
import harness.{module} as module

def broken(*arguments, **keywords):
    raise KeyError("oops")

module.{name} = broken
"""
OWN_TEST = "def test_abs(check_op):\n    check_op('ABS', [1, -2], abs)\n"


@pytest.mark.parametrize(
    ("module", "name", "processes"),
    [
        ("runner.judge", "compare", "1"),
        ("plugin.judging", "user_case", "0"),
        ("runner.selection", "Selection.cases_among", "1"),
        ("report.ending", "write_results", "0"),
    ],
)
def test_an_error_of_the_harness_under_pytest(tmp_path, module, name, processes):
    (tmp_path / "test_suite.py").write_text(SUITE + OWN_TEST)
    (tmp_path / "conftest.py").write_text(BREAKS.format(module=module, name=name))
    arguments = ("--backend=CpuRef", *FEW, "--case=*::*", "--json=r.json", "-n", processes)
    check_no_pass(
        pytest_run(*arguments, cwd=tmp_path), f"{OURS}, not a fault of the backend: KeyError: 'oops'"
    )


@pytest.mark.parametrize(
    ("arguments", "target"),
    [
        ("judge export", "harness.runner.judge.compare"),
        ("judge export", "harness.report.conclusion.summarize"),
        ("export new --case ABS-float32-nan", "harness.boards.expectations.pack"),
        (f"report {ROOT}/fixtures/stored/results_1.json", "harness.report.terminal.as_text"),
        ("repro ABS-float32-nan --backend CpuRef", "harness.runner.judge.compare"),
    ],
    ids=range(5),
)
def test_an_error_of_the_harness_in_a_command(export, monkeypatch, capsys, arguments, target):
    monkeypatch.chdir(export.parent)
    monkeypatch.setattr(target, lambda *_: 1 / 0)
    status, out, err = run_main(capsys, *arguments.split(" ", 1 if "results_1" in arguments else -1))
    assert (status, OURS in out + err, "ZeroDivisionError" in out + err) == (2, True, True)


def test_a_full_disk_is_not_the_backends_fault(monkeypatch):
    def load(self, model):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Wrapper, "load", load)
    (found,) = results(handle("misbehaving:Wrapper", in_process=True), cases("ABS-float32-nan"))
    assert (found.verdict, OURS in found.message) == ("not_judged", True)


@pytest.mark.parametrize("mishap", [OSError(errno.ENOSPC, "full"), EOFError()], ids=["full", "damaged"])
def test_cpuacc_needs_no_cache(monkeypatch, mishap):
    from numba.core.caching import IndexDataCacheFile

    from harness.backends.cpu_acc.jit.compiler import compile_parallel

    def fail(*_):
        raise mishap

    def loop(start, stop):
        pass

    monkeypatch.setattr(IndexDataCacheFile, "load", fail)
    monkeypatch.setattr(IndexDataCacheFile, "save", fail)
    monkeypatch.setattr(IndexDataCacheFile, "flush", lambda _: None)
    assert compile_parallel(loop, "uncached").launch((), 1)


@needs_dev_full
def test_junit_xml_that_cannot_be_written_costs_no_other_file(tmp_path):
    files = ("--junit-xml=/dev/full", "--html=page.html", "--json=r.json")
    done = command("run", "--backend=CpuRef", *FEW, *files, cwd=tmp_path)
    check_no_pass(done, "cannot write JUnit XML to /dev/full")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["page.html", "r.json"]


@needs_dev_full
@pytest.mark.parametrize("program", ["harness run --json=r.json", "pytest -p no:cacheprovider"])
def test_standard_output_on_a_full_disk(tmp_path, program):
    (tmp_path / "test_suite.py").write_text(SUITE)
    words = [sys.executable, "-m", *program.split(), "--backend=CpuRef", *FEW]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            words, cwd=tmp_path, env=users_environment(), stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 2
    assert done.stderr == "tflite-harness: cannot write the standard output: No space left on device\n"
    assert "pytest" in program or saved_run(tmp_path)["complete"]


# A project with a `harness` of its own


@pytest.mark.parametrize("file", ["harness.py", "harness/__init__.py"])
def test_the_command_names_what_shadows_the_package(tmp_path, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("raise SystemExit('it must not be imported')")
    target = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"]["tflite-harness"]
    script = "import sys; from {0} import {1}; sys.exit({1}())".format(*target.split(":"))
    done = python("-P", "-c", script, "backends", cwd=tmp_path, path=[tmp_path])
    check_no_pass(done, f"{tmp_path / file.partition('/')[0]} shadows the package `harness`")


@pytest.mark.parametrize(
    ("test", "flags"), [(SUITE, ["--backend=CpuRef"]), (SUITE, []), (OWN_TEST, ["-n1"])], ids=range(3)
)
def test_pytest_names_what_shadows_the_package(tmp_path, test, flags):
    (tmp_path / "test_it.py").write_text(test)
    (tmp_path / "harness.py").touch()
    check_no_pass(pytest_run(*flags, cwd=tmp_path), "harness.py shadows the package `harness`")

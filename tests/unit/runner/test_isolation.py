"""Nothing that a backend does ends the run, and nothing outlives it."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from running import cases, command, handle, python, results, users_environment

RANK_3, RANK_1 = "ABS-float32-shape_2x3x5", "ABS-float32-shape_127"
SHAPES = ("--case", "ABS-float32-shape_[12][x2][37]*")


def outcomes(backend, *names):
    return results(backend, [case for name in names for case in cases(name)])


def read_results(folder):
    return json.loads((folder / "r.json").read_text())["results"]


@pytest.mark.parametrize(
    ("how", "expected", "words"),
    [
        ("abort", "crash", "SIGABRT"),
        ("segfault", "crash", "SIGSEGV"),
        ("check", "crash", "Check failed: rank"),
        ("exit", "crash", "status 3"),
        ("daemon", "crash", "SIGABRT"),
        ("hang", "timeout", "no answer in 5 s"),
        ("rubbish", "error", r"bad \udc80 byte"),
    ],
)
def test_a_backends_mishap_costs_one_case(how, expected, words):
    backend = handle("misbehaving:DiesOnRank3", options={"how": how}, timeout=5)
    before, dead, after = outcomes(backend, RANK_1, RANK_3, RANK_1)
    assert (before.verdict, dead.verdict, after.verdict) == ("pass", expected, "pass")
    assert words in dead.message
    assert "last words" in dead.message
    assert dead.message.count("native chatter") == 1, "only this case's output is shown"


def test_a_backend_that_reads_its_input_gets_none():
    backend = handle("misbehaving:DiesOnRank3", options={"how": "read"}, timeout=5)
    assert outcomes(backend, RANK_3)[0].verdict == "pass"


def test_endless_output_is_cut_short():
    (result,) = outcomes(handle("misbehaving:DiesOnRank3", options={"how": "flood"}, timeout=1), RANK_3)
    assert result.verdict == "timeout"
    assert "its output was:\nbusy\nbusy" in result.message
    assert len(result.message) < 3000


def test_a_death_between_cases_is_not_blamed_on_the_next_ones_model():
    backend = handle("misbehaving:DiesOnRank3")
    pid = int(backend.info.versions["pid"])
    os.kill(pid, signal.SIGSEGV)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    dead, after = outcomes(backend, RANK_1, RANK_1)
    assert (dead.verdict, after.verdict) == ("crash", "pass")
    assert "SIGSEGV while idle, so earlier work is the cause" in dead.message


def test_a_backend_that_dies_at_start_is_unavailable():
    assert "SIGSEGV" in handle("misbehaving:DiesAtStart").info.unavailable


@pytest.mark.parametrize(
    ("starts", "later", "attempts"), [("yuy", "pass", 3), ("ya", "unavailable", 4), ("yu", "unavailable", 4)]
)
def test_a_restart_is_tried_a_few_times_and_not_for_each_case(tmp_path, monkeypatch, starts, later, attempts):
    monkeypatch.chdir(tmp_path)
    backend = handle("misbehaving:StartsOnlySometimes", options={"starts": starts})
    assert [r.verdict for r in outcomes(backend, RANK_3, RANK_1, RANK_1)] == ["crash", later, later]
    assert (tmp_path / "starts").stat().st_size == attempts


def sometimes(starts, *arguments, cwd):
    backend = ("--backend", "misbehaving:StartsOnlySometimes", "--backend-option", f"starts={starts}")
    return command("run", *backend, *arguments, "--json", "r.json", cwd=cwd)


@pytest.mark.parametrize("processes", ["0", "2"])
def test_a_backend_that_cannot_start_is_tried_and_reported_once(tmp_path, processes):
    done = sometimes("a", "--backend", "CpuRef", *SHAPES, "-n", processes, cwd=tmp_path)
    assert (done.returncode, done.stdout.count("SIGABRT"), (tmp_path / "starts").read_text()) == (2, 1, "+")
    assert re.search(r"^\d+ passed, 1 skipped", done.stdout, re.MULTILINE)
    verdicts = [r["verdict"] for r in read_results(tmp_path)]
    assert verdicts.count("pass") == verdicts.count("unavailable") > 1


def test_a_backend_that_starts_in_only_one_xdist_process_does_not_end_the_run(tmp_path):
    done = sometimes("yya", "--case", "ABS-*-shape_127", "-n", "2", cwd=tmp_path)
    assert (done.returncode, done.stdout.count("it started once, but not again")) == (2, 1)
    assert {r["verdict"] for r in read_results(tmp_path)} == {"pass", "unavailable"}


def test_a_known_crash_does_not_excuse_the_cases_that_it_took_along(tmp_path):
    (tmp_path / "k.toml").write_text("[[known]]\ncases = '*'\nreason = 'r'")
    done = sometimes("yu", *SHAPES, "--known-failures", "k.toml", cwd=tmp_path)
    assert done.returncode == 2
    assert "was lost on the way" in done.stdout


@pytest.mark.parametrize(("how", "verdict"), [("abort", "crash"), ("rubbish", "error")])
def test_mishaps_under_xdist_are_verdicts(tmp_path, how, verdict):
    backend = ("--backend", "misbehaving:DiesOnRank3", "--backend-option", f"how={how}")
    done = command("run", *backend, *SHAPES, "-n", "2", "--json", "r.json", cwd=tmp_path)
    assert done.returncode == 1
    found = {(r["case"].count("x") == 2, r["verdict"]) for r in read_results(tmp_path)}
    assert found == {(False, "pass"), (True, verdict)}


def test_in_process_has_no_worker():
    assert handle("misbehaving:DiesOnRank3", in_process=True).info.versions == {"pid": str(os.getpid())}


def is_gone(pid, seconds=20):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            os.kill(pid, 0)
            if ") Z " in Path(f"/proc/{pid}/stat").read_text():  # dead, and nobody has collected it
                return True
        except ProcessLookupError:
            return True
        except FileNotFoundError:
            pass
        time.sleep(0.1)
    return False


def test_the_worker_is_another_process_and_ends_on_close():
    backend = handle("misbehaving:DiesOnRank3")
    pid = int(backend.info.versions["pid"])
    assert pid != os.getpid()
    assert not is_gone(pid, seconds=0.1)
    backend.close()
    assert is_gone(pid)


def test_a_fork_gets_its_own_worker_and_leaves_its_parents_alone(tmp_path):
    script = (
        "import os, sys; from running import *\n"
        "backend = handle('misbehaving:DiesOnRank3', timeout=20)\n"
        "if os.fork(): os.wait()\n"
        f"print(results(backend, cases({RANK_1!r}))[0].verdict)"
    )
    assert python("-c", script, cwd=tmp_path).stdout.split() == ["pass", "pass"]


@pytest.mark.parametrize(
    ("processes", "send", "number"),
    [
        ("0", os.killpg, signal.SIGINT),
        ("2", os.killpg, signal.SIGINT),
        ("2", os.kill, signal.SIGTERM),
        ("0", os.kill, signal.SIGKILL),
    ],
)
def test_an_interrupted_run_keeps_its_results_and_leaves_no_process(tmp_path, processes, send, number):
    backend = ("--backend", "misbehaving:DiesOnRank3", "--backend-option", "how=helper")
    arguments = (*backend, "--case", "ABS-float32-*", "-n", processes, "--json", "r.json")
    with subprocess.Popen(
        [sys.executable, "-m", "harness", "run", *arguments],
        cwd=tmp_path,
        env=users_environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,  # a terminal sends Ctrl-C to the whole group
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as run:
        while not any(tmp_path.glob("*.pids")) and run.poll() is None:
            time.sleep(0.1)
        time.sleep(0.5)  # for the last reports to reach the controller
        send(run.pid, number)
        output, _ = run.communicate(timeout=50)
    pids = [int(pid) for file in tmp_path.glob("*.pids") for pid in file.stem.split("-")]
    assert pids, output
    assert all(map(is_gone, pids))
    if number != signal.SIGKILL:
        assert run.returncode == 2
        assert "Traceback" not in output
        assert json.loads((tmp_path / "r.json").read_text())["complete"] is False
        assert {r["verdict"] for r in read_results(tmp_path)} == {"pass"}

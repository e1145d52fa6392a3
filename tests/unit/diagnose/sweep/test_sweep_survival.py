"""A sweep outlives its backend, and its progress outlives the sweep."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import swept
from running import ROOT, users_environment
from swept import floats_between, planted, sweep

from harness.diagnose.sweep import checkpoint
from harness.diagnose.sweep.checker import Trouble
from harness.diagnose.sweep.narrowing import narrow_next
from harness.diagnose.sweep.pool import CannotStart, SweepWorker
from harness.diagnose.sweep.progress import Progress
from harness.diagnose.sweep.tally import Tally

FAULTY = ("RELU", *planted("wrong", low=1, high=1.0000305), "--range", 0.99999, 1.0001)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("harness.diagnose.sweep.inputs.RUN", 64)


def summary(failures):
    return [(each["verdict"], *each["first"], *each["last"], each["not_judged"]) for each in failures]


@pytest.mark.parametrize(
    ("fault", "verdict", "words"), [("abort", "crash", "SIGABRT"), ("hang", "timeout", "no answer")]
)
def test_a_dying_backend_costs_one_input(fault, verdict, words):
    flags = ("--type", "int8", "--range", 0, 9, "--timeout", 3 if fault == "hang" else 600)
    status, found = sweep("RELU", *planted(fault, low=9, high=9), *flags, in_process=False)
    assert (status, found["verdict"], found["inputs"], found["not_judged"]) == (1, verdict, 10, 1)
    assert summary(found["failures"]) == [(verdict, 9, 9, 1)]
    assert words in found["failures"][0]["message"]


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("high", [1 + 2**-17, 1 + 2**-14])
def test_failing_inputs_are_narrowed_to_the_first_and_the_last(high, capsys):
    low = 1 + 2**-17
    status, found = sweep("RELU", *planted("raise", low=low, high=high), "--range", 0.999999, 1.0001)
    assert (status, found["not_judged"]) == (1, floats_between(low, high))
    assert summary(found["failures"]) == [("error", low, high, floats_between(low, high))]
    assert "ValueError: [/bad] value" in capsys.readouterr().out


def test_failing_on_nan_costs_no_number():
    status, found = sweep("RELU", *planted("raise", nans=True), "--type", "float16")
    assert (status, summary(found["failures"])) == (1, [("error", "nan", "nan", 2046)])


def test_a_failure_that_does_not_recur_still_counts():
    status, found = sweep("RELU", *planted("raise_once"), "--range", 1, 1.00001)
    assert (status, found["not_judged"], found["verdict"]) == (1, 0, "error")


def test_declining_some_inputs_is_no_pass():
    status, found = sweep("RELU", *planted("decline_late"), "--range", 1, 1.00001)
    assert (status, found["not_judged"], found["verdict"]) == (2, 1, "unsupported")


@pytest.mark.parametrize(
    ("trouble", "size", "blamed"),
    [
        (Trouble("timeout", "no answer in 60 s"), 2**21, False),
        (Trouble("timeout", "no answer in 60 s"), 2**10, True),
        (Trouble("crash", "its process died of SIGKILL"), 2**10, False),
        (Trouble("crash", "its process died of SIGSEGV"), 2**21, True),
    ],
)
def test_what_happened_once_may_not_be_the_backends_doing(trouble, size, blamed):
    def check(part):
        return trouble if len(part) > 2**18 else replace(Tally.empty(1), judged=len(part))

    after = narrow_next(Progress(Tally.empty(1)).after(0, trouble), [range(size)], size, check)
    assert (after.tally.judged, after.failures[0].lost, after.failures[0].blamed) == (size, 0, blamed)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(("fault", "why"), [("load", "fails to load"), ("raise", "each of 8 blocks")])
def test_a_backend_that_runs_nothing_ends_the_sweep(fault, why):
    before = swept.Planted.runs
    status, found = sweep("RELU", *planted(fault, high=2), "--range", 1, 1.001)
    assert (status, found["inputs"], found["verdict"]) == (1, 0, "error")
    assert why in found["stopped"]
    assert swept.Planted.runs - before <= 10


def interrupted(monkeypatch, *words):
    with monkeypatch.context() as patch:
        patch.setenv("INTERRUPTED_RUN", str(swept.Planted.runs + 6))
        assert sweep(*words) == (2, None)


def runs_of(*words):
    before = swept.Planted.runs
    return sweep(*words), swept.Planted.runs - before


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("fault", ["wrong", "raise"])
def test_an_interrupted_sweep_goes_on_to_the_same_result(monkeypatch, capsys, fault):
    words = (*FAULTY, f"--backend-option=fault={fault}")
    unbroken, runs = runs_of(*words)
    interrupted(monkeypatch, *words)
    assert runs_of(*words) == (unbroken, runs - 5)
    assert "resuming at 31%" in capsys.readouterr().err
    assert not list(Path("cache").rglob("*.*"))
    interrupted(monkeypatch, *words)
    assert runs_of(*words, "--restart") == (unbroken, runs)


@pytest.mark.usefixtures("small_blocks")
def test_a_checkpoint_serves_no_other_sweep(monkeypatch, capsys):
    interrupted(monkeypatch, *FAULTY, "--checkpoint", "mine")
    kept = Path("mine").read_bytes()
    for other in (("--profile", "standard"), ("--range", 1, 2), ("--sample", 5), ("--backend-option=low=0",)):
        assert sweep(*FAULTY, *other, "--checkpoint", "mine") == (2, None)
        assert "is for another sweep" in capsys.readouterr().err
    assert sweep("ABS", *FAULTY[1:], "--checkpoint", "mine") == (2, None)
    assert Path("mine").read_bytes() == kept


@pytest.mark.usefixtures("small_blocks")
def test_a_changed_plugin_starts_afresh(monkeypatch, capsys):
    Path("edited_plugin.py").write_text("from swept import Planted\n")
    monkeypatch.syspath_prepend(Path.cwd())
    words = ("RELU", "--backend", "edited_plugin:Planted", *FAULTY[-3:])
    interrupted(monkeypatch, *words)
    Path("edited_plugin.py").write_text("from swept import Planted  # fixed\n")
    assert runs_of(*words)[1] == 16
    assert f"is from before a change to {Path('edited_plugin.py').absolute()}" in capsys.readouterr().err


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:-99], "is damaged"),
        (lambda text: text.replace('"judged": 3', '"judged": 4'), "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "has format 2"),
    ],
)
def test_a_damaged_or_newer_checkpoint(monkeypatch, capsys, change, words):
    interrupted(monkeypatch, *FAULTY)
    (default,) = Path("cache").rglob("*.json")
    default.write_text(change(default.read_text()))
    shutil.copy(default, "mine")
    assert sweep(*FAULTY, "--checkpoint", "mine") == (2, None)
    assert f"mine {words}" in capsys.readouterr().err
    assert sweep(*FAULTY)[0] == (2 if "format" in words else 1)
    assert f"{default.name} {words}" in capsys.readouterr().err


def test_an_unwritable_cache_does_not_stop_the_sweep(monkeypatch, capsys):
    Path("cache").touch()
    monkeypatch.setattr("harness.diagnose.sweep.driver._SAVE_SECONDS", -1)
    assert sweep(*FAULTY)[0] == 1
    assert "cannot write the checkpoint" in capsys.readouterr().err


def test_a_checkpoint_of_format_1_still_opens():
    question, _, progress = checkpoint.read(ROOT / "fixtures" / "sweep_checkpoint_1.json")
    assert (question["op"], progress.done, progress.tally.judged, progress.tally.wrong) == (
        "RELU",
        {0, 1},
        4,
        1,
    )
    assert progress.tally.worst["error"].got == 77
    assert (progress.troubled[1].verdict, progress.failures[0].lost) == ("crash", 1)


def has_ended(pid):
    """In a container nobody may collect it, and then it stays as a zombie."""
    try:
        os.kill(pid, 0)
        return ") Z" in Path(f"/proc/{pid}/stat").read_text()
    except OSError as error:
        return isinstance(error, ProcessLookupError)


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_killed_sweep_leaves_no_process_and_goes_on(monkeypatch, capsys):
    words, pid = (*FAULTY[:-2], 0.99999, 1.1), Path("pid")
    line = [sys.executable, "-m", "harness", "sweep", *map(str, words), "-n", "1"]
    with subprocess.Popen(line, env=users_environment(PID_FILE=str(pid))) as process:
        try:
            wait_for(lambda: pid.exists() and pid.read_text() and list(Path("cache").rglob("*.json")))
        finally:
            process.send_signal(signal.SIGKILL)
    wait_for(lambda: has_ended(int(pid.read_text())))
    (saved,) = Path("cache").rglob("*.json")
    left = 4 - len(json.loads(saved.read_text())["body"]["done"])
    resumed, runs = runs_of(*words)
    assert (resumed, runs) == (sweep(*words), left)
    assert resumed[1]["outside_bound"] == 257


def test_processes_share_the_blocks_and_one_may_fail_to_start(monkeypatch):
    words, start, members = (*FAULTY[:-2], 0.99999, 1.1), SweepWorker._start, []

    def not_the_second(member, worker):
        members.append(member)
        if members.index(member) == 1:
            raise CannotStart("the device is busy")
        start(member, worker)

    monkeypatch.setattr(SweepWorker, "_start", not_the_second)
    assert sweep(*words, "-n", 3, in_process=False) == sweep(*words)
    assert len(members) == 3

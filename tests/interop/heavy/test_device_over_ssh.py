"""`run --device ssh://`, with a real sshd on loopback whose commands find only busybox's tools."""

import getpass
import re
import shlex
import shutil
import socket
import sys

import pytest
from delegate_checks import tiny
from devices import (
    LIBRARY,
    SIX,
    Sshd,
    built_runner,
    hurry,
    install_adb,
    living,
    meanwhile,
    run_here,
    script,
    toolbox,
    wait_until,
)
from manual import samples, words_of
from running import cases, handle, results

from harness.boards.remote import dispatch

ODD = """it's a "$(touch injected)" `folder` $HOME"""


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sshd")
    server = Sshd(folder, toolbox(folder / "bin", "busybox"))
    yield server
    server.close()


@pytest.fixture(autouse=True)
def _apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(dispatch, "RETRY_SECONDS", 0.05)


@pytest.fixture
def board(sshd, tmp_path):
    return [f"--device=ssh://board{tmp_path / ODD}", f"--ssh-config={sshd.config}"]


def test_the_verdicts_are_those_of_a_direct_run(board, tmp_path, capsys):
    patterns = ["EXP-float32-nan*", "EXP-float32-session*", "ADD-qint8-shape_*7*", "TOPK_V2-float32-*resize*"]
    chosen = [case for pattern in patterns for case in cases(pattern)]
    backend = handle("Xnnpack")
    direct = {result.case: (result.verdict, result.hash) for result in results(backend, chosen)}
    backend.close()
    _, _, *flags = words_of(samples("docs/devices.md", "sh")[0])  # it names no runner or library
    done = run_here(capsys, *flags, *board, "--depth=default", cases=direct)
    assert {name: (each["verdict"], each["hash"]) for name, each in done.results.items()} == direct
    assert done.results["EXP-float32-nan"]["reference_verdict"] == "pass"
    assert (done.status, {*done.verdicts.values()}) == (1, {"pass", "fail", "unsupported"})
    assert not [*(tmp_path / ODD).iterdir(), *tmp_path.rglob("injected")]


def test_a_connection_that_is_cut_in_mid_batch_repeats_no_case(sshd, board, tmp_path, capsys):
    waits, go = tmp_path / "waits", tmp_path / "go"
    wait = f"echo started >>{waits}; until [ -e {go} ]; do sleep 0.05; done"
    script(tmp_path / "runner", f'{wait}; exec {built_runner()} --library {LIBRARY} "$@"')

    def cut():
        try:
            wait_until(waits.exists)
            sshd.is_up = False
            sshd.cut()
            go.touch()
            wait_until(lambda: list(tmp_path.glob("*/*/batch/state/status")))  # it finishes on its own
        finally:
            sshd.is_up = True

    with meanwhile(cut):
        done = run_here(capsys, *board, "--runner=runner")
    assert (done.status, done.verdicts) == (0, dict.fromkeys(SIX, "pass")), done.err
    assert "lost ssh://board" in done.err
    assert waits.read_text() == "started\n"


def test_a_delegate_goes_to_a_board_with_python(sshd, board, tmp_path, capsys):
    script(sshd.folder / "bin/python3", f'exec {shlex.quote(sys.executable)} "$@"')
    shutil.copy(tiny(), "libmine.so")
    expected = {SIX[0]: "pass", "FLOOR-float32-values": "unsupported"}
    done = run_here(capsys, *board, "--delegate=libmine.so", cases=expected)
    assert (done.status, done.verdicts, done.results[SIX[0]]["backend"]) == (0, expected, "libmine.so")


def test_a_board_that_cannot_be_reached_gets_one_line(sshd, capsys):
    def cause(port, *options):
        device = f"--device=ssh://{getpass.getuser()}@127.0.0.1:{port}"
        done = run_here(
            capsys, device, f"--ssh-config={sshd.config}", *map("--ssh-option={}".format, options)
        )
        assert (done.status, done.out) == (2, "")
        return re.fullmatch("tflite-harness: cannot reach ssh://.*?: (.*)\n", done.err)[1]

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert cause(deaf.getsockname()[1]).endswith("Connection refused")
    assert "no password is asked for" in cause(sshd.port, f"IdentityFile={sshd.folder}/other", "BatchMode=no")
    assert "Host key verification failed" in cause(sshd.port, "UserKnownHostsFile=/dev/null")


@pytest.mark.parametrize("box", ["toybox", "busybox"])
def test_the_tools_of_a_small_device_are_enough(box, tmp_path, monkeypatch, capsys):
    """The first runner hangs in a child process, so that every script is used."""
    hurry(monkeypatch, dispatch, pids := tmp_path / "pids")
    runner = built_runner()
    install_adb(tmp_path / "adb", monkeypatch, toolbox(tmp_path / "bin", box))
    hang = f"[ -e {pids} ] || {{ sleep 600 & echo $$ $! >{pids}; wait; }}"
    script(tmp_path / "runner", f'{hang}; exec {runner} "$@"')
    name = "long" * 40  # a case's files, too, can be beyond tar's 100 characters
    flags = [f"--device=adb://{tmp_path / ODD}", "--runner=runner", f"--send={name}"]
    shutil.copy(LIBRARY, name)
    done = run_here(capsys, *flags, f"--runner-option=library=./{name}")
    assert (done.status, done.verdicts) == (0, dict.fromkeys(SIX, "pass")), done.err
    assert living(pids) == [False, False]
    assert not list((tmp_path / ODD).iterdir())

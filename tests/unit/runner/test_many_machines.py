"""Shards, and workers that share no folder with their controller."""

import json
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from manual import sample
from running import command, pytest_run, users_environment
from sampling import only_in_full

import harness
from harness.errors import UsageError
from harness.plugin.configuration import pack_orders, unpack_orders
from harness.report.ending import Ending
from harness.runner.known.failures import KnownFailures
from harness.runner.result import Result
from harness.runner.scope import Scope
from harness.runner.selection import Selection
from harness.runner.settings import Orders
from harness.runner.sharding import Shard


def names(**given):
    return [case.name for case in Selection({"op": ["RELU6", "NEG"], **given}).cases]


@only_in_full
def test_shards_are_even_and_make_up_the_selection_in_whatever_order_it_is_given():
    parts = [names(shard=f"{index}/7") for index in range(1, 8)]
    assert sorted(name for part in parts for name in part) == sorted(names())
    assert max(map(len, parts)) - min(map(len, parts)) <= 1
    assert Shard(3, 7).part(reversed(names())) == set(parts[2])
    assert all(any(name.startswith(op) for name in part) for part in parts for op in ("RELU6", "NEG"))


def test_shards_of_one_selection_and_of_no_other_say_that_they_belong_together():
    first, second, other = (
        Selection({"op": [op], "shard": shard}).scope.shard
        for op, shard in (("NEG", "1/2"), ("NEG", "2/2"), ("ABS", "2/2"))
    )
    assert first | {"index": 2} == second
    assert first["cases"] == len(names(op=["NEG"]))
    assert other["selection"] != first["selection"]


def test_a_case_of_another_shard_is_no_slip():
    assert [names(case=["NEG-float32-nan"], shard=f"{i}/2") for i in (1, 2)] == [["NEG-float32-nan"], []]


def test_an_empty_shard_is_complete_but_no_pass(tmp_path):
    chosen = ("--backend=CpuRef", "--case=NEG-float32-nan", "--shard=2/2", "--json=r.json")
    done = command("run", *chosen, cwd=tmp_path)
    assert (done.returncode, "nothing was judged" in done.stdout) == (2, True)
    assert json.loads((tmp_path / "r.json").read_text())["complete"]


@pytest.mark.parametrize("text", ["0/4", "5/4", "1/0", "2", "1/2/3", "-1/2", "a/b", "", "1.5/2"])
def test_a_shard_that_does_not_exist(text):
    with pytest.raises(UsageError, match="I from 1 to N"):
        Shard.parse(text)


@only_in_full
def test_a_failure_in_another_shard_keeps_its_pattern_alive(tmp_path):
    """A name also stands for its random twin, which only the whole selection knows of."""
    chosen = {"op": ["NEG"], "depth": "thorough"}
    twin = next(name for name in names(**chosen) if "-seed_" in name and name[:-7] in names())
    name = twin.removesuffix("-seed_0")
    (selection,) = (
        each
        for each in (Selection(chosen | {"shard": f"{i}/2"}) for i in (1, 2))
        if name in (case.name for case in each.cases)
    )
    (tmp_path / "k.toml").write_text(f"[[known]]\ncases = '{name}'\nreason = 'r'")
    known = KnownFailures({"known-failures": ["k.toml"]}, tmp_path, None)
    known._suite = names()
    passed = [Result(case.name, "Npu", "NEG", "float32", "standard", "pass") for case in selection.cases]
    assert known.stale(passed, selection.scope.names) == []
    passed.append(Result(twin, "Npu", "NEG", "float32", "standard", "pass"))
    assert [each.cause for each in known.stale(passed, selection.scope.names)] == ["now passes on Npu"]


def test_under_pytest_the_users_own_checks_are_dealt_out_too(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import pytest\nfrom harness.suites.test_operators import test_operator\n"
        "@pytest.mark.parametrize('x', [1, 2, 3])\n"
        "def test_own(check_op, x):\n    check_op('NEG', [x], lambda x: -x)\n"
    )
    parts = []
    for index in (1, 2):
        flags = ("--backend=CpuRef", "--op=NEG", "--depth=quick", f"--shard={index}/2", "--json=r.json")
        assert pytest_run(*flags, cwd=tmp_path).returncode == 0
        document = json.loads((tmp_path / "r.json").read_text())
        assert (document["shard"]["index"], document["shard"]["count"]) == (index, 2)
        parts.append([result["case"] for result in document["results"]])
    assert [sum("::" in name for name in part) for part in parts] == [2, 1]
    together = [name for part in parts for name in part]
    assert len(together) == len(set(together)) == document["shard"]["cases"] + 3


SERVER = """
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

socketserver.execmodel = get_execmodel("main_thread_only")
listener = socketserver.bind_and_listen(("127.0.0.1", 0), socketserver.execmodel)
print(listener.getsockname()[1], flush=True)
socketserver.startserver(listener)
"""


@contextmanager
def socket_worker(folder):
    """It alone has the module `theirs`, and its folder has none of the controller's files."""
    folder.mkdir()
    (folder / "theirs.py").write_text("from misbehaving import ReluForRelu6")
    with subprocess.Popen(
        [sys.executable, "-c", SERVER],
        cwd=folder,
        env=users_environment([folder]),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as server:
        try:
            yield f"--tx=socket=127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


@pytest.fixture
def controller(tmp_path):
    (tmp_path / "controller" / "out").mkdir(parents=True)
    (tmp_path / "controller" / "k.toml").write_text(
        "[[known]]\ncases = 'RELU6-float32-inf*'\nverdict = 'fail'\nreason = 'no top'"
    )
    return tmp_path / "controller"


def test_the_controller_gathers_from_socket_workers(tmp_path, controller):
    chosen = ("--case=RELU6-float32-inf*", "--case=RELU6-float32-nan", "--case=RELU-float32-[en]*")
    files = ("--known-failures", "k.toml", "--json", "out/r.json", "--write-known-failures", "out/new.toml")
    backends = ("--backend=theirs:ReluForRelu6", "--require-backend=theirs:ReluForRelu6")
    with socket_worker(tmp_path / "one") as one, socket_worker(tmp_path / "two") as two:
        done = command("run", one, two, *backends, *chosen, *files, cwd=controller, timeout=90)
    assert done.returncode == 1, done.stdout + done.stderr
    document = json.loads((controller / "out/r.json").read_text())
    verdicts = {result["case"]: result["verdict"] for result in document["results"]}
    assert sorted(verdicts) == sorted(names(op=[], case=[flag.partition("=")[2] for flag in chosen]))
    assert set(verdicts.values()) == {"pass", "fail", "known"}
    assert document["complete"]
    assert list(document["workers"]) == ["gw0", "gw1"]
    assert "is required" not in done.stdout
    assert "RELU6-float32-nan" in (controller / "out/new.toml").read_text()
    assert not list(tmp_path.glob("[ot]*/**/*.json"))


def test_a_worker_gets_the_options_from_the_controllers_configuration(tmp_path, controller):
    (controller / "pytest.ini").write_text(
        "[pytest]\naddopts = --harness-backend=theirs:ReluForRelu6 --harness-case=RELU6-float32-inf*"
        " --harness-known-failures=k.toml --harness-require-backend=GpuAcc"
    )
    with socket_worker(tmp_path / "one") as worker:
        done = pytest_run(
            "--pyargs", "harness.suites", "-k", "not GpuAcc", "-d", worker, cwd=controller, timeout=90
        )
    assert re.search(r"^ReluForRelu6 +standard +0 +0 +1 +0$", done.stdout, re.MULTILINE), done.stdout
    assert "GpuAcc is required, but no case was judged on it" in done.stdout
    assert done.returncode == 1


def test_a_slip_that_only_the_worker_can_see(tmp_path, controller):
    with socket_worker(tmp_path / "one") as worker:
        done = command("run", worker, "--op=NEG", "--delegate=libabsent.so", cwd=controller, timeout=90)
    assert done.returncode == 2
    assert "worker gw0: cannot load the delegate" in done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr


def test_a_worker_that_does_not_answer(controller):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # and does not listen
        done = command("run", f"--tx=socket=127.0.0.1:{ours.getsockname()[1]}", cwd=controller, timeout=90)
    assert done.returncode == 2
    assert "cannot start the workers socket=127.0.0.1" in done.stderr
    assert "INTERNALERROR" not in done.stdout + done.stderr


def test_a_worker_of_another_release_is_refused(monkeypatch):
    packed = pack_orders(Orders())
    monkeypatch.setattr(harness, "__version__", "99")
    with pytest.raises(UsageError, match="install the same release on both"):
        unpack_orders(packed)


def test_a_first_known_failures_file_is_written_whole_or_not_at_all(tmp_path, monkeypatch):
    known = KnownFailures({"write-known-failures": "k.toml"}, tmp_path, None)
    known._suite = []

    def fill_the_disk(path, content):
        with path.open("wb") as file:
            file.write(content[:3])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    ending = Ending(known, None)
    ending.write(
        [Result("NEG-a", "Npu", "NEG", "float32", "standard", "pass")], [], True, Scope("", None), {}
    )
    assert (ending.status(failed=False), "No space" in ending.problems[0][0]) == (2, True)
    assert list(tmp_path.iterdir()) == []


def test_the_manuals_shards_merge_into_one_whole(tmp_path):
    commands = sample("docs/ci.md", "sh", "--shard")
    *_, merged = done = [command(*line.split()[1:], cwd=tmp_path) for line in commands.splitlines()]
    assert [each.returncode for each in done] == [0, 0, 0], merged.stdout
    assert re.search(
        rf"^CpuRef +strict +{len(names(op=['RELU6'], depth='quick'))} ", merged.stdout, re.MULTILINE
    )
    assert "shard 2/2 is missing" in command("report", "shard1.json", cwd=tmp_path).stdout


def test_a_run_that_loses_its_worker_is_incomplete(tmp_path, controller):
    chosen = (
        "--backend=misbehaving:DiesOnRank3",
        "--in-process",
        "--case=NEG-*-shape_2x3x5",
        "--json=r.json",
    )
    with socket_worker(tmp_path / "one") as worker:
        done = command("run", worker, *chosen, cwd=controller, timeout=90)
    assert done.returncode in (1, 2)
    assert "Traceback" not in done.stdout + done.stderr
    assert "worker gw0 was lost" in done.stdout
    assert not json.loads((controller / "r.json").read_text())["complete"]

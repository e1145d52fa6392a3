"""`tflite-harness bench`, on a made-up clock."""

import json
import sys
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import pacing
import pytest
from delegate_checks import chain, tiny
from diagnosing import network
from running import cases

from harness.accuracy.profiles import STANDARD
from harness.backends.interpreter.stopwatch import Stopwatch
from harness.backends.litert import ExternalDelegate, Xnnpack
from harness.cli import main
from harness.diagnose.bench import operators
from harness.diagnose.bench.rounds import Schedule
from harness.model import write_model

SMALL = ["--op=TANH", "--size=40"]


@pytest.fixture(autouse=True)
def on_a_made_up_clock(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("harness.diagnose.bench.rounds.Schedule", partial(Schedule, clock=pacing.clock))
    pacing.state.update(now=0.0, log=[])
    Path("m.tflite").write_bytes(network())


@pytest.fixture
def ticking(monkeypatch):
    monkeypatch.setattr(
        "harness.diagnose.bench.rounds.Schedule", partial(Schedule, turn=0.002, clock=pacing.ticking)
    )


def benched(*flags, status=0, here=True):
    assert main(["bench", "--rounds=4", "--json=out.json", *flags, *["--in-process"] * here]) == status
    return json.loads(Path("out.json").read_text())


def results(*flags, **keywords):
    return benched(*flags, **keywords)["benchmarks"][0]["results"]


def paced(*options):
    return [f"--backend=pacing:Paced,{each}" for each in options]


def test_the_stopwatch_gives_the_median_of_the_timed_runs():
    costs = iter([100, 3, 50, 1])

    def run():
        pacing.state["now"] += (cost := next(costs))
        return cost

    assert Stopwatch(3, untimed=1, clock=pacing.clock)(run) == (3, 1)


def test_one_backend_against_itself_with_other_options(capsys):
    document = benched(*SMALL, "--size=2x3", *paced("ms=4", "ms=1", "ms=1"))
    slow, fast, twin = document["benchmarks"][0]["results"]
    assert [each["name"] for each in document["benchmarks"]] == ["TANH float32 40", "TANH float32 2x3"]
    assert (slow["seconds"]["median"], fast["speed"]["median"]) == pytest.approx((0.004, 4))
    assert (fast["runs"], len(fast["samples"]), twin["backend"]) == (10, 4, "Paced,ms=1 #2")
    assert document["schema"] == 1
    assert document["hardware"]["cpu"]
    assert document["backends"]["Paced,ms=4"]["options"] == {"ms": 4}
    assert document["summary"][0]["geometric_mean"] == pytest.approx(4)
    printed = " ".join(capsys.readouterr().out.split())
    assert "Paced,ms=4 pass 4.00 ms baseline Paced,ms=1 pass 1.00 ms 4.00x 4.00 to 4.00" in printed


def test_turns_alternate_after_five_runs_to_warm_up():
    results(*SMALL, *paced("ms=60", "ms=70"))
    turns = [(ms, len(list(runs))) for ms, runs in groupby(pacing.state["log"])]
    check, warm_up, rounds = [(60, 2), (70, 2)], [(60, 5), (70, 5)], [(60, 1), (70, 2), (60, 2), (70, 2)]
    assert turns == [*check, *warm_up, *rounds, (60, 1 + 2), (70, 2)]


def test_the_spread_is_the_quartiles_of_the_rounds():
    _, drifting = results(*SMALL, *paced("ms=600", "ms=0,drift=100"))
    assert drifting["samples"] == pytest.approx([0.6, 0.7, 0.8, 0.9])
    low, median, high = np.quantile([6 / 6, 6 / 7, 6 / 8, 6 / 9], [0.25, 0.5, 0.75])
    assert drifting["speed"] == pytest.approx({"median": median, "low": low, "high": high})


@pytest.mark.parametrize(
    ("work", "fault", "verdict", "words"),
    [
        (SMALL, "fault=wrong", "fail", "40 of 40 elements are outside"),
        (SMALL, "fault=wrong,start=3", "fail", "after the timing: 40 of 40"),
        (SMALL, "fault=wrong,start=9,stop=10", "fail", "after the timing"),  # the last timed run alone
        (SMALL, "fault=stale,start=4", "fail", "run 2 of 2"),
        (SMALL, "fault=reuses,start=4", "fail", "overwritten by a later run"),
        (SMALL, "fault=writes,start=4,stop=5", "fail", "a timed run changed its inputs"),
        (SMALL, "fault=raise,start=4", "error", "while it warmed up: RuntimeError: out of memory"),
        (SMALL, "fault=raise,start=7", "error", "while it was timed"),
        (["m.tflite"], "fault=wrong,start=3", "fail", "after the timing"),
        (["m.tflite"], "fault=stale,start=4", "fail", "after the timing"),
    ],
)
def test_a_wrong_backend_gets_no_time(capsys, work, fault, verdict, words):
    wrong, right = results(*work, *paced(f"ms=60,{fault}", "ms=60"), status=1)
    assert (wrong["verdict"], wrong["seconds"], wrong["speed"], wrong["samples"]) == (verdict, None, None, [])
    assert words in wrong["message"]
    assert words in capsys.readouterr().out
    assert right["speed"]["median"] == 1


@pytest.mark.parametrize("work", [SMALL, ["m.tflite"]])
def test_other_rounding_in_later_runs_is_no_fault(work):
    (result,) = results(*work, *paced("ms=60,fault=rounds,start=3"))
    assert (result["verdict"], result["message"]) == (
        "pass",
        "later runs give other outputs, which are right too",
    )


def test_a_model_is_judged_node_by_node(ticking):
    wrong, honest = results(
        "m.tflite", "--backend=diagnosing:LosesChannelTen", "--backend=diagnosing:SkipsRoundings", status=1
    )
    assert wrong["message"].startswith("node 4 (CONV_2D)")
    assert honest["seconds"]


def test_a_state_is_reset_before_the_last_check(ticking):
    case = cases("SVDF-float32-*")[0]
    Path("state.tflite").write_bytes(write_model(case.build(STANDARD).graph))
    document = benched(
        "state.tflite", f"--case={case.name}", "--backend=CpuRef", "--backend=pacing:Paced", status=2
    )
    for resets, cannot in (each["results"] for each in document["benchmarks"]):
        assert (resets["verdict"], resets["message"]) == ("pass", "")
        assert (cannot["verdict"], cannot["message"][:26]) == ("not_judged", "later runs are not checked")
        assert cannot["seconds"]


def test_a_crash_or_a_hang_costs_only_that_time():
    flags = paced("fault=abort,start=7", "fault=hang,start=7", "ms=2")
    crashed, hung, right = results(*SMALL, *flags, "--timeout=3", status=1, here=False)
    assert (crashed["verdict"], hung["verdict"]) == ("crash", "timeout")
    assert crashed["message"].startswith("while it was timed: its process died of SIGABRT")
    assert hung["message"].startswith("while it was timed: no answer in 3 s")
    assert right["seconds"]["median"] == pytest.approx(0.002)  # by the clock in its own process


def test_what_cannot_run_is_said_so_and_is_no_fault(capsys):
    flags = ["--backend=misbehaving:Declines", "--backend=misbehaving:NoDevice", *paced("bare")]
    found = results(*SMALL, *flags, status=2)
    assert [each["verdict"] for each in found] == ["unsupported", "unavailable", "unsupported"]
    printed = capsys.readouterr()
    assert "no bare invoke" in printed.out
    assert "nothing could be timed" in printed.err
    assert results(*SMALL, *flags, *paced("ms=1"))[-1]["seconds"]


def test_a_delegate_that_falls_back_in_part(ticking, capsys):
    Path("m.tflite").write_bytes(chain("NEG", "SQUARE", "RELU6"))
    np.save("x.npy", np.array([2, 3], np.float32))
    flags = [f"--delegate={tiny()}{suffix}" for suffix in ("", ",bare", ",fault=no_upper_limit")]
    whole, bare, wrong = results("m.tflite", "--input=x.npy", *flags, status=1)
    assert (whole["fallback_nodes"], bare["verdict"], wrong["verdict"]) == ([1], "pass", "fail")
    assert "falls back in part: the runtime runs 1 of 3 nodes" in capsys.readouterr().out


@pytest.mark.parametrize(("bare", "copies"), [(True, 1), (False, 3)])
def test_an_interpreter_is_timed_without_the_adapters_checks(monkeypatch, bare, copies):
    session, calls = Xnnpack().load(chain("RELU6")), []
    interpreter = session._loaded._interpreter
    for name in ("set_tensor", "invoke", "get_tensor"):
        method = getattr(interpreter, name)
        monkeypatch.setattr(interpreter, name, lambda *args, n=name, m=method: calls.append(n) or m(*args))
    _, (y,) = session.timed([np.array([-1, 7], np.float32)], Stopwatch(3, clock=pacing.clock), bare)
    assert y.tolist() == [0, 6]
    assert [calls.count(name) for name in ("set_tensor", "invoke", "get_tensor")] == [copies, 3, copies]


def test_what_a_backend_adds_to_an_interpreters_run_is_timed():
    (result,) = results(*SMALL, "--backend=pacing:AroundAnInterpreter")
    assert result["seconds"]["median"] == pytest.approx(0.007)


def test_an_interpreter_in_another_python_is_timed_there():
    session = ExternalDelegate(tiny(), python=sys.executable).load(chain("RELU6"))
    seconds, (y,) = session.timed([np.array([-1, 7], np.float32)], Stopwatch(3, clock=float), bare=False)
    assert (seconds, y.tolist()) == (0, [0, 6])


@pytest.mark.parametrize("op", [*operators._LAYERS, "ADD", "GATHER"])
def test_each_kind_of_operator_in_two_types(ticking, op):
    size = {"ADD": ["--size=1Ki"], "GATHER": [], "SOFTMAX": ["--size=3x9"], "FULLY_CONNECTED": ["--size=3x9"]}
    flags = [f"--op={op}", "--type=float32", "--type=int8", *size.get(op, ["--size=1x6x5x4"])]
    found = benched(*flags, "--backend=CpuRef")["benchmarks"]
    assert [(each["op"], each["dtype"], each["results"][0]["verdict"]) for each in found] == [
        (op, "float32", "pass"),
        (op, "int8", "pass"),
    ]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "needs something to time"),
        ("--op TAMH", "did you mean TANH"),
        ("--op TANH --size 0", "must be a number of values"),
        ("--op TANH --size 100Mi", "at most 33,554,432"),
        ("--op TANH --type int32", "not in 'int32'"),
        ("--op CONV_2D --size 100", "a shape of 4 axes"),
        ("--op GATHER --size 100", "--case 'GATHER-*'"),
        ("--op TANH --warm-up 2", "from 5 up"),
        ("--op TANH --backend CpuRef,thread=2", "unknown CpuRef option 'thread'"),
        ("--op TANH --backend CpuRef,fast", "KEY=VALUE"),
        ("--op TANH --backend CpuRef --backend-option ms=1", "unknown backend option 'ms'"),
        ("--op TANH --backend-option threads=1 --backend-option threads=2", "--backend B,threads=2"),
        ("--op TANH --delegate no,such.so", "no,such.so"),
        ("m.tflite --size 4", "--size needs --op"),
        ("m.tflite --json ./m.tflite", "one of the inputs"),
        ("absent.tflite", "cannot read absent.tflite"),
    ],
)
def test_bad_usage(capsys, flags, words):
    assert main(["bench", "--in-process", *flags.split()]) == 2
    assert words in capsys.readouterr().err

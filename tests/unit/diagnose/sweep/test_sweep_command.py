"""`tflite-harness sweep`: its verdicts, reports and refusals."""

import io
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from swept import floats_between, planted, sweep

from harness.cli import main

NARROW = ("--range", 1, 1.001)


def test_a_right_backend_passes(capsys):
    status, found = sweep("sigmoid", "--backend", "CpuRef", *NARROW)
    assert (status, found["schema"], found["op"], found["verdict"]) == (0, 1, "LOGISTIC", "pass")
    assert (found["inputs"], found["outside_bound"], found["ranges"]) == (floats_between(1, 1.001), 0, [])
    assert 0.49 < found["worst"]["error"] == max(each["error"] for each in found["bins"]) <= 0.5
    assert found["worst"]["bound_used"] == pytest.approx(found["worst"]["error"] / 4)
    assert (found["bins"][0]["low"], found["bins"][-1]["high"]) == ([1], [float(np.float32(1.001))])
    assert {"numpy", "harness"} <= set(found["versions"])
    assert found["hardware"]["cpu"]
    assert "8,390 inputs tried (all from 1.0 to 1.001): 0 outside the bound" in capsys.readouterr().out
    assert not list(Path("cache").rglob("*.json"))


def test_one_wrong_input_is_named_with_a_command_that_shows_it(capsys):
    status, found = sweep("TANH", *planted("wrong", low=1.125, high=1.125), "--range", 1, 1.13)
    assert (status, found["outside_bound"], found["worst"]["input"], found["worst"]["got"]) == (
        1,
        1,
        [1.125],
        77,
    )
    assert found["ranges"] == [{"low": [1.125], "high": [1.125], "outside_bound": 1, "inputs": 1}]
    assert found["worst_inside"]["error"] <= 0.5
    assert "at x = 1.125 (got 77.0, exact 0.80930107" in capsys.readouterr().out
    status, again = sweep(*shlex.split(found["command"])[2:])
    assert (status, again["inputs"], again["worst"]) == (1, 1, found["worst"])


@pytest.mark.parametrize(("most", "tried"), [(10_000, 8193), (100, 100)])
def test_the_command_reruns_the_whole_wrong_range_or_a_sample_of_it(monkeypatch, most, tried):
    monkeypatch.setattr("harness.report.sweep_document._MOST_RERUN", most)
    _, found = sweep("TANH", *planted("wrong", low=1.125, high=1.125 + 2**-10), "--range", 1.124, 1.127)
    status, again = sweep(*shlex.split(found["command"])[2:])
    assert (status, again["inputs_in_range"], again["outside_bound"]) == (1, found["outside_bound"], tried)


def test_wrong_nans_are_a_range_of_their_own(capsys):
    status, found = sweep("EXP", *planted("zero", nans=True), "--type", "float16")
    assert (status, found["inputs"], found["outside_bound"]) == (1, 65536, 2046)
    assert found["ranges"] == [{"low": ["nan"], "high": ["nan"], "outside_bound": 2046, "inputs": 2046}]
    assert (found["worst"]["input"], found["worst"]["error"]) == (["nan"], "inf")
    assert sweep(*shlex.split(found["command"])[2:])[1]["outside_bound"] == 2046


@pytest.mark.parametrize(("profile", "outside"), [("strict", 714), ("standard", 0)])
def test_the_profile_says_whether_subnormals_may_flush(profile, outside):
    words = ("--range", 1e-45, 1e-42, "--profile", profile)
    status, found = sweep("IDENTITY", *planted("zero", low=0, high=1), *words)
    assert (status, found["outside_bound"]) == (bool(outside), outside)
    assert outside or found["worst"]["error"] == 0


def test_a_backend_cannot_pass_by_changing_its_input():
    assert sweep("RELU", *planted("spoil_input"), *NARROW)[1]["outside_bound"] == floats_between(1, 1.001)


@pytest.mark.parametrize(
    ("words", "count", "options"),
    [
        ("GELU --option approximate=true --sample 300", 300, {"approximate": True}),
        ("leakyRelu --option alpha=-.25 --type uint8", 256, {"alpha": -0.25}),
        ("SELU --option gamma=2 --profile fp16 --range 1 2", 1025, None),
        ("EXP --profile bf16 --range 1 2.001", 129, {}),
        ("EXP --profile bf16", 65536, {}),
        ("TANH --type int16", 65536, {}),
        ("EXP --type int8 --input-scale 0.01,5", 256, {}),
        ("NEG --type int32 --sample 300", 300, {}),
        (
            "MUL --option fused_activation_function=relu6 --range -9 9",
            361,
            {"fused_activation_function": "RELU6"},
        ),
        ("MAXIMUM --input-scale 0.5,3 --sample 300", 300, {}),
        ("RIGHT_SHIFT --range -9 9", 361, {}),
        ("LESS --range 0 9", 100, {}),
        ("LOGICAL_AND", 4, {}),
        ("CAST --output-type float16 --sample 300", 300, None),
        ("QUANTIZE --output-scale 0.5 --sample 300", 300, {}),
        ("DEQUANTIZE", 256, {}),
    ],
)
def test_types_and_options(words, count, options):
    status, found = sweep(*words.split(), "--backend", "CpuRef")
    assert (status, found["inputs"], found["not_judged"]) == (0, count, 0)
    assert options in (None, found["options"])


def test_wrong_pairs_are_boxed_and_drawn():
    scales = ("--input-scale", "1", "--input-scale", "0.5,-3", "--output-scale", "4,-60")
    status, found = sweep("ADD", *planted("wrong", low=5, high=6), *scales, "--plot", "add.svg")
    assert (status, found["type"], found["unit"], found["inputs"]) == (1, "qint8", "LSB", 65536)
    assert found["quantization"]["b"] == {"scale": 0.5, "zero_point": -3}
    assert found["ranges"] == [{"low": [-128, 5], "high": [127, 6], "outside_bound": 512, "inputs": 512}]
    assert {each["low"][1] for each in found["bins"] if each["outside_bound"]} == {4}
    assert "#d62728" in Path("add.svg").read_text()


def test_bias_fails_though_each_result_is_within_the_bound(capsys):
    words = ("RELU", "--type", "int8", "--input-scale", "1", "--output-scale", "1")
    status, found = sweep(*words, *planted("one_less", low=1, high=127))
    assert (status, found["outside_bound"], found["verdict"]) == (1, 0, "fail")
    assert "systematic bias" in capsys.readouterr().out


def test_the_plot_of_floats():
    sweep("EXP", *planted("wrong", low=1, high=100), "--sample", 400, "--plot", "exp.png")
    assert Path("exp.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("decline", "no such kernel"), ("fall_back", "fell back"), ("decline_late", "not these")],
)
def test_a_fallback_is_not_a_pass(capsys, fault, reason):
    assert sweep("TANH", *planted(fault, high=2), *NARROW) == (2, None)
    (line,) = capsys.readouterr().err.splitlines()
    assert f"nothing was judged: Planted does not run TANH on float32: {reason}" in line


def test_a_terminal_gets_a_bar_and_a_pipe_plain_lines(monkeypatch, capsys):
    monkeypatch.setattr("harness.diagnose.sweep.inputs.RUN", 100)
    words = ("ABS", "--backend", "CpuRef", "--sample", 1000)
    sweep(*words)
    assert capsys.readouterr().err.splitlines()[-1] == "ABS on CpuRef: 100%, 0 outside"
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    sweep(*words)
    assert "\x1b[" in terminal.getvalue()
    assert "100%" in terminal.getvalue()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("TAHN", "did you mean TAN"),
        ("CONV_2D", "elementwise operator of one or two inputs"),
        ("POW", "no 8-bit type"),
        ("ADD --type float32", "sweeps ADD in qint8, quint8; not in 'float32'"),
        ("TANH --range 2 1", "LOW (2) is above HIGH (1)"),
        ("TANH --range 1", "takes two numbers"),
        ("TANH --range nan 1", "takes two numbers"),
        ("TANH --type int8 --range 200 300", "no qint8 input from 200 to 300"),
        ("TANH --sample 0", "whole number from 1 up"),
        ("TANH --option alpha=1", "unknown TANH option 'alpha'"),
        ("TANH --option alpha", "KEY=VALUE"),
        ("GELU --option approximate=maybe", "must be true or false"),
        ("LEAKY_RELU --option alpha=nan", "must be a finite number"),
        ("ADD --option fused_activation_function=TANH", "fused TANH is not defined for qint8"),
        ("TANH --input-scale 1", "needs a quantized input"),
        ("ADD --input-scale -1", "positive float32"),
        ("ADD --input-scale 1,300", "zero point 300 is outside int8"),
        ("ADD --output-scale 1,0.5", "SCALE,ZERO_POINT"),
        ("TANH --output-type int8", "is for CAST and QUANTIZE"),
        ("TANH --json no/such.json", "does not exist"),
        ("TANH --plot a.txt", "end its name with .png"),
        ("TANH --json a --checkpoint a", "a file of their own"),
        ("TANH --backend CpuAcc", "takes one --backend"),
    ],
)
def test_bad_input_gets_one_line(capsys, words, cause):
    assert main(["sweep", *words.split(), "--backend", "CpuRef"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_missing_matplotlib_is_reported_before_the_sweep(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert sweep("TANH", "--backend", "CpuRef", "--plot", "a.png") == (2, None)
    assert "pip install 'tflite-delegate-harness[plot]'" in capsys.readouterr().err

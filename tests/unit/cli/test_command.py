"""`tflite-harness`, run as a user runs it."""

import json
import re
import shlex

import pytest
from running import advertise, command, python

FEW = ("--op", "RELU6", "--case", "*-float32-nan", "--case", "*-float32-v*")


def test_a_passing_run_and_its_results_file(tmp_path):
    arguments = ("--backend", "cpuacc", "--backend", "CpuRef", "--backend-option", "threads=2", "-n", "2")
    done = command("run", *arguments, *FEW, "--json", "out.json", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert re.search(r"CpuAcc +strict +2 +0 +0\nCpuRef +strict +2 +0 +0\n", done.stdout)
    assert [path.name for path in tmp_path.iterdir()] == ["out.json"]
    document = json.loads((tmp_path / "out.json").read_text())
    assert (document["schema"], document["complete"], document["profile"]) == (1, True, "strict")
    assert {name: info["options"] for name, info in document["backends"].items()} == {
        "CpuAcc": {"threads": 2},
        "CpuRef": {},
    }
    assert document["versions"]["ai-edge-litert"]
    assert document["hardware"]["machine"]
    found = document["results"]
    assert [(r["backend"], r["case"], r["op"], r["dtype"], r["verdict"]) for r in found] == [
        (backend, f"RELU6-float32-{label}", "RELU6", "float32", "pass")
        for backend in ("CpuAcc", "CpuRef")
        for label in ("nan", "values")
    ]
    assert found[0]["hash"] == found[2]["hash"] != found[1]["hash"]


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def test_a_failure_says_what_is_wrong_and_its_command_reruns_it(tmp_path):
    arguments = (
        "--backend",
        "misbehaving:ReluForRelu6",
        "--op",
        "relu6",
        "--case",
        "*32-[iv]*",
        "--json",
        "r.json",
    )
    done = command("run", *arguments, cwd=tmp_path)
    assert done.returncode == 1
    assert "FAIL RELU6-float32-values on ReluForRelu6 (profile standard)" in done.stdout
    assert re.search(r"\d+ of \d+ elements are outside the bound", done.stdout)
    assert re.search(r"index +input +expected +got +bound\n\[\d+\] +128 +6 +128 +0\n", done.stdout)
    assert re.search(r"ReluForRelu6 has 1 serious fault\n.*\n  1. RELU6 .*\n +2 cases, such as", done.stdout)
    infinite, _ = json.loads((tmp_path / "r.json").read_text(), parse_constant=refuse_constant)["results"]
    assert infinite["worst"][0]["got"] == "inf"

    program, *rerun = shlex.split(re.findall(r"rerun: (.*)", done.stdout)[-1])
    again = command(*rerun, cwd=tmp_path)
    assert (program, again.returncode) == ("tflite-harness", 1)
    assert re.search(r"^1 failed in", again.stdout, re.MULTILINE)


def test_a_backend_in_the_current_folder_is_found_and_its_pytest_files_are_ignored(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from harness.backends.cpu_ref import CpuRef\nclass Mine(CpuRef): pass\n"
    )
    (tmp_path / "conftest.py").write_text("raise SystemExit(9)\n")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-flag\n")
    script = "import sys; from harness.cli import main; sys.exit(main())"  # -P: as the installed command does
    done = python(
        "-P", "-c", script, "run", "--backend", "mine:Mine", *FEW, cwd=tmp_path, PYTEST_ADDOPTS="-k x"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^Mine +strict +2 ", done.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run --backend CpuAc", "unknown backend 'CpuAc'; did you mean CpuAcc"),
        ("run --backend xyz", "choose from AsDelegate, CpuAcc"),
        ("run --backend nowhere:Class", "No module named 'nowhere'"),
        ("run --require-backend GpuAc", "did you mean GpuAcc"),
        ("run --op RELU7 -n 2", "unknown operator 'RELU7'; did you mean RELU"),
        ("run --profile strikt", "unknown profile 'strikt'; did you mean strict?"),
        ("run --case RELU6-float32-valeus", "did you mean RELU6-float32-values"),
        ("run --case zzz", "no case matches 'zzz'"),
        ("run --backend CpuAcc --backend-option thread=2", "option 'thread'; did you mean threads?"),
        ("run --backend CpuAcc --backend-option threads=none", "threads must be a whole number"),
        ("run --backend-option threads", "KEY=VALUE"),
        ("run --bakend CpuAcc", "unknown option '--bakend'; did you mean --backend"),
        ("run CpuAcc", "unexpected argument 'CpuAcc'"),
        ("run --timeout soon", "number of seconds"),
        ("run -n many", "number of processes"),
        ("run --json missing/out.json", "does not exist"),
        ("run --json ~nobody-here/out.json", "does not exist"),
        ("run --op RELU --case RELU6-float32-nan", "leave out --op"),
        ("run --json .", "is a folder"),
        ("rnu", "unknown command 'rnu'; did you mean run?"),
        ("", "required: COMMAND"),
    ],
    ids=lambda value: re.sub(r"[CG]pu\w*", "name", value)[:40],
)
def test_bad_usage_gets_one_line(tmp_path, arguments, words):
    done = command(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout.strip()) == (2, "")
    (line,) = done.stderr.splitlines()
    assert line.startswith("tflite-harness: ")
    assert words in line


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Declines", "declined every case, so nothing was judged. For example: only [bold]"),
        ("NoDevice", "is unavailable"),
    ],
)
def test_a_run_that_judged_nothing_is_not_green(tmp_path, name, words):
    done = command("run", "--backend", f"misbehaving:{name}", *FEW, cwd=tmp_path)
    assert done.returncode == 2
    assert words in done.stdout
    assert "nothing was judged, so this run is not a pass" in done.stdout


def test_no_gpu_is_said_plainly_and_fails_only_when_required(tmp_path):
    arguments = ("run", "--backend", "CpuRef", "--backend", "GpuAcc", *FEW, "--json", "r.json")
    done = command(*arguments, cwd=tmp_path, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 0
    assert "GpuAcc is unavailable, so 2 cases did not run: " in done.stdout
    found = json.loads((tmp_path / "r.json").read_text())["results"]
    assert [r["verdict"] for r in found if r["backend"] == "GpuAcc"] == ["unavailable"] * 2

    required = command(*arguments, "--require-backend", "GpuAcc", cwd=tmp_path, CUDA_VISIBLE_DEVICES="")
    assert required.returncode == 1
    assert "GpuAcc is required, but unavailable" in required.stdout


def test_a_required_backend_that_goes_away_during_the_run_fails_it(tmp_path):
    name = "misbehaving:ServesOneModel"
    done = command("run", "--backend", name, "--require-backend", name, *FEW, cwd=tmp_path)
    assert done.returncode == 1
    assert "ServesOneModel is required, but unavailable: device lost" in done.stdout


def test_backends_lists_each_with_its_state(tmp_path):
    (tmp_path / "broken.py").write_text("import vendor_sdk\n")
    points = {"Broken": "broken:Broken", "Npu": "misbehaving:NoDevice", "cpuref": "misbehaving:Wrapper"}
    done = command(
        "backends", cwd=tmp_path, path=[advertise(tmp_path, "vendor", points)], CUDA_VISIBLE_DEVICES=""
    )
    assert done.returncode == 0
    for row in (
        r"CpuRef +built in +by default +available",
        r"GpuAcc +built in +by default +unavailable: ",
        r"LiteRtRef +built in +when named +available \(ai-edge-litert ",
        r"Broken +vendor +by default +unavailable: .*No module named 'vendor_sdk'",
        r"Npu +vendor +by default +unavailable: no /dev/npu0",
        r"vendor +vendor +by default +unavailable: its name cpuref is already taken",
    ):
        assert re.search(f"^{row}", done.stdout, re.MULTILINE), row


def test_ops_shows_what_a_plugin_takes_and_refuses_a_whole_runtime(tmp_path):
    (tmp_path / "npu.py").write_text(
        "import harness\nclass Npu(harness.KernelBackend): ...\nNpu.kernel('ABS', ['float32', 'qint8'])(abs)"
    )
    done = command("ops", "--backend", "npu:Npu", "--op", "abs", "--op", "NEG", cwd=tmp_path)
    assert re.fullmatch(r"operator.*\nABS .*int32 +float32 qint8\nNEG .* none\n", done.stdout)
    done = command("ops", "--backend", "Xnnpack", cwd=tmp_path)
    assert (done.returncode, "Xnnpack is a whole runtime" in done.stderr) == (2, True)

"""The commands of the manual and of --help work. Each runs on a small part of what it selects."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from delegate_checks import chain, tiny
from manual import PAGES, blocks, sample, samples, transcripts, words_of
from running import ROOT, pytest_run

from harness.cli import main
from harness.cli.arguments import COMMANDS, parse

# A block of this page that holds this text has a test that follows it from top to bottom.
FOLLOWED = {
    ("docs/qualifying.md", "libtiny.so"): "interop/test_delegate_manual.py",
    ("docs/qualifying.md", "libstable.so"): "interop/test_delegate_manual.py",
    ("docs/contributing.md", "STABLEHLO_CBRT"): "interop/test_operator_manual.py",
    ("docs/devices.md", "--device"): "interop/heavy/test_device_over_ssh.py",
    ("docs/devices.md", "run_on_board.py"): "interop/test_boards.py",
    ("docs/devices.md", "c-runner"): "interop/test_c_runner.py",
    ("docs/ci.md", "--shard"): "unit/runner/test_many_machines.py",
    ("docs/reference/micro.md", "TfliteMicro"): "interop/heavy/test_micro.py",
}
# How a line starts, and why it is not run here.
NOT_RUN = {
    "tflite-harness backends": "it starts every runtime, which test_command.py does already",
    "tflite-harness bench model.tflite --backend Xnnpack --delegate": "our delegate has no option tiles",
    "tflite-harness bench --op CONV_2D": "it is too large to be quick; test_bench.py has these flags",
    "tflite-harness bench --op TANH --backend Xnnpack,bare": "test_bench.py has bare and a backend's options",
    "tflite-harness run --backend LiteRtNpu": "it needs an extra; heavy/test_npu.py runs these lines",
    "pip install": "it needs an index; test_installed.py installs the package, and .ci/run its dependencies",
    "make ": "these targets run the tests, so make only says what it would do",
    ".ci/install-vulkan": "it downloads a driver; make test-interop runs it",
    "export VK_ICD_FILENAMES": "it needs that driver",
}
SMALLER = {
    "run": ["--case=RELU6-float32-values", "-n0"],
    "export": ["--shard=1/100"],
    "sweep": ["--sample=1000", "-n1"],
    "bench": ["--rounds=1"],
    "fuzz": ["--graphs=3", "-n1"],
}
EXAMPLES = [f"tflite-harness {name} {each.example}".strip() for name, each in COMMANDS.items()]


def lines_of(page):
    followed = [mark for where, mark in FOLLOWED if where == page]
    texts = [text for text in samples(page, "sh") if not any(mark in text for mark in followed)]
    return [line for text in texts for line in text.splitlines() if line]


LINES = [line for page in PAGES for line in lines_of(page)]
OURS = {
    shlex.join(words_of(line))
    for line in (*EXAMPLES, *LINES)
    if line.startswith("tflite-harness ") and not line.startswith(tuple(NOT_RUN))
}


def test_no_line_is_left_out():
    starts = ("tflite-harness ", "pytest ", *NOT_RUN)
    assert [line for line in LINES if not line.startswith(starts)] == []
    assert [start for start in NOT_RUN if not any(line.startswith(start) for line in LINES)] == []
    for (page, mark), test in FOLLOWED.items():
        assert page in (ROOT / "tests" / test).read_text()
        assert mark in "".join(samples(page, "sh"))


@pytest.mark.parametrize("page", PAGES)
def test_every_command_in_any_block_parses(page):
    for _, text in blocks(page):
        text = re.sub(r"\$\{\{.*?\}\}", "1", text.replace("\\\n", " "))
        for line in re.findall(r"(?:^|\$ |run: |=\S+ )tflite-harness (.*)", text, re.MULTILINE):
            assert parse(words_of(line)).command in COMMANDS


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
def test_the_make_targets_exist():
    targets = [words_of(line)[1] for line in LINES if line.startswith("make ")]
    assert "test" in targets
    subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True, capture_output=True)


@pytest.fixture(autouse=True)
def in_a_users_folder(in_an_empty_folder, monkeypatch):
    """It has the files that the manual speaks of."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    shutil.copy(tiny(), "libmine.so")
    Path("model.tflite").write_bytes(chain("NEG", "SQUARE", "RELU6", "EXP", "RELU"))
    np.save("x.npy", np.array([2, 3], np.float32))
    Path("my_npu.py").write_text(sample("docs/reference/python-api.md", "python", "class MyNpu"))
    Path("results").mkdir()
    stored = ROOT / "fixtures" / "stored"
    for name in ("shard1", "shard2", "old", "new", "results/one"):
        shutil.copy(stored / "results_1.json", f"{name}.json")


def furnish(words):
    """What an earlier command would have left."""
    if "--known-failures known.toml" in " ".join(words):
        Path("known.toml").write_text("format = 1\n")
    if "--support support.toml" in " ".join(words):
        Path("support.toml").write_text('[[supported]]\nops = "RELU6"\n')
    if words[0] == "judge":
        shutil.copytree(ROOT / "fixtures" / "export_1", words[1])
    if words[0] == "report" and "tanh.json" in words:
        shutil.copy(ROOT / "fixtures" / "stored" / "sweep_1.json", "tanh.json")


@pytest.mark.parametrize("line", sorted(OURS))
def test_a_command(line, capfd):
    _, *words = shlex.split(line)
    furnish(words)
    status = main([*words, *SMALLER.get(words[0], [])])
    output = capfd.readouterr()
    # The stored files have failures, and repro is given a fault of XNNPACK that depends on the processor.
    assert status in {"report": (1,), "judge": (1,), "repro": (0, 1)}.get(words[0], (0,)), (
        output.out + output.err
    )
    assert output.out
    assert "\x1b" not in output.out + output.err
    written = re.findall(r"--(?:json|html|write-known-failures|write-support) (\S+)", line)
    assert [name for name in written if not Path(name).stat().st_size] == []


@pytest.mark.parametrize("line", [line for line in LINES if line.startswith("pytest ")])
def test_pytest_in_a_checkout(line):
    done = pytest_run("tests/conformance", *words_of(line)[1:], "--case=RELU6-float32-nan", cwd=ROOT)
    assert done.returncode == 0, done.stdout
    assert re.search(r"^Cpu\w+ +strict +1 +0 +0$", done.stdout, re.MULTILINE)


def test_compare_prints_what_the_page_shows(capfd):
    line, output = transcripts("docs/debugging-a-model.md")[0]
    assert main([*words_of(line)[1:], "--delegate-option=fault=no_upper_limit"]) == 1
    assert capfd.readouterr().out == output

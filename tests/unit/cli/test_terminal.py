"""What the commands show: progress, few failures, plain text in a pipe, and help."""

import io
import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress
from types import SimpleNamespace

import pytest
from running import command, python, users_environment

from harness.cli.arguments import COMMANDS, parse
from harness.report import progress as meters
from harness.report.failure import first_failures

LOUD = """
import harness

class Loud(harness.Backend):
    name = "Loud"

    def load(self, model):
        print("said at load")
        return self

    def run(self, inputs):
        raise RuntimeError("\\x1b[2J")
"""
COLOUR = r"\x1b\[(\d+;)*(3[0-8]|9[0-7])[;m]"


def piped_lines(monkeypatch, seconds, total, steps=1000):
    clock, stream = SimpleNamespace(now=0.0), io.StringIO()
    monkeypatch.setattr(meters, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with meters.progress("Work", stream) as meter:
        for step in range(steps + 1):
            clock.now = seconds * step / steps
            meter.show(step * total // steps, total, "so far")
    return stream.getvalue().splitlines()


def test_a_pipe_gets_a_line_for_each_tenth_and_each_minute(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert piped_lines(monkeypatch, 9, 1000) == []
    assert piped_lines(monkeypatch, 200, 1000)[1:] == [f"Work: {n}%, so far" for n in range(10, 101, 10)]
    assert 55 <= len(piped_lines(monkeypatch, 3600, 1000)) <= 70
    assert piped_lines(monkeypatch, 150, 0) == ["Work: so far"] * 3


def test_every_subject_is_among_the_failures_shown():
    failures = [f"{op}{number}" for op, count in (("A", 400), ("B", 1), ("C", 30)) for number in range(count)]
    *shown, rest = first_failures(failures, lambda text: text[0], str, "see the file")
    assert "".join(text[0] for text in shown) == "A" * 10 + "B" + "C" * 9
    assert rest == "and 411 more; see the file\n"
    assert first_failures(["A0"], len, str, "") == ["A0\n"]


def test_a_piped_run_is_plain_and_short(tmp_path):
    (tmp_path / "loud.py").write_text(LOUD)
    done = command("run", "--backend=loud:Loud", "--case=NEG-float32-*", "--in-process", cwd=tmp_path)
    assert done.returncode == 1
    assert not re.search("[\x1b\r]|%]", done.stdout + done.stderr)
    assert done.stdout.count("RuntimeError: \\x1b[2J") == done.stdout.count("said at load") == 20
    ending = r"and (\d+) more; .*\n\n=+ conformance =+\nbackend .*\nLoud +standard +0 +0 +(\d+) +0\n"
    rest, errors = map(int, re.search(ending, done.stdout).groups())
    assert rest == errors - 20


def test_a_terminal_gets_a_bar_that_fits_and_stdout_stays_plain(tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 60))
    environment = users_environment(TERM="xterm", NO_COLOR="1")
    for name in ("COLUMNS", "FORCE_COLOR"):
        environment.pop(name, None)
    words = [sys.executable, "-m", "harness", "run", "--backend=CpuRef", "--case=NEG-float32-*"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": theirs}
    with subprocess.Popen(words, cwd=tmp_path, env=environment, **streams) as run:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux ends a terminal
            while chunk := os.read(ours, 4096):
                shown += chunk
        os.close(ours)
        output = run.stdout.read().decode()
    assert run.returncode == 0, output
    assert re.fullmatch(r"\s*=+ conformance =+\nbackend .*\nCpuRef .*\n\d+ passed in .*\n", output)
    assert not re.search(COLOUR, shown.decode())
    frames = re.split("[\r\n]", re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown.decode()))
    assert any(re.search(r"Running .* 100% .* (\d+) of \1 tests, 0 failed", frame) for frame in frames)
    assert max(map(len, frames)) <= 60


@pytest.mark.parametrize("name", [None, *COMMANDS])
def test_help_fits_80_columns_and_has_an_example(name, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with pytest.raises(SystemExit, match=r"^0$"):
        parse([name, "--help"] if name else ["--help"])
    text = capsys.readouterr().out
    assert max(map(len, text.splitlines())) <= 80
    example = re.search("^Example: tflite-harness (.*)$", text, re.MULTILINE)[1]
    assert parse(example.split()).command == (name or "run")


def test_help_imports_no_large_library(tmp_path):
    script = (
        "import contextlib, harness.cli\n"
        f"for words in {[[], *([name] for name in COMMANDS)]}:\n"
        "    with contextlib.suppress(SystemExit):\n"
        "        harness.cli.main([*words, '--help'])"
    )
    done = python("-X", "importtime", "-c", script, cwd=tmp_path)
    assert done.stdout.count("Example: ") == len(COMMANDS) + 1
    imported = set(re.findall(r"\| +(\w+)[\w.]*$", done.stderr, re.MULTILINE))
    assert "argparse" in imported
    assert not imported & {"numpy", "numba", "pytest", "rich", "ai_edge_litert", "flatbuffers"}

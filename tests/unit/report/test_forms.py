"""The job summary, the terminal's table and the command that writes them."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt
from running import ROOT, command
from stored import HOSTILE, document, hostile_results, reported, result, run_main, saved

from harness.cli.arguments import parse
from harness.report.markdown import as_markdown
from harness.report.printing import visible
from harness.report.rerun import flags_of, rerun_command
from harness.runner.result import BackendInfo, Result


def tokens(markdown):
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    return [token for block in blocks for token in (block, *(block.children or ()))]


def test_text_stays_text_in_markdown():
    markdown = as_markdown(reported(hostile_results()))
    found = tokens(markdown)
    assert markdown.replace("\n", "").isprintable()
    assert not {each.type for each in found} & {"html_inline", "link_open", "image", "em_open", "code_inline"}
    assert all("attacked" not in each.content for each in found if each.type == "html_block")
    assert visible(HOSTILE) in [each.content for each in found if each.type == "text"]


def test_a_summary_fits_github_and_keeps_what_matters_most():
    long = "é" * 3000
    wrong = [
        result(f"A-int8-{i}", "error", f"B{b}", message=f"{chr(0x4E00 + i)}{long}")
        for i in range(200)
        for b in range(15)
    ]
    markdown = as_markdown(reported(document(*wrong, complete=False)))
    assert 900_000 < len(markdown.encode()) < 1 << 20
    assert markdown.count("<details>") == markdown.count("</details>")
    for words in ("is incomplete", "| B9 | standard |", "Faults of B0", "does not fit"):
        assert words in markdown


def test_the_terminal_gets_no_control_characters_in_any_encoding(tmp_path):
    content = hostile_results()
    content["results"].append(result(backend="é名"))
    done = command("report", saved(tmp_path / "r.json", content), cwd=tmp_path, PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.replace("\n", "").isprintable()
    assert "[bold]x[/nothing]" in done.stdout


def test_a_command_gives_the_shell_its_words_back():
    odd = "-a b'; $(touch x) `y`"
    options = {"library": odd, "delegate_options": [["k", odd]], "interpreter": "LiteRt", "threads": 2}
    line = rerun_command(
        Result(**result(f"A-b-{odd}")), flags_of(BackendInfo("lib.so", options=options), "fp16")
    )
    given = parse(shlex.split(line)[1:])
    assert (given.harness_delegate, given.harness_delegate_option) == ([odd], [f"k={odd}"])
    assert (given.harness_case, given.harness_backend_option) == ([f"A-b-{odd}"], ["threads=2"])


@pytest.mark.parametrize(
    "path", ["my\xa0lib.so", "lib\u200c1\u3000é.so", "\udce9'\\!\x1b[2J\n$(touch x).so"], ids=ascii
)
def test_a_pasted_command_names_a_file_with_unprintable_characters(path, tmp_path):
    content = document(result(verdict="fail"), backends={"Npu": {"flags": [["delegate", path]]}})
    (line,) = re.findall("rerun: tflite-harness (.*)", as_markdown(reported(content)))
    assert line.isprintable()
    done = subprocess.run(["bash", "-c", f"printf '%s\\0' {line}"], capture_output=True, cwd=tmp_path)
    assert done.stdout.split(b"\0")[:3] == [b"run", b"--delegate", os.fsencode(path)]


def test_a_no_break_space_in_prose_is_shown_as_a_space():
    known = result(verdict="known", observed="fail", reason="erreur\xa0: 5\u202fms")
    assert reported(document(known)).sections[0].known[0].title == "erreur : 5 ms"


def test_a_reader_that_stops_early_does_not_change_the_status(tmp_path):
    path = saved(tmp_path / "r.json", document(result(verdict="fail")))
    reading, writing = os.pipe()
    os.close(reading)
    words = [sys.executable, "-m", "harness", "report", path, "--markdown"]
    done = subprocess.run(words, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


def test_where_the_forms_go(tmp_path, capsys):
    path, page, summary = (
        saved(tmp_path / "r.json", document(result())),
        tmp_path / "p.html",
        tmp_path / "s.md",
    )
    status, out, _ = run_main(capsys, "report", path, "--html", page, "--markdown", summary)
    assert (status, out.split()[:5]) == (0, ["backend", "profile", "pass", "fail", "unsupported"])
    assert page.read_text().startswith("<!doctype html>")
    assert summary.read_text().startswith("## Conformance: Nothing is wrong")
    for arguments in ([path, "--markdown"], ["--markdown", path], [path, "--markdown", "--html", page]):
        assert run_main(capsys, "report", *arguments) == (0, summary.read_text(), "")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name the results"),
        (["missing.json"], "cannot read missing.json"),
        (["folder"], "has no .json file"),
        (["--html", "r.json", "results"], "no such name"),
        (["results", "--html", "./results"], "reads or writes that file already"),
        (["results", "--html", "nowhere/p.html"], "does not exist"),
        (["results", "--html", "p", "--markdown", "p"], "different files"),
    ],
)
def test_slips(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    before = [saved(tmp_path / name, document(result())).read_text() for name in ("results", "r.json")]
    status, _, err = run_main(capsys, "report", *arguments)
    assert (status, words in err) == (2, True)
    assert [(tmp_path / name).read_text() for name in ("results", "r.json")] == before


def test_the_manuals_sample_is_real(monkeypatch, capsys):
    page = (ROOT / "docs" / "ci.md").read_text(encoding="utf-8")
    ((line, output),) = re.findall(r"\$ tflite-harness (.*?)\n(.*?)```", page, re.DOTALL)
    monkeypatch.chdir(ROOT)
    assert run_main(capsys, *line.split())[1] == output


@pytest.mark.parametrize(
    ("whole", "status"),
    [
        ({"verdict": "pass", "note": ""}, 0),
        ({"verdict": "fail", "note": ""}, 1),
        ({"verdict": "not_judged", "note": "crash, which the inputs or the runtime may cause: it died"}, 2),
    ],
)
def test_a_comparison_whose_nodes_pass_has_the_status_of_the_whole_model(whole, status):
    content = json.loads((ROOT / "fixtures" / "stored" / "compare_1.json").read_text())
    nodes = [node | {"verdict": "pass"} for node in content["nodes"]]
    assert reported(content | {"faults": [], "nodes": nodes, "whole": whole}).status == status


def test_a_reproducers_report():
    content = {
        "schema": 1,
        "command": "tflite-harness repro A",
        "result": result(verdict="crash", message="died"),
    }
    markdown = as_markdown(reported(content))
    for words in ("A fault in 1 reproducer", "died", "rerun: tflite-harness repro A"):
        assert words in markdown

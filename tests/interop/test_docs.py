"""The manual's Python samples run, its links lead somewhere, and its tables are current."""

import re
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from delegate_checks import chain
from manual import PAGES, blocks, sample, samples, text_of
from running import ROOT, command, pytest_run

import harness
from harness.cli import main
from pytest_tflite_harness.options import OPTIONS

SOURCES = (".py", ".c", ".h", ".toml")
API = "docs/reference/python-api.md"
TESTS = [text for page in ("README.md", API) for text in samples(page) if "test_" in text]
# What each other Python sample holds, and what runs it.
OTHERS = {
    "class MyNpu(": "test_the_sample_backends_pass",
    "class MyRuntime(": "test_the_sample_backends_pass",
    "harness.get_backend(": "test_the_sample_of_a_whole_model",
    "harness.as_delegate(": "test_as_delegate_backend.py",
    "# harness/": "test_operator_manual.py",
    "@mutant(": "nothing: it would join the catalogue that the other tests score",
}


def test_no_python_sample_is_left_out():
    others = [text for page in PAGES for text in samples(page) if text not in TESTS]
    assert [text for text in others if not any(mark in text for mark in OTHERS)] == []
    languages = {language for page in PAGES for language, _ in blocks(page)}
    assert languages <= {"python", "sh", "text", "console", "toml", "yaml"}


def test_the_sample_tests_pass(tmp_path):
    for number, text in enumerate(TESTS):
        (tmp_path / f"test_{number}.py").write_text(text)
    done = pytest_run("-k", "CpuRef and (not test_operator or SQUARE-float32-edges)", cwd=tmp_path)
    assert re.search("^4 passed", done.stdout, re.MULTILINE), done.stdout


@pytest.mark.parametrize("name", ["MyNpu", "MyRuntime"])
def test_the_sample_backends_pass(tmp_path, name):
    (tmp_path / "mine.py").write_text(sample(API, "python", f"class {name}("))
    done = command("run", "--backend", f"mine:{name}", "--case", "RELU6-float32-*", cwd=tmp_path)
    assert done.returncode == 0, done.stdout


def test_the_sample_of_a_whole_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").write_bytes(chain("NEG", "RELU6"))
    names = {"harness": harness, "Path": Path, "x": np.array([-7, 2], np.float32)}
    exec(sample(API, "python", "harness.get_backend("), names)
    assert names["outputs"][0].tolist() == [6, 0]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", text_of(page), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """As GitHub makes them."""
    headings = (re.sub(r"\]\(.*?\)", "", each) for each in re.findall("^#+ (.*)", prose(page), re.MULTILINE))
    counts = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


def links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield ((ROOT / page).parent / name).resolve() if name else ROOT / page, anchor


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_links(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_every_page_is_in_the_readme_or_the_reference():
    linked = {path for path, _ in links("README.md")}
    assert [page for page in PAGES[1:] if ROOT / page not in linked and "/reference/" not in page] == []


def test_every_option_of_run_is_described():
    page = text_of("docs/reference/commands.md")
    assert [name for name in OPTIONS if not re.search(f"`--{name}[ `]", page)] == []


def test_every_public_name_is_described():
    assert [name for name in harness.__all__ if not re.search(rf"(`|harness\.){name}\b", text_of(API))] == []


def test_the_source_points_only_to_pages_that_exist():
    folders = ("harness", "pytest_tflite_harness", "examples", "scripts", "benchmarks", "mutation")
    files = [path for name in folders for path in (ROOT / name).rglob("*.*") if path.suffix in SOURCES]
    named = {page for path in files for page in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text("utf-8"))}
    assert named - {*PAGES} == set()


KNOWN = 'format = 1\n[[known]]\ncases = "ABS-*"\nreason = "A reason"\n'


@pytest.mark.parametrize(
    ("row", "file", "words"),
    [
        ("Results", "r.json", "report r.json --html out"),
        ("Known failures", "known.toml", "run --known-failures known.toml --json out"),
        ("An export", "cases/manifest.txt", "judge cases --json out"),
    ],
)
def test_the_messages_for_a_newer_and_a_damaged_file(tmp_path, monkeypatch, capsys, row, file, words):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "fixtures" / "stored" / "results_1.json", "r.json")
    shutil.copytree(ROOT / "fixtures" / "export_1", "cases")
    Path("known.toml").write_text(KNOWN)
    whole = Path(file).read_text()
    number = 4 if row == "An export" else 2
    newer = re.sub(r'(schema":|format =|export) 1', rf"\1 {number}", whole, count=1)
    cut = whole[: len(whole) // 2]
    said = re.search(
        rf"^\| {row}[^|]*\| `(.*)` \| `([^|]*)` \|$", text_of("docs/reference/file-formats.md"), re.MULTILINE
    )
    for content, message in zip((newer, cut), said.groups(), strict=True):
        Path(file).write_text(content)
        assert main(words.split()) == 2
        pattern = ".+".join(map(re.escape, f"tflite-harness: {message}\n".split("...")))
        assert re.fullmatch(pattern, capsys.readouterr().err)
        assert (Path(file).read_text(), Path("out").exists()) == (content, False)

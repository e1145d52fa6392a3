"""The manual's samples run, and its links lead somewhere."""

import re

import pytest
from running import ROOT, command, pytest_run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def samples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_sample_tests_pass(tmp_path):
    for number, sample in enumerate(
        [*samples("README.md"), *samples("docs/running.md"), *samples("docs/custom-operators.md")]
    ):
        (tmp_path / f"test_{number}.py").write_text(sample)
    done = pytest_run("-k", "CpuRef and (not test_operator or SQUARE-float32-edges)", cwd=tmp_path)
    assert re.search("^5 passed", done.stdout, re.MULTILINE), done.stdout


@pytest.mark.parametrize(("number", "name"), [(0, "MyNpu"), (1, "MyRuntime")])
def test_the_sample_backends_pass(tmp_path, number, name):
    (tmp_path / "mine.py").write_text(samples("docs/adding-a-backend.md")[number])
    done = command("run", "--backend", f"mine:{name}", "--case", "RELU6-float32-*", cwd=tmp_path)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_support_table_is_current_and_has_every_builtin(tmp_path):
    backends = [f"--backend={name}" for name in ("CpuRef", "CpuAcc", "GpuAcc")]
    table = command("ops", "--markdown", *backends, cwd=tmp_path).stdout
    assert (ROOT / "docs" / "operators.md").read_text().endswith(table), "run scripts/write_support_table.py"
    rows = re.findall(r"^\| (\w+) \| \d+ \| .* \| all \| all \| (all|none) \|$", table, re.MULTILINE)
    assert len(rows) == 120
    assert {op for op, gpu in rows if gpu == "none"} == {
        "IF",
        "WHILE",
        "LSTM",
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        "SVDF",
    }

"""The generated pages of docs/reference are current and complete."""

import re
from dataclasses import replace

import pytest

import harness.reference.cumsum
from harness.cli import main
from harness.ops import OPERATORS
from harness.reference.shared.definition import DEFINITIONS
from harness.runner.features import GENERAL, TAGS
from scripts.reference_pages import all_pages, catalog, operators, written_pages
from scripts.reference_pages.docstrings import details

WITHOUT_A_GPU_KERNEL = {
    *("IF", "STABLEHLO_CASE", "WHILE", "UNIQUE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "SVDF"),
    *("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", "BIDIRECTIONAL_SEQUENCE_LSTM"),
    *("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN"),
}


def terms(text):
    """Lists the words that the items of the text's lists explain."""
    heads = re.findall(r"^- (`.*?): ", text, re.MULTILINE)
    return {term for head in heads for term in re.findall("`(.*?)`", head)}


def test_the_committed_pages_are_what_the_script_writes():
    assert written_pages() == all_pages(), "run scripts/write_reference.py"


def test_every_operator_is_in_one_section():
    listed = [operator.name for file in catalog.operator_files() for operator in file.operators]
    assert sorted(listed) == sorted(OPERATORS)


def test_a_bound_without_an_explanation_stops_the_script(monkeypatch):
    tanh = DEFINITIONS["TANH"]
    monkeypatch.setitem(DEFINITIONS, "TANH", replace(tanh, bound=replace(tanh.bound, explanation="")))
    monkeypatch.setattr(operators, "_support_table", str)
    with pytest.raises(ValueError, match=r"^TANH has no bound in words"):
        operators.pages()
    monkeypatch.setitem(DEFINITIONS, "TANH", tanh)
    monkeypatch.setattr(harness.reference.cumsum, "__doc__", "Says what CUMSUM must give.")
    with pytest.raises(ValueError, match=r"^CUMSUM has no bound in words"):
        operators.pages()


def test_our_backends_take_every_builtin_but_a_few_on_the_gpu():
    row = r"^\| \[(\w+)\]\S* \| \d+ \| .* \| all \| all \| (all|none) \|$"
    rows = re.findall(row, written_pages()["operators.md"], re.MULTILINE)
    assert len(rows) == 161
    assert {op for op, gpu in rows if gpu == "none"} == WITHOUT_A_GPU_KERNEL


def test_the_ops_command_prints_the_pages_row(capsys):
    assert (
        main(["ops", "--markdown", "--op=SVDF", "--backend=CpuRef", "--backend=CpuAcc", "--backend=GpuAcc"])
        == 0
    )
    row = capsys.readouterr().out.splitlines()[-1]
    assert row.replace("SVDF", "[SVDF](#svdf)") in written_pages()["operators.md"].splitlines()


def test_every_tag_and_feature_is_explained():
    assert terms(details("cases.tags")) == set(TAGS)
    assert terms(details("runner.features")) >= set(GENERAL)


def test_every_word_that_is_explained_is_in_the_name_of_a_case():
    names = "\n".join(case.name for case in catalog.cases())
    explained = terms(written_pages()["tags.md"].partition("\n## Case names")[2])
    assert len(explained) > 400
    assert {term for term in explained if term not in names} == set()

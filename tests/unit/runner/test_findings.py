"""The records of the faults found in real runtimes, and the known failures that come from them."""

import pytest

from harness.cli import main
from harness.runner.known import findings
from harness.runner.known.entry import EntryIndex
from harness.runner.known.reading import parse_entries, shipped_entries

RECORDS = """
name = "Two NPUs"
backends = ["Big", "Small"]
all_entries = { backend_versions = { "driver build" = "1.*" } }
introduction = ""
what_was_run = ""
sections = { Both = {}, "Only one" = { backends = ["Small"] } }

[[fault]]
title = "ABS is off"
cause = 'it "rounds"'
section = "Both"
input = "ABS(1)"
gives = "2"
right = "1"
case = "ABS-a"
known = [
    { cases = "ABS-a", max_mean_error = 1e-5 },
    { cases = ["ABS-b"], backends = ["Big"], cause = "twice" },
]

[[fault]]
title = "NEG dies"
cause = "always"
section = "Only one"
input = "NEG(1)"
gives = "SIGSEGV"
right = "-1"
case = "NEG-a"
known = [{ cases = ["NEG-*"], verdict = ["crash"], varies = true }]
"""


@pytest.fixture
def two_npus(tmp_path, monkeypatch):
    (tmp_path / "npus.toml").write_text(RECORDS)
    monkeypatch.setattr(findings, "FOLDER", tmp_path)
    monkeypatch.setattr(findings, "runtimes", findings.runtimes.__wrapped__)  # without its cache


def test_each_backend_gets_its_own_entries_from_shared_records(two_npus):
    big, small = shipped_entries("big"), shipped_entries("Small")
    assert [entry.reason for entry in big] == ['ABS is off: it "rounds"', "ABS is off: twice"]
    assert [(entry.cases, entry.max_mean_error, entry.verdict, entry.varies) for entry in small] == [
        (("ABS-a",), 1e-5, (), False),
        (("NEG-*",), None, ("crash",), True),
    ]
    assert {(e.backends, e.backend_versions) for e in big} == {(("Big",), (("driver build", "1.*"),))}


def test_the_printed_file_has_the_shipped_entries(two_npus, capfd):
    assert main(["backends", "--print-known-failures", "Small"]) == 0
    assert parse_entries(capfd.readouterr().out, "shipped:Small") == shipped_entries("Small")
    assert main(["backends", "--print-known-failures", "Smal"]) == 2
    assert "did you mean Small?" in capfd.readouterr().err


@pytest.mark.parametrize("backend", findings.shipped_names())
def test_each_faults_case_is_listed_under_that_fault(backend):
    """This also covers the faults of other processors, which no run here shows."""
    index, faults = EntryIndex(shipped_entries(backend)), findings.faults_of(backend)
    assert len({fault.title for fault in faults}) == len(faults)
    for fault in faults:
        assert f"{fault.title}: {fault.cause}" in [entry.reason for entry in index.listing(fault.case)]
        assert fault.cause
        assert ":" not in fault.title  # a reason's title ends at its first colon

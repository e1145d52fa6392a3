"""Exports, and judging what comes back. The board here is a stored one: fixtures/export_1."""

import json
import re
import shutil

import numpy as np
import pytest
from exported import exported, judged, on_board, same, verdicts
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from running import ROOT, cases

from harness.accuracy.expected import Expected, Interval
from harness.accuracy.profiles import FP16, STANDARD, STRICT
from harness.boards import expectations
from harness.boards.format import checksum, read_manifest
from harness.boards.returned import Returned
from harness.cases import Run
from harness.cli import main
from harness.errors import UsageError
from harness.runner.known.entry import Entry

STORED = ROOT / "fixtures" / "export_1"
AS_STORED = ["pass", "pass", "pass", "pass", "fail"]
NEG = "NEG-float32-shape_7-retired"  # the second


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "export")


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1, flags=re.DOTALL)
    assert count
    path.write_text(text)


def record_of_neg(folder, edited):
    """Replaces what the log has between its line `case` and the next one."""
    edit(folder / "outputs/log.txt", f"(?<=case {NEG}\n).*?(?=case )", lambda found: edited(found[0]))
    results = judged(folder, known=[Entry("k.toml", 1, (NEG,), "why", verdict=("error",))])
    assert [result.verdict for result in results if result.case != NEG] == AS_STORED[1:]
    return results[1]


def test_an_export_of_the_first_format_is_judged_although_its_cases_are_gone():
    results = judged(STORED)
    assert [result.verdict for result in results] == AS_STORED
    assert not {result.case for result in results} & set(
        (ROOT / "fixtures/case_names.txt").read_text().split()
    )
    assert 0 < results[0].bound_used <= 1


def survives(runs, note=""):
    found = expectations.unpack(expectations.pack(runs, note), [run.inputs for run in runs])
    return same((runs, note), found)


@pytest.mark.parametrize("profile", [STRICT, STANDARD, FP16], ids=lambda profile: profile.name)
def test_every_field_of_an_expectation_survives(profile):
    patterns = (
        "TANH-qint16-resize",
        "MAXIMUM-float32-nan",
        "QUANTIZE-qint8-to_qint8-ties",
        "LSTM-float32-nan",
    )
    patterns += (
        "RELU6-qint8-shape_7",
        "WHERE-bool-shape_2x0x3",
        "ADD-quint8-shape_scalar",
        "SUM-float32-nan*",
    )
    built_cases = [case.build(profile) for pattern in patterns for case in cases(pattern)]
    assert all(survives(built.runs, built.note) for built in built_cases)
    expected = [each for built in built_cases for run in built.runs for each in run.expected]
    assert len({type(each.rules) for each in expected}) == 4
    assert profile is STRICT or any(each.noise is not None for each in expected)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.data(), st.sampled_from(["f8", "f2", "i8", "u8", "i1", "?"]), array_shapes(min_dims=0, min_side=0))
def test_any_window_survives_to_the_bit(data, dtype, shape):
    value, low, high = (data.draw(arrays(dtype, shape)) for _ in range(3))
    others = (Interval(value, low.astype("f8"), value),)
    assert survives(
        (Run((low,), (Expected(value.dtype, Interval(value, low, high), None, others),), (high,)),)
    )


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: path.unlink(), "is missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4]), "too short: 24 bytes, not 28"),
        (lambda path: path.write_bytes(path.read_bytes() * 2), "too long"),
        (lambda path: path.write_bytes(path.read_bytes()[::-1]), "damaged, or from another run"),
    ],
)
def test_a_damaged_output_is_that_cases_error_and_no_entry_excuses_it(folder, damage, words):
    damage(folder / "outputs" / f"{NEG}.1.0.bin")
    result = record_of_neg(folder, str)
    assert (result.verdict, words in result.message) == ("error", True)


@pytest.mark.parametrize(
    ("pattern", "replacement", "verdict", "words"),
    [
        ("output 1.*\n", "", "error", "output 0 of run 2 is missing"),
        ("delegated all\n", "", "error", "does not say who ran it"),
        ("delegated all", "delegated 2 0", "error", "cannot be read"),
        ("float32 1 7", "float32 1", "error", "cannot be read"),
        ("float32 1 7", "object 1 7", "error", "cannot be read"),
        ("end ok", "end okay", "error", "the log has end okay"),
        ("delegated all", "delegated 1 0", "pass", ""),
        ("delegated all", "delegated 0", "unsupported", "fell back: node 0"),
        ("output 1", "delegated 0\noutput 1", "unsupported", "fell back: node 0"),
        ("float32 1 7", "float32 2 7 1", "fail", "wrong shape"),
        ("float32 1 7", "int32 1 7", "fail", "wrong dtype"),
        ("end ok\n", "", "crash", "never ended it"),
        ("end ok", "end fail it wrote past its output", "fail", "past its output"),
        ("end ok", r"end error one\\ntwo", "known", "one\ntwo"),
        ("output 1.*\nend ok", "end unsupported tired", "known", "declined run 2, which is no resize"),
        ("end ok", f"end ok\ncase {NEG}\nend timeout", "timeout", "no reason"),
        ("end ok", "temperature 40\nend ok", "pass", ""),
        ("end ok", "end ok\ntflite-harness-outputs 1\nbackend LiteRtCpu", "pass", ""),  # after a reboot
    ],
)
def test_what_a_runner_may_write(folder, pattern, replacement, verdict, words):
    result = record_of_neg(folder, lambda text: re.sub(pattern, replacement, text, count=1))
    assert (result.verdict, words in result.message) == (verdict, True), result.message


def test_a_wrong_number_with_the_right_checksum_fails(folder):
    path = folder / "outputs" / f"{NEG}.1.0.bin"
    old, new = path.read_bytes(), (np.fromfile(path, "f4") * 2).tobytes()
    path.write_bytes(new)
    result = record_of_neg(folder, lambda text: text.replace(checksum(old), checksum(new)))
    assert (result.verdict, "run 2 of 2" in result.message) == ("fail", True)


def test_an_output_that_windows_wrote_in_text_mode(folder):
    path = folder / "outputs" / f"{NEG}.1.0.bin"
    old, new = path.read_bytes(), b"\r\n\n" + bytes(25)
    path.write_bytes(new.replace(b"\n", b"\r\n"))
    result = record_of_neg(folder, lambda text: text.replace(checksum(old), checksum(new)))
    assert result.verdict == "error"
    assert "30 bytes, not 28; it was written or copied as text" in result.message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_files_that_went_through_windows(folder, encoding):
    for path in (folder / "manifest.txt", folder / "outputs/log.txt"):
        path.write_bytes(path.read_text().replace("\n", " \r\n").rstrip().encode(encoding))
    assert verdicts(folder) == AS_STORED


@pytest.mark.parametrize(
    ("file", "pattern", "replacement", "words"),
    [
        ("manifest.txt", "export 1", "export 4", "has format 4, and this release reads format 3; upgrade"),
        ("manifest.txt", ".*", "{}", "damaged, or another kind of file"),
        ("manifest.txt", "case WHILE.*", "", "damaged or was altered"),
        ("manifest.txt", "profile standard", "profile fp16", "damaged or was altered"),
        ("outputs/log.txt", "outputs 1", "outputs 2", "has format 2"),
        ("outputs/log.txt", ".*", "", "damaged, or another kind of file"),
        ("outputs/log.txt", r"export \w+", "export 0123", "the outputs of another export"),
        ("outputs/log.txt", r"backend \w+", "", "no line 'backend'"),
        ("outputs/log.txt", "end ok", "end ok\nexport 0123", "mixes two runs: it goes on with 'export 0123'"),
        ("outputs/log.txt", "end ok", "backend Other", "mixes two runs"),
    ],
)
def test_a_newer_or_altered_file(folder, file, pattern, replacement, words):
    edit(folder / file, pattern, replacement)
    with pytest.raises(UsageError, match=words):
        judged(folder)


@pytest.mark.parametrize(
    "file", [f"cases/{NEG}/model.tflite", f"cases/{NEG}/input.0.0.bin", f"expected/{NEG}.bin"]
)
def test_a_changed_or_missing_file_of_the_export_is_named(folder, file):
    (folder / file).write_bytes((folder / file).read_bytes()[::-1])
    with pytest.raises(UsageError, match=f"altered: .*{file}"):
        judged(folder)
    (folder / file).unlink()
    with pytest.raises(UsageError, match=f"damaged: .*{file}: No such file"):
        judged(folder)


def test_judge_writes_ordinary_results_and_known_failures(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    edit(folder / "outputs/log.txt", "hardware cpu [^\n]*", "hardware cpu Cortex-A55")
    assert main(["judge", "export", "--write-known-failures", "k.toml"]) == 1
    assert "FAIL WHILE-qint16-body_swapping-retired on LiteRtCpu" in capsys.readouterr().out
    known = ["--known-failures", "k.toml", "--strict-known", "--json", "r.json"]
    assert main(["judge", "export", *known]) == 0
    document = json.loads((tmp_path / "r.json").read_text())
    assert (document["complete"], document["hardware"]["cpu"]) == (True, "Cortex-A55")
    assert document["backends"]["LiteRtCpu"]["versions"] == {"ai-edge-litert": "2.4.1"}

    edit(folder / "outputs/log.txt", "case WHILE.*", "")
    assert main(["judge", "export", *known]) == 2
    assert "the outputs of 1 of 5 cases are missing" in capsys.readouterr().out
    assert not json.loads((tmp_path / "r.json").read_text())["complete"]


def test_a_boards_words_do_not_steer_the_terminal(folder, capsys):
    edit(folder / "outputs/log.txt", "end ok", "end error \x1b[2J")
    assert main(["judge", str(folder)]) == 1
    assert "\\x1b[2J" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("export export --op NEG", "which is not empty"),
        ("export export/manifest.txt --op NEG", "Not a directory"),
        ("export new --op NGE", "unknown operator"),
        ("export new --case NEG-float32-nan --shard 2/2", "no case to export"),
        ("judge .", "has no manifest.txt"),
        ("judge export --outputs .", "there is no log.txt"),
        ("judge export --json export/manifest.txt", "belongs to the export"),
    ],
)
def test_bad_usage_gets_one_line_and_loses_nothing(folder, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(folder.parent)
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert list(folder.parent.iterdir()) == [folder]
    assert verdicts(folder) == AS_STORED


def test_outputs_for_an_earlier_export_of_the_same_cases_are_refused(tmp_path):
    earlier, later = (exported(tmp_path / name, cases("NEG-float32-shape_7")) for name in "ab")
    on_board(earlier)
    assert verdicts(earlier) == ["pass"]
    with pytest.raises(UsageError, match="outputs of another export"):
        judged(later, earlier / "outputs")


def test_an_export_that_is_stopped_leaves_nothing(tmp_path):
    def interrupted():
        yield from cases("NEG-float32-nan")
        raise KeyboardInterrupt

    for folder in (tmp_path / "new", tmp_path):
        with pytest.raises(KeyboardInterrupt):
            exported(folder, interrupted())
        assert list(tmp_path.iterdir()) == []


def test_the_selection_reaches_the_results(tmp_path):
    flags = "--op NEG --case NEG-float32-shape_[37]* --depth thorough --seed 5 --shard 2/3 --profile fp16"
    assert main(["export", str(tmp_path), *flags.split()]) == 0
    (tmp_path / "outputs").mkdir()
    head = f"tflite-harness-outputs 1\nexport {read_manifest(tmp_path).id}\nbackend Npu"
    (tmp_path / "outputs/log.txt").write_text(head)
    returned = Returned(tmp_path, tmp_path / "outputs")
    scope = returned.scope
    assert (scope.depth, scope.seed, scope.shard["index"], scope.shard["count"]) == ("thorough", 5, 2, 3)
    assert scope.selection == ["--op NEG", "--case 'NEG-float32-shape_[37]*'"]
    assert scope.shard["cases"] == len(scope.names) > len(returned.cases)
    assert returned.judge(returned.cases[0]).profile == "fp16"


def test_every_case_name_can_name_a_folder_on_any_system():
    names = (ROOT / "fixtures/case_names.txt").read_text().split()
    assert all(re.fullmatch(r"\w[\w.-]{,200}\w", name, re.ASCII) for name in names)
    assert len({name.casefold() for name in names}) == len(names)

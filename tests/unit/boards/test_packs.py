"""Exports of format 3: the packs, and the expectations that `judge` derives instead of reading them."""

import shutil
import zlib
from dataclasses import replace

import numpy as np
import pytest
from exported import exported, judged, on_board, same, verdicts
from manual import sample
from running import ROOT, cases

import harness
from harness.accuracy.expected import Interval
from harness.accuracy.profiles import FP16, STANDARD, STRICT
from harness.boards import deriving, storing
from harness.boards.format import DamagedFile, Stored, checksum, parse_manifest, read_manifest
from harness.boards.returned import Returned
from harness.cli import main
from harness.errors import Unsupported
from harness.runner.judge import prepare

STORED = ROOT / "fixtures" / "export_3"
AS_STORED = ["pass", "pass", "fail"]
LARGE = "LOGISTIC-float32-edges"
DERIVED = {  # for each session
    "NEG-float32-shape_7": [False],
    LARGE: [True],
    "SELU-float32-lowered-zero": [False],  # it is large, but its bound is not that of its model's nodes
    "CONV_2D-float32-session-beside_others": [True, False, False],
    "STABLEHLO_MINIMUM-float32-twin_models-last_element_of_b": [True, True],
    "RFFT2D-float32-frames_1200_to_2048": [True],
    "WHERE-bool-shape_2x0x3": [False],
}


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED, tmp_path / "export")


def read_back(folder, words):
    return Stored.parse(words.split()).read(folder)


@pytest.mark.parametrize("width", [1, 2, 4, 8])
def test_a_pack_gives_back_every_byte_and_ends_at_its_size(tmp_path, monkeypatch, width):
    monkeypatch.setattr(storing, "_PACK_BYTES", 5000)
    rng, packs = np.random.default_rng(0), storing.Packs(tmp_path)
    contents = [rng.bytes(count * width) for count in (0, 1, 127, 128, 20001, 3)] + [bytes(70000 * width)]
    stored = [packs.add("x", content, width) for content in contents]
    packs.flush()
    assert [read_back(tmp_path, words) for words in stored] == contents
    assert stored[-1].startswith("1.pack:")


def test_equal_contents_are_stored_once_and_others_apart(tmp_path):
    packs, content = storing.Packs(tmp_path), np.random.default_rng(0).bytes(4000)
    first, again, other = (packs.add("x", each, 4) for each in (content, content, content[:-1] + b"?"))
    packs.flush()
    assert first == again != other
    assert (tmp_path / "0.pack").stat().st_size < 8100


def test_random_floats_shrink_by_their_exponents_and_repeated_ones_by_more(tmp_path):
    rng, packs = np.random.default_rng(0), storing.Packs(tmp_path)
    x = rng.uniform(1, 2, 20000).astype("f4")
    for values, share in ((x, 0.75), (rng.choice(x[:50], x.size), 0.4)):
        words = packs.add("x", values.tobytes(), 4)
        packs.flush()
        assert Stored.parse(words.split()).part.length < share * x.nbytes
        assert read_back(tmp_path, words) == values.tobytes()


@pytest.mark.parametrize(
    "place", ["0.pack:1", "0.pack:0:9:0", "0.pack:0:9:3", "0.pack:-1:9:1", "../0.pack:0:9:1"]
)
def test_a_place_that_makes_no_sense(tmp_path, place):
    with pytest.raises(DamagedFile, match="cannot read the line"):
        parse_manifest(tmp_path, ["case a NEG float32 0", f"model {place} 8 00000000"])


@pytest.mark.parametrize("profile", [STRICT, STANDARD, FP16], ids=lambda profile: profile.name)
def test_judge_gets_the_models_inputs_and_bounds_of_a_direct_run_to_the_bit(tmp_path, profile):
    chosen = [case for name in DERIVED for case in cases(name)]
    exported(tmp_path, chosen, profile)
    (tmp_path / "outputs").mkdir()
    head = f"tflite-harness-outputs 1\nexport {read_manifest(tmp_path).id}\nbackend Npu"
    (tmp_path / "outputs/log.txt").write_text(head)
    returned = Returned(tmp_path, tmp_path / "outputs")
    for case, listed in zip(chosen, returned.cases, strict=True):
        direct, found = prepare(case, profile), returned._prepared(listed, whole=True)
        assert same(found.built.all_runs, direct.built.all_runs), case.name
        assert [each.model for each in found.job.sessions] == [each.model for each in direct.job.sessions]
        if profile is STANDARD:
            assert [each.derived for each in (listed, *listed.others)] == DERIVED[case.name], case.name


def with_one_bit_more(array):
    changed = array.copy()
    changed.flat[-1] = np.nextafter(changed.flat[-1], np.inf)
    return changed


@pytest.mark.parametrize(
    "change",
    [
        lambda y: replace(y, interval=replace(y.interval, value=with_one_bit_more(y.interval.value))),
        lambda y: replace(y, interval=replace(y.interval, low=with_one_bit_more(y.interval.low))),
        lambda y: replace(y, interval=replace(y.interval, high=with_one_bit_more(y.interval.high))),
        lambda y: replace(y, rules=replace(y.rules, signed_zero=True)),
        lambda y: replace(y, others=(*y.others, y.interval)),
        lambda y: replace(y, noise=y.interval.value),
    ],
)
def test_an_expectation_is_stored_if_the_derived_one_differs_at_all(change):
    prepared = prepare(*cases(LARGE), STANDARD)
    *runs, last = prepared.built.runs
    assert deriving.should_derive(prepared.job.model, [*runs, last], STANDARD)
    changed = replace(last, expected=tuple(map(change, last.expected)))
    assert not deriving.should_derive(prepared.job.model, [*runs, changed], STANDARD)


def test_a_plain_export_has_the_same_verdicts_in_format_1(tmp_path):
    flags = [f"--case={LARGE}", "--case=WHILE-qint16-body_swapping"]
    packed, plain = tmp_path / "packed", tmp_path / "plain"
    assert main(["export", str(packed), *flags]) == main(["export", str(plain), *flags, "--plain"]) == 0
    text = (plain / "manifest.txt").read_text()
    assert (text.splitlines()[0], "derived" in text) == ("tflite-harness-export 1", False)
    prepared = prepare(*cases(LARGE), STANDARD)
    assert (plain / "cases" / LARGE / "model.tflite").read_bytes() == prepared.job.model
    assert (plain / "cases" / LARGE / "input.1.0.bin").read_bytes() == prepared.job.feeds[1][0].tobytes()
    for each in (packed, plain):
        on_board(each)
    assert judged(packed) == judged(plain)
    assert verdicts(packed) == ["pass", "fail"]


def test_a_stored_export_is_judged_although_its_cases_are_gone():
    assert [case.derived for case in read_manifest(STORED).cases] == [False, True, False]
    results = judged(STORED)
    assert [result.verdict for result in results] == AS_STORED
    assert 0 < results[1].bound_used <= 1


def test_a_later_release_judges_a_large_case_by_its_own_bounds_and_says_so(monkeypatch, capsys):
    def without_bounds(*arguments, right=deriving.expect_runs):
        return [
            [replace(y, interval=Interval.exactly(y.interval.value)) for y in run]
            for run in right(*arguments)
        ]

    monkeypatch.setattr(deriving, "expect_runs", without_bounds)
    monkeypatch.setattr(harness, "__version__", "99.0")
    assert verdicts(STORED) == ["pass", "fail", "fail"]
    assert main(["judge", str(STORED)]) == 1
    assert "left the bounds of 1 large case to this one, 99.0" in capsys.readouterr().out


def test_a_later_release_that_has_no_expectation_for_a_model_gives_no_pass(monkeypatch):
    def declines(*_):
        raise Unsupported("it is gone")

    monkeypatch.setattr(deriving, "expect_runs", declines)
    results = judged(STORED)
    assert [result.verdict for result in results] == ["pass", "not_judged", "fail"]
    assert "(it is gone); judge it with release 0.2.0" in results[1].message


@pytest.mark.parametrize("pack", ["cases/0.pack", "expected/0.pack"])
def test_a_damaged_short_or_missing_pack_is_named(folder, pack):
    path = folder / pack
    whole = path.read_bytes()
    places = range(0, len(whole), len(whole) // 12)
    flipped = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in places]
    for content in (*flipped, *(whole[:at] for at in places), bytes(len(whole))):
        path.write_bytes(content)
        with pytest.raises(DamagedFile, match=f"altered: .*{pack} is not the file that was exported"):
            judged(folder)
    path.unlink()
    with pytest.raises(DamagedFile, match=f"damaged: .*{pack}: No such file"):
        judged(folder)


def test_the_manuals_lines_read_a_pack():
    file, _ = read_manifest(STORED).cases[1].runs[0][0]
    names = {
        "zlib": zlib,
        "numpy": np,
        "pack": (STORED / "cases" / file.name).read_bytes(),
        "size": file.size,
    }
    exec(sample("docs/reference/file-formats.md", "text", "planes ="), names := names | file.part._asdict())
    assert checksum(names["content"]) == file.crc

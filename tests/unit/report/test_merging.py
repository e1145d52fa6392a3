"""Several files in one report, and what it says of those that are missing, doubled or alien."""

import pytest
from stored import document, reported, result, shard


def part(index, count=3, backend="Npu", selection="a", verdict="pass", **fields):
    own = result(f"RELU-float32-case_{index}", verdict, backend)
    return document(own, shard=shard(index, count, selection), **fields)


def notes(report):
    return [str(note) for note in report.notes]


def labels(report):
    return [section.column.label for section in report.sections]


def test_whole_shards_of_two_backends_on_several_processors_need_no_word():
    parts = [part(i, backend=name, hardware={"cpu": f"cpu {i}"}) for name in "AB" for i in (3, 1, 2)]
    report = reported(*parts)
    assert (notes(report), report.status, labels(report)) == ([], 0, ["A", "B"])
    assert [len(section.column.results) for section in report.sections] == [3, 3]


def test_a_missing_shard_is_no_pass_and_is_laid_to_its_backend():
    report = reported(part(1), part(2), part(3), part(1, backend="B"), part(3, backend="B"))
    assert (notes(report), report.status) == (["missing: B: shard 2/3 is missing"], 2)
    assert "not a pass" in report.headline
    assert reported(part(1, verdict="fail")).status == 1


def test_a_shard_without_cases_is_not_missing():
    assert notes(reported(part(1), part(2), document(shard=shard(3, 3)))) == []
    assert reported(part(1), part(2), document(shard=shard(3, 3, "another"))).status == 2


def test_a_billion_missing_shards_take_one_line():
    assert len(notes(reported(part(1, 10**9)))[0]) < 300


@pytest.mark.parametrize("order", [1, -1])
def test_a_doubled_shard_counts_once_with_its_worse_verdict(order):
    again = part(2, 2, verdict="fail", hardware={"cpu": "another"})
    report = reported(*[part(1, 2), part(2, 2), again][::order])
    assert report.sections[0].column.counts == {"pass": 1, "fail": 1}
    assert "shard 2/2 is doubled" in notes(report)[0]
    assert "the verdicts differ on RELU-float32-case_2" in notes(report)[1]


@pytest.mark.parametrize("other", [part(2, 2, selection="b"), part(2, 3)])
def test_shards_of_different_runs_do_not_complete_each_other(other):
    report = reported(part(1, 2), other)
    assert report.status == 2
    assert "1.json, 2.json do not belong together" in notes(report)[-1]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"backends": {"Npu": {"options": {"threads": 4}}}}, "2.json has threads 4"),
        ({"backends": {"Npu": {"versions": {"driver": "2"}}}}, "2.json has driver 2"),
        ({"hardware": {"machine": "aarch64"}}, "2.json has machine aarch64"),
        ({"depth": "thorough", "seed": 7}, "2.json has depth thorough, seed 7"),
    ],
)
def test_shards_that_ran_differently_are_named(fields, words):
    (note,) = notes(reported(part(1, 2), part(2, 2, **fields)))
    assert "may not belong together" in note
    assert words in note


def test_the_same_cases_run_in_other_ways_get_their_own_columns():
    parts = [part(i, 2, hardware={"machine": name}) for name in ("x86_64", "aarch64") for i in (1, 2)]
    report = reported(*parts, document(result(profile="fp16")))
    assert labels(report) == [
        "Npu (fp16)",
        "Npu (standard; machine aarch64)",
        "Npu (standard; machine x86_64)",
    ]
    assert notes(report) == []


def test_other_releases_and_other_hashes_are_named():
    one = document(result(), versions={"harness": "0.1.0"})
    two = document(result(backend="B", hash="1" * 16), versions={"harness": "0.2.0"})
    first, second = notes(reported(one, two))
    assert "1.json by 0.1.0, 2.json by 0.2.0" in first
    assert "different models or inputs under the same name: RELU-float32-values" in second


def test_an_incomplete_run_is_no_pass():
    report = reported(document(result(), complete=False))
    assert (report.status, notes(report)) == (2, ["missing: 1.json is incomplete: its run stopped early"])


def test_unavailable_backends():
    absent = document(result(verdict="unavailable", backend="Gpu", message="no device"))
    assert reported(absent).status == 2
    assert reported(absent, document(result())).status == 0
    elsewhere = reported(absent, document(result(backend="Gpu", profile="strict")))
    assert (labels(elsewhere), notes(elsewhere), elsewhere.status) == (["Gpu"], [], 0)
    assert reported(part(1, 2), part(2, 2, verdict="unavailable")).status == 2

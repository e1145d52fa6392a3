"""Opening stored files, whatever they hold."""

import json
import random
from dataclasses import fields

import pytest
from running import ROOT, cases, handle, results
from stored import check_opens_whole, document, result, run_main, saved

from harness.errors import UsageError
from harness.report.contents import report_of
from harness.report.markdown import as_markdown
from harness.report.page.assembly import as_html
from harness.report.results_file import write_results
from harness.report.stored.reading import parse, read
from harness.runner.result import Result

RELEASED = ROOT / "fixtures" / "stored"


def test_a_released_file_opens_whole():
    written = json.loads((RELEASED / "results_1.json").read_text())["results"]
    assert read(RELEASED / "results_1.json").results == [Result(**each) for each in written]
    assert {each["verdict"] for each in written} == {"pass", "fail", "error", "unsupported", "unavailable"}


@pytest.mark.parametrize("name", ["sweep_1.json", "compare_1.json"])
def test_the_schema_has_every_field_of_a_released_file(name):
    check_opens_whole(RELEASED / name)


def test_a_key_has_no_special_meaning_among_a_backends_options():
    options = {"flags": ["\x1b"], "message": "\n", "shares": "inf"}
    file = parse(json.dumps(document(backends={"flags": {"options": options}})).encode(), "r")
    assert file.info("flags").options == {"flags": ["\\x1b"], "message": "\\n", "shares": "inf"}


def test_released_files_are_reported_with_commands_that_fit(capsys):
    status, markdown, _ = run_main(capsys, "report", RELEASED, "--markdown")
    assert status == 1
    for words in (
        "run --backend Xnnpack --backend-option threads=2 --profile standard --case EXP-float32-nan",
        "28 inputs tried (all from 88.3762 to 88.3764): 19 outside the bound",
        "tflite-harness compare selu.tflite --input=x.npy --backend Xnnpack --profile standard",
        "GpuAcc: unavailable, so 7 cases did not run",
    ):
        assert words in markdown


def test_every_field_that_is_written_is_read(tmp_path):
    backend = handle("misbehaving:ReluForRelu6")
    found = results(backend, cases("RELU6-float32-values"))
    known = {"case": "Z", "verdict": "known", "observed": "fail", "reason": "r"}
    known |= {"reference_verdict": "pass", "bit_exact": "single", "exactness": "differs"}
    found.append(
        Result(**vars(found[0]) | known | {"followed_by": "crash", "missing": False, "tags": ["nan"]})
    )
    assert all(getattr(found[1], each.name) not in (None, "", []) for each in fields(Result))
    write_results(tmp_path / "r.json", found, [backend.info])
    assert read(tmp_path / "r.json").results == found


def test_only_a_failure_has_a_plot_and_it_shows_where():
    right, wrong = results(
        handle("misbehaving:ReluForRelu6"), [*cases("RELU-float32-values"), *cases("RELU6-float32-values")]
    )
    assert (right.plot, right.ranks, right.ops, right.broadcast) == (None, [1], ["RELU"], False)
    assert wrong.plot["against"] == "input"
    assert [share > 1 for share in wrong.plot["shares"]] == [x > 6 for x in wrong.plot["x"]]
    assert min(wrong.plot["x"]) < 0 < 6 < max(wrong.plot["x"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_file_as_windows_saves_it(encoding):
    text = (RELEASED / "results_1.json").read_text().replace("\n", "\r\n") + " \r\n"
    assert parse(text.encode(encoding), "r").results == read(RELEASED / "results_1.json").results


def test_a_null_stands_for_the_default():
    content = document(result(message=None, worst=None, profile=None), profile="fp16", stale=None)
    (found,) = parse(json.dumps(content).encode(), "r").results
    assert (found.message, found.worst, found.profile) == ("", [], "fp16")


def test_fields_of_later_releases_are_passed_over():
    content = document(result(novel=1), novel=[], backends={"Npu": {"novel": 2}})
    file = parse(json.dumps(content).encode(), "r")
    assert (len(file.results), file.info("Npu").name) == (1, "Npu")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b" \r\n", "is empty"),
        (b"\x1c\0\0\0TFL3\xff\xfe", "is not JSON"),
        (b"format = 1\n[[known]]", "is not JSON"),
        (b"[1]", "is not a results file"),
        (b'{"results": []}', "is not a results file"),
        (b'{"schema": 1, "benchmarks": []}', "has the times of bench"),
        (b'{"schema": 1}', "is not a results file"),
        (b'{"schema": 2}', "has schema 2, which is newer"),
        (b'{"schema": "1", "results": []}', "its schema should be 1, but is '1'"),
        (b'{"schema": 1,,\n "results": []}\n', "is damaged: expecting property name"),
        (b'{"schema": 1, "results": "\xff\xff"}', "can't decode byte 0xff in position 26"),
        (b'{"schema": 1, "results": ' + b"[" * 100_000, "is damaged"),
        (b'{"schema": 1, "results": null}', "results: expected `array`, got `null`"),
        (
            document(result(), result(verdict="ok")),
            "results[1].verdict: expected `str` matching regex '^(pass|fail",
        ),
        (document({"case": "x"}), "results[0]: object missing required field `backend`"),
        (document(result(bound_used="much")), "results[0].bound_used: expected `float | null`, got `str`"),
        (document(result(worst=[{"index": 3}])), "results[0].worst[0].index: expected `array`"),
        (document(shard={"index": 3, "count": 2}), "shard cannot be 3 of 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_one_line_and_costs_nothing(tmp_path, capsys, content, words):
    path, page, good = (
        tmp_path / "r.json",
        tmp_path / "page.html",
        saved(tmp_path / "good.json", document(result())),
    )
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    page.write_text("earlier")
    for arguments in (["report", good, path, "--html", page], ["diff", good, path]):
        status, out, err = run_main(capsys, *arguments)
        assert (status, out, err.count("\n")) == (2, "", 1)
        assert f"{path} " in err
        assert words in err
    assert page.read_text() == "earlier"


def test_a_file_that_is_cut_anywhere_says_so():
    content = (RELEASED / "results_1.json").read_bytes().rstrip()
    for length in range(1, len(content), 7):
        with pytest.raises(UsageError, match="is damaged: it is cut short"):
            parse(content[:length], "r")


def _places(value):
    for key in range(min(len(value), 8)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from _places(value[key])


@pytest.mark.parametrize("kind", ["results", "sweep", "compare"])
def test_any_changed_value_is_refused_or_reported(kind):
    rng, content = random.Random(0), json.loads((RELEASED / f"{kind}_1.json").read_text())
    odd = [
        None,
        True,
        -1,
        0,
        1e308,
        10**400,
        float("nan"),
        "",
        "nan",
        "-inf",
        "x",
        [],
        [[]],
        [1, 2],
        {},
        {"a": {}},
    ]
    outcomes = set()
    for holder, key in rng.choices(list(_places(content)), k=250):
        usual, holder[key] = holder[key], rng.choice(odd)
        try:
            report = report_of([parse(json.dumps(content).encode(), "r")])
            outcomes.add(bool(as_html(report).encode() and as_markdown(report).encode()))
        except UsageError:
            outcomes.add("refused")
        holder[key] = usual
    assert outcomes == {True, "refused"}

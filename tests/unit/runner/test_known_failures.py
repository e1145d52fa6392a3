"""Known failures: the file, the verdict, stale patterns and the first draft."""

import json
import re
import shlex
from dataclasses import replace
from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from manual import sample
from running import cases, cases_of, command, handle, pytest_run

from harness.errors import UsageError
from harness.report.known_draft import draft
from harness.runner.judge import judge
from harness.runner.known import reading
from harness.runner.known.entry import Entry, excused
from harness.runner.known.failures import KnownFailures
from harness.runner.known.patterns import compact
from harness.runner.known.reading import shipped_entries
from harness.runner.known.staleness import find_stale
from harness.runner.result import Result

SAMPLE = sample("docs/qualifying.md", "toml", "[[known]]")
FIRST = "[[known]]\ncases = 'A-*'\nreason = 'r'\n"
SECOND = FIRST + "[[known]]\ncases = 'B-*'\n"


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "k.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return reading.read_entries(tmp_path / "k.toml", "k.toml")

    return read


def entry(*patterns, **fields):
    return Entry("k.toml", 1, patterns or ("*",), "why", **fields)


def result(case="A-x", verdict="fail", backend="Npu", **fields):
    return Result(case, backend, case.partition("-")[0], "float32", "standard", verdict, **fields)


def test_the_manuals_sample_reads_the_same_from_windows(read):
    first, second = entries = read(SAMPLE)
    assert (first.cases, first.backends) == (("RELU6-float*-nan", "TANH-float*-nan"), ("MyNpu",))
    assert (second.cases, second.verdict, second.max_bound_used) == (("LOGISTIC-float32-*",), ("fail",), 4)
    assert read("\ufeff" + SAMPLE.replace("\n", "\r\n")) == entries


def test_an_entry_overrides_the_files_defaults(read):
    first, second = read(f"varies = true\nprofiles = 'FP16'\n{FIRST}{FIRST}varies = false")
    assert (first.varies, second.varies, second.profiles) == (True, False, ("fp16",))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (SECOND, "k.toml, entry 2 ('B-*'): the key reason is missing"),
        (SECOND + "reson = 'r'", "entry 2 ('B-*'): unknown key 'reson'; did you mean reason?"),
        (SECOND + "reason = ' '", "entry 2 ('B-*'): reason must be text in quotes, and not empty"),
        (SECOND + "reason = slow", "k.toml, entry 2: not valid TOML: Invalid value (at line 6, column 10)"),
        (SECOND + "reason =\xa0'r'", "column 9); the character there is U+00A0 NO-BREAK SPACE"),
        (SECOND + "reason = \u201cr\u201d", "U+201C LEFT DOUBLE QUOTATION MARK"),
        (FIRST + "verdict = 'crashes'", "unknown verdict 'crashes'; did you mean crash?"),
        (FIRST + "verdict = 'pass'", "unknown verdict 'pass'"),
        (FIRST + "profiles = ['fp17']", "unknown profile 'fp17'"),
        (FIRST + "backends = []", "backends must not be an empty list"),
        (FIRST + "backend_versions = '2.4'", "versions must be a table"),
        (FIRST + "backend_versions = { sdk = 2.4 }", "versions.sdk must be text in quotes"),
        (FIRST + "varies = 'no'", "varies must be true or false"),
        *((f"{FIRST}max_bound_used = {bad}", "a multiple") for bad in ("1e-3", "nan", "inf", "true", "'4'")),
        *((f"{FIRST}max_mean_error = {bad}", "a relative error") for bad in ("0", "2", "nan", "true")),
        (FIRST + "max_bound_used = 2\nverdict = 'crash'", "goes only with the verdict fail"),
        ("[[known]]\nreason = 'r'", "k.toml, entry 1: the key cases is missing"),
        ("[[known]]\ncases = [3]\nreason = 'r'", "k.toml, entry 1: cases must be text"),
        ("[known]\ncases = 'A'", "in double brackets"),
        ("[[knwon]]\ncases = 'A'", "unknown key 'knwon'; did you mean known?"),
        ("cases = 'A'", "cases stands outside an entry"),
        ("format = 2\nnew = 1", "k.toml: it has format 2, and this release reads format 1; upgrade"),
        ("format = '1'", "format must be a whole number"),
        (FIRST.encode("utf-16"), "k.toml: not UTF-8"),
    ],
    ids=lambda value: "",
)
def test_a_slip_names_the_file_the_entry_and_the_cause(read, content, words):
    with pytest.raises(UsageError, match=re.escape(words)):
        read(content)


@pytest.mark.parametrize(
    ("verdict", "fields", "expected", "note"),
    [
        *((verdict, {}, "known", "") for verdict in ("fail", "error", "crash", "timeout", "unsupported")),
        ("pass", {}, "pass", ""),
        ("unavailable", {}, "unavailable", ""),
        ("unsupported", {"verdict": ("fail",)}, "unsupported", ""),
        ("crash", {"verdict": ("fail", "error")}, "crash", "only for fail or error"),
        ("fail", {"backends": ("npu",), "profiles": ("standard",)}, "known", ""),
        ("fail", {"backends": ("Npu2",)}, "fail", "only for Npu2"),
        ("fail", {"profiles": ("fp16",)}, "fail", "only for fp16"),
        ("crash", {"max_bound_used": 9}, "crash", "only for errors up to 9 times the bound"),
    ],
)
def test_what_an_entry_excuses(verdict, fields, expected, note):
    found = excused(result(verdict=verdict), [entry(**fields)])
    assert (found.verdict, found.actual) == (expected, verdict)
    assert found.message.strip() == (note and f"k.toml, entry 1 lists this case, but {note}")


@pytest.mark.parametrize(
    ("first", "later", "expected", "words"),
    [
        (30, 0, "known", "run 1 of 2"),
        (0, 30, "known", "run 2 of 2"),
        (90, 0, "fail", "run 1 of 2"),
        (30, 90, "fail", "run 2 of 2"),
        (30, "raise", "error", "out of memory"),
    ],
)
def test_a_wider_bound_holds_for_every_run(first, later, expected, words):
    (case,) = cases("ABS-qint16-shape_127")  # its bound is 1 LSB
    backend = handle("misbehaving:OffBy", options={"first": first, "later": later}, in_process=True)
    found = judge(case, backend, known=[entry(max_bound_used=60)])
    assert found.verdict == expected
    assert words in found.message


@pytest.mark.parametrize(
    ("versions", "applies"),
    [({"target": "intel cpu"}, True), ({"target": "intel npu"}, False), ({"sdk": "intel cpu"}, False)],
)
def test_an_entry_for_other_versions_excuses_nothing_and_is_never_stale(read, tmp_path, versions, applies):
    (case,) = cases("ABS-qint16-shape_127")
    entries = read(
        f"backend_versions = {{ target = '* cpu' }}\n[[known]]\ncases = '{case.name}'\nreason = 'r'"
    )
    backend = handle("misbehaving:OffBy", options={"first": 30, "later": 0}, in_process=True)
    backend.info = replace(backend.info, versions=versions)
    assert judge(case, backend, known=entries).verdict == ("known" if applies else "fail")
    known = KnownFailures({}, tmp_path, None, entries)
    known.case_names = lambda _: [case.name]
    assert len(known.stale([result(case.name, "pass")], (), [backend.info])) == applies


SUITE = ["A-x", "A-y", "B-x"]


@pytest.mark.parametrize(
    ("listed", "ran", "causes"),
    [
        (entry("A-*"), "A-x=pass A-y=pass", ["now passes on Npu"]),
        (entry("A-*"), "A-x=pass A-y=fail", []),
        (entry("A-*"), "A-x=pass", []),
        (entry("A-*"), "A-x=pass A-y=unavailable", []),
        (entry("A-*"), "A-x=pass A-y=unsupported", ["no longer fails on Npu"]),
        (entry("A-*"), "A-x=unsupported A-y=unsupported", []),
        (entry("A-x", verdict=("fail",)), "A-x=unsupported", ["no longer fails on Npu"]),
        (entry("A-x", verdict=("fail",)), "A-x=crash", []),
        (entry("A-x", "A-y"), "A-x=fail A-y=pass", ["now passes on Npu"]),
        (entry("A-x", varies=True), "A-x=pass", []),
        (entry("A-xx", varies=True), "B-x=pass", ["matches no case; did you mean A-x?"]),
        (entry("C-*", "A-x", backends=("Other",)), "A-x=pass", []),
        (entry("A-x", profiles=("fp16",)), "A-x=pass", []),
        (entry("A-x"), "A-x=pass A-x=fail=Other", []),
        (entry("A-x", backends=("Npu", "Other")), "A-x=pass A-x=fail=Other", ["now passes on Npu"]),
        (entry("A-t.py::*", "A-t.py::b"), "A-t.py::a=pass", []),
        (entry("A-t.py::a"), "A-t.py::a=pass", ["now passes on Npu"]),
        (entry("MUL-qint8-fuzz_alone", "MUL-*-fuzz_*", "*-fuzz_with_ADD-tapped"), "A-x=pass", []),
        (entry("M??-float??-fuzz_in_a_graph*", "MUL-qint8-fuzz_alone-constant"), "A-x=pass", []),
        (entry("MULL-qint8-fuzz_alone", "MUL-qint8-fuzz_alnoe"), "A-x=pass", ["matches no case"] * 2),
    ],
)
def test_stale_patterns(listed, ran, causes):
    found = [result(*each.split("=")) for each in ran.split()]
    found = [excused(each, [listed] * listed.lists(each.case)) for each in found]
    assert [each.cause for each in find_stale([listed], found, SUITE)] == causes


NAMES = st.lists(st.text("-_ab1[*?]", max_size=6).map("A-{}".format), max_size=12, unique=True)


@settings(derandomize=True, deadline=None, database=None)
@given(NAMES, st.integers(0, 12))
def test_compact_patterns_match_exactly_the_wanted_names(names, count):
    patterns = compact(names[:count], names[count:])
    assert [name for name in names if any(fnmatchcase(name, each) for each in patterns)] == names[:count]


@pytest.mark.parametrize(
    "pattern", ["ADD-*", "ADD-qint8-*", "ADD-float*-nan", "ADD-*-finest_output", "ADD-float*-fused_TANH-*"]
)
def test_what_one_pattern_describes_becomes_one_pattern(pattern):
    names, wanted = ({case.name for case in found} for found in (cases_of("ADD"), cases(pattern)))
    assert len(compact(wanted, names - wanted)) == 1


def test_a_draft_reads_back_and_covers_no_case_that_did_not_run(read):
    odd = 'A-t.py::t["\\é\x7f*]'
    found = [
        result("A-x"),
        result(odd, "crash", message='say "\x1b\udc80"'),
        replace(result("A-x", backend="Other"), op="CUSTOM"),
        replace(result("A-z", backend="Other"), op="CUSTOM"),
        result("B-x", "unsupported"),
    ]
    entries = read(draft(found, SUITE))
    listed = [(e.backends, e.verdict, [name for name in [*SUITE, odd] if e.lists(name)]) for e in entries]
    assert listed == [
        (("Npu",), ("crash",), [odd]),
        (("Npu",), ("fail",), ["A-x"]),
        (("Other",), ("fail",), ["A-x"]),
    ]


@pytest.mark.parametrize(
    ("case", "listed", "later", "verdict"),
    [
        ("TANH-float32-shape_127", {"factor": 1.0001}, {"factor": 1.00015}, "known"),
        ("TANH-float32-shape_127", {"factor": 1.0001}, {"factor": 1.001}, "fail"),
        ("TANH-float32-shape_127", {"factor": 1.0001}, {"factor": 0}, "fail"),
        ("TANH-float32-shape_127", {"factor": 0, "count": 2}, {"factor": 0}, "fail"),
        ("TANH-qint8-shape_127", {"factor": -1, "count": 3}, {"factor": 0}, "fail"),
        # An exact operator has a bound of 0, so any error is an infinite share of it.
        ("ABS-float32-shape_127", {"factor": 1.0001}, {"factor": 1.00015}, "known"),
        ("ABS-float32-shape_127", {"factor": 1.0001}, {"factor": 0}, "fail"),
        ("ABS-float32-shape_127", {"factor": float("nan"), "count": 2}, {"factor": 0}, "fail"),
        # Leftovers in memory are another number each time.
        ("TANH-float32-shape_127", {"factor": 9, "count": 2}, {"factor": 1e30, "count": 2}, "known"),
    ],
    ids=str,
)
def test_a_drafted_entry_lets_an_error_vary_but_not_grow(read, case, listed, later, verdict):
    def judged(options, known=()):
        return judge(
            cases(case)[0], handle("misbehaving:Inexact", options=options, in_process=True), known=known
        )

    entries = read(draft([judged(listed)], [case]))
    assert [judged(options, entries).verdict for options in (listed, later)] == ["known", verdict]


@pytest.mark.parametrize(
    ("backend", "case"),
    [
        ("LiteRtRef", "GELU-qint16-zoomed"),
        ("LiteRtCpu", "RESIZE_BILINEAR-qint8-long_up"),
        ("Xnnpack", "LOG-float32-huge"),
    ],
)
def test_a_shipped_entry_for_a_few_wrong_elements_does_not_excuse_zeros(backend, case):
    zeros = handle("misbehaving:Inexact", options={"factor": 0}, in_process=True)
    zeros.info = replace(zeros.info, name=backend)
    entries = [each for each in shipped_entries(backend) if each.lists(case)]
    assert entries
    assert judge(cases(case)[0], zeros, known=entries).verdict == "fail"


def test_a_large_error_does_not_widen_the_entry_of_a_small_one(read):
    small = result("A-x", bound_used=17, symptom="inaccurate")
    large = result("A-y", bound_used=4000, symptom="wrong_values")
    entries = read(draft([small, large], SUITE))
    assert [(e.cases, e.max_bound_used) for e in entries] == [(("A-y",), 8000), (("A-x",), 34)]


def test_a_draft_also_lists_the_exception_that_follows_wrong_numbers(read):
    backend = handle("misbehaving:OffBy", options={"first": 1e-4, "later": "raise"}, in_process=True)
    (case,) = cases("COS-float32-shape_7")
    entries = read(draft([judge(case, backend)], [case.name]))
    found = judge(case, backend, known=entries)
    assert (found.verdict, found.observed) == ("known", "error")


WRONG_RELU6 = (
    "run",
    "--backend",
    "misbehaving:ReluForRelu6",
    "--case",
    "RELU6-float32-[iv]*",
    "--case",
    "RELU-float32-nan",
)


@pytest.mark.parametrize("processes", ["0", "2"])
def test_from_a_red_run_to_a_green_one_and_on_to_a_stale_entry(tmp_path, processes):
    run = (*WRONG_RELU6, "-n", processes)
    assert command(*run, "--write-known-failures", "k.toml", cwd=tmp_path).returncode == 1
    (tmp_path / "old.toml").write_text("[[known]]\ncases = 'RELU-float32-nan'\nreason = 'fixed since'")
    known = ("--known-failures", "k.toml", "--strict-known", "--json", "r.json")
    done = command(*run, *known, cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    assert re.search(r"pass +fail +known +unsupported\nReluForRelu6 +standard +1 +0 +2 +0\n", done.stdout)
    infinite = json.loads((tmp_path / "r.json").read_text())["results"][1]
    assert (infinite["verdict"], infinite["observed"]) == ("known", "fail")
    assert re.fullmatch(r"RELU6 returns wrong values: .* gives 128 for 128, not 6", infinite["reason"])

    done = command(*run, *known, "--known-failures", "old.toml", cwd=tmp_path)
    assert done.returncode == 1
    assert "stale: old.toml, entry 1: 'RELU-float32-nan' now passes on ReluForRelu6" in done.stdout
    assert [each["file"] for each in json.loads((tmp_path / "r.json").read_text())["stale"]] == ["old.toml"]


def test_an_error_beyond_the_wider_bound_fails_and_reruns(tmp_path):
    (tmp_path / "my file.toml").write_text("[[known]]\ncases = 'RELU6-*'\nreason = 'r'\nmax_bound_used = 2")
    done = command(*WRONG_RELU6, "--known-failures", "my file.toml", cwd=tmp_path)
    again = command(*shlex.split(re.search("rerun: (.*)", done.stdout)[1])[1:], cwd=tmp_path)
    assert (done.returncode, again.returncode) == (1, 1)
    assert (
        "my file.toml, entry 1 lists this case, but only for errors up to 2 times the bound" in again.stdout
    )


def test_a_run_in_which_all_is_declined_and_listed_is_not_green(tmp_path):
    (tmp_path / "k.toml").write_text("[[known]]\ncases = '*'\nreason = 'r'")
    arguments = (
        "--backend",
        "misbehaving:Declines",
        "--case",
        "ABS-float32-nan",
        "--known-failures",
        "k.toml",
    )
    assert command("run", *arguments, "--write-known-failures", "new.toml", cwd=tmp_path).returncode == 2
    assert not (tmp_path / "new.toml").exists()


def test_under_pytest_a_known_check_hides_no_other_and_a_stale_pattern_is_only_reported(tmp_path):
    check = "    check_op('RELU6', [7], lambda x: x.clip(0, 6))\n"
    (tmp_path / "test_it.py").write_text(
        f"def test_one(check_op):\n{check}def test_two(check_op):\n{check * 2}"
    )
    (tmp_path / "k.toml").write_text("[[known]]\ncases = ['*::test_???', 'GONE-*']\nreason = 'no top'")
    arguments = ("--backend=misbehaving:ReluForRelu6", "--known-failures=k.toml", "-rx")
    done = pytest_run(*arguments, cwd=tmp_path)
    assert re.search("^1 failed, 1 xfailed", done.stdout, re.MULTILINE)
    done = pytest_run(*arguments, "-k", "one", cwd=tmp_path)
    assert done.returncode == 0
    assert "known on ReluForRelu6: no top" in done.stdout
    assert "stale: k.toml, entry 1: 'GONE-*' matches no case" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--write-known-failures mine.toml", "will not write known failures over mine.toml"),
        ("--write-known-failures new --json new", "will not write known failures over new"),
        ("--write-known-failures no/k.toml", "does not exist"),
        ("--known-failures mine.toml --json ./mine.toml", "will not write results over mine.toml"),
        ("--known-failures missing.toml -n 2", "cannot read known failures from missing.toml: No such file"),
        ("--known-failures shipped:Nothing", "unknown shipped known-failures file 'Nothing'"),
        ("--strict-known", "needs --known-failures"),
    ],
)
def test_bad_usage_gets_one_line_and_loses_nothing(tmp_path, arguments, words):
    (tmp_path / "mine.toml").write_text(FIRST)
    done = command("run", *arguments.split(), cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout, (tmp_path / "mine.toml").read_text()) == (2, "", FIRST)
    assert words in line

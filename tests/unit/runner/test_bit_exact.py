"""`--bit-exact`, and what a failure says about LiteRT's reference kernels."""

import json
import math
import shlex
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from exported import exported, on_board
from running import cases, command, handle, python
from stored import document, reported, result, run_main, stored

from harness.accuracy.profiles import FP16, STANDARD
from harness.backends import registry
from harness.backends.quantized.fixed_point import rescale
from harness.backends.quantized.roundings import ROUNDINGS, Build, rounded_as
from harness.commands import pytest_flags
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.diagnose.oracle import bounded, examine
from harness.errors import UsageError
from harness.model import Node
from harness.report.diff.runs import difference
from harness.report.known_draft import draft
from harness.report.summary import summarize
from harness.runner import reference_kernels
from harness.runner.judge import judge, prepare, prepare_built
from harness.runner.known.entry import Entry
from harness.runner.known.reading import read_entries
from harness.runner.known.staleness import find_stale
from harness.runner.reference_kernels import ReferenceKernels

OFF, ROUNDS = "rounding_faults:OffByOneStep", "rounding_faults:Rounds"
TIES = "MUL-qint8-ties"


@cache
def started(name, **options):
    return handle(name, options=options, in_process=True)


@pytest.fixture(scope="module")
def judged():
    """Judges a case by its name, with one worker for all roundings."""
    with closing(ReferenceKernels()) as reference:

        def judged(name, backend=OFF, rounding="litert", known=(), profile=STANDARD, **options):
            reference.rounding = rounding
            (case,) = cases(name)
            return judge(case, started(backend, **options), profile, known, reference)

        yield judged


def entry(**fields):
    return Entry("known.toml", 1, (TIES,), "a reason", **fields)


@pytest.mark.parametrize(
    "name",
    [TIES, "ADD-qint8-ties", "QUANTIZE-float32-to_qint8-ties", "QUANTIZE-qint8-to_qint8-ties"],
)
def test_a_rounding_that_the_bound_allows_fails_only_to_the_bit(judged, name):
    ordinary, exact, right = judged(name, rounding=None), judged(name), judged(name, "CpuRef")
    assert (ordinary.verdict, ordinary.exactness, ordinary.reference_verdict) == ("pass", None, None)
    assert (exact.verdict, exact.exactness, exact.bit_exact) == ("fail", "differs", "litert")
    assert exact.message.startswith("not bit-exact: ")
    assert exact.bound_used == ordinary.bound_used
    assert {(abs(each["got"] - each["expected"]), each["bound"]) for each in exact.worst} == {(1, 0)}
    assert (right.verdict, right.exactness, right.message) == ("pass", "equal", "")


def test_single_rounding_rounds_the_exact_product_half_up():
    rng = np.random.default_rng(0)
    values, multipliers = rng.integers(-(2**15), 2**15, 500), rng.integers(2**30, 2**31, 500)
    multipliers[::2], shifts = 2**30, rng.integers(-31, 15, 500) // rng.integers(1, 9, 500)
    exact = [
        Fraction(int(x) * int(m), 2 ** int(31 - s))
        for x, m, s in zip(values, multipliers, shifts, strict=True)
    ]
    with rounded_as(Build("single")):
        once = rescale(values, multipliers, shifts)
    assert once.tolist() == [math.floor(each + Fraction(1, 2)) for each in exact]
    assert (once != rescale(values, multipliers, shifts)).any()


# The roundings that give the same results stand together.
ALL_DIFFER, USUAL, NONE_DIFFERS = "litert|double|single", "litert double|single", "litert double single"


@pytest.mark.parametrize(
    ("name", "groups"),
    [
        ("FULLY_CONNECTED-qint8-per_tensor-ties", ALL_DIFFER),
        ("CONV_2D-qint8-per_channel-ties", USUAL),
        ("DEPTHWISE_CONV_2D-qint8-per_channel-ties", USUAL),
        ("DEPTHWISE_CONV_2D-quint8-ties", NONE_DIFFERS),
        ("QUANTIZE-qint8-to_qint8-ties", USUAL),
        ("ADD-qint8-ties", USUAL),
        ("LEAKY_RELU-qint8-alpha_0.3-calibrated", USUAL),
        ("TANH-qint8-calibrated", NONE_DIFFERS),
    ],
)
def test_each_build_passes_its_own_rounding_and_is_told_which_that_is(judged, name, groups):
    group_of = {each: group for group in groups.split("|") for each in group.split()}
    for built in ROUNDINGS:
        for asked in ROUNDINGS:
            found = judged(name, ROUNDS, asked, build=built)
            assert found.exactness == ("equal" if group_of[built] == group_of[asked] else "differs")
            assert (f"--rounding {built} asks" in found.message) == (found.verdict == "fail")


@pytest.mark.parametrize(
    ("name", "rounding", "exactness", "theirs"),
    [
        ("SQRT-qint8-calibrated", "litert", "reference_wrong", "fail"),
        ("ADD-qint8-finest_output", "single", "reference_wrong", "crash"),
        ("HARD_SWISH-qint8-finest_output", "litert", "reference_declines", "unsupported"),
        ("GELU-qint16-approximate-finest_output", "double", "not_emulated", "pass"),
        ("GELU-qint16-approximate-finest_output", "litert", "reference_wrong", "pass"),
        ("ELU-qint8-converted", "litert", "float_steps", None),
        ("MUL-qint8-graph_partition", "litert", "float_steps", None),
    ],
)
def test_where_the_reference_cannot_serve_the_bound_decides_and_says_so(
    judged, name, rounding, exactness, theirs
):
    found = judged(name, "CpuRef", rounding)
    assert (found.verdict, found.exactness, found.reference_verdict) == ("pass", exactness, theirs)
    assert found.message.startswith("held only to the ordinary bound: ")
    summary = summarize([found, judged(TIES, "CpuRef", rounding)])
    assert "1 case held to the bit" in summary
    assert "1 with quantized results held only to the ordinary bound" in summary


def test_single_rounding_takes_the_multipliers_of_litert_or_of_micro(judged):
    (case,) = cases("SUB-qint16-calibrated")
    one, other = (
        started(ROUNDS, micro=micro).execute(prepare(case, STANDARD).job) for micro in (False, True)
    )
    assert (
        np.count_nonzero(one.outputs[0][0] != other.outputs[0][0]) == 7
    )  # as TFLite Micro's own build gives
    assert {judged(case.name, ROUNDS, "single", micro=micro).exactness for micro in (False, True)} == {
        "equal"
    }


def test_bits_that_a_known_fault_of_the_reference_spoils_are_not_asked_for(judged):
    (case,) = cases(
        "UNIDIRECTIONAL_SEQUENCE_LSTM-qint8-batch_3-cells_9-no_cifg-peephole-projection_plain-layer_n*"
    )
    found = judged(case.name, "CpuRef")
    assert (found.verdict, found.exactness, found.reference_verdict) == ("pass", "reference_wrong", "pass")
    assert found.message.endswith("Integer peepholes are as long as the projection")


def test_floats_are_not_held_to_the_bit_and_nor_is_what_half_precision_quantizes(judged):
    assert judged("MUL-float32-shape_7", "CpuRef").exactness is None
    assert judged("QUANTIZE-float32-to_qint8-ties", profile=FP16).exactness == "float_steps"


def test_a_dequantized_result_must_stand_for_the_same_integer():
    fed = ModelWithInputs.of(cases(TIES)[0].build(STANDARD))
    graph, last = fed.graph, len(fed.graph.tensors)
    real = replace(graph.tensors[graph.outputs[0]], name="real", dtype=np.dtype("float32"), quantization=None)
    nodes = (*graph.nodes, Node("DEQUANTIZE", graph.outputs, (last,), version=2))
    fed = fed.with_graph(tensors=(*graph.tensors, real), nodes=nodes, outputs=(last,))
    prepared = prepare_built(bounded(fed, STANDARD))
    with closing(ReferenceKernels("litert")) as reference:
        for backend, verdict, exactness in (("CpuRef", "pass", "equal"), (OFF, "fail", "differs")):
            evidence = examine(prepared, started(backend), STANDARD)
            found = reference.held(evidence.result, prepared, evidence.execution)
            assert (evidence.result.verdict, found.verdict, found.exactness) == ("pass", verdict, exactness)
    assert abs(found.worst[0]["got"] - found.worst[0]["expected"]) == pytest.approx(
        graph.tensors[graph.outputs[0]].scale, rel=1e-3
    )


def test_agreeing_with_a_wrong_reference_is_no_pass(judged):
    found = judged("SQRT-qint8-calibrated", "harness.backends.litert:LiteRtCpu")
    assert (found.verdict, found.exactness, found.reference_verdict) == ("fail", None, "fail")
    assert found.message.endswith("\nLiteRT's reference kernels fail this case too")


def test_without_the_reference_nothing_is_bit_exact_but_a_failure_stays_one(monkeypatch):
    broken = replace(registry.find("LiteRtRef"), isolated=False, problem="it is not installed")
    monkeypatch.setitem(registry.registered(), "LiteRtRef", broken)
    found = judge(cases(TIES)[0], started("CpuRef"), reference=ReferenceKernels("litert"))
    assert (found.verdict, "it is not installed" in found.message) == ("not_judged", True)
    found = judge(cases("EXP-float32-nan")[0], started("planted:MyNpu"), reference=ReferenceKernels())
    assert (found.verdict, found.reference_verdict) == ("fail", "unavailable")


def test_the_reference_is_asked_only_about_failures_that_nothing_excuses(judged, monkeypatch):
    found = judged("EXP-float32-nan", "planted:MyNpu", None)
    assert (found.verdict, found.reference_verdict) == ("fail", "pass")
    assert found.message.endswith("\nLiteRT's reference kernels pass this case")
    starts = []
    monkeypatch.setattr(reference_kernels, "BackendHandle", lambda *given, **_: starts.append(given))
    for name, verdict in (("EXP-float32-nan", "known"), ("ADD-qint8-ties", "pass")):
        found = judge(cases(name)[0], started("planted:MyNpu"), None, [entry()], ReferenceKernels())
        assert (found.verdict, starts) == (verdict, [])


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"max_bound_used": 4}, "fail"),
        ({"max_mean_error": 1}, "fail"),
        ({"bit_exact": ("single",)}, "fail"),
        ({"bit_exact": ("litert",)}, "known"),
        ({}, "known"),
    ],
)
def test_a_wider_bound_does_not_excuse_other_bits(judged, fields, verdict):
    assert judged(TIES, known=[entry(**fields)]).verdict == verdict


def test_a_written_entry_is_only_for_bits_and_stale_only_in_its_own_mode(judged, tmp_path):
    (path := tmp_path / "known.toml").write_text(draft([judged(TIES)], [TIES, "MUL-qint8-calibrated"]))
    known = read_entries(path, "known.toml")
    assert judged(TIES, known=known).verdict == "known"
    assert judged(TIES, rounding="single", known=known).verdict == "fail"
    assert known[0].objection(replace(judged(TIES), exactness=None, bound_used=1.1))
    assert find_stale(known, [judged(TIES, rounding=None)], [TIES]) == []
    assert len(find_stale(known, [replace(judged(TIES), verdict="pass", exactness="equal")], [TIES])) == 1


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ('bit_exact = "singel"', "did you mean single"),
        ("bit_exact = true\nmax_bound_used = 2", "does not go with bit_exact"),
        ('bit_exact = true\nverdict = "crash"', "only with the verdict fail"),
    ],
)
def test_a_slip_in_an_entry_is_named(tmp_path, lines, words):
    (path := tmp_path / "known.toml").write_text(f'[[known]]\ncases = "A-*"\nreason = "r"\n{lines}')
    with pytest.raises(UsageError, match=words):
        read_entries(path, "known.toml")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--rounding", "single"], "needs --bit-exact"),
        (["--bit-exact", "--rounding", "once"], "unknown rounding"),
    ],
)
def test_a_slip_in_the_flags_is_one_line(capsys, flags, words):
    status, _, errors = run_main(capsys, "run", "--case", TIES, *flags)
    assert (status, words in errors, errors.count("\n")) == (2, True, 1)


def test_reports_keep_the_modes_apart():
    plain, equal = document(result(TIES)), document(result(TIES, bit_exact="litert", exactness="equal"))
    differs = document(result(TIES, "fail", bit_exact="litert", exactness="differs", bound_used=0.9))
    outside = document(result(TIES, "fail", bit_exact="litert", bound_used=1.2))
    report = reported(plain, differs)
    assert [section.column.label for section in report.sections] == [
        "Npu (by the bound alone)",
        "Npu (to the bit with litert rounding)",
    ]
    assert any("judged in different ways" in note.text for note in report.notes)
    pairs = [(equal, differs), (differs, outside), (differs, differs), (plain, differs), (equal, plain)]
    assert [difference(stored(old), stored(new), {}).status for old, new in pairs] == [1, 1, 0, 2, 2]


def test_run_records_the_mode_and_its_rerun_line_has_it(tmp_path):
    flags = ["--backend", OFF, "--bit-exact", "--rounding", "Single", "--case", TIES]
    done = command("run", *flags, "--in-process", "--json", "out.json", cwd=tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "1 case held to the bit with single rounding (1 differing)" in done.stdout
    (line,) = (line for line in done.stdout.splitlines() if line.startswith("rerun: "))
    assert shlex.split(line)[-5:] == ["--bit-exact", "--rounding", "single", "--case", TIES]
    written = json.loads((tmp_path / "out.json").read_text())
    assert (written["bit_exact"], written["results"][0]["exactness"]) == ("single", "differs")
    (info,) = written["backends"].values()
    assert pytest_flags(info["flags"])[1:] == ["--harness-bit-exact", "--harness-rounding=single"]


def test_judge_holds_a_boards_outputs_to_the_bit(tmp_path, capsys):
    on_board(folder := exported(tmp_path / "cases", cases("FULLY_CONNECTED-qint8-per_tensor-ties")))
    assert run_main(capsys, "judge", folder)[0] == 0
    status, output, _ = run_main(capsys, "judge", "--bit-exact", folder, "--json", tmp_path / "out.json")
    assert (status, "not bit-exact: " in output) == (1, True)  # the optimized kernel is in fixed point
    (info,) = json.loads((tmp_path / "out.json").read_text())["backends"].values()
    assert info["flags"][-1] == ["bit-exact", ""]


def test_repro_reduces_a_difference_and_its_script_shows_it(tmp_path, capsys):
    flags = ["--backend", OFF, "--in-process", "--bit-exact", "--out", tmp_path / "bug"]
    status, output, _ = run_main(capsys, "repro", TIES, *flags)
    assert (status, "not bit-exact: 1 of 1 elements" in output) == (1, True), output
    got, expected = (np.load(tmp_path / "bug" / f"{kind}_0.npy") for kind in ("got", "expected"))
    assert abs(got.item() - expected.item()) == 1
    done = python("bug/repro.py", cwd=tmp_path)
    assert (done.returncode, f"got {got.item()}, expected {expected.item()}" in done.stdout) == (1, True)

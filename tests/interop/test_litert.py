"""LiteRT as a second opinion on the expectations and on our fixed-point arithmetic.

The run of every case is in heavy/test_every_model.py.
"""

import json
import re

import numpy as np
import pytest
from litert_runs import AS_DOCUMENTED, SHIPPED, check_cases
from models import f32, one_node, run_one
from running import cases_of, command, handle
from sampling import IS_FULL
from smallest_inputs import SmallestInput, smallest_inputs

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD
from harness.cases.suite import named_cases
from harness.model import write_model
from harness.ops import OPERATORS
from harness.runner.known.entry import names_a_cause
from harness.runner.known.findings import faults_of

as_documented = pytest.mark.skipif(
    not AS_DOCUMENTED, reason="the faults were recorded with ai-edge-litert 2.4.1 on x86-64"
)
FAULTS = {fault.title: fault for backend in SHIPPED for fault in faults_of(backend)}


def explained(name):
    return any(entry.lists(name) for entry in SHIPPED["LiteRtRef"])


def green_run(folder, backends, *options):
    """Each backend's results by case, with the shipped known failures."""
    chosen = [
        word for name in backends for word in ("--backend", name, "--known-failures", f"shipped:{name}")
    ]
    done = command("run", *chosen, *options, "--strict-known", "--json", "out.json", cwd=folder, timeout=1800)
    assert done.returncode == 0, done.stdout[-5000:]
    results = json.loads((folder / "out.json").read_text())["results"]
    return {name: {r["case"]: r for r in results if r["backend"] == name} for name in backends}


def test_a_quick_run_on_xnnpack_in_half_precision(tmp_path):
    quick = ["--depth=quick", *([] if IS_FULL else ["--shard=1/4"])]
    (found,) = green_run(tmp_path, ["Xnnpack"], "--backend-option", "fp16=true", *quick).values()
    assert {result["profile"] for result in found.values()} == {"fp16"}
    assert {"ADD", "CONV_2D", "SOFTMAX"} <= {r["op"] for r in found.values() if r["verdict"] == "pass"}
    layouts = ("ADD-float32-shape_scalar", "ADD-float32-resize")
    faults = [fault for fault in faults_of("Xnnpack") if "fp16=true" in fault.notes]
    chosen = [f"--case={case}" for case in (*layouts, *(fault.case for fault in faults))]
    (found,) = green_run(tmp_path, ["Xnnpack"], "--backend-option", "fp16=true", *chosen).values()
    assert [found[case]["verdict"] for case in layouts] == ["pass"] * 2
    if AS_DOCUMENTED:
        check_cases(faults, found)


# Wrong in LiteRT, though within the bound. harness/backends/quantized/__init__.py lists these.
DIFFERENT = r"(GELU|LOG)-qint16-.*finest_output"
FEW_RESULTS = ("FILL", "ONE_HOT", "RANK", "SHAPE", "WHILE")  # their quantized cases have under 250 in all


def comparable(op):
    quantized = (
        c for c in cases_of(op) if re.search("-q|to_q", c.name) and not re.fullmatch(DIFFERENT, c.name)
    )
    return [case for case in quantized if op == "DIV" or not explained(case.name)]


@as_documented
@pytest.mark.parametrize("op", list(filter(comparable, OPERATORS)))
def test_our_quantized_results_equal_its_own_wherever_those_are_right(litert, op):
    reference, compared, different = harness.get_backend("CpuRef"), 0, []
    for case in comparable(op):
        built = case.build(STANDARD)
        model, run = write_model(built.graph), built.runs[0]
        try:
            theirs = litert.load(model).run(list(run.inputs))
        except harness.Unsupported:
            continue
        ours = reference.load(model).run(list(run.inputs))
        for got, own, expected in zip(theirs, ours, run.expected, strict=True):
            # Its DIV makes 1 of 0, which is exactly at the bound.
            right = compare(got, expected).shares < 1 if op == "DIV" else np.ones(got.shape, bool)
            if got.dtype.kind != "f" and (count := np.count_nonzero((got != own) & right)):
                different.append(f"{case.name}: {count} of {got.size}")
            compared += right.sum()
    assert different == []
    assert compared > (0 if op in FEW_RESULTS else 250)


@pytest.mark.parametrize("name", FAULTS)
def test_the_right_value_is_ours(name):
    assert FAULTS[name].smallest
    for smallest in smallest_inputs(FAULTS[name]):
        got = smallest.run(harness.get_backend("CpuRef")).astype(float)
        np.testing.assert_allclose(got, smallest.expected, rtol=1e-7, atol=smallest.slack)


@as_documented
@pytest.mark.parametrize(
    ("backend", "name"),
    [(backend, f.title) for backend in SHIPPED for f in faults_of(backend) if names_a_cause(f.case)],
)
def test_a_fault_that_only_the_fuzzer_finds_shows_on_its_smallest_input(backend, name):
    (smallest,) = smallest_inputs(FAULTS[name])
    assert smallest.shows_on(harness.get_backend(backend))


@pytest.mark.parametrize(("how", "timeout"), [("abort", 60), ("hang", 0.5)])
def test_a_fault_that_may_hang_shows_in_a_death_or_a_silence_but_not_in_the_right_value(how, timeout):
    x = np.ones((1, 1, 1), np.float32)
    smallest = SmallestInput(one_node("NEG", x), [[x]], right=-1)
    assert smallest.shows_in(handle("misbehaving:DiesOnRank3", options={"how": how}, timeout=timeout))
    assert not smallest.shows_in(handle("LiteRtRef"))


@pytest.mark.parametrize("backend", SHIPPED)
def test_a_fault_with_nan_or_inf_is_listed_for_every_case_that_feeds_it_to_the_same_node(backend):
    """No run shows such a gap on a processor that lacks the fault."""
    siblings = [case.name for case in named_cases() if re.search("-(nan|inf)-resize_paths$", case.name)]
    assert len(siblings) > 20
    assert [
        name
        for name in siblings
        for entry in SHIPPED[backend]
        if entry.lists(name.removesuffix("-resize_paths")) and not entry.lists(name)
    ] == []


@as_documented
def test_an_abort_loses_the_sessions_but_not_the_backend(litert):
    model = one_node("NEG", f32(1))
    (abort,) = smallest_inputs(FAULTS["EQUAL on plain uint8 aborts"])
    earlier = litert.load(model)
    with pytest.raises(harness.BackendCrashed, match="SIGABRT"):
        abort.run(litert)
    assert litert.load(model).run([f32(1, 2)])[0].tolist() == [-1, -2]
    with pytest.raises(harness.BackendCrashed, match="load the model again"):
        earlier.run([f32(1)])


@pytest.mark.parametrize("backend", ["LiteRtRef", "CpuRef", "CpuAcc"])
def test_an_int8_logistic_just_below_a_tie_rounds_down(backend):
    """256 * logistic(1/128) is 128.4999975, which one rounding to float32 would make a tie."""
    parameters = [(1 / 128, 0), (1 / 256, -128)]
    got = run_one(harness.get_backend(backend), "LOGISTIC", np.int8([1]), quantization=parameters)
    assert got.tolist() == [0]

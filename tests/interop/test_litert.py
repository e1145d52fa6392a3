"""LiteRT as a second opinion on the expectations and on our fixed-point arithmetic.

The run of every case is in heavy/test_every_model.py.
"""

import json
import re

import numpy as np
import pytest
from findings import FINDINGS
from litert_faults import FAULTS
from litert_faults.fault import Fault
from litert_runs import AS_DOCUMENTED, SHIPPED, check_rows, title
from models import f32, one_node, run_one
from running import cases, cases_of, command, handle

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD
from harness.cases.suite import named_cases
from harness.model import write_model
from harness.ops import OPERATORS
from harness.runner.known.entry import names_a_cause

as_documented = pytest.mark.skipif(
    not AS_DOCUMENTED, reason="the faults were recorded with ai-edge-litert 2.4.1 on x86-64"
)
TITLES = {fault.title for fault in FAULTS}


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
    (found,) = green_run(tmp_path, ["Xnnpack"], "--backend-option", "fp16=true", "--depth", "quick").values()
    assert {result["profile"] for result in found.values()} == {"fp16"}
    assert {"ADD", "CONV_2D", "SOFTMAX"} <= {r["op"] for r in found.values() if r["verdict"] == "pass"}
    layouts = ("ADD-float32-shape_scalar", "ADD-float32-resize")
    rows = [row for row in FINDINGS["Xnnpack"] if "fp16=true" in row.notes]
    chosen = [f"--case={case}" for case in (*layouts, *(row.case for row in rows))]
    (found,) = green_run(tmp_path, ["Xnnpack"], "--backend-option", "fp16=true", *chosen).values()
    assert [found[case]["verdict"] for case in layouts] == ["pass"] * 2
    if AS_DOCUMENTED:
        check_rows(rows, found)


# Wrong in LiteRT, though within the bound. docs/backends.md lists these.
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


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.title)
def test_the_right_value_is_ours(fault):
    got = fault.run(harness.get_backend("CpuRef")).astype(float)
    np.testing.assert_allclose(got, fault.right, rtol=1e-7, atol=fault.slack)


@as_documented
@pytest.mark.parametrize(
    ("backend", "name"),
    [(backend, row.title) for backend in SHIPPED for row in FINDINGS[backend] if names_a_cause(row.case)],
)
def test_a_fault_that_only_the_fuzzer_finds_shows_on_its_smallest_input(backend, name):
    (fault,) = (fault for fault in FAULTS if fault.title == name)
    assert fault.shows_on(harness.get_backend(backend))


@pytest.mark.parametrize(("how", "timeout"), [("abort", 60), ("hang", 0.5)])
def test_a_fault_that_may_hang_shows_in_a_death_or_a_silence_but_not_in_the_right_value(how, timeout):
    fault = Fault("", "NEG", [np.ones((1, 1, 1), np.float32)], -1)
    assert fault.shows_in(handle("misbehaving:DiesOnRank3", options={"how": how}, timeout=timeout))
    assert not fault.shows_in(handle("LiteRtRef"))


def test_the_shipped_files_and_the_manual_name_the_same_faults():
    assert {title(entry.reason) for entries in SHIPPED.values() for entry in entries} == TITLES
    assert {row.title for backend in SHIPPED for row in FINDINGS[backend]} == TITLES


@pytest.mark.parametrize("backend", SHIPPED)
def test_each_rows_case_is_listed_under_its_fault(backend):
    """Also for faults of other processors, which no run here shows."""
    listed = {
        row.title
        for row in FINDINGS[backend]
        for entry in SHIPPED[backend]
        if title(entry.reason) == row.title
        and entry.lists(row.case if names_a_cause(row.case) else cases(row.case)[0].name)
    }
    assert listed == {title(entry.reason) for entry in SHIPPED[backend]}
    assert listed == {row.title for row in FINDINGS[backend]}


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
    model, abort = one_node("NEG", f32(1)), next(fault for fault in FAULTS if "aborts" in fault.title)
    earlier = litert.load(model)
    with pytest.raises(harness.BackendCrashed, match="SIGABRT"):
        run_one(litert, abort.op, *abort.inputs, **abort.keywords)
    assert litert.load(model).run([f32(1, 2)])[0].tolist() == [-1, -2]
    with pytest.raises(harness.BackendCrashed, match="load the model again"):
        earlier.run([f32(1)])

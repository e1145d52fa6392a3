"""The rules that cases keep."""

import re
from dataclasses import replace

import numpy as np
import pytest
from case_rules import unnoticed_misreadings, untagged_hazards, uses_in
from running import ROOT, cases, handle, python, results
from samples import built_from, given

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import FP16, STRICT
from harness.cases import Tag, case_of, seeded
from harness.cases.build import build
from harness.cases.drawn import drawn_cases
from harness.cases.graphs.cases import graph_cases
from harness.cases.hazards import KINDS, classify
from harness.cases.ops import subjects
from harness.cases.suite import named_cases
from harness.ops.record import FUSED
from harness.reference.shared.definition import DEFINITIONS

SUBJECTS = [subject for each in DEFINITIONS.values() for subject in subjects(each.op)]


def by_prefix(chosen):
    return pytest.mark.parametrize("subject", chosen, ids=lambda subject: subject.prefix)


def own_cases(subject):
    longer = tuple(s.prefix + "-" for s in SUBJECTS if s.prefix.startswith(subject.prefix + "-"))
    longer += tuple(case.name for case in graph_cases(subject.op.name))  # those are about several operators
    longer += tuple(case.name for case in drawn_cases(subject.op.name))
    longer += (f"{subject.prefix}-generated_",)
    return [case for case in cases(f"{subject.prefix}-*") if not case.name.startswith(longer)]


def test_names_are_unique_safe_in_a_shell_and_never_go_away():
    names = [case.name for case in named_cases()]
    assert len(set(names)) == len(names)
    assert [name for name in names if not re.fullmatch(r"[\w.-]+", name)] == []
    recorded = set((ROOT / "fixtures" / "case_names.txt").read_text().split())
    assert recorded - set(names) == set(), "users have these names in their files"
    assert set(names) - recorded == set(), "add the new names with: python fixtures/make_case_names.py"


def test_a_case_is_the_same_in_another_process_and_order(tmp_path):
    chosen = cases("DIV-float32-[vn]*") + cases("TANH-qint8-ties") + cases("EXP-float32-huge")
    ours = {result.case: result.hash for result in results(handle("CpuRef"), chosen)}
    script = (
        "from running import *\n"
        f"for name in reversed({list(ours)}): print(name, results(handle('CpuAcc'), cases(name))[0].hash)"
    )
    theirs = python("-c", script, cwd=tmp_path, PYTHONHASHSEED="7").stdout
    assert dict(line.split() for line in theirs.splitlines()) == ours
    assert len(set(ours.values())) == len(ours)


@by_prefix([s for s in SUBJECTS if s.op.arity == 1 and s.dtype.itemsize <= 2 and not s.lowered])
def test_unary_operators_get_every_value_of_a_small_type(subject):
    bits = np.dtype(f"u{subject.dtype.itemsize}")
    chosen = [case for case in own_cases(subject) if not re.search("shape|graph", case.name)]
    if subject.scheme:  # each scheme alone has them all
        chosen = cases(f"{subject.prefix}-calibrated")
    seen = np.unique(np.concatenate([c.build(STRICT).runs[0].operands[0].ravel().view(bits) for c in chosen]))
    # TFLite raises an error for a negative root. An int8 input avoids them with its zero point; int16 cannot.
    assert seen.size == (
        32768 if subject.definition.positive and subject.type == "qint16" else 256**bits.itemsize
    )


@by_prefix([s for s in SUBJECTS if s.dtype.kind == "f" and s.main])
def test_an_elementwise_case_has_the_hazards_of_its_tags_and_no_other(subject):
    """This covers the hazards of results too, such as overflow."""
    fmt = STRICT.precision(subject.dtype)
    for case in own_cases(subject):
        if "257" in case.name:
            continue
        operands = tuple(x.astype(float) for x in case.build(STRICT).runs[0].operands)
        with np.errstate(all="ignore"):
            found = {KINDS[i] for i in np.unique(classify(operands, subject.function(*operands), fmt))}
        # In half precision the tail of GELU and the zeros of SIN underflow at everyday inputs.
        allowed = {*case.sample.hazards, "values", *(["underflow"] if subject.type == "float16" else [])}
        assert found <= allowed | ({"zero"} if "same_tensor" in case.name else set()), case.name
        own_kind = any(kind in case.name for kind in subject.sampling.float_hazards)
        assert found & case.sample.hazards or own_kind or not case.sample.hazards, case.name


def test_a_hazard_stands_first_last_and_in_between():
    for run in cases("TANH-float32-nan")[0].build(STRICT).runs:
        is_nan = np.isnan(run.inputs[0])
        assert (is_nan[0], is_nan[-1], is_nan[16:-16].any(), is_nan[16:-16].all()) == (
            True,
            True,
            True,
            False,
        )


@pytest.mark.parametrize("op", ["EXP", "DIV"])
def test_fp16_keeps_names_and_dtypes_and_feeds_only_half_values(op):
    for case in cases(f"{op}-float32-*"):
        for x in case.build(FP16).runs[1].operands:
            assert x.dtype == np.float32
            np.testing.assert_array_equal(x.astype(np.float16), x)


@by_prefix([s for s in SUBJECTS if s.definition.parameters])
def test_any_two_values_of_a_functions_parameter_are_told_apart(subject):
    """This holds also for a lowered form, whose model has constants in place of options."""
    label = "zoomed" if subject.sampling.zoom else "calibrated"
    (case,) = cases(f"{subject.prefix}-{label if subject.scheme else 'values'}")
    run = case.build(STRICT).runs[0]
    graph = build(case.sample.change_node(lowered=False), seeded(case.name), STRICT).graph
    node = subject.op.read(graph, graph.nodes[0])
    backend = harness.get_backend("CpuRef")
    for options in (replace(subject, variant=variant).options for variant in subject.sampling.variants):
        with np.errstate(all="ignore"):
            got = backend._kernel_for(replace(node, options=options))(*run.inputs)
        assert compare(got, run.expected[0]).ok == (options == subject.options), options


@pytest.mark.parametrize(
    ("op", "tags", "x", "y", "untagged"),
    [
        ("CONCATENATION", [Tag.NAN], [np.nan, 1], [1, 1], set()),
        ("CONCATENATION", [], [np.nan, 1], [1, 1], {"nan"}),
        ("CONCATENATION", [Tag.NAN], [np.nan, 1], [np.inf, 1], {"inf"}),
        ("CONCATENATION", [Tag.INF], [np.inf, 1e-40], [1, 1], {"subnormal"}),
        ("ADD", [Tag.NAN], [np.nan, 1], [np.inf, 1], set()),
        ("ADD", [Tag.NAN], [np.nan, 1], [1, np.inf], {"inf"}),
    ],
)
def test_a_second_hazard_is_found(op, tags, x, y, untagged):
    """`test_every_case.py` applies this check and the next to every operator."""
    built = built_from(op, {"a": np.float32(x), "b": np.float32(y)}, STRICT, constant=["b"])
    assert untagged_hazards(set(tags), built) == untagged


@pytest.mark.parametrize(
    ("x", "unnoticed"),
    [([-1, 2, 7], set()), ([-1, 2, 5], {("RELU", "RELU6"), ("RELU6", "RELU")})],
)
def test_an_option_that_the_data_hides_is_found(x, unnoticed):
    def case(activation):
        return case_of(
            activation, given("ADD", {"a": np.float32(x), "b": np.float32([0.5] * 3)}, {FUSED: activation})
        )

    uses = [use for each in map(case, ("RELU", "RELU6")) for use in uses_in(each, each.build(STRICT))]
    assert unnoticed_misreadings("ADD", uses) == {("float32", FUSED, *pair) for pair in unnoticed}

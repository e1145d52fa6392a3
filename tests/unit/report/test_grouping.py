"""Failures read as few faults, and their labels are true."""

import random
import re
from functools import cache

import pytest
from running import ROOT, cases, handle, results
from stored import result

from harness.cases.drawn import DrawnCase
from harness.cases.suite import find_case
from harness.ops.record import FUSED
from harness.report.grouping.groups import group_failures, group_known
from harness.report.grouping.traits import traits_of, type_of
from harness.runner.result import WRONG, Result


@cache
def names(*ops):
    listed = (ROOT / "fixtures" / "case_names.txt").read_text().split()
    own = (name for name in listed if name.partition("-")[0] in ops)
    return [
        name for name in own if not isinstance(find_case(name), DrawnCase)
    ]  # their samples have no tensors


def sample_of(name):
    return find_case(name).sample


def is_dilated(name):
    options = sample_of(name).node.options
    return max(options.get("dilation_h_factor", 1), options.get("dilation_w_factor", 1)) > 1


def rank(name):
    return found[1].count("x") + 1 if (found := re.search(r"-shapes?_([\dx]+)", name)) else 1


def judged(ops, fails, **fields):
    return [
        Result(**result(name, "fail" if fails(name) else "pass", ranks=[rank(name)], **fields))
        for name in names(*ops)
    ]


def summary(found):
    return [(group.condition, sorted({r.op for r in group.members})) for group in group_failures(found)]


def test_planted_faults_in_real_cases():
    patterns = [
        "MINIMUM-float32-shape*x*x[3-7]*",
        "MINIMUM-int32-shape*",
        "TANH-float32-[nizet]*",
        "ELU-float16-[nizet]*",
    ]
    found = results(handle("planted:MyNpu"), [case for pattern in patterns for case in cases(pattern)])
    assert summary(found) == [("only rank 3", ["MINIMUM"]), ("only NaN", ["ELU", "TANH"])]


def test_hundreds_of_failures_read_as_three_faults():
    binary, unary = ("ADD", "DIV", "MAXIMUM", "MUL", "SUB"), ("ELU", "EXP", "TANH")

    def fails(name):
        op = name.partition("-")[0]
        return (
            (op in binary and rank(name) == 3)
            or (op != "RELU" and "-nan" in name)
            or "RELU-qint8" in name[:10]
        )

    found = judged((*binary, *unary, "RELU"), fails)
    assert sum(each.verdict == "fail" for each in found) > 400
    assert sorted(summary(found)) == [
        ("only NaN", sorted([*binary, *unary])),
        ("only qint8: every case", ["RELU"]),
        ("only rank 3", list(binary)),
    ]


@pytest.mark.parametrize(
    ("op", "fails", "label"),
    [
        ("RELU", lambda name: True, "every case"),
        ("RELU", lambda name: rank(name) >= 5, "only rank 5 or more"),
        ("ADD", lambda name: "-fused_RELU6" in name, "only fused_RELU6"),
        (
            "ADD",
            lambda name: sample_of(name).node.options.get(FUSED, "NONE") != "NONE",
            "only a fused activation",
        ),
        ("ADD", lambda name: "-fused_RELU6" in name and "-nan" in name, "only NaN, with fused_RELU6"),
        ("CONV_2D", is_dilated, "only a dilation above 1"),
    ],
)
def test_one_fault_is_one_group(op, fails, label):
    assert summary(judged([op], fails)) == [(label, [op])]


def test_a_pass_that_fits_the_label_is_owned_up_to():
    spared = "ADD-float32-shape_2x3x5"
    (group,) = group_failures(judged(["ADD"], lambda name: rank(name) == 3 and name != spared))
    assert (group.condition, [each.case for each in group.exceptions]) == (
        "only rank 3, but not always",
        [spared],
    )
    assert group.evidence.startswith("1 such case passes")


def test_what_the_passes_share_too_is_no_label():
    found = [
        Result(**result(f"RELU-float32-nan-case_{i}", "fail" if i % 3 else "pass", ranks=[3]))
        for i in range(30)
    ]
    assert summary(found) == [("most cases", ["RELU"])]


@pytest.mark.parametrize("share", [0.05, 0.3, 0.7])
def test_chance_makes_few_groups_and_no_false_label(share):
    rng = random.Random(1)
    found = judged(("ADD", "CONV_2D", "SOFTMAX", "TANH"), lambda name: rng.random() < share)
    groups, wrong = group_failures(found), [each.case for each in found if each.verdict in WRONG]
    assert sorted(each.case for group in groups for each in group.cases) == sorted(wrong)
    assert len(groups) <= 6
    assert sum(len(group.cases) for group in groups[:3]) > 0.75 * len(wrong)
    for group in groups:
        places = {(each.op, type_of(each)) for each in group.members}
        fitting = [r for r in found if (r.op, type_of(r)) in places and traits_of(r) >= set(group.rule)]
        assert {each.case for each in group.members} <= {each.case for each in fitting}
        passes = {each.case for each in fitting if each.verdict == "pass"}
        assert passes == {each.case for each in group.exceptions}
        assert (
            not passes
            or re.search("not always|most cases|some cases", group.condition)
            or "empty" in group.evidence
        )


def test_graphs_go_to_the_operator_in_them_that_fails_alone():
    graphs = [
        Result(**result(name, "fail" if name.endswith("RELU6") else "pass", ops=ops))
        for name in names("ABS", "TANH")
        for ops in [[name.partition("-")[0], *re.findall("graph_.*_(RELU6)$", name)]]
    ]
    (group,) = group_failures([*judged(["RELU6"], lambda name: True), *graphs])
    assert {each.op for each in group.followers} == {"ABS", "TANH"}
    assert group.scope() == f"RELU6 in every type run; {len(group.followers)} other graphs with it"
    assert summary(graphs) == [("only RELU6 in the graph", ["ABS", "TANH"])]


def test_errors_go_by_their_message_without_its_particulars():
    messages = ["no ADD for [1, 2] at 0x7f", "no MUL for [3] at 0xa0", "died of SIGSEGV", "died of SIGABRT"]
    found = [
        Result(**result(f"OP{i}-float32-values", "error", message=text)) for i, text in enumerate(messages)
    ]
    assert [len(group.cases) for group in group_failures(found)] == [2, 1, 1]


def test_released_files_get_their_ranks_from_the_cases():
    def fails(name):
        return len(next(iter(sample_of(name).inputs.values())).shape) == 3

    released = [name for name in names("RELU") if "-generated_" not in name]
    found = [Result(**result(name, "fail" if fails(name) else "pass")) for name in released]
    assert summary(found) == [("only rank 3", ["RELU"])]


def test_known_failures_go_by_reason_and_are_no_faults():
    found = [Result(**result(f"A-int8-{i}", "known", observed="fail", reason=f"r{i % 2}")) for i in range(5)]
    assert [(group.condition, len(group.cases)) for group in group_known(found)] == [("r0", 3), ("r1", 2)]
    assert group_failures(found) == []

"""Failures read as few faults, the gravest first, and what is said about them is true."""

import random
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from grouping_score import contradictions, score
from running import cases, handle, results
from stored import document, reported, result, shard

from harness.report.grouping.group import Severity
from harness.report.grouping.groups import group_failures, group_known
from harness.report.known_draft import draft
from harness.report.markdown import as_markdown
from harness.report.summary import summarize
from harness.runner.known.entry import Entry
from harness.runner.result import Result
from harness.runner.symptom import symptom_of

FUSED = "fused_activation_function"
NAN, INF = float("nan"), float("inf")


def case(op, label, verdict="pass", type="float32", tags=(), beside=(), symptom=None, message="", **features):
    node = " ".join([op, *(f"{key}={value}" for key, value in {"type": type, **features}.items())])
    nodes = [node, *(f"{other} type={type}" if " " not in other else other for other in beside)]
    name = f"{op}-{type}-{label}"
    return Result(**result(name, verdict, tags=list(tags), nodes=nodes, symptom=symptom, message=message))


def suite(ops, symptom):
    """Has every combination of a few features. `symptom` takes them, and says how a case fails."""
    axes = {
        "type": ("float32", "qint8"),
        "rank": (1, 2, 3, 4, 5, 6),
        "input1": ("fed", "constant"),
        FUSED: ("NONE", "RELU", "RELU6"),
        "dilation_h_factor": (1, 2),
        "dilation_w_factor": (1, 3),
        "tags": ((), ("nan",), ("huge",)),
    }
    found = []
    for op, (number, values) in product(ops, enumerate(product(*axes.values()))):
        features = dict(zip(axes, values, strict=True))
        if number % 5 < 2:
            how = symptom({"op": op, **features})
            how = "wrong_values" if how is True else how or None
            found.append(case(op, number, "fail" if how else "pass", symptom=how, **features))
    return found


def titles(found):
    groups = group_failures(found)
    assert contradictions(groups, found) == []
    return [group.title for group in groups]


def test_planted_faults_in_real_cases():
    patterns = ["MINIMUM-int32-shape*", "MINIMUM-float32-shape*x*x[3-7]*", "TANH-float32-[nizet]*"]
    found = results(handle("planted:MyNpu"), [case for pattern in patterns for case in cases(pattern)])
    assert titles(found) == ["MINIMUM returns wrong values with rank 3", "TANH loses NaN"]
    older = [replace(each, tags=None, nodes=None, symptom=None) for each in found]
    assert [group.title for group in group_failures(older)] == titles(found)


@pytest.mark.parametrize(
    ("fails", "words"),
    [
        (lambda x: True, "returns wrong values"),
        (lambda x: x["type"] == "qint8" and "all_zeros", "in qint8 returns all zeros"),
        (lambda x: x["rank"] >= 5, "returns wrong values with rank 5 or more"),
        (lambda x: x[FUSED] == "RELU6", "returns wrong values with a fused RELU6"),
        (lambda x: x[FUSED] != "NONE" and "one_step", "errs by one step with a fused activation"),
        (
            lambda x: x["tags"] == ("huge",) and "false_nan",
            "returns NaN in place of a number with huge values",
        ),
        (
            lambda x: x["rank"] == 3 and x["input1"] == "constant" and "unwritten",
            "leaves its output unwritten with rank 3 and a constant second input",
        ),
        (
            lambda x: x["dilation_h_factor"] + x["dilation_w_factor"] > 2,
            "returns wrong values with a dilation of 2 or more",
        ),
    ],
)
def test_one_fault_is_one_group(fails, words):
    assert titles(suite(["ADD"], fails)) == [f"ADD {words}"]


def test_two_faults_of_one_operator_are_two_groups():
    found = suite(["ADD"], lambda x: x["rank"] == 3 or (x["rank"] == 6 and x[FUSED] == "RELU"))
    assert [title.partition(" with ")[2] for title in titles(found)] == ["rank 3", "a fused RELU and rank 6"]


def test_kindred_operators_share_a_fault_and_others_do_not():
    found = suite(["CONV_2D", "FULLY_CONNECTED", "SOFTMAX"], lambda x: x["rank"] == 3)
    assert titles(found) == [
        "CONV_2D and FULLY_CONNECTED return wrong values with rank 3",
        "SOFTMAX returns wrong values with rank 3",
    ]


def test_harm_ranks_faults_and_not_their_number():
    faults = {
        "LOG": lambda x: "inaccurate",
        "EXP": lambda x: x["tags"] == ("nan",) and "nan_lost",
        "BATCH_MATMUL": lambda x: (x["rank"], x["type"]) == (2, "qint8") and "all_zeros",
    }
    found = [
        *suite(faults, lambda x: faults[x["op"]](x)),
        *(case("PAD", number, "error", message="RuntimeError: no") for number in range(50)),
        case("TILE", "deep", "crash", message="its process died of SIGSEGV", rank=7),
    ]
    assert [(group.severity, *group.places) for group in group_failures(found)] == [
        (Severity.SERIOUS, "BATCH_MATMUL"),
        (Severity.SERIOUS, "PAD"),
        (Severity.EDGE_CASE, "EXP"),
        (Severity.EDGE_CASE, "TILE"),
        (Severity.MINOR, "LOG"),
    ]
    report, counts = reported(document(*map(vars, found))), "2 serious, 2 edge-case and 1 minor fault"
    assert report.headline == f"{counts} on Npu"
    assert f"Npu has {counts}\n" in summarize(found)
    for text in (summarize(found), as_markdown(report), draft(found, [])):
        places = [
            text.index(words) for words in ("all zeros", "fails (no)", "loses NaN", "SIGSEGV", "a little")
        ]
        assert places == sorted(places)
    assert draft(found, []).count("[[known]]") == 5


def test_a_pass_that_meets_the_condition_is_owned_up_to_and_the_checker_sees_it():
    found = [*suite(["ADD"], lambda x: x["rank"] == 3), case("ADD", "spared", rank=3)]
    (group,) = group_failures(found)
    assert (group.condition, group.exceptions) == ("often with rank 3", found[-1:])
    assert contradictions([group], found) == []
    for lie in ({"condition": "always with rank 3"}, {"exceptions": []}, {"places": {"ADD": {"qint8"}}}):
        assert contradictions([replace(group, **lie)], found)


@pytest.mark.parametrize("share", [0.05, 0.3, 0.7])
def test_chance_makes_few_groups_and_no_condition(share):
    rng = random.Random(1)
    found = titles(suite(("ADD", "CONV_2D", "SOFTMAX", "TANH"), lambda x: rng.random() < share))
    assert len(found) <= 3
    assert found[0].endswith(" return wrong values")


def test_graphs_go_to_the_node_in_them_that_fails_alone():
    def graph(op, rank, verdict):
        return case(op, f"graph_{rank}", verdict, beside=[f"ADD type=float32 rank={rank}"])

    graphs = [graph("ABS", 3, "fail"), graph("TANH", 3, "fail"), graph("ABS", 2, "pass")]
    found = [*suite(["ADD"], lambda x: x["rank"] == 3), *graphs, graph("TANH", 2, "fail")]
    assert titles(found) == ["ADD returns wrong values with rank 3", "TANH returns wrong values"]
    assert [each.op for each in group_failures(found)[0].followers] == ["ABS", "TANH"]


def test_what_most_failures_share_is_named_where_one_hides_it():
    def graph(label, verdict, repeated):
        return case("MUL", label, verdict, beside=["PAD"], repeated_input=repeated)

    found = [graph(number, "fail" if number < 5 else "pass", 0 < number < 7) for number in range(200)]
    assert titles(found) == ["MUL sometimes returns wrong values, mostly with one tensor as two inputs"]


def test_one_large_graph_blames_no_operator():
    found = [case("ADD", "large", "fail", beside=["MUL", "PAD", "TANH"]), case("ADD", "alone")]
    assert titles(found)[0].startswith("Graphs of many operators ")


def test_errors_go_by_their_message_without_its_particulars():
    messages = ["no ADD for [1, 2] at 0x7f", "no MUL for [3] at 0xa0", "died of SIGSEGV", "died of SIGABRT"]
    found = [case("ADD", number, "error", message=text) for number, text in enumerate(messages)]
    assert [len(group.cases) for group in group_failures(found)] == [2, 1, 1]


def test_the_score_tells_splits_from_merges():
    found = [case("ADD", "a", "fail"), case("ADD", "b", "fail"), case("PAD", "c", "fail")]
    found += [case("TILE", "d", "crash"), case("EXP", "e", "timeout")]
    patterns = {"A": ("ADD-*-a",), "B": ("ADD-*-b",), "C": ("PAD-*", "TILE-*"), "D": ("EXP-*",)}
    measured = score(found, [Entry("f", 1, own, f"{title}: why") for title, own in patterns.items()])
    assert (measured.split, measured.merged, measured.share) == (["C"], ["A", "B"], 0.25)


def test_known_failures_go_by_reason_and_are_no_faults():
    found = [Result(**result(f"A-int8-{i}", "known", observed="fail", reason=f"r{i % 2}")) for i in range(5)]
    assert [(group.title, len(group.cases)) for group in group_known(found)] == [("r0", 3), ("r1", 2)]
    assert group_failures(found) == []


@pytest.mark.parametrize(
    ("got", "expected", "dtype", "symptom"),
    [
        ([0x5A5A5A5A], [1], "int32", "unwritten"),
        ([0, 0, 0, 0], [1, 2, 3, 4], "float32", "all_zeros"),
        ([0, 0, 0, 0, 5], [1, 2, 3, 4, 5], "float32", "wrong_values"),
        ([7, 7, 7, 7], [10, 20, 30, 40], "int8", "one_value"),
        ([1, 0], [1, NAN], "float32", "nan_lost"),
        ([1, NAN], [1, 2], "float32", "false_nan"),
        ([65504], [1e5], "float16", "infinity_lost"),
        ([INF], [6e4], "float16", "false_infinity"),
        ([1.0001, 2], [1, 2], "float32", "inaccurate"),
        ([1.0001, 2.0001, 9], [1, 2, 3], "float32", "wrong_values"),
        ([11, 126], [10, 300], "int8", "one_step"),
        ([100_001], [100_000], "int32", "wrong_values"),
        ([10], [10], "int8", "biased"),
    ],
)
def test_symptoms(got, expected, dtype, symptom):
    got, expected = np.array(got, dtype), np.array(expected, np.float64)
    assert symptom_of(got, expected, np.where(got == expected, 0, 100), dtype == "int8") == symptom


def test_declined_cases_go_by_what_they_share():
    def verdict(type, stride):
        return "pass" if type == "float32" and stride < 3 else "unsupported"

    found = [
        case("CONV_2D", stride, verdict(type, stride), type, stride_w=stride)
        for type, stride in product(("float32", "int64"), range(1, 8))
    ]
    found.append(case("CONV_2D", "graph", "unsupported", beside=["ERF"], stride_w=1))
    (section,) = reported(document(*map(vars, found))).sections
    assert [(group.title, group.op, len(group.members)) for group in section.declined] == [
        ("CONV_2D in int64", "CONV_2D", 7),
        ("CONV_2D with stride_w 3 to 7", "CONV_2D", 5),
        ("ERF, in every case", "ERF", 1),
    ]


@pytest.mark.parametrize(
    ("fields", "gist", "words"),
    [
        ({"depth": "quick"}, "a quick run", "a tenth of the cases"),
        ({"selection": ["--op ADD", "-k nan"]}, "a filtered run", "only the cases of --op ADD -k nan"),
        ({"shard": shard(1, 2), "depth": "quick"}, "a quick, partial run", "1 of 2 shards"),
        ({"complete": False}, "a partial run", "stopped early"),
        ({"results": [result(), result("A-b", "out_of_scope")]}, "a filtered run", "left out 1 case"),
    ],
)
def test_a_run_of_less_than_the_suite_says_so(fields, gist, words):
    report = reported(document(result(), **fields))
    assert report.headline.endswith(f" ({gist})")
    assert words in as_markdown(report).split("\n\n")[1]


def test_all_shards_make_a_whole_run_and_a_rerun_takes_nothing_from_it():
    shards = [document(result(f"A-b-{index}"), shard=shard(index, 2)) for index in (1, 2)]
    report = reported(*shards, document(result("A-b-1"), selection=["--case A-b-1"]))
    assert (report.headline, report.coverage) == ("Nothing is wrong", "")


def test_the_causes_that_fuzz_found_stay_apart():
    causes = ["MUL-qint8-fuzz_alone"] * 2 + ["MUL-qint8-fuzz_with_ADD_and_MAX_POOL_2D-two_readers"]
    graphs = [
        case("ABS", f"generated_{number}", "fail", symptom="wrong_values", message=f"off\nthe cause: {cause}")
        for number, cause in enumerate(causes)
    ]
    assert [(group.title, len(group.cases)) for group in group_failures(graphs)] == [
        ("MUL in qint8 returns wrong values as a single node", 2),
        ("MUL in qint8 returns wrong values in a graph with ADD and MAX_POOL_2D (two readers)", 1),
    ]

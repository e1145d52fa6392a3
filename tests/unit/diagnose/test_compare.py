"""`compare` blames the nodes that are wrong, and no others."""

from dataclasses import replace

import numpy as np
import pytest
from diagnosing import blamed, compared, network
from models import tensor
from running import cases
from samples import graph_of

from harness.accuracy.profiles import STANDARD
from harness.cases import seeded
from harness.cases.graphs.net import Net
from harness.model import Graph, Node, read_model, write_model

both_types = pytest.mark.parametrize("quantized", [False, True], ids=["float32", "int8"])


def outputs_of(model, *nodes):
    graph = read_model(model)
    return "|".join(graph.tensors[graph.nodes[node].outputs[0]].name for node in nodes)


def verdicts(findings):
    return [row.verdict for row in findings.rows]


@both_types
@pytest.mark.parametrize("backend", ["CpuRef", "LiteRtRef", "LiteRtCpu"])
def test_a_right_backend_passes_every_node(backend, quantized):
    findings = compared(network(quantized), backend)
    assert (set(verdicts(findings)), findings.faults, findings.whole.verdict) == ({"pass"}, [], "pass")


@both_types
@pytest.mark.parametrize("nodes", [(0,), (4, 8), (2, 9, 12)])
def test_an_early_fault_does_not_smear_over_later_nodes(nodes, quantized):
    model = network(quantized)
    findings = compared(model, "diagnosing:OffAt", tensors=outputs_of(model, *nodes))
    assert blamed(findings) == [(node,) for node in nodes]
    assert [row.node for row in findings.rows if row.bound_used > 1] == list(nodes)


def test_the_error_of_a_node_accumulates_behind_it_and_not_before():
    rows = compared(network(), "diagnosing:OffAt", tensors=outputs_of(network(), 4), share=0.5).rows
    assert [row.accumulated > 1e-5 for row in rows[:9]] == [False] * 4 + [True] * 5
    assert rows[4].error == pytest.approx(0.5, rel=1e-3)
    assert rows[7].error < 1e-6


def test_wrong_weights_are_blamed_on_the_node_that_expands_them():
    model = network(stored="half")
    assert read_model(model).nodes[0].op == "DEQUANTIZE"
    assert blamed(compared(model, "diagnosing:OffAt", tensors=outputs_of(model, 0))) == [(0,)]


@both_types
@pytest.mark.parametrize(
    ("backend", "nodes"),
    [("FoldsPadAtTheEnd", (2, 3)), ("TakesSwishForItsGate", (5, 6)), ("ReusesTheSkipBuffer", (1, 7, 8))],
)
def test_nodes_that_are_wrong_only_together_are_narrowed_down(backend, nodes, quantized):
    findings = compared(network(quantized), f"diagnosing:{backend}")
    assert blamed(findings) == [nodes]
    assert all(row.bound_used <= 1 for row in findings.rows)
    assert findings.whole.verdict == "fail"


def test_a_crash_is_narrowed_down_too():
    (fault,) = compared(network(), "diagnosing:DiesOnAPair", in_process=False).faults
    assert (fault.nodes, fault.evidence.result.verdict) == ((9, 10), "crash")


def test_a_node_that_raises_is_blamed_and_the_rest_is_judged():
    findings = compared(network(), "diagnosing:RaisesOnMul")
    assert verdicts(findings) == ["pass"] * 6 + ["error"] + ["pass"] * 6
    assert "out of registers" in findings.faults[0].evidence.result.message


def test_honest_fusion_is_not_blamed_though_it_changes_the_bits():
    findings = compared(network(True), "diagnosing:SkipsRoundings")
    assert (findings.faults, findings.whole.verdict) == ([], "pass")


def test_a_fallback_is_not_a_pass():
    net = Net("float32", seeded("fallback"))
    model = write_model(graph_of(net, net.op("RELU", net.rare(net.conv(net.input(1, 4, 5, 3), 4)))))
    findings = compared(model, "Xnnpack")
    assert [(row.ran_by, row.verdict) for row in findings.rows] == [
        ("backend", "pass"),
        ("runtime", "unsupported"),
        ("backend", "pass"),
    ]


def test_weights_that_xnnpack_cannot_give_as_an_output_are_judged_by_their_readers():
    findings = compared(network(stored="half"), "Xnnpack")
    assert (set(verdicts(findings)), findings.faults) == ({"pass"}, [])


def around(middle, *more_tensors, shape=(4, 3)):
    """TANH, then the middle nodes from tensor 1 to tensor 2, then EXP."""
    tensors = (
        tensor("x", (4, 3)),
        tensor("a", (4, 3)),
        tensor("b", shape),
        tensor("y", shape),
        *more_tensors,
    )
    nodes = (Node("TANH", (0,), (1,)), *middle, Node("EXP", (2,), (3,)))
    return write_model(Graph(tensors, nodes, (0,), (3,)))


LOOKUP = around(
    [Node("HASHTABLE_LOOKUP", (4, 5, 1), (2, 6))],
    tensor("wanted", (2,), "int32", data=np.int32([7, 2])),
    tensor("keys", (4,), "int32", data=np.int32([1, 2, 5, 7])),
    tensor("hits", (2,), "uint8"),
    shape=(2, 3),
)


def test_a_node_without_a_record_is_compared_with_literts_reference():
    rows = compared(LOOKUP, "LiteRtCpu").rows
    assert [row.judged_by for row in rows] == ["bound", "litert_reference", "bound"]
    findings = compared(LOOKUP, "diagnosing:DoublesLookups")
    assert (blamed(findings), findings.faults[0].judged_by) == ([(1,)], "litert_reference")


def test_literts_reference_does_not_judge_itself():
    assert verdicts(compared(LOOKUP, "LiteRtRef")) == ["pass", "not_judged", "pass"]


def test_options_of_the_second_table_reach_the_backend():
    start = tensor("start", (), data=np.array(-9, np.float32))
    sizes = (tensor(name, (2,), "int64", data=np.array([n, 1])) for name, n in (("w", 2), ("s", 2), ("d", 1)))
    node = Node("REDUCE_WINDOW", (1, 4, 5, 6, 7), (2,), {"reduce_function": "MAXIMUM"})
    assert verdicts(compared(around([node], start, *sizes, shape=(2, 3)), "LiteRtCpu")) == ["pass"] * 3


def test_what_nothing_can_run_is_not_judged_and_the_rest_is():
    model = around([Node("CUSTOM:Nobody", (1,), (2,))])
    findings = compared(model, "diagnosing:OffAt", tensors="y")
    assert verdicts(findings) == ["pass", "not_judged", "fail"]


def test_an_input_that_has_no_result_blames_nobody():
    indices = tensor("indices", (4,), "int32", data=np.array([0, 1, 2, 7], np.int32))
    findings = compared(around([Node("GATHER", (1, 4), (2,))], indices), "LiteRtCpu")
    assert (verdicts(findings), findings.faults) == (["pass", "not_judged", "pass"], [])


def test_a_tie_in_an_arg_max_is_no_fault_of_the_nodes_before_it():
    net = Net("qint8", seeded("arg max"))
    x = net.conv(net.conv(net.input(1, 16, 16, 3), 8), 24)
    model = write_model(graph_of(net, net.op("ARG_MAX", x, net.integers(3), output_type="INT32")))
    findings = compared(model, "diagnosing:SkipsRoundings")
    assert findings.whole.differences[0] > 0
    assert (findings.faults, findings.whole.verdict) == ([], "not_judged")


def test_a_node_that_is_declined_alone_is_still_judged_among_others():
    findings = compared(network(), "diagnosing:TakesMulOnlyInCompany")
    assert blamed(findings) == [(5, 6)]


def test_a_state_carries_over_into_the_second_run():
    built = cases("SVDF-float32-*")[0].build(STANDARD)
    model = write_model(built.graph)
    assert blamed(compared(model, "LiteRtCpu")) == []
    assert blamed(compared(model, "diagnosing:ForgetsItsState")) != []


@pytest.mark.parametrize(("profile", "right"), [("fp16", True), ("standard", False)])
def test_half_precision_passes_only_its_own_profile(profile, right):
    findings = compared(network(), "diagnosing:StoresHalves", profile=profile)
    assert (not findings.faults) == right


def test_free_dimensions_get_a_length_that_the_model_can_use():
    net = Net("float32", seeded("free"))
    graph = graph_of(net, net.conv(net.input(1, 5, 5, 3), 4, padding="VALID"))
    free = (
        replace(t, shape=(1, 1, 1, t.shape[3]), signature=(-1, -1, -1, t.shape[3])) if t.data is None else t
        for t in graph.tensors
    )
    (row,) = compared(
        write_model(replace(graph, tensors=tuple(free))),
        "diagnosing:OffAt",
        tensors=outputs_of(write_model(graph), 0),
    ).rows
    assert row.verdict == "fail"


def test_an_output_that_nothing_reads_stays_inside_as_in_the_file():
    net = Net("float32", seeded("unread"))
    half, _ = net.outputs("SPLIT", net.constant(1, "int32"), net.input(3, 4), count=2, num_splits=2)
    model = write_model(graph_of(net, net.op("TANH", net.op("NEG", half))))
    assert blamed(compared(model, "diagnosing:TripsOnUnreadOutputs")) == [(0, 1)]


def test_an_output_that_is_listed_twice_is_checked_twice():
    graph = read_model(around([Node("NEG", (1,), (2,))]))
    findings = compared(write_model(replace(graph, outputs=(3, 3))), "diagnosing:TripsOnRepeatedOutputs")
    assert findings.whole.verdict == "fail"


@both_types
def test_a_fault_that_no_part_shows_is_wrong_and_blames_no_node(quantized):
    findings = compared(network(quantized), "diagnosing:TripsOnLargeModels")
    assert (blamed(findings), findings.whole.verdict, set(verdicts(findings))) == ([()], "fail", {"pass"})


def test_a_fault_that_does_not_come_again_still_counts():
    findings = compared(network(), "diagnosing:RaisesOnce")
    assert (blamed(findings), findings.whole.verdict) == ([()], "error")


def test_a_fault_behind_a_resize_is_located():
    graph = read_model(around([Node("NEG", (1,), (2,))]))
    model = write_model(replace(graph, tensors=tuple(replace(t, signature=(-1, 3)) for t in graph.tensors)))
    given = {0: np.ones((2, 3), np.float32)}
    assert blamed(compared(model, "diagnosing:TripsOnAResizedTanh", given)) == [(0,)]


def test_a_stale_result_shows_on_the_users_input_too():
    given = {0: np.arange(12, dtype=np.float32).reshape(4, 3) / 9}
    findings = compared(around([Node("NEG", (1,), (2,))]), "diagnosing:RemembersItsFirstResult", given)
    assert blamed(findings) == [(0,), (1,), (2,)]


def test_a_constant_beyond_half_precision_is_named_and_not_passed():
    model = around([Node("MINIMUM", (1, 4), (2,))], tensor("top", (), data=np.array(1e9, np.float32)))
    findings = compared(model, "diagnosing:StoresHalves")
    assert (verdicts(findings), findings.whole.verdict) == (["pass", "not_judged", "pass"], "not_judged")
    assert "node 1" in findings.whole.note

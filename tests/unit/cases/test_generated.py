"""Generated graphs are valid, tightly bounded, varied, and rebuilt from their names."""

from collections import Counter
from functools import cache
from itertools import product

import numpy as np
import pytest
from running import handle, not_passed, results
from specification import breaches

from harness.accuracy.compare import compare
from harness.accuracy.profiles import PROFILES, STANDARD
from harness.cases import Case, seeded
from harness.cases.generated import fixed_sample, operators, ranges
from harness.cases.generated.names import case_named, numbered_case
from harness.cases.graphs.net import Net
from harness.diagnose.fuzz.causes import wiring_of
from harness.diagnose.model_with_inputs import from_constants
from harness.errors import UsageError
from harness.model import Tensor
from harness.ops.builder import operation, outputs_for
from harness.reference.propagation import expect_graph
from harness.runner.judge import prepare_built
from harness.runner.selection import Selection
from mutation import fuzzing


@cache
def graphs(profile="standard", count=150):
    return [numbered_case(PROFILES[profile], 0, number) for number in range(count)]


class NoRank4:
    def operator(self, op, type_name):
        return op == "MUL"

    def nodes(self, nodes):
        return nodes[-1].op == "MUL" or len(nodes[-1].outputs[0].shape) == 4


def digest(case):
    return prepare_built(case.build(STANDARD)).digest


def test_a_name_rebuilds_its_graph_with_what_was_vetoed():
    for number in range(20):
        case = numbered_case(STANDARD, 5, number, vetoes=NoRank4())
        (again,) = Selection({"case": [case.name]}).cases
        assert (again.name, digest(again)) == (case.name, digest(case))
        graph = again.build(STANDARD).graph
        assert not any(n.op == "MUL" or len(graph.tensors[n.outputs[0]].shape) == 4 for n in graph.nodes)


@pytest.mark.parametrize("label", ["fuzz_loose_0_0", "fuzz_standard_0", "fuzz_standard_0_0_" + "z" * 900])
def test_a_name_that_no_run_gives_is_refused(label):
    assert case_named(f"ADD-float32-{label}") is None
    with pytest.raises(UsageError, match="case"):
        Selection({"case": [f"ADD-float32-{label}"]})


def test_the_one_builder_makes_the_same_case_of_a_graphs_sample():
    for case in graphs()[:30]:
        kept, anew = case.build(STANDARD), Case(case.name, case.sample).build(STANDARD)
        assert prepare_built(kept).digest == prepare_built(anew).digest
        for ours, theirs in zip(kept.runs[0].expected, anew.runs[0].expected, strict=True):
            assert np.array_equal(ours.interval.high, theirs.interval.high), case.name


@pytest.mark.parametrize("op", operators.weights())
def test_every_operator_starts_graphs_that_keep_the_specification(op):
    case = numbered_case(STANDARD, 0, 0, [op])
    assert op in {node.op for node in case.build(STANDARD).graph.nodes}
    assert breaches(case.build(STANDARD)) == []
    assert not_passed(results(handle("CpuRef"), [case])) == []


def test_graphs_have_every_size_format_and_wiring():
    built = [case.build(STANDARD).graph for case in graphs()]
    sizes = [len(graph.nodes) for graph in built]
    assert min(sizes) <= 4
    assert max(sizes) >= 35
    assert {case.type for case in graphs()} >= set(operators.GRAPH_TYPES)
    nodes = [(n.op, [g.tensors[i].type for i in n.inputs if i >= 0][:2]) for g in built for n in g.nodes]
    for wanted in (
        ("FULLY_CONNECTED", ["float32", "qint8"]),
        ("DEQUANTIZE", ["qint8"]),
        ("DEQUANTIZE", ["float16"]),
    ):
        assert wanted in nodes
    wirings = Counter(kind for graph in built for kind in set(wiring_of(graph)))
    assert min(wirings[kind] for kind in ("two_readers", "same_tensor_twice", "tapped", "constant")) >= 10


def test_no_weights_or_bias_of_a_dynamic_range_layer_are_computed_from_constants():
    layers = 0
    for op, number in product(("FULLY_CONNECTED", "BATCH_MATMUL"), range(40)):
        graph = numbered_case(STANDARD, 0, number, [op]).build(STANDARD).graph
        for node in graph.nodes:
            if [graph.tensors[i].type for i in node.inputs[:2] if i >= 0] == ["float32", "qint8"]:
                layers += 1
                assert from_constants(graph).isdisjoint(node.inputs[1:]), (op, number)
    assert layers >= 20


def test_deep_float_graphs_reject_an_error_of_a_thousandth_in_most_outputs():
    rejected = []
    for case in graphs():
        built = case.build(STANDARD)
        if len(built.graph.nodes) >= 15 and {t.type for t in built.graph.tensors} <= {"float32", "int32"}:
            floats = [e for e in built.runs[0].expected if e.dtype.kind == "f" and e.interval.value.any()]
            rejected += [not compare(np.asarray(e.interval.value * 1.001, e.dtype), e).ok for e in floats]
    assert len(rejected) > 50
    assert np.mean(rejected) > 0.9


@pytest.mark.parametrize("profile", PROFILES)
def test_no_graph_accepts_a_gross_error(profile):
    spots = [spot for case in graphs(profile, 40) for spot in case.build(PROFILES[profile]).blind_spots]
    assert [spot for spot in spots if not spot.within_precision] == []


def test_right_backends_pass():
    found = [result for result in fuzzing.results(1, range(150)) if result.verdict != "unsupported"]
    assert not_passed(found) == []
    assert len({result.backend for result in found}) > 10


def test_the_fixed_samples_file_lists_the_graphs_that_are_generated():
    """A change to the generator or to a sampler gives these cases other graphs."""
    listed = fixed_sample.LISTING.read_text().splitlines()
    assert listed == list(fixed_sample.listing()), "run scripts/list_drawn_cases.py"


def test_op_selects_every_case_that_holds_the_operator():
    selected = {case.name for case in Selection({"op": ["SIN"]}).cases}
    assert {"SIN-float32-values", "TAN-float32-lowered-values"} <= selected
    assert not {"TAN-float32-custom-values", "ABS-float32-values"} & selected
    holding = Selection({"op": ["SPLIT"]}).cases
    assert {case.op for case in holding} > {"SPLIT", "CONCATENATION"}
    for case in (case for case in holding if case.op != "SPLIT"):
        graph = case.build(STANDARD).graph
        assert any(node.op == "SPLIT" for each in (graph, *graph.called.values()) for node in each.nodes)


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_a_zero_whose_sign_was_open_stays_open(zero):
    net = Net("float32", seeded("zeros"))
    sample = net.sample(net.op("NEG", net.op("RELU6", net.input(8))))
    built = Case("zeros", sample).build(PROFILES["strict"])
    for (expected,) in (
        built.runs[0].expected,
        expect_graph(built.graph, built.runs[0].inputs, PROFILES["strict"]),
    ):
        value = expected.interval.value
        assert not value.all()
        assert compare(np.where(value == 0, zero, value).astype(np.float32), expected).ok


def test_an_earlier_nodes_rounding_is_no_bias_of_a_later_one():
    net = Net("qint8", seeded("bias"))
    sample = net.sample(net.pool("MAX_POOL_2D", net.op("LOGISTIC", net.input(2, 9, 9, 8))))
    (expected,) = Case("bias", sample).build(STANDARD).runs[0].expected
    highest = np.floor(expected.interval.high).astype(np.int8)
    assert np.mean(highest - expected.interval.value) > 0.35
    assert compare(highest, expected).ok


@pytest.mark.parametrize(
    ("op", "dtype", "options", "first", "second", "kept"),
    [
        ("REDUCE_PROD", "float32", {}, [100, 100, 0.01, 0.01], [0], True),
        ("REDUCE_PROD", "float32", {}, [100, 100, 100, 0.01, 0.01, 0.01], [0], False),
        ("MUL", "int32", {"fused_activation_function": "RELU6"}, [-30000], [-6], True),
        ("MUL", "int32", {"fused_activation_function": "RELU6"}, [-806211811], [-6], False),
    ],
)
def test_a_node_that_may_overflow_on_the_way_is_left_out(op, dtype, options, first, second, kept):
    values = [np.array(first, dtype), np.array(second, np.int32)]
    inputs = [Tensor(name, x.dtype, x.shape, None, x) for name, x in zip("ab", values, strict=True)]
    node = operation(op, inputs, outputs_for(op, inputs, options, ["y"]), options)
    assert ranges.nothing_overflows(node, values) == kept

"""Blockwise and int2 weights in `compare`, `repro`, `bench` and the fuzzer, and their bounds."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from diagnosing import blamed, compared
from models import blockwise_weights, dense_layer, tensor
from running import cases

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD, STRICT
from harness.backends.cpu_ref import CpuRef
from harness.cases import seeded
from harness.cases.generated.names import numbered_case
from harness.cases.pinned import apart
from harness.cli import main
from harness.model import BlockQuantization, Graph, Node, Quantization, read_model, write_model
from harness.ops.builder import GraphBuilder
from harness.reference.propagation import expect_graph
from harness.reference.shared import channel_parts

MUTANTS = "mutation.mutants.weight_formats"


def blockwise(rng, rows, length, name="secret"):
    scales = rng.uniform(0.01, 0.05, (rows, length // 32)).astype(np.float16)
    weights = blockwise_weights(rng.randint(-8, 8, (rows, length)).astype(np.int8), scales)
    blocks = replace(weights.blocks, scales=replace(weights.blocks.scales, name=f"{name}_scales"))
    return replace(weights, name=name, blocks=blocks)


def language_model():
    """0 EMBEDDING_LOOKUP and the layers 1 and 4 have blockwise weights, and the layer 3 has int2 ones."""
    rng, builder = seeded("language model"), GraphBuilder()
    int2 = tensor("int2", (96, 128), "int8", data=rng.randint(-2, 2, (96, 128)).astype(np.int8), bits=2)
    int2 = replace(int2, quantization=Quantization((0.0625,) * 96, (0,) * 96))
    x = tensor("embedded", (5, 64))
    builder.add("EMBEDDING_LOOKUP", [tensor("ids", (5,), "int32"), blockwise(rng, 40, 64, "table")], x)
    x = builder.call("TANH", builder.call("FULLY_CONNECTED", x, blockwise(rng, 128, 64), None))
    x = builder.call("FULLY_CONNECTED", x, int2, None)
    return write_model(
        builder.graph(builder.call("FULLY_CONNECTED", x, blockwise(rng, 24, 96, "last"), None))
    )


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc", "LiteRtCpu", "Xnnpack"])
def test_every_node_is_judged_by_its_own_bound(backend):
    findings = compared(language_model(), backend)
    assert (blamed(findings), findings.whole.verdict) == ([], "pass")
    assert {(row.judged_by, row.verdict) for row in findings.rows[1:]} == {("bound", "pass")}


@pytest.mark.parametrize(
    ("mutant", "nodes"),
    [
        ("blockwise_nibbles_are_swapped_in_fully_connected", [1, 4]),
        ("the_last_block_has_the_scale_of_the_one_before_in_fully_connected", [1, 4]),
        ("blockwise_minus_8_is_positive_in_embedding_lookup", [0]),
        ("int2_is_unsigned_in_fully_connected", [3]),
    ],
)
def test_a_fault_in_the_weights_is_blamed_on_exactly_its_nodes(mutant, nodes):
    findings = compared(language_model(), f"{MUTANTS}:{mutant}", profile="standard")
    assert blamed(findings) == [(node,) for node in nodes]


@pytest.mark.parametrize("flags", [[], ["--random-weights"]])
def test_a_reproducer_is_smaller_and_keeps_the_format(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    Path("m.tflite").write_bytes(language_model())
    backend = f"--backend={MUTANTS}:the_last_block_has_the_scale_of_the_one_before_in_fully_connected"
    assert main(["compare", "m.tflite", backend, "--in-process", "--repro=bug", "--node=4", *flags]) == 1
    content = Path("bug/model.tflite").read_bytes()
    (weights,) = (each for each in read_model(content).tensors if each.blocks)
    assert (weights.type, weights.shape, weights.blocks.scales.shape) == ("qint4", (1, 64), (1, 2))
    assert (b"last_scales" in content) != bool(flags)
    assert json.loads(Path("bug/report.json").read_text())["caveat"] is None


def test_bench_checks_what_it_times(tmp_path):
    (path := tmp_path / "m.tflite").write_bytes(language_model())
    wrong = f"{MUTANTS}:blockwise_nibbles_are_swapped_in_fully_connected"
    found = [main(["bench", str(path), "--backend", name, "--rounds=1"]) for name in ("CpuRef", wrong)]
    assert found == [0, 1]


@pytest.mark.parametrize("block", [(1, 32), (2, 16), (4, 1), (3, 24)])
def test_the_reference_and_the_kernel_follow_the_definition(block):
    """Each weight is worked out alone. A last block may be short, and one entry may serve a whole axis."""
    rng = seeded(str(block))
    codes, grid = rng.randint(-8, 8, (8, 64)).astype(np.int8), (-(-8 // block[0]), -(-64 // block[1]))
    scales, zeros = (
        rng.randint(1, 9, grid).astype(np.float16),
        rng.randint(-3, 4, (grid[0], 1)).astype(np.int8),
    )
    parameters = (tensor(name, x.shape, x.dtype, data=x) for name, x in (("s", scales), ("z", zeros)))
    w = tensor("w", codes.shape, "int8", data=codes, bits=4, blocks=BlockQuantization(*parameters, 0, block))
    real = np.zeros(codes.shape)
    for i, j in np.ndindex(*codes.shape):
        real[i, j] = int(codes[i, j] - zeros[i // block[0], 0]) * scales[i // block[0], j // block[1]]
    x, ids = rng.randint(-3, 4, (1, 64)).astype(np.float32), np.int32([7, 0, 2])
    tensors = tensor("ids", (3,), "int32"), w, tensor("y", (3, 64))
    for graph, inputs, wanted in (
        (dense_layer(w), [x], x @ real.T),
        (Graph(tensors, (Node("EMBEDDING_LOOKUP", (0, 1), (2,)),), (0,), (2,)), [ids], real[ids]),
        (Graph((w, tensor("y", w.shape)), (Node("DEQUANTIZE", (0,), (1,)),), (), (1,)), [], real),
    ):
        np.testing.assert_array_equal(expect_graph(graph, inputs, STRICT)[0].interval.value, wanted)
        np.testing.assert_array_equal(CpuRef().load(write_model(graph)).run(inputs)[0], wanted)


@pytest.mark.parametrize(
    ("scale", "profile", "accepted"),
    [(1 + 7 / 1024, STANDARD, True), (1 + 7 / 1024, STRICT, False), (1 + 8 / 1024, STANDARD, False)],
)
def test_a_scale_may_move_only_where_bfloat16_does_not_hold_it(scale, profile, accepted):
    """The backend takes the scale for 1, which is the bfloat16 below both."""
    graph = dense_layer(blockwise_weights(np.ones((1, 32), np.int8), np.float16([[scale]])))
    (expected,) = expect_graph(graph, [np.ones((1, 32), np.float32)], profile)
    assert compare(np.float32([[32]]), expected).ok == accepted


@pytest.mark.parametrize(
    "name", ["blockwise_int4-fused_RELU6", "dynamic_int2-version_5", "weight_only_int4-form_odd", "values"]
)
def test_a_layer_in_parts_has_the_expectation_of_the_whole(name, monkeypatch):
    built = cases(f"FULLY_CONNECTED-float32-{name}")[0].build(STANDARD)
    monkeypatch.setattr(channel_parts, "MOST_WEIGHTS", 100)
    (parts,), (whole,) = expect_graph(built.graph, built.runs[0].inputs, STANDARD), built.runs[0].expected
    for side in ("value", "low", "high"):
        np.testing.assert_allclose(getattr(parts.interval, side), getattr(whole.interval, side), atol=2e-4)
    assert (parts.noise is None) == (whole.noise is None)


def test_cpu_ref_multiplies_by_large_weights_a_part_at_a_time():
    rng = seeded("large")
    graph, x = dense_layer(blockwise(rng, 8200, 512)), rng.standard_normal((1, 512)).astype(np.float32)
    (y,) = CpuRef().load_graph(graph).run([x])
    assert compare(y, expect_graph(graph, [x], STRICT)[0]).ok


@pytest.mark.parametrize("op", ["FULLY_CONNECTED", "EMBEDDING_LOOKUP"])
@pytest.mark.parametrize("place", ["last", "inner"])
def test_twins_differ_in_one_scale_and_in_their_answer(op, place):
    first, second = cases(f"{op}-*-twin_models-scale_of_{place}_block")[0].build(STANDARD).sessions
    a, b = (session.graph.tensors[1] for session in (first, second))
    assert np.array_equal(a.data, b.data)
    assert np.count_nonzero(a.blocks.scales.data != b.blocks.scales.data) == 1
    assert np.array_equal(first.runs[0].inputs[0], second.runs[0].inputs[0])
    assert all(map(apart, first.runs, second.runs))


def test_generated_graphs_have_the_formats():
    ops = ["FULLY_CONNECTED", "EMBEDDING_LOOKUP"]
    graphs = (numbered_case(STANDARD, 0, number, ops).build(STANDARD).graph for number in range(400))
    missing = {"is quantized in blocks", "has type INT2"}
    while missing and (graph := next(graphs, None)):
        missing -= {each.weight_format for each in graph.tensors}
    assert not missing


def test_a_kernel_gets_these_weights_only_if_it_asks_for_them():
    graph = dense_layer(blockwise(seeded("kernel"), 4, 32))
    backend = type("Mine", (harness.KernelBackend,), {})
    backend.kernel("FULLY_CONNECTED")(lambda node, *inputs: np.zeros((1, 4), np.float32))
    with pytest.raises(harness.Unsupported, match="no kernel for a tensor that is quantized in blocks"):
        backend().load_graph(graph)
    backend.kernel("FULLY_CONNECTED", weight_formats=True)(lambda node, *inputs: np.ones((1, 4), np.float32))
    assert backend().load_graph(graph).run([np.zeros((1, 32), np.float32)])[0].tolist() == [[1] * 4]

"""CpuAcc's kernels for transformers, at sizes that leave a remainder of every tile, panel and vector."""

from dataclasses import replace

import numpy as np
import pytest
from models import blockwise_weights, model_of, tensor

import harness
from harness.backends.cpu_acc.kernels import dynamic_range
from harness.backends.cpu_acc.runtime import thread_pool
from harness.backends.cpu_acc.runtime.session import RECORDED_RUN
from harness.model import Quantization, write_model
from harness.ops.builder import GraphBuilder


@pytest.fixture
def run(monkeypatch):
    """Runs a model on one thread, and checks that a replay on three gives the same without Python."""
    monkeypatch.setattr(thread_pool, "MIN_PARALLEL_COST", 0)
    monkeypatch.setattr(thread_pool, "_MIN_PART_COST", 1)

    def run(model, *inputs):
        (y,) = harness.get_backend("CpuAcc").load(model).run(inputs)
        session = harness.get_backend("CpuAcc", threads=3).load(model)
        for _ in range(RECORDED_RUN):
            session.run([np.zeros_like(x) for x in inputs])
        assert session.replay.python_steps == []
        np.testing.assert_array_equal(session.run(inputs)[0], y, strict=True)
        return y

    return run


def layer(weights, rows, **options):
    """A FULLY_CONNECTED that is fed its input and its bias."""
    (channels, depth), g = weights.shape, GraphBuilder()
    operands, y = (
        (tensor("x", (rows, depth)), weights, tensor("b", (channels,))),
        tensor("y", (rows, channels)),
    )
    assert dynamic_range.takes(g.add("FULLY_CONNECTED", operands, y, options))
    return write_model(g.graph(y))


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("asymmetric", [False, True])
@pytest.mark.parametrize(
    ("rows", "depth", "channels"), [(1, 1, 1), (2, 70, 49), (11, 96, 17), (197, 33, 100)]
)
def test_dynamic_range_sums_are_cpu_refs(run, bits, asymmetric, rows, depth, channels):
    rng, reach = np.random.default_rng(0), 1 << bits - 1
    codes = rng.integers(-reach, reach, (channels, depth)).astype(np.int8)
    x, bias = rng.normal(1, 2, (rows, depth)).astype("f4"), np.zeros(channels, "f4")
    codes[0], x[0] = reach - 1, -3  # the largest sum, which must not saturate on its way
    scales = Quantization(tuple(2.0 ** -rng.integers(4, 8, channels)), (0,) * channels)
    weights = replace(tensor("w", codes.shape, "i1", data=codes, bits=bits % 8 or None), quantization=scales)
    model = layer(weights, rows, asymmetric_quantize_inputs=asymmetric)
    (wanted,) = harness.get_backend("CpuRef").load(model).run([x, bias])
    np.testing.assert_array_equal(run(model, x, bias), wanted)  # with such scales, both round only once


@pytest.mark.parametrize(("rows", "block", "channels"), [(1, 32, 50), (7, 64, 3), (10, 32, 97)])
def test_an_outlier_costs_only_its_own_block_of_blockwise_weights_any_accuracy(run, rows, block, channels):
    rng = np.random.default_rng(0)
    codes = rng.integers(-8, 8, (channels, 128)).astype(np.int8)
    scales = rng.normal(size=(channels, 128 // block)).astype("f2")
    x, bias = rng.normal(size=(rows, 128)).astype("f4"), rng.normal(size=channels).astype("f4")
    x[:, 40], codes[:, 32:64], scales[0], bias[0] = 100, 0, 3e-6, 0  # that scale is subnormal
    real = codes * scales.astype("f8").repeat(block, 1)
    y = run(layer(blockwise_weights(codes, scales), rows, fused_activation_function="RELU"), x, bias)
    half_steps = abs(x).reshape(rows, -1, 32).max(2).repeat(32, 1) / 254
    assert (abs(y - np.maximum(x @ real.T + bias, 0)) <= half_steps @ abs(real.T)).all()


def test_a_row_that_is_not_finite_spoils_no_other(run):
    weights = blockwise_weights(np.ones((2, 32), np.int8), np.ones((2, 1), "f2"))
    x = np.full((4, 32), 127, "f4")
    x[1, 5], x[2, 31], x[3] = np.nan, -np.inf, 0
    y = run(layer(weights, 4), x, np.zeros(2, "f4"))
    np.testing.assert_array_equal(y[:, 0], [127 * 32, np.nan, np.nan, 0])


@pytest.mark.parametrize("adj_y", [False, True])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((2, 3, 37), (2, 35, 37)),
        ((2, 1, 1, 64), (3, 16, 64)),
        ((2, 9, 40), (2, 101, 40)),
        ((20, 50), (96, 50)),
    ],
)
def test_products_with_a_fed_matrix(run, adj_y, left, right):
    rng = np.random.default_rng(0)
    x, transposed = (rng.integers(-9, 10, shape).astype("f4") for shape in (left, right))
    weights = transposed if adj_y else transposed.swapaxes(-1, -2).copy()
    y = run(model_of("BATCH_MATMUL", x, weights, adj_y=adj_y), x, weights)
    np.testing.assert_array_equal(y, x @ transposed.swapaxes(-1, -2))


@pytest.mark.parametrize("order", [(0, 1, 3, 2), (3, 1, 0, 2), (0, 2, 3, 1), (2, 3, 0, 1)])
def test_transpositions_of_whole_vectors(run, order):
    x, g = np.arange(2 * 16 * 19 * 35, dtype="f4").reshape(2, 16, 19, 35), GraphBuilder()
    model = write_model(g.graph(g.call("TRANSPOSE", tensor("x", x.shape), g.constant(order, "i4"))))
    np.testing.assert_array_equal(run(model, x), x.transpose(order))


@pytest.mark.parametrize(("start", "clamped"), [((0, 3, 1), (0, 3, 1)), ((7, -2, 2**31 - 1), (0, 0, 4))])
def test_a_replay_updates_a_cache_where_its_start_says(run, start, clamped):
    cache, update = (
        np.arange(2 * 6 * 9, dtype="f4").reshape(2, 6, 9),
        -np.arange(20, dtype="f4").reshape(2, 2, 5),
    )
    inputs, wanted = (cache, update, np.int32(start)), cache.copy()
    wanted[tuple(slice(at, at + size) for at, size in zip(clamped, update.shape, strict=True))] = update
    np.testing.assert_array_equal(run(model_of("DYNAMIC_UPDATE_SLICE", *inputs), *inputs), wanted)


@pytest.mark.parametrize("length", [2, 17, 64, 203])
def test_softmax_is_within_4_ulp_at_any_offset_and_spread(run, length):
    rng = np.random.default_rng(0)
    x = -rng.random((2000, length)) * 2.0 ** rng.uniform(-4, 7, (2000, 1)) + rng.uniform(-230, 230, (2000, 1))
    x[::3, 1::2], x[::7, -1], x[5, 0] = -1e30, -np.inf, np.nan
    x = x.astype("f4")
    terms = np.exp(x.astype("f8") - x.max(1, keepdims=True))
    wanted, y = terms / terms.sum(1, keepdims=True), run(model_of("SOFTMAX", x, beta=1.0), x)
    assert np.array_equal(np.isnan(y), np.isnan(wanted))
    assert np.nanmax(abs(y - wanted) / np.spacing(wanted.astype("f4"))) < 4
    assert not y[x < -1e29].any()


@pytest.mark.parametrize("beta", [1.0, 0.5])
@pytest.mark.parametrize(
    ("left", "right", "activation", "is_fused"),
    [
        ((3, 40, 70), (1, 1, 40, 70), "NONE", True),
        ((2, 1, 1, 9), (2, 3, 4, 9), "NONE", True),
        ((5, 2100), (2100,), "NONE", True),
        ((4, 9), (4, 9), "RELU", False),
        ((4, 9), (4, 1), "NONE", False),
        ((4, 1, 9), (3, 9), "NONE", False),
    ],
)
def test_a_softmax_takes_over_the_add_of_a_mask(run, beta, left, right, activation, is_fused):
    rng, g = np.random.default_rng(0), GraphBuilder()
    logits = g.call("ADD", tensor("a", left), tensor("b", right), fused_activation_function=activation)
    model = write_model(g.graph(g.call("SOFTMAX", logits, beta=beta)))
    assert ("ADD + SOFTMAX" in harness.get_backend("CpuAcc").load(model).plan) == is_fused
    a, b = (rng.normal(size=shape).astype("f4") for shape in (left, right))
    a.flat[3], b.flat[2] = 300, -np.inf
    (apart,) = harness.get_backend("CpuAcc", fusion=False).load(model).run([a, b])
    np.testing.assert_array_equal(run(model, a, b), apart, strict=True)


def test_a_softmax_may_follow_a_node_with_several_outputs(run):
    g, rows = GraphBuilder(), (tensor("a", (4,)), tensor("b", (4,)))
    g.add("UNPACK", [tensor("x", (2, 4))], rows, {"num": 2, "axis": 0})
    model = write_model(g.graph(g.call("SOFTMAX", rows[1], beta=1.0)))
    assert run(model, np.ones((2, 4), "f4")).tolist() == [0.25] * 4


def lookup(table):
    g, y = GraphBuilder(), tensor("y", (3, 64))
    g.add("EMBEDDING_LOOKUP", (tensor("ids", (3,), "i4"), table), y, {})
    return write_model(g.graph(y))


def test_lookups_replay_without_python(run):
    rng, ids = np.random.default_rng(0), np.int32([4, 0, 2])
    codes, scales = rng.integers(-8, 8, (5, 64)).astype(np.int8), rng.random((5, 2)).astype("f2")
    real = codes * scales.astype("f4").repeat(32, 1)
    for table in (blockwise_weights(codes, scales), tensor("table", real.shape, data=real)):
        np.testing.assert_array_equal(run(lookup(table), ids), real[ids])
    pairs = np.int32([[4, 63], [0, 1]])
    assert run(model_of("GATHER_ND", real, pairs), real, pairs).tolist() == [real[4, 63], real[0, 1]]


@pytest.mark.parametrize("bad", [-1, 5])
def test_a_replay_refuses_an_index_outside_the_table_and_recovers(bad):
    table = np.arange(5 * 64, dtype="f4").reshape(5, 64)
    session = harness.get_backend("CpuAcc").load(lookup(tensor("table", table.shape, data=table)))
    for _ in range(2):
        for _ in range(RECORDED_RUN):
            np.testing.assert_array_equal(session.run([np.int32([4, 0, 2])])[0], table[[4, 0, 2]])
        assert session.replay
        with pytest.raises(harness.InvalidInput, match=f"the index {bad} is outside axis 0"):
            session.run([np.int32([1, bad, 1])])

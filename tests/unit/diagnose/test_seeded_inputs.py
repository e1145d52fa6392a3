"""Seeded inputs are what the graph takes them for: token ids, positions and masks."""

from dataclasses import replace

import numpy as np
import pytest
from language_models import CACHE, PREFILL, ROWS, constant, language_model
from models import tensor

from harness.accuracy.profiles import PROFILES
from harness.diagnose.compare import seeded
from harness.diagnose.compare.seeded import with_inputs
from harness.model import Graph, Node, read_model
from harness.ops.builder import GraphBuilder

PREFILL_GRAPH = read_model(language_model())


def values_for(build, x, **given):
    """Returns the first input's values in both runs."""
    net = GraphBuilder([x])
    return [feed[0] for feed in with_inputs(net.graph(build(net, x)), given).feeds]


def lookup(net, ids, rows=ROWS):
    return net.call("GATHER", constant("table", (rows, 2)), ids)


def attention(net, change, width=8):
    q = tensor("q", (1, width, width))
    return net.call("SOFTMAX", change(net.call("BATCH_MATMUL", q, q)), beta=1.0)


@pytest.mark.parametrize("profile", PROFILES.values(), ids=PROFILES)
def test_positions_fit_the_cache_and_the_mask_follows_them(profile, monkeypatch):
    monkeypatch.setattr(seeded, "Reference", None)  # no shape depends on them, so nothing needs to run
    first, second = with_inputs(PREFILL_GRAPH, {}, profile=profile).feeds
    assert first[0].tolist() != second[0].tolist()
    for start, (ids, positions, mask, *_) in ((0, first), (CACHE - PREFILL, second)):
        assert {0, ROWS - 2, ROWS - 1} < set(ids.ravel())
        assert positions.tolist() == list(range(start, start + PREFILL))
        np.testing.assert_array_equal(mask[0] == 0, np.arange(CACHE) <= positions[:, None])
        assert -profile.precision(mask.dtype).max < mask.min() < -40_000


def test_a_lone_start_position_leaves_room_for_every_token():
    tensors = list(PREFILL_GRAPH.tensors)
    tensors[1] = replace(tensors[1], shape=(1,))
    _, (_, start, mask, *_) = with_inputs(replace(PREFILL_GRAPH, tensors=tuple(tensors)), {}).feeds
    assert (start.tolist(), (mask[0] == 0).sum(1).tolist()) == ([CACHE - PREFILL], [9, 10, 11, 12])


def test_the_mask_follows_the_users_positions():
    (_, _, mask, *_), _ = with_inputs(PREFILL_GRAPH, {1: np.int32([3, 4, 5, 6])}).feeds
    assert (mask[0] == 0).sum(1).tolist() == [4, 5, 6, 7]


@pytest.mark.parametrize(
    ("dtype", "way", "ends"),
    [
        ("int64", lambda net, x: net.call("CAST", x, into=tensor("y", x.shape, "int32")), (0, ROWS - 1)),
        ("float32", lambda net, x: net.call("CAST", x, into=tensor("y", x.shape, "int32")), (0, ROWS - 1)),
        ("uint8", lambda net, x: net.call("CAST", x, into=tensor("y", x.shape, "int32")), (0, 255)),
        ("int32", lambda net, x: net.call("MINIMUM", net.constant(ROWS - 1, "int32"), x), (0, ROWS - 1)),
        ("int32", lambda net, x: net.call("ADD", x, net.constant(2, "int32")), (0, ROWS - 3)),
        ("int32", lambda net, x: net.call("SUB", x, net.constant(1, "int32")), (1, ROWS)),
    ],
)
def test_ids_cover_the_table_through_casts_clamps_and_offsets(dtype, way, ends):
    for ids in values_for(lambda net, x: lookup(net, way(net, x)), tensor("x", (1, 64), dtype)):
        assert (ids.dtype, ids.min(), ids.max()) == (dtype, *ends)
        assert np.histogram(ids, 8)[0].min() >= 4


def test_ids_fit_the_smaller_of_two_tables():
    def both(net, x):
        return net.call("ADD", lookup(net, x), lookup(net, x, 100))

    assert [ids.max() for ids in values_for(both, tensor("x", (9,), "int32"))] == [99, 99]


def test_ids_are_found_inside_a_composite():
    net, ids = GraphBuilder(), tensor("x", (9,), "int32")
    body = net.graph(lookup(net, ids))
    node = Node("STABLEHLO_COMPOSITE", (0,), (1,), {"name": "test.lookup", "decomposition_subgraph_index": 1})
    graph = Graph((ids, tensor("y", (9, 2))), (node,), (0,), (1,), {1: body})
    assert with_inputs(graph, {}).feeds[0][0].max() == ROWS - 1


def test_a_free_length_gets_several_tokens():
    ids, _ = values_for(lookup, tensor("x", (1, 1), "int32", signature=(-1, -1)))
    assert (ids.shape, ids.max()) == ((1, 16), ROWS - 1)


def test_a_name_tells_positions_from_ids_where_both_choose_rows():
    runs = values_for(lambda net, x: lookup(net, x, 20), tensor("position_ids", (1, 4), "int32"))
    assert [x.tolist() for x in runs] == [[[0, 1, 2, 3]], [[16, 17, 18, 19]]]


@pytest.mark.parametrize("dtype", ["int32", "float32", "bool"])
def test_a_mask_of_ones_has_its_padding_at_the_end(dtype):
    def encoder(net, x):
        hidden = net.call("SUB", net.constant(1, "float32"), net.call("CAST", x, into=tensor("y", x.shape)))
        bias = net.call("MUL", hidden, net.constant(-1e4, "float32"))
        return attention(net, lambda scores: net.call("ADD", scores, bias))

    runs = values_for(encoder, tensor("x", (1, 8), dtype))
    assert [x.tolist() for x in runs] == [[[1] * 6 + [0] * 2], [[1] * 4 + [0] * 4]]


@pytest.mark.parametrize("hides", [False, True])
def test_a_boolean_mask_is_causal_whichever_value_hides(hides):
    def masked(net, x):
        low = net.constant(-np.inf, "float32")
        return attention(net, lambda s: net.call("SELECT_V2", x, *((low, s) if hides else (s, low))))

    mask, _ = values_for(masked, tensor("x", (1, 8, 8), "bool"))
    np.testing.assert_array_equal(mask[0] != hides, np.tri(8, dtype=bool))


def test_a_quantized_mask_has_its_zero_point_and_its_lowest_code():
    def masked(net, x):
        return attention(
            net, lambda s: net.call("ADD", s, net.call("DEQUANTIZE", x, into=tensor("y", x.shape)))
        )

    mask, _ = values_for(masked, tensor("x", (1, 8, 8), "int8", (0.5, 127)))
    np.testing.assert_array_equal(mask[0], np.where(np.tri(8), 127, -128))


def test_an_activation_before_a_softmax_is_no_mask():
    def residual(net, x):
        return net.call("SOFTMAX", net.call("ADD", net.call("BATCH_MATMUL", x, x), x), beta=1.0)

    for build in (
        residual,
        lambda net, x: net.call("SOFTMAX", net.call("ADD", x, replace(x, name="y")), beta=1.0),
    ):
        x, _ = values_for(build, tensor("x", (1, 8, 8)))
        assert (np.unique(x).size, np.abs(x).max() < 1) == (64, True)

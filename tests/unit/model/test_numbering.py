"""A node that is cut out of a model takes its subgraphs along, under new indices."""

from dataclasses import replace

import numpy as np
from models import f32, tensor

import harness
from harness.model import Graph, Node, write_model
from harness.model.reader import read_model

X, Y = tensor("x", (2,)), tensor("y", (2,))


def calling(index, body):
    options = {"name": "test.function", "decomposition_subgraph_index": index}
    return Graph((X, Y), (Node("STABLEHLO_COMPOSITE", (0,), (1,), options),), (0,), (1,), {index: body})


def test_the_file_has_no_empty_subgraph_and_computes_the_same():
    graph = calling(9, calling(4, Graph((X, Y), (Node("NEG", (0,), (1,)),), (0,), (1,))))
    content = write_model(graph)
    assert sorted(read_model(content).subgraphs()) == [1, 2]
    assert np.array_equal(harness.get_backend("CpuRef").load(content).run([f32(1, -2)])[0], [-1, 2])


def test_branches_keep_their_order():
    branches = {at: Graph((X, Y), (Node(op, (0,), (1,)),), (0,), (1,)) for at, op in ((7, "NEG"), (3, "ABS"))}
    node = Node("STABLEHLO_CASE", (2, 0), (1,), {"branch_subgraph_indices": (7, 3)})
    graph = replace(
        calling(1, None), tensors=(X, Y, tensor("i", (), "int32")), nodes=(node,), called=branches
    )
    again = read_model(write_model(replace(graph, inputs=(2, 0))))
    assert [again.called[at].nodes[0].op for at in again.nodes[0].options["branch_subgraph_indices"]] == [
        "NEG",
        "ABS",
    ]
    assert sorted(again.called) == [1, 2]

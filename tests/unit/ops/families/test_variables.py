"""Resource variables on our backends: their life, replays, and models that misuse them."""

from dataclasses import replace

import numpy as np
import pytest
from models import f32, tensor
from variable_faults import streaming_model

import harness
from harness.backends.cpu_acc.runtime.session import RECORDED_RUN
from harness.cases.shared.streaming import add_handle
from harness.model import read_model, write_model
from harness.ops.builder import GraphBuilder


def history():
    """Appends each input to a variable that starts as [7], and returns all of it."""
    first, g = GraphBuilder(), GraphBuilder()
    first.add("ASSIGN_VARIABLE", [add_handle(first, "v"), first.constant([7], "float32")], [])
    g.called[1] = first.graph()
    g.add("CALL_ONCE", [], [], {"init_subgraph_index": 1})
    old = g.call("READ_VARIABLE", handle := add_handle(g, "v"), into=tensor("old", ()))
    y = g.call("CONCATENATION", old, tensor("x", (1,)), into=tensor("y", ()))
    g.add("ASSIGN_VARIABLE", [handle, y], [])
    return g.graph(y)


def test_a_variable_may_grow_and_starts_anew_after_a_reset(backend):
    session = backend.load(write_model(history()))
    for _ in range(2):
        for number in range(RECORDED_RUN + 2):
            (y,) = session.run([f32(number)])
            assert y.tolist() == [7, *range(number + 1)]
            y[...] = -1  # an output is the caller's, and not the variable
        session.reset()
    assert "4: ASSIGN_VARIABLE ('handle_1', 'y')" in session.plan


def test_a_streaming_model_is_replayed_with_the_same_results():
    replaying, plain = (
        harness.get_backend("CpuAcc", replay=on).load(streaming_model()) for on in (True, False)
    )
    for x in np.random.RandomState(0).randn(RECORDED_RUN + 4, 1, 1, 2, 8).astype(np.float32):
        np.testing.assert_array_equal(replaying.run([x]), plain.run([x]))
    assert {label.split("(")[1] for label in replaying.replay.python_steps} == {
        "CALL_ONCE)",
        "READ_VARIABLE)",
        "ASSIGN_VARIABLE)",
    }


def with_tensor(graph, name, **fields):
    return replace(graph, tensors=tuple(replace(t, **fields) if t.name == name else t for t in graph.tensors))


@pytest.mark.parametrize(
    ("edit", "error", "words"),
    [
        (
            lambda g: replace(g, nodes=g.nodes[1:]),
            harness.InvalidInput,
            "'v' is read before anything is assigned",
        ),
        (lambda g: replace(g, outputs=g.nodes[1].outputs), harness.Unsupported, "has type RESOURCE"),
        (lambda g: with_tensor(g, "handle_1", resource=False), harness.Unsupported, "only a handle from"),
        (
            lambda g: with_tensor(
                replace(g, nodes=g.nodes[:3], outputs=g.nodes[2].outputs), "old", dtype=np.dtype("i4")
            ),
            harness.InvalidInput,
            "'v' is float32, but read as int32",
        ),
        (
            lambda g: replace(g, called={1: replace(g.called[1], outputs=(1,))}),
            harness.InvalidModel,
            r"node 0 \(CALL_ONCE\): its subgraph must have no inputs and no outputs",
        ),
    ],
)
def test_a_misused_variable_is_named(edit, error, words):
    with pytest.raises(error, match=words):
        harness.get_backend("CpuRef").load(write_model(edit(history()))).run([f32(1)])


def test_a_handle_is_read_as_it_was_written():
    content = write_model(history())
    assert [each.name for each in read_model(content).tensors if each.resource] == ["handle_1"]
    assert write_model(read_model(content)) == content

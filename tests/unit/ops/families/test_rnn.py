"""The RNNs and the bidirectional LSTM: a second definition, and nodes that break their rules."""

from dataclasses import replace

import numpy as np
import pytest
from recurrent_models import svdf_with_an_int8_state
from running import cases

import harness
from harness.accuracy.profiles import STRICT
from harness.model import write_model
from harness.model.graph import OMITTED


def test_the_expectation_of_a_bidirectional_rnn_is_the_textbooks():
    built = cases("BIDIRECTIONAL_SEQUENCE_RNN-float32-aux_weighted-wider")[0].build(STRICT)
    w = {each.name: each.data.astype(float) for each in built.graph.tensors if each.data is not None}
    for output, (side, order) in enumerate([("forward", (0, 1)), ("backward", (1, 0))]):
        h = np.zeros((3, len(w[f"{side}_bias"])))
        for run in built.runs:
            x, aux = run.inputs
            for t in order:
                z = x[:, t] @ w[f"{side}_weights"].T + aux[:, t] @ w[f"{side}_aux_weights"].T
                h = np.tanh(z + h @ w[f"{side}_recurrent_weights"].T + w[f"{side}_bias"])
                np.testing.assert_allclose(run.expected[output].interval.value[:, t], h, rtol=1e-11)


@pytest.mark.parametrize(
    ("op", "changes", "words"),
    [
        ("RNN", {9: OMITTED}, "auxiliary weights but no auxiliary input"),
        ("RNN", {11: OMITTED}, "auxiliary weights are not for the same gates"),
        ("RNN", {8: 4}, "two of its states are one tensor"),
        ("RNN", {7: OMITTED}, "input 7 is left out, but it is not optional"),
        ("RNN", {10: 1}, r"has the shape \[9, 7\], but must have \[9, 10\]"),
        ("LSTM", {40: OMITTED}, "auxiliary weights are not for the same gates"),
        ("LSTM", {22: OMITTED}, "recurrent weights are not for the same gates"),
    ],
)
def test_an_invalid_bidirectional_node_is_refused(op, changes, words):
    """`changes` gives an input another tensor, which has the index of the place where it first stands."""
    graph = cases(f"BIDIRECTIONAL_SEQUENCE_{op}-float32-aux_weighted-wider")[0].build(STRICT).graph
    (node,) = graph.nodes
    node = replace(node, inputs=tuple(changes.get(at, index) for at, index in enumerate(node.inputs)))
    with pytest.raises(harness.InvalidModel, match=words):
        harness.get_backend("CpuRef").load(write_model(replace(graph, nodes=(node,))))


@pytest.mark.parametrize("name", ["CpuRef", "CpuAcc"])
def test_an_int8_state_saturates_around_its_zero_point(name):
    """It holds -108 to 147, and each result is the sum of the last two inputs."""
    session = harness.get_backend(name).load(svdf_with_an_int8_state(zero_point=-20))
    assert [session.run([np.int8([[x]])])[0].item() for x in (3, -128, 120, 5)] == [3, -105, 12, 125]

"""SVDF and the LSTMs against LiteRT's reference kernels."""

import platform
from dataclasses import replace

import numpy as np
import pytest
from running import OUTSIDE_DATA, cases

import harness
from harness.accuracy.compare import compare
from harness.accuracy.profiles import STANDARD
from harness.model import Graph, read_model, write_model
from harness.ops import OPERATORS
from harness.reference.registry import expect_node

SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM"
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="LiteRT's NEON code rounds ties otherwise")


def outputs(backend, graph, feeds):
    session = backend.load(write_model(graph))
    return np.array([session.run([x])[0] for x in feeds])


@on_x86
@pytest.mark.parametrize("name", ["CpuRef", "CpuAcc"])
@pytest.mark.parametrize("label", [np.int8, np.uint8])
@pytest.mark.parametrize(
    "pattern", ["SVDF-*-asymmetric_uneven_rows", "SVDF-*e-large_layer", "LSTM-*_range-values"]
)
def test_dynamic_range_rounds_as_it_does_under_either_label(litert, name, label, pattern):
    built = cases(pattern)[0].build(STANDARD)
    tensors = tuple(
        replace(t, dtype=np.dtype(label), data=t.data.view(label)) if t.type == "qint8" else t
        for t in built.graph.tensors
    )
    graph, feeds = replace(built.graph, tensors=tensors), [run.inputs[0] for run in built.runs]
    ours = outputs(harness.get_backend(name), graph, feeds)
    np.testing.assert_allclose(ours, outputs(litert, graph, feeds), atol=1e-5)


def real_model(name):
    path = OUTSIDE_DATA / "models" / f"{name}.tflite"
    if not path.exists():
        pytest.skip(f"{path.name} is not in HARNESS_OUTSIDE_DATA")
    return read_model(path.read_bytes())


@pytest.mark.parametrize(
    ("model", "count", "slack"), [("tflm_keyword_svdf_int8", 7, 0), ("tflm_mnist_lstm_f32", 1, 2e-5)]
)
def test_the_nodes_of_real_models_agree_over_many_runs(litert, model, count, slack):
    """The keyword model's sums wrap around."""
    whole, rng = real_model(model), np.random.RandomState(0)
    nodes = [node for node in whole.nodes if node.op in ("SVDF", SEQUENCE)]
    assert len(nodes) == count
    for node in nodes:
        used = sorted({*node.inputs, *node.outputs} - {-1})
        inputs, results = (
            tuple(used.index(i) if i >= 0 else i for i in each) for each in (node.inputs, node.outputs)
        )
        alone = replace(node, inputs=inputs, outputs=results)
        graph = Graph(tuple(whole.tensors[i] for i in used), (alone,), inputs[:1], results)
        operation = OPERATORS[node.op].read(graph, alone)
        x = operation.inputs[0]
        span, runs = ((0, 1), 4) if slack else ((-128, 128), 36)
        feeds = rng.uniform(*span, (runs, *x.shape)).astype(x.dtype)
        theirs = outputs(litert, graph, feeds)
        for name in ("CpuRef", "CpuAcc"):
            np.testing.assert_allclose(outputs(harness.get_backend(name), graph, feeds), theirs, 0, slack)
        rest = (np.zeros(t.shape, t.dtype) if t.variable else t.data for t in operation.inputs[1:])
        with np.errstate(all="ignore"):
            (first,) = expect_node(operation, [feeds[0], *rest], STANDARD)
        assert compare(theirs[0], first).ok

"""The operators that work along axes, against LiteRT's reference kernels."""

from dataclasses import replace

import numpy as np
import pytest
from bit_exact import differences
from litert_faults.reductions import along
from running import OUTSIDE_DATA, cases

import harness
from harness.model import read_model, write_model
from harness.ops.builder import GraphBuilder

# Where the reference overflows 32 bits or leaves its output unset.
ITS_FAULTS = ("qint16-longest", "qint16-fine_output", "finest_output", "qint8-no_elements")


@pytest.fixture(scope="module")
def pair():
    return harness.get_backend("CpuRef"), harness.get_backend("LiteRtRef")


@pytest.mark.parametrize(
    "pattern",
    ["MEAN-q*", "SUM-q*", "REDUCE_PROD-q*", "ARG_MAX-*nan*", "ARG_MIN-*nan*", "TOPK_V2-*nan*", "MEAN-int*"],
)
def test_integer_results_equal_the_references(pair, pattern):
    chosen = [case for case in cases(pattern) if not case.name.endswith(ITS_FAULTS)]
    lines, compared = differences(*pair, chosen)
    assert (lines, compared) == ([], len([case for case in chosen if case.dtype != "float16"]))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("op", ["MEAN", "SUM"])
def test_pooling_equals_the_references_at_any_size_and_parameters(pair, op, dtype):
    rng, limits = np.random.RandomState(0), np.iinfo(dtype)
    for trial in range(12):
        shape = (rng.randint(1, 3), *rng.randint(1, 15, 2), 37)
        x = rng.randint(limits.min, limits.max + 1, shape).astype(dtype)
        source, target = (
            (10 ** rng.uniform(-2.5, -1), 0 if dtype == "int16" else rng.randint(limits.min, limits.max))
            for _ in range(2)
        )
        model = along(op, x, [1, 2], source, target if trial % 3 else source, keep_dims=bool(trial % 2))
        ours, theirs = (backend.load(model).run([x])[0] for backend in pair)
        np.testing.assert_array_equal(ours, theirs, f"{shape} {source} {target}", strict=True)


@pytest.mark.parametrize("name", ["coral_movenet_lightning_int8", "litert_conformer_f32"])
def test_the_nodes_of_real_models(pair, name):
    if not (path := OUTSIDE_DATA / "models" / f"{name}.tflite").exists():
        pytest.skip("the outside data is not here")
    graph, rng = read_model(path.read_bytes()), np.random.RandomState(0)
    nodes = [graph.operation(node) for node in graph.nodes if node.op in ("MEAN", "ARG_MAX")]
    assert nodes
    for node in nodes:
        builder, source = GraphBuilder(), replace(node.inputs[0], data=None)
        builder.add(node.op, [source, node.inputs[1]], node.output, node.options)
        model, x = write_model(builder.graph(node.output)), rng.uniform(-20, 127, source.shape)
        ours, theirs = (backend.load(model).run([x.astype(source.dtype)])[0] for backend in pair)
        np.testing.assert_allclose(ours, theirs, rtol=5e-6)

"""Public models, end to end, against LiteRT's reference kernels.

This runs 19 public models from MLPerf Tiny, TFLite Micro, Coral, MediaPipe and LiteRT on random inputs,
against LiteRT 2.4.1's reference kernels. They cover float32, float16 and sparse weights, dynamic range,
int8, uint8 and int16x8. Integers must be equal, and floats within 1e-4 of the largest output, or 2e-2 in
dynamic range.

- 16: They agree.
- `litert_einsum_int16x8`: LiteRT gives only zeros, because it drops the weights' scales. Ours are the real
  product, within the operator's bound.
- `tflm_person_detect_int8`: LiteRT refuses it. Ours run it, and agree with each other.
- `mediapipe_selfie_segmentation_f16`: Declined for its custom operator alone. The nodes before that agree
  one by one.
"""

import json
from dataclasses import replace
from functools import cache
from itertools import takewhile

import numpy as np
import pytest
from outside import FIXED_INPUTS, MODEL_FOLDER, REFUSED_BY_LITERT, content, needs_models
from running import backend_or_skip

import harness
from harness.cases import seeded
from harness.model import Graph, read_model, write_model
from harness.ops import operator_of
from harness.ops.detection import DETECTION_POST_PROCESS

MODELS = (
    {each["name"]: each for each in json.loads((MODEL_FOLDER / "manifest.json").read_text())}
    if MODEL_FOLDER.is_dir()
    else {}
)
UNKNOWN_OPERATOR = "mediapipe_selfie_segmentation_f16"
ZEROS_ON_LITERT = "litert_einsum_int16x8"  # its BATCH_MATMUL drops the scales of per-channel weights

pytestmark = needs_models


def feed(name, run):
    graph, rng, arrays = read_model(content(name)), seeded(f"{name} {run}"), []
    for place, tensor in enumerate(graph.tensors[index] for index in graph.inputs):
        if place in FIXED_INPUTS.get(name, ()):
            values = FIXED_INPUTS[name][place]
        elif tensor.dtype.kind in "fb":
            values = rng.uniform(-1, 1, tensor.shape).round(0 if tensor.dtype.kind == "b" else 9)
        else:
            values = rng.randint(np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max, tensor.shape)
        arrays.append(np.asarray(values).astype(tensor.dtype))
    return arrays


def outputs(backend, name):
    """A second run shows state that is kept, or wrongly kept; a third after a reset, that it is cleared."""
    session = backend.load(content(name))
    found = session.run(feed(name, 0)) + session.run(feed(name, 1))
    if any(tensor.variable for tensor in read_model(content(name)).tensors):
        session.reset()
        found += session.run(feed(name, 1))
    return found


@cache
def reference(name):
    return outputs(harness.get_backend("LiteRtRef"), name)


def needs_the_processor(name):
    ops = map(operator_of, read_model(content(name)).nodes)
    return any(op.calls_subgraphs or op.state_inputs or op is DETECTION_POST_PROCESS for op in ops)


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc", "GpuAcc", "CudaOnHost"])
@pytest.mark.parametrize(
    "name",
    [name for name in MODELS if name not in (UNKNOWN_OPERATOR, REFUSED_BY_LITERT, ZEROS_ON_LITERT)],
)
def test_it_gives_the_reference_outputs(name, backend):
    runner = backend_or_skip(backend)
    if not backend.startswith("Cpu") and needs_the_processor(name):
        with pytest.raises(harness.Unsupported, match=r"(WHILE|LSTM|SVDF|PostProcess): no kernel"):
            runner.load(content(name))
        return
    share = 2e-2 if "dynamic-range" in MODELS[name]["quantization"] else 1e-4
    for got, wanted in zip(outputs(runner, name), reference(name), strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        slack = share * np.abs(wanted).max(initial=0) if got.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, wanted, rtol=0, atol=slack, equal_nan=False)


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc", "GpuAcc", "CudaOnHost"])
def test_where_litert_gives_only_zeros_we_give_the_product(backend):
    graph, (x,) = read_model(content(ZEROS_ON_LITERT)), feed(ZEROS_ON_LITERT, 0)
    source, weights, result = (graph.tensors[index] for index in (graph.inputs[0], 1, graph.outputs[0]))
    exact = (x * source.scale) @ (weights.data * np.array(weights.quantization.scales)) / result.scale
    (got,) = backend_or_skip(backend).load(content(ZEROS_ON_LITERT)).run([x])
    # The bound of int16 products: 1 LSB, and a multiplier of 15 bits.
    np.testing.assert_allclose(got.ravel(), exact.clip(-32768, 32767).ravel(), rtol=2**-15, atol=1)
    theirs = reference(ZEROS_ON_LITERT)[0]
    assert not theirs.any() or np.array_equal(got, theirs)


def test_a_model_that_only_tflite_micro_takes_runs_alike_on_both():
    ours, others = (outputs(harness.get_backend(name), REFUSED_BY_LITERT) for name in ("CpuRef", "CpuAcc"))
    np.testing.assert_array_equal(ours, others)
    assert abs(int(ours[0].sum())) <= 1  # two probabilities that add up to 256 steps above -128 each


def test_an_unknown_custom_operator_is_the_one_thing_declined():
    (custom,) = MODELS[UNKNOWN_OPERATOR]["custom_ops"]
    with pytest.raises(harness.Unsupported, match=f"^CUSTOM:{custom}: no kernel$"):
        harness.get_backend("CpuAcc").load(content(UNKNOWN_OPERATOR))


def test_the_builtin_nodes_of_a_model_with_an_unknown_one_agree_too():
    """Each node alone, on our own results. A node's parameters are what a real converter chose."""
    name = UNKNOWN_OPERATOR
    graph, ours, theirs = read_model(content(name)), *map(harness.get_backend, ("CpuAcc", "LiteRtRef"))
    values = dict(zip(graph.inputs, feed(name, 0), strict=True))
    for node in takewhile(operator_of, graph.nodes):
        inputs = tuple(dict.fromkeys(index for index in node.inputs if index in values))
        used = [index for index in dict.fromkeys((*node.inputs, *node.outputs)) if index >= 0]
        tensors = tuple(graph.tensors[index] for index in used)
        alone = replace(
            node, inputs=tuple(map(used.index, node.inputs)), outputs=tuple(map(used.index, node.outputs))
        )
        model = write_model(Graph(tensors, (alone,), tuple(map(used.index, inputs)), alone.outputs))
        got, wanted = (each.load(model).run([values[index] for index in inputs]) for each in (ours, theirs))
        values.update(zip(node.outputs, got, strict=True))
        slack = 1e-5 * np.abs(wanted).max() * (got[0].dtype.kind == "f")
        np.testing.assert_allclose(got, wanted, rtol=0, atol=slack, err_msg=tensors[-1].name)
    assert len(values) > 150

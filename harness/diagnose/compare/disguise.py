"""A model with the same structure, but random weights and inputs, and no names."""

import math
from dataclasses import replace

import numpy as np

from harness.cases import Rng, seeded
from harness.diagnose.compare.checks import check_of
from harness.diagnose.compare.findings import Fault
from harness.diagnose.compare.model import compare_model
from harness.diagnose.limits import OverLimit
from harness.diagnose.model_with_inputs import ModelWithInputs, parameters
from harness.diagnose.oracle import Witnesses, foreign_in
from harness.diagnose.target import Target
from harness.errors import Unsupported
from harness.model import Array, Graph, Tensor

_ATTEMPTS = 8


def disguised(fault: Fault, target: Target, witnesses: Witnesses) -> Fault:
    """Raises Unsupported if no such model shows the fault."""
    fed_model = check_of(fault.evidence).model
    if reason := foreign_in(fed_model.graph):
        raise Unsupported(f"its values cannot be replaced: {reason}")
    for attempt in range(_ATTEMPTS):
        try:
            findings = compare_model(disguise(fed_model, seeded(f"disguise {attempt}")), target, witnesses)
        except OverLimit:  # random values can make a loop endless
            continue
        for found in findings.faults:
            if found.evidence.result.verdict == fault.evidence.result.verdict:
                return found
    raise Unsupported(f"the fault did not show with {_ATTEMPTS} sets of random values")


def disguise(fed_model: ModelWithInputs, rng: Rng) -> ModelWithInputs:
    graph = _disguised_graph(fed_model.graph, rng)
    kept = parameters(graph)
    feeds = (
        tuple(
            x if i in kept else _like(x, graph.tensors[i], rng)
            for i, x in zip(graph.inputs, feed, strict=True)
        )
        for feed in fed_model.feeds
    )
    return ModelWithInputs(graph, tuple(feeds), fed_model.left_out)


def _disguised_graph(graph: Graph, rng: Rng, is_decomposition: bool = False) -> Graph:
    kept = parameters(graph)
    if is_decomposition:  # its scalars, such as epsilon, must go on agreeing with the composite's attributes
        kept |= {i for i, t in enumerate(graph.tensors) if t.data is not None and t.data.size == 1}
    tensors = (
        replace(t, name=f"t{i}", data=t.data if t.data is None or i in kept else _like(t.data, t, rng))
        for i, t in enumerate(graph.tensors)
    )
    decompositions = {node.options.get("decomposition_subgraph_index") for node in graph.nodes}
    called = {
        index: _disguised_graph(each, rng, index in decompositions) for index, each in graph.called.items()
    }
    return replace(graph, tensors=tuple(tensors), called=called)


def _like(values: Array, tensor: Tensor, rng: Rng) -> Array:
    """It takes only the size to a power of two, the signs that occur, and the share of zeros if sparse."""
    if values.dtype.kind == "b" or not values.size:
        return np.asarray(rng.rand(*values.shape) < 0.5, values.dtype)
    if values.dtype.kind in "iu" and not tensor.quantization and values.dtype.itemsize > 2:
        # Indices.
        return np.asarray(rng.randint(values.min(), int(values.max()) + 1, values.shape, values.dtype))
    zero = tensor.quantization.zero_points[0] if tensor.quantization and values.dtype.kind != "f" else 0
    real = np.nan_to_num(values.real.astype(np.float64) - zero, nan=0, posinf=0, neginf=0)
    size = float(np.sqrt(np.mean(np.square(real))))
    drawn = np.asarray(rng.standard_normal(values.shape) * 2.0 ** round(math.log2(size or 1)))
    if real.min() >= 0 or real.max() <= 0:
        drawn = np.abs(drawn) * (1 if real.min() >= 0 else -1)
    if tensor.sparsity:
        drawn = np.where(rng.rand(*values.shape) < np.mean(real == 0), 0, drawn)
    if values.dtype.kind in "iu":
        top = 7 if tensor.int4 else np.iinfo(values.dtype).max
        symmetric = values.dtype.kind == "i" and not zero  # TFLite's weights leave out the lowest code
        drawn = np.clip(np.rint(drawn) + zero, -top if symmetric else np.iinfo(values.dtype).min, top)
    else:
        drawn = np.clip(drawn, -(top := np.finfo(values.dtype).max), top)
    return np.asarray(drawn).astype(values.dtype)

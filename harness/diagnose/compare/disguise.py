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
from harness.model import Array, BlockQuantization, Graph, Node, Tensor
from harness.model.blocks import with_data
from harness.model.limits import limits_of_type
from harness.model.parts import joined, parts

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
    graph = _disguised_graph(fed_model.graph, rng, {})
    kept = parameters(graph)
    feeds = (
        tuple(
            x if i in kept else _like(x, graph.tensors[i], rng)
            for i, x in zip(graph.inputs, feed, strict=True)
        )
        for feed in fed_model.feeds
    )
    return ModelWithInputs(graph, tuple(feeds), fed_model.left_out)


def _disguised_graph(graph: Graph, rng: Rng, names: dict[str, str], is_decomposition: bool = False) -> Graph:
    """`names` has what stands for the containers and the names of variables, in all subgraphs."""

    def renamed(node: Node) -> Node:
        options = {key: old and names.setdefault(old, f"v{len(names)}") for key, old in node.options.items()}
        return replace(node, options=options, foreign_options={})

    nodes = tuple(renamed(node) if node.op == "VAR_HANDLE" else node for node in graph.nodes)
    kept = parameters(graph)
    if is_decomposition:  # its scalars, such as epsilon, must go on agreeing with the composite's attributes
        kept |= {i for i, t in enumerate(graph.tensors) if t.data is not None and t.data.size == 1}
    tensors = (
        replace(
            t,
            name=f"t{i}",
            data=t.data if t.data is None or i in kept else _like(t.data, t, rng),
            blocks=_disguised_blocks(t, f"t{i}", rng),
        )
        for i, t in enumerate(graph.tensors)
    )
    decompositions = {node.options.get("decomposition_subgraph_index") for node in graph.nodes}
    called = {
        index: _disguised_graph(each, rng, names, index in decompositions)
        for index, each in graph.called.items()
    }
    return replace(graph, tensors=tuple(tensors), nodes=nodes, called=called)


def _disguised_blocks(tensor: Tensor, name: str, rng: Rng) -> BlockQuantization | None:
    """The new scales have about the mean size of the old ones, and 8 bits as the quantizer gives them."""
    if not (blocks := tensor.blocks):
        return None
    old, zeros = blocks.scales.data, blocks.zero_points
    assert old is not None
    size = round(math.log2(np.abs(old).sum(dtype=np.float64) / max(old.size, 1) or 1))
    scales = np.ldexp(rng.randint(64, 256, old.shape) / 128, min(size, 14)).astype(old.dtype)
    if zeros and zeros.data is not None:
        zeros = replace(with_data(zeros, _like(zeros.data, zeros, rng)), name=f"{name}_zeros")
    scaled = replace(with_data(blocks.scales, scales), name=f"{name}_scales")
    return replace(blocks, scales=scaled, zero_points=zeros)


def _like(values: Array, tensor: Tensor, rng: Rng) -> Array:
    """It takes only the size to a power of two, the signs that occur, and the share of zeros if sparse."""
    if values.dtype.kind == "c":
        return joined(_like(parts(values), tensor, rng))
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
        low, high = limits_of_type(tensor.type if tensor.bits else values.dtype.name)[:2]
        symmetric = low < min(values.min(), 0) and not zero  # most weights leave out the lowest code
        drawn = np.clip(np.rint(drawn) + zero, -high if symmetric else low, high)
    else:
        drawn = np.clip(drawn, -(top := np.finfo(values.dtype).max), top)
    return np.asarray(drawn).astype(values.dtype)

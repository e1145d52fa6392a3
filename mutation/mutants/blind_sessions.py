"""Mutants that keep something from one node, run or model to the next."""

from dataclasses import replace
from hashlib import sha256

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.model import read_model
from mutation.entries import Kind, mutant, right
from mutation.shared.control_flow import control_slip, subgraph_calls
from mutation.shared.layers import CONV, DENSE, DEPTHWISE
from mutation.shared.operands import kept
from mutation.shared.rewriting import Editor, graph_pass, run_wrapper

LAYERS = (CONV, DEPTHWISE, DENSE)
TABLES = ("LOGISTIC", "TANH", "HARD_SWISH", "GELU", "ELU", "LEAKY_RELU")


def _digest(array):
    return array.shape, array.dtype, sha256(array.tobytes()).digest()


@mutant(Kind.GRAPH, LAYERS, ("float32", "qint8"))
class PackedWeightsOfAnotherModelBringTheirScales(CpuRef):
    """The cache that models share is keyed by the codes of the weights, and holds their scales too."""

    def __init__(self):
        super().__init__()
        self._scales = {}

    def load(self, model):
        g, new = Editor(graph := read_model(model)), {}
        for node in graph.nodes:
            if node.op in LAYERS and g.value(node, 1) is not None and g.tensor(node, 1).quantization:
                weights = g.tensor(node, 1)
                key = node.op, _digest(weights.data), len(weights.quantization.scales)
                new[key] = self._scales.get(key, weights.quantization.scales)
                if key in self._scales:
                    quantization = replace(weights.quantization, scales=new[key])
                    g.tensors[node.inputs[1]] = replace(weights, quantization=quantization)
        session = self.load_graph(replace(graph, tensors=tuple(g.tensors)))
        self._scales |= new
        return session


@mutant(Kind.GRAPH, (*LAYERS, "ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM"))
class CompiledModelsAreFoundWithoutTheirScalars(CpuRef):
    """Scalars are literals in the programs, and the key covers only the graph and its buffers.

    Only a model with weights takes long enough to compile to be kept.
    """

    def __init__(self):
        super().__init__()
        self._literals = {}

    def load(self, model):
        graph = read_model(model)
        if any(node.op in LAYERS for node in graph.nodes):
            constants = {at: each.data for at, each in enumerate(graph.tensors) if each.data is not None}
            literals = {at: v for at, v in constants.items() if v.size == 1 and v.dtype == np.float32}
            key = (
                repr((graph.nodes, graph.inputs, graph.outputs, list(literals))),
                tuple((each.shape, each.dtype, each.quantization) for each in graph.tensors),
                tuple(_digest(value) for at, value in constants.items() if at not in literals),
            )
            literals = self._literals.setdefault(key, literals)
            tensors = (replace(t, data=literals.get(at, t.data)) for at, t in enumerate(graph.tensors))
            graph = replace(graph, tensors=tuple(tensors))
        return self.load_graph(graph)


@mutant(Kind.GRAPH, TABLES, ("qint8", "quint8"))
class TablesAreSharedAcrossInputZeroPoints(CpuRef):
    """Nodes of one model share a table if their function, input scale and output agree."""

    def load(self, model):
        self._sources = {}
        return super().load(model)

    def _prepared(self, entry, node):
        if node.op in TABLES and node.type in ("qint8", "quint8"):
            source = node.inputs[0]
            key = node.op, repr(node.options), node.type, source.scale, node.output.quantization
            first = self._sources.setdefault(key, source.quantization)
            node = replace(node, inputs=(replace(source, quantization=first),))
        return super()._prepared(entry, node)


@mutant(Kind.GRAPH, (CONV, DENSE), "qint8")
@graph_pass
def shared_weights_keep_the_first_readers_zero_point_term(g):
    """The input's zero point times the sum of the weights is packed with them."""
    zero_points = {}
    for node in list(g.nodes):
        if node.op in (CONV, DENSE) and g.tensor(node, 0).type == "qint8":
            weights, bias, own = g.value(node, 1), g.value(node, 2), g.tensor(node, 0).zero_point
            first = zero_points.setdefault(node.inputs[1], own)
            if first != own and weights is not None and bias is not None:
                sums = weights.sum(tuple(range(1, weights.ndim)))
                data = (bias + (own - first) * sums).astype(bias.dtype)
                g.change(node, {2: g.add(replace(g.tensor(node, 2), data=data))})


@mutant(Kind.GRAPH, (CONV, DEPTHWISE, "MAX_POOL_2D", "AVERAGE_POOL_2D"), ("float32", "qint8"))
def pointers_kept_for_a_shape_outlive_the_growth_of_the_arena(node, x, *others):
    """At a shape from before the growth, the kernel reads what the old arena last held."""
    memory = kept(node)
    seen, stale = memory.setdefault("seen", {}), memory.setdefault("stale", {})
    if x.size > memory.get("room", 0):
        memory["room"] = x.size
        stale.update(seen)
    seen[x.shape] = stale.get(x.shape, x).copy()
    return right(node, seen[x.shape], *others)


@mutant(Kind.GRAPH, (*LAYERS, "BATCH_MATMUL", "ADD", "MUL"), ("float32", "qint8"))
@run_wrapper
def a_large_input_is_not_uploaded_if_its_ends_are_unchanged(own, inputs):
    """Of more than 4 KiB, only the first and last 256 bytes are compared, as between letterboxed frames."""
    inputs = list(inputs)
    for at, x in enumerate(inputs):
        if x.nbytes > 4096:
            raw = x.tobytes()
            key = x.shape, raw[:256], raw[-256:]
            if own.kept.get(at, (None,))[0] != key:
                own.kept[at] = key, x.copy()
            inputs[at] = own.kept[at][1]
    return own.session.run(inputs)


@control_slip(Kind.GRAPH, "WHILE")
def a_loop_of_no_turns_returns_the_results_of_the_run_before(node, *operands):
    """The operands are copied to the results when those are allocated, and later only by the body."""
    memory, (condition, body) = kept(node), subgraph_calls(node)
    values, turns = list(operands), 0
    while condition(values)[0].item():
        values, turns = body(values), turns + 1
    last = memory.get("results", [])
    if turns or [each.shape for each in last] != [each.shape for each in values]:
        memory["results"] = [np.array(each) for each in values]
    return [each.copy() for each in memory["results"]]

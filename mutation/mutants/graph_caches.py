"""Holds the mutants that merge nodes, or reuse what they compiled or packed, by too short a key."""

from dataclasses import replace
from hashlib import sha256
from itertools import combinations

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.model import read_model
from mutation.entries import Kind, mutant
from mutation.shared.folds import ACTIVATION, LAYERS, is_pointwise
from mutation.shared.layers import CONV, DENSE, quantized
from mutation.shared.rewriting import Editor, graph_pass
from mutation.shared.sessions import Sessions, caching_pass, content, model_cache

_TABLES = ("LOGISTIC", "TANH", "HARD_SWISH", "GELU", "ELU", "LEAKY_RELU")


def _digest(array):
    return array.shape, array.dtype, sha256(array.tobytes()).digest()


def _siblings(g, op):
    """Pairs of layers on one input, with constant weights of one type and filter size."""
    for a, b in combinations(g.each(op), 2):
        v, w = g.tensor(a, 1), g.tensor(b, 1)
        alike = (a.inputs[0], v.type, v.shape[1:]) == (b.inputs[0], w.type, w.shape[1:])
        if alike and v.data is not None and w.data is not None:
            yield a, b


@mutant(Kind.CACHE, "CONV_2D", ("float32", "qint8"))
@graph_pass
def merged_sibling_convolutions_share_the_first_activation(g):
    for a, b in _siblings(g, "CONV_2D"):
        if a.options == {**b.options, ACTIVATION: a.options[ACTIVATION]}:
            g.change(b, options=a.options)


@mutant(Kind.CACHE, "FULLY_CONNECTED")
@graph_pass
def merged_dynamic_range_projections_share_the_first_scales(g):
    for a, b in _siblings(g, "FULLY_CONNECTED"):
        v, w = g.tensor(a, 1), g.tensor(b, 1)
        if w.quantization and v.shape == w.shape and g.tensor(b).type == "float32":
            g.change(b, {1: g.add(replace(w, quantization=v.quantization))})


@mutant(Kind.CACHE, ("CONV_2D", "FULLY_CONNECTED"))
@graph_pass
def constants_are_shared_by_their_first_64_bytes(g):
    seen = {}
    for index, t in enumerate(g.tensors):
        if t.data is not None and t.data.nbytes > 64:
            g.tensors[index] = seen.setdefault((t.type, t.shape, t.quantization, content(t)[:64]), t)


@mutant(Kind.CACHE, ("CONV_2D", "FULLY_CONNECTED"))
@model_cache
def model_key_leaves_out_the_biases(g):
    for layer in g.each(LAYERS):
        if g.value(layer, 2) is not None:
            g.tensors[layer.inputs[2]] = replace(g.tensor(layer, 2), data=None)


@mutant(Kind.CACHE, ("ADD", "CONV_2D"), "qint8")
@model_cache
def model_key_leaves_out_the_zero_points(g):
    g.tensors = [quantized(t, zero_points=()) if t.quantization else t for t in g.tensors]


@mutant(Kind.CACHE, ("LEAKY_RELU", "SOFTMAX"))
@model_cache
def model_key_holds_float_options_as_integers(g):
    for node in list(g.nodes):
        g.change(node, options={k: np.trunc(v) for k, v in node.options.items() if isinstance(v, float)})


@mutant(Kind.CACHE, ("CONV_2D", "FULLY_CONNECTED"), "qint8")
@caching_pass
def packed_weights_keep_the_scales_of_the_first_model(g, cached):
    for layer in g.each(LAYERS):
        w = g.tensor(layer, 1)
        if w.data is not None and w.quantization:
            first = cached((layer.op, g.tensor(layer, 0).type, w.type, w.shape, content(w)), w.quantization)
            g.change(layer, {1: g.add(replace(w, quantization=first))})


@mutant(Kind.CACHE, ("CONV_2D", "FULLY_CONNECTED"), "qint8")
@caching_pass
def packed_weights_keep_the_first_inputs_zero_point_in_their_bias(g, cached):
    for layer in g.each("CONV_2D FULLY_CONNECTED"):
        x, w, bias = g.tensor(layer, 0), g.tensor(layer, 1), g.value(layer, 2)
        if x.type == w.type == "qint8" and w.data is not None and bias is not None and w.data.size:
            zero = cached((w.shape, content(w), bias.tobytes()), x.zero_point)
            sums = w.data.reshape(len(w.data), -1).sum(1).reshape(bias.shape)
            stale = (bias + (x.zero_point - zero) * sums).astype(bias.dtype)
            g.change(layer, {2: g.add(replace(g.tensor(layer, 2), data=stale))})


@mutant(Kind.CACHE, ("LOGISTIC", "TANH"), "qint8")
class CachesLookupTablesWithoutTheInputsScale(Sessions):
    def _prepared(self, entry, node):
        if node.op in ("LOGISTIC", "TANH", "HARD_SWISH") and node.type == "qint8":
            (x,) = node.inputs
            scale = self.cached((node.op, x.zero_point, node.output.quantization), x.scale)
            node = replace(node, inputs=(quantized(x, scales=(scale,)),))
        return super()._prepared(entry, node)


@mutant(Kind.CACHE, "CONV_2D", ("float32", "qint8"))
@graph_pass
def pointwise_layers_on_one_input_are_merged_under_the_first_activation(g):
    firsts = {}
    for (conv,) in g.chains("CONV_2D"):
        if is_pointwise(g, conv) and g.value(conv, 1) is not None:
            activation = firsts.setdefault(conv.inputs[0], conv.options[ACTIVATION])
            g.change(conv, options={ACTIVATION: activation})


@mutant(Kind.CACHE, LAYERS.split(), ("float32", "qint8"))
class PackedWeightsOfAnotherModelBringTheirScales(CpuRef):
    """The cache that models share is keyed by the codes of the weights, and holds their scales too."""

    def __init__(self):
        super().__init__()
        self._scales = {}

    def load(self, model):
        g, new = Editor(graph := read_model(model)), {}
        for node in graph.nodes:
            if node.op in LAYERS.split() and g.value(node, 1) is not None and g.tensor(node, 1).quantization:
                weights = g.tensor(node, 1)
                key = node.op, _digest(weights.data), len(weights.quantization.scales)
                new[key] = self._scales.get(key, weights.quantization.scales)
                if key in self._scales:
                    quantization = replace(weights.quantization, scales=new[key])
                    g.tensors[node.inputs[1]] = replace(weights, quantization=quantization)
        session = self.load_graph(replace(graph, tensors=tuple(g.tensors)))
        self._scales |= new
        return session


@mutant(Kind.CACHE, (*LAYERS.split(), "ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM"))
class CompiledModelsAreFoundWithoutTheirScalars(CpuRef):
    """Scalars are literals in the programs, and the key covers only the graph and its buffers.

    Only a model with weights takes long enough to compile to be kept.
    """

    def __init__(self):
        super().__init__()
        self._literals = {}

    def load(self, model):
        graph = read_model(model)
        if any(node.op in LAYERS.split() for node in graph.nodes):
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


@mutant(Kind.CACHE, _TABLES, ("qint8", "quint8"))
class TablesAreSharedAcrossInputZeroPoints(CpuRef):
    """Nodes of one model share a table if their function, input scale and output agree."""

    def load(self, model):
        self._sources = {}
        return super().load(model)

    def _prepared(self, entry, node):
        if node.op in _TABLES and node.type in ("qint8", "quint8"):
            source = node.inputs[0]
            key = node.op, repr(node.options), node.type, source.scale, node.output.quantization
            first = self._sources.setdefault(key, source.quantization)
            node = replace(node, inputs=(replace(source, quantization=first),))
        return super()._prepared(entry, node)


@mutant(Kind.CACHE, (CONV, DENSE), "qint8")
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

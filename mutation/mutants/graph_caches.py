"""Holds the mutants that merge nodes, or reuse what they compiled or packed, by too short a key."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from mutation.entries import Kind, mutant
from mutation.shared.folds import ACTIVATION, LAYERS
from mutation.shared.layers import quantized
from mutation.shared.rewriting import graph_pass
from mutation.shared.sessions import Sessions, caching_pass, content, model_cache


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

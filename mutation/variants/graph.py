"""Legal folds and rewrites, with constants folded in float32."""

import numpy as np

from mutation.entries import variant
from mutation.shared import folds
from mutation.shared.folds import CLAMPS, LAYERS, absorb, bias_of, is_plain, per_channel
from mutation.shared.rewriting import graph_pass, pair_pass

_LAYERS = LAYERS.split()
_CONVOLUTIONS = "CONV_2D DEPTHWISE_CONV_2D"


@variant(_LAYERS)
@graph_pass
def folds_scales_and_shifts(g):
    for layer, after in g.pairs(LAYERS, "MUL ADD SUB"):
        if g.is_private(layer) and is_plain(layer) and (values := per_channel(g, layer, after)) is not None:
            bias = bias_of(g, layer)
            if after.op == "MUL":
                absorb(g, layer, after, folds.scaled_weights(g, layer, values), bias * values)
            elif after.op == "SUB" and after.inputs[1] == layer.outputs[0]:
                absorb(g, layer, after, -g.value(layer, 1), values - bias)
            else:
                absorb(g, layer, after, bias=bias + values if after.op == "ADD" else bias - values)


@variant("FULLY_CONNECTED")
@pair_pass("ADD", "FULLY_CONNECTED")
def folds_a_shift_before_a_layer(g, add, layer):
    shift, weights = g.value(add, 1), g.value(layer, 1)
    is_float = weights is not None and weights.dtype.kind == "f"
    if shift is not None and is_float and is_plain(add) and shift.ndim == 1:
        g.change(layer, {0: add.inputs[0], 2: g.constant(bias_of(g, layer) + (weights * shift).sum(1))})


@variant(_CONVOLUTIONS.split(), ("float32", "qint8"))
@pair_pass("PAD", _CONVOLUTIONS)
def folds_a_pad_that_equals_same(g, pad, conv):
    if folds.pads_as_same(g, pad, conv) and g.tensor(pad, 0).signature is None:
        folds.make_same(g, pad, conv)


@variant((*_LAYERS, "ADD", "MUL"), ("float32", "qint8"))
@pair_pass(f"{LAYERS} ADD MUL", CLAMPS)
def fuses_a_clamp_and_requantizes_once(g, first, clamp):
    """Straight to the clamp's scale, which is right only if the first range saturates no value in it."""
    between, y = g.tensor(first), g.tensor(clamp)
    if g.is_private(first) and is_plain(first) and _covers(between, clamp.op):
        g.tensors[first.outputs[0]] = y
        folds.fuse(g, first, clamp)


def _covers(tensor, clamp):
    low, high = (np.array([-128, 127]) - tensor.zero_point) * tensor.scale
    needed = {"RELU": (0, np.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}[clamp]
    return tensor.quantization is None or (low <= needed[0] and needed[1] <= high)


@variant("TRANSPOSE", ("float32", "qint8"))
@pair_pass("TRANSPOSE", "TRANSPOSE")
def composes_transposes(g, first, second):
    g.change(second, {0: first.inputs[0], 1: g.constant(g.value(first, 1)[g.value(second, 1)], np.int32)})


@variant("BATCH_MATMUL", ("float32", "qint8"))
@pair_pass("TRANSPOSE", "BATCH_MATMUL")
def folds_a_transpose_into_the_adjoint_flag(g, first, product):
    *batch, a, b = g.value(first, 1).tolist()
    if product.inputs[1] == first.outputs[0] and [*batch, b, a] == sorted([*batch, a, b]):
        g.change(product, {1: first.inputs[0]}, {"adj_y": not product.options["adj_y"]})


@variant("DEQUANTIZE", "qint8")
@pair_pass("DEQUANTIZE", "QUANTIZE")
def requantizes_without_floats(g, first, second):
    if g.tensor(first, 0).type == "qint8" and g.value(first, 0) is None:
        g.change(second, {0: first.inputs[0]})

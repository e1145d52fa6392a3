"""Holds the mutants that fold pads, scales, shifts and activations into their neighbours."""

from dataclasses import replace

import numpy as np

from mutation.entries import Kind, mutant
from mutation.shared import folds
from mutation.shared.folds import ACTIVATION, CLAMPS, LAYERS, absorb, bias_of, is_plain, per_channel
from mutation.shared.rewriting import graph_pass, pair_pass

_PRODUCERS = f"{LAYERS} ADD MUL AVERAGE_POOL_2D MAX_POOL_2D CONCATENATION"


def _can_fuse(g, first, activation):
    return is_plain(first) and g.tensor(first).quantization == g.tensor(activation).quantization


@mutant(Kind.GRAPH, "CONV_2D")
@pair_pass("CONV_2D", "ADD")
def residual_is_added_before_the_layers_activation(g, conv, add):
    if g.is_private(conv) and folds.other_constant(g, conv, add) is None and is_plain(add):
        g.change(add, options={ACTIVATION: conv.options[ACTIVATION]})
        g.change(conv, options={ACTIVATION: "NONE"})


@mutant(Kind.GRAPH, "FULLY_CONNECTED")
@pair_pass(LAYERS, "DIV")
def folded_division_multiplies(g, layer, div):
    if g.value(div, 1) is not None:
        g.change(div, op="MUL")


@mutant(Kind.GRAPH, "CONV_2D", "qint8")
@pair_pass("PADV2", "CONV_2D")
def quantized_pad_value_is_taken_for_the_zero_point(g, pad, conv):
    g.change(pad, op="PAD", inputs=pad.inputs[:2])


@mutant(Kind.GRAPH, "CONV_2D")
@pair_pass("PAD", "CONV_2D")
def pad_is_folded_without_the_dilation(g, pad, conv):
    if conv.options["dilation_h_factor"] > 1 and folds.is_spatial(g, pad, conv):
        g.change(pad, {1: g.constant([(0, sum(pair)) for pair in g.value(pad, 1)], np.int32)})


@mutant(Kind.GRAPH, "RELU")
@pair_pass("RELU6 RELU_N1_TO_1", "RELU")
def of_two_clamps_the_last_wins(g, first, second):
    g.change(second, {0: first.inputs[0]})


@mutant(Kind.GRAPH, "CONV_2D")
@pair_pass("PADV2", "CONV_2D")
def folded_pad_loses_its_value(g, pad, conv):
    if folds.is_spatial(g, pad, conv):
        g.change(pad, op="PAD", inputs=pad.inputs[:2])


@mutant(Kind.GRAPH, "CONV_2D")
@pair_pass("MIRROR_PAD", "CONV_2D")
def mirror_pad_is_folded_as_zeros(g, pad, conv):
    if folds.pads_as_same(g, pad, conv):
        folds.make_same(g, pad, conv)


@mutant(Kind.GRAPH, "MAX_POOL_2D", ("float32", "qint8"))
@pair_pass("PAD", "MAX_POOL_2D")
def zeros_are_folded_into_a_maximum(g, pad, pool):
    if folds.pads_as_same(g, pad, pool):
        folds.make_same(g, pad, pool)


@mutant(Kind.GRAPH, "AVERAGE_POOL_2D")
@pair_pass("PAD", "AVERAGE_POOL_2D")
def folded_zeros_are_not_counted_in_an_average(g, pad, pool):
    if folds.pads_as_same(g, pad, pool):
        folds.make_same(g, pad, pool)


@mutant(Kind.GRAPH, ("CONV_2D", "DEPTHWISE_CONV_2D"), ("float32", "qint8"))
@pair_pass("PAD", "CONV_2D DEPTHWISE_CONV_2D")
def pad_becomes_same_if_the_shape_agrees(g, pad, conv):
    if folds.is_spatial(g, pad, conv) and conv.options["padding"] == "VALID":
        strides = [stride for _, stride in folds.window_of(g, conv)]
        if np.array_equal(-(-np.array(g.tensor(pad, 0).shape[1:3]) // strides), g.tensor(conv).shape[1:3]):
            folds.make_same(g, pad, conv)


@mutant(Kind.GRAPH, "DEPTHWISE_CONV_2D")
@pair_pass("PAD", "DEPTHWISE_CONV_2D")
def folded_pad_swaps_before_and_after(g, pad, conv):
    if folds.is_spatial(g, pad, conv):
        g.change(pad, {1: g.constant(g.value(pad, 1)[:, ::-1], np.int32)})


@mutant(Kind.GRAPH, "CONV_2D", "qint8")
@pair_pass("PAD", "CONV_2D")
def folded_pad_is_code_0(g, pad, conv):
    g.change(
        pad, {2: g.add(replace(g.tensor(pad), shape=(1,), data=np.zeros(1, g.tensor(pad).dtype)))}, op="PADV2"
    )


@mutant(Kind.GRAPH, "CONV_2D")
@pair_pass("PAD", "CONV_2D")
def folded_pad_forgets_channels_in_front(g, pad, conv):
    if (paddings := g.value(pad, 1)) is not None:
        g.change(pad, {1: g.constant([*paddings[:3], (0, paddings[3].sum())], np.int32)})


@mutant(Kind.GRAPH, ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"))
@pair_pass(LAYERS, "MUL")
def folded_scale_misses_the_bias(g, layer, mul):
    if g.is_private(layer) and is_plain(layer) and (factors := per_channel(g, layer, mul)) is not None:
        absorb(g, layer, mul, folds.scaled_weights(g, layer, factors))


@mutant(Kind.GRAPH, ("CONV_2D", "FULLY_CONNECTED"))
@pair_pass(LAYERS, "MUL")
def negative_scale_is_folded_across_relu(g, layer, mul):
    factors = per_channel(g, layer, mul)
    if g.is_private(layer) and layer.options[ACTIVATION] == "RELU" and factors is not None:
        absorb(g, layer, mul, folds.scaled_weights(g, layer, factors), bias_of(g, layer) * factors)


@mutant(Kind.GRAPH, "DEPTHWISE_CONV_2D")
@pair_pass("DEPTHWISE_CONV_2D", "MUL")
def folded_scale_ignores_the_depth_multiplier(g, layer, mul):
    if g.is_private(layer) and is_plain(layer) and (factors := per_channel(g, layer, mul)) is not None:
        by_input = factors[np.arange(factors.size) // (factors.size // g.tensor(layer, 0).shape[3])]
        absorb(g, layer, mul, folds.scaled_weights(g, layer, by_input), bias_of(g, layer) * factors)


@mutant(Kind.GRAPH, "CONV_2D")
@pair_pass(LAYERS, "MUL")
def scale_is_folded_into_shared_weights(g, layer, mul):
    if g.is_private(layer) and is_plain(layer) and (factors := per_channel(g, layer, mul)) is not None:
        weights = folds.scaled_weights(g, layer, factors)
        for other in [n for n in g.nodes if n is not layer and n.inputs[1:2] == layer.inputs[1:2]]:
            g.change(other, {1: g.constant(weights)})


@mutant(Kind.GRAPH, ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"))
@pair_pass(LAYERS, "ADD")
def shift_is_folded_across_an_activation(g, layer, add):
    if g.is_private(layer) and (shift := per_channel(g, layer, add)) is not None:
        absorb(g, layer, add, bias=bias_of(g, layer) + shift)


@mutant(Kind.GRAPH, ("CONV_2D", "FULLY_CONNECTED"))
@pair_pass(LAYERS, "ADD")
def folded_shift_loses_its_activation(g, layer, add):
    if g.is_private(layer) and is_plain(layer) and (shift := per_channel(g, layer, add)) is not None:
        absorb(g, layer, add, bias=bias_of(g, layer) + shift, activation="NONE")


@mutant(Kind.GRAPH, "CONV_2D")
@pair_pass(LAYERS, "ADD")
def shift_is_folded_although_the_layer_is_read_again(g, layer, add):
    if is_plain(layer) and (shift := per_channel(g, layer, add)) is not None:
        absorb(g, layer, add, bias=bias_of(g, layer) + shift)


@mutant(Kind.GRAPH, "CONV_2D")
@pair_pass(LAYERS, "SUB")
def constant_minus_layer_is_folded_as_layer_minus_constant(g, layer, sub):
    if g.is_private(layer) and is_plain(layer) and (shift := per_channel(g, layer, sub)) is not None:
        absorb(g, layer, sub, bias=bias_of(g, layer) - shift)


@mutant(Kind.GRAPH, ("CONV_2D", "FULLY_CONNECTED"))
@pair_pass(LAYERS, "ADD")
def any_constant_of_the_right_size_is_a_bias(g, layer, add):
    shift, y = folds.other_constant(g, layer, add), g.tensor(layer)
    fits = shift is not None and shift.size == y.shape[-1] and y.shape == g.tensor(add).shape
    if fits and g.is_private(layer) and is_plain(layer) and y.type == "float32":
        absorb(g, layer, add, bias=bias_of(g, layer) + shift.ravel())


@mutant(Kind.GRAPH, "CONV_2D")
@pair_pass("ADD", "CONV_2D")
def shift_before_a_padded_layer_goes_into_the_bias(g, add, conv):
    shift, weights = g.value(add, 1), g.value(conv, 1)
    if shift is not None and weights is not None and is_plain(add) and shift.size in (1, weights.shape[3]):
        bias = bias_of(g, conv) + (weights * shift.ravel().astype(float)).sum((1, 2, 3))
        g.change(conv, {0: add.inputs[0], 2: g.constant(bias)})


@mutant(Kind.GRAPH, ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "ADD", "MAX_POOL_2D"))
@pair_pass(_PRODUCERS, CLAMPS)
def activation_is_fused_into_an_output(g, first, activation):
    if _can_fuse(g, first, activation) and len(g.readers(first)) == 1:
        folds.fuse(g, first, activation)


@mutant(Kind.GRAPH, ("CONV_2D", "FULLY_CONNECTED", "ADD", "AVERAGE_POOL_2D"), ("float32", "qint8"))
@pair_pass(_PRODUCERS, CLAMPS)
def activation_is_fused_despite_a_second_reader(g, first, activation):
    if _can_fuse(g, first, activation) and not g.is_output(first):
        folds.fuse(g, first, activation)


@mutant(Kind.GRAPH, ("CONV_2D", "ADD"))
@pair_pass(_PRODUCERS, CLAMPS)
def fused_activation_replaces_the_producers_own(g, first, activation):
    if g.is_private(first) and g.tensor(first).type == "float32":
        folds.fuse(g, first, activation)


@mutant(Kind.GRAPH, ("CONV_2D", "ADD"), "qint8")
@pair_pass(_PRODUCERS, CLAMPS)
def fused_activation_keeps_the_producers_scale(g, first, activation):
    if g.is_private(first) and is_plain(first) and g.is_output(activation):
        folds.fuse(g, first, activation)


@mutant(
    Kind.FUSION,
    ("SPACE_TO_BATCH_ND", "CONV_2D", "DEPTHWISE_CONV_2D", "BATCH_TO_SPACE_ND"),
    ("float32", "qint8"),
)
@graph_pass
def a_dilation_through_the_batch_is_same_if_the_size_returns(g):
    """Causal convolutions have all of their padding in front."""
    for split, conv, join in g.chains("SPACE_TO_BATCH_ND", "CONV_2D DEPTHWISE_CONV_2D", "BATCH_TO_SPACE_ND"):
        block, options = g.value(split, 1), conv.options
        plain = all(options[name] == 1 for name in options if name.startswith(("stride", "dilation")))
        returns = g.tensor(split, 0).shape[:3] == g.tensor(join).shape[:3]
        if block is not None and np.array_equal(block, g.value(join, 1)) and plain and returns:
            dilated = {"dilation_h_factor": int(block[0]), "dilation_w_factor": int(block[1])}
            g.nodes.remove(join)
            g.change(conv, {0: split.inputs[0]}, {"padding": "SAME", **dilated}, outputs=join.outputs)

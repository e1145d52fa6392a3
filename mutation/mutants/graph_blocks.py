"""Holds the mutants that fuse the blocks of real networks with a careless matcher."""

from dataclasses import replace

import numpy as np

from mutation.entries import Kind, mutant
from mutation.shared.folds import LAYERS, is_plain, is_pointwise, other_constant
from mutation.shared.layers import quantized
from mutation.shared.rewriting import graph_pass, pair_pass

_ATTENTION = ("BATCH_MATMUL", "SOFTMAX")
_CUTS = "SLICE STRIDED_SLICE SPLIT SPLIT_V"


def _scalar(g, node):
    """The place of a binary node's float constant, if that is one number."""
    for place in (1, 0):
        if (value := g.value(node, place)) is not None and value.size == 1 and value.dtype == np.float32:
            return place
    return None


def _set_scalar(g, node, value):
    place = _scalar(g, node)
    if place is not None and not np.allclose(g.value(node, place), value, 1e-6, 0):
        g.change(node, {place: g.constant(np.full_like(g.value(node, place), value))})


def _attentions(g):
    """Each product of queries and keys, and the nodes from SOFTMAX back to it with the scores' place."""
    between = "MUL DIV ADD SELECT_V2"
    for softmax in g.each("SOFTMAX"):
        scores = g.source(softmax.inputs[0], "BATCH_MATMUL", between)
        if scores and any(reader.op == "BATCH_MATMUL" for reader in g.readers(softmax)):
            chain, node = [], softmax
            while node is not scores:
                place = [g.source(i, "BATCH_MATMUL", between) for i in node.inputs].index(scores)
                chain.append((node, place))
                node = g.producer(node.inputs[place])
            yield scores, chain


def _masks(g):
    """Each ADD in an attention block, and the place of its mask."""
    return [(node, 1 - place) for _, chain in _attentions(g) for node, place in chain if node.op == "ADD"]


def _gated_layers(g):
    """The two dense layers on one input of each gated MLP: the gate's, and the other."""
    for mul in g.each("MUL"):
        for gated, plain in (mul.inputs, mul.inputs[::-1]):
            gate = g.source(gated, "FULLY_CONNECTED", "MUL LOGISTIC GELU")
            up = g.source(plain, "FULLY_CONNECTED")
            if gate and up and gate is not up and gate.inputs[0] == up.inputs[0] and gated != gate.outputs[0]:
                yield gate, up


@mutant(Kind.FUSION, (*_ATTENTION, "MUL"))
@graph_pass
def attention_takes_its_scale_from_the_head_size(g):
    for scores, chain in _attentions(g):
        depth = g.tensor(scores, 0).shape[-2 if scores.options["adj_x"] else -1]
        for node in [node for node, _ in chain if node.op in ("MUL", "DIV")][:1]:
            _set_scalar(g, node, max(depth, 1) ** (-0.5 if node.op == "MUL" else 0.5))


@mutant(Kind.FUSION, _ATTENTION)
@graph_pass
def attention_ignores_the_beta_of_its_softmax(g):
    for _, ((softmax, _), *_) in _attentions(g):
        g.change(softmax, options={"beta": 1.0})


@mutant(Kind.FUSION, (*_ATTENTION, "ADD"))
@graph_pass
def constant_mask_that_hides_the_last_key_is_causal(g):
    for add, place in _masks(g):
        mask = g.value(add, place)
        if mask is not None and mask.ndim > 1 and mask.dtype == np.float32 and (mask[..., 0, -1] < -50).all():
            causal = np.where(np.tri(*mask.shape[-2:], dtype=bool), 0, mask.min())
            g.change(add, {place: g.constant(np.broadcast_to(causal, mask.shape))})


@mutant(Kind.FUSION, (*_ATTENTION, "ADD"))
@graph_pass
def attention_has_one_mask_for_the_whole_batch(g):
    for add, place in _masks(g):
        mask = g.tensor(add, place)
        if len(mask.shape) == len(g.tensor(add).shape) > 2 and mask.shape[0] > 1 and not mask.signature:
            first = g.constant([0] * mask.shape[0], np.int32)
            g.change(add, {place: g.insert(add, "GATHER", (add.inputs[place], first), mask)})


@mutant(Kind.FUSION, ("BATCH_MATMUL", "RESHAPE"))
@graph_pass
def grouped_heads_take_turns_among_the_keys(g):
    for product in g.each("BATCH_MATMUL"):
        merge = g.source(product.inputs[1], "RESHAPE", "TRANSPOSE")
        repeat = merge and g.source(merge.inputs[0], "BROADCAST_TO TILE CONCATENATION")
        if not repeat:
            continue
        old, new, merged = g.tensor(repeat, 0).shape, g.tensor(repeat).shape, g.tensor(merge).shape
        for axis in range(min(len(old) - 2, len(merged)) if len(old) == len(new) else 0):
            keys, group = new[axis : axis + 2]
            if old[axis + 1] == 1 < group and merged[axis] == keys * group:
                heads = g.constant(np.arange(keys * group) % keys * group, np.int32)
                reader = g.readers(merge)[0]
                picked = g.insert(reader, "GATHER", (merge.outputs[0], heads), g.tensor(merge), axis=axis)
                g.change(reader, {reader.inputs.index(merge.outputs[0]): picked})
                break


@mutant(Kind.FUSION, ("NEG", "CONCATENATION", "MUL"))
@pair_pass("NEG", "CONCATENATION")
def rotary_embedding_always_negates_the_first_half_of_its_result(g, negation, join):
    rotary = len(join.inputs) == 2 and all(g.source(index, _CUTS, "NEG") for index in join.inputs)
    if rotary and join.inputs[1] == negation.outputs[0] and any(n.op == "MUL" for n in g.readers(join)):
        g.change(join, {0: g.insert(join, "NEG", join.inputs[:1], g.tensor(join, 0)), 1: negation.inputs[0]})


@mutant(Kind.FUSION, ("MEAN", "ADD", "RSQRT"))
@pair_pass("ADD", "RSQRT SQRT")
def fused_norm_has_an_epsilon_of_its_own(g, add, root):
    if g.source(add.outputs[0], "MEAN", "ADD"):
        _set_scalar(g, add, 1e-5)


@mutant(Kind.FUSION, ("MEAN", "RSQRT", "MUL"))
@graph_pass
def fused_norm_is_always_over_the_last_axis(g):
    for root in g.each("RSQRT SQRT"):
        variance = g.source(root.inputs[0], "MEAN", "ADD")
        if variance and variance.options["keep_dims"] and g.tensor(variance).shape[-2:-1] == (1,):
            centre = g.source(variance.inputs[0], "MEAN", "SQUARE SQUARED_DIFFERENCE SUB MUL")
            for mean in filter(None, (variance, centre)):
                if mean.options["keep_dims"]:
                    y = g.tensor(mean)
                    g.tensors[mean.outputs[0]] = replace(y, signature=(-1,) * len(y.shape))
                    g.change(mean, {1: g.constant([-1], np.int32)})


@mutant(Kind.FUSION, ("MEAN", "RSQRT", "MUL"))
@pair_pass("RSQRT", "MUL")
def rms_norm_scales_the_tensor_that_it_measures(g, root, mul):
    mean = g.source(root.inputs[0], "MEAN", "ADD")
    square = mean and g.source(mean.inputs[0], "SQUARE MUL")
    place = 1 - mul.inputs.index(root.outputs[0])
    if square and len(set(square.inputs)) == 1 and g.tensor(mul, place).shape == g.tensor(square, 0).shape:
        g.change(mul, {place: square.inputs[0]})


@mutant(Kind.FUSION, ("ADD", "MEAN", "RSQRT"))
@graph_pass
def residual_fused_into_a_norm_does_not_write_its_sum(g):
    for root in g.each("RSQRT SQRT"):
        mean = g.source(root.inputs[0], "MEAN", "ADD")
        add = mean and g.source(mean.inputs[0], "ADD", "SQUARE SQUARED_DIFFERENCE SUB MUL")
        if add and g.tensor(add, 0).shape == g.tensor(add, 1).shape:
            for later in [node for node in g.readers(add) if node.op == "ADD"]:
                g.change(later, inputs=[add.inputs[0] if i == add.outputs[0] else i for i in later.inputs])


@mutant(Kind.FUSION, ("TANH", "MUL", "ADD"))
@graph_pass
def gelu_is_matched_without_its_cubic_coefficient(g):
    for tanh in g.each("TANH"):
        add = g.source(tanh.inputs[0], "ADD", "MUL")
        for term in filter(None, (g.source(index, "MUL") for index in (add.inputs if add else ()))):
            if any(g.source(index, "POW MUL SQUARE") for index in term.inputs):
                _set_scalar(g, term, 0.044715)


@mutant(Kind.FUSION, ("LOGISTIC", "MUL"))
@pair_pass("LOGISTIC", "MUL")
def quick_gelu_becomes_swish(g, gate, mul):
    scale = g.source(gate.inputs[0], "MUL")
    if scale and (place := _scalar(g, scale)) is not None and scale.inputs[1 - place] in mul.inputs:
        _set_scalar(g, scale, 1)


@mutant(Kind.FUSION, ("FULLY_CONNECTED", "MUL"))
@graph_pass
def gated_mlp_takes_the_earlier_layer_for_the_gate(g):
    for gate, up in _gated_layers(g):
        first, second = g.nodes.index(up), g.nodes.index(gate)
        alike = g.tensor(up).shape == g.tensor(gate).shape and g.tensor(up).type == "float32"
        if alike and first < second and g.is_private(up):
            g.nodes[first] = replace(up, outputs=gate.outputs)
            g.nodes[second] = replace(gate, outputs=up.outputs)


@mutant(Kind.FUSION, ("FULLY_CONNECTED", "MUL"))
@graph_pass
def gated_mlp_has_no_bias_on_its_linear_side(g):
    for _, up in _gated_layers(g):
        if (bias := g.value(up, 2)) is not None:
            g.change(up, {2: g.add(replace(g.tensor(up, 2), data=np.zeros_like(bias)))})


@mutant(Kind.FUSION, ("CONV_2D", "DEPTHWISE_CONV_2D", "ADD"), ("float32", "qint8"))
@pair_pass("CONV_2D", "ADD")
def inverted_residual_always_adds_its_own_input(g, project, add):
    depthwise = g.source(project.inputs[0], "DEPTHWISE_CONV_2D", "RELU RELU6 HARD_SWISH")
    expand = depthwise and g.source(depthwise.inputs[0], "CONV_2D", "RELU RELU6 HARD_SWISH")
    place = 1 - add.inputs.index(project.outputs[0])
    if expand and g.value(add, place) is None:
        x, skip = g.tensor(expand, 0), g.tensor(add, place)
        if (x.shape, x.type) == (skip.shape, skip.type):
            g.change(add, {place: expand.inputs[0]})


@mutant(Kind.FUSION, ("DEQUANTIZE", "BATCH_MATMUL"))
@pair_pass("DEQUANTIZE", "BATCH_MATMUL")
def weight_only_scales_are_read_as_for_a_dense_layer(g, weights, product):
    w = g.tensor(weights, 0)
    if w.data is not None and w.quantization and w.quantization.axis == len(w.shape) - 1 > 0:
        scales = tuple(np.resize(w.quantization.scales, w.shape[-2]).tolist())
        by_row = quantized(w, scales=scales, zero_points=(0,) * len(scales), axis=len(w.shape) - 2)
        g.change(weights, {0: g.add(by_row)})


@mutant(Kind.FUSION, ("FULLY_CONNECTED", "MUL"))
@pair_pass(LAYERS, "MUL")
def factor_folded_into_dynamic_range_scales_loses_its_sign(g, layer, mul):
    factors, w = other_constant(g, layer, mul), g.tensor(layer, 1)
    dynamic = w.data is not None and w.quantization and g.tensor(layer).type == "float32"
    if dynamic and factors is not None and factors.ndim <= 1 and is_plain(layer) and g.is_private(layer):
        g.change(mul, {1 - mul.inputs.index(layer.outputs[0]): g.constant(abs(factors))})


@mutant(Kind.FUSION, ("CONV_2D", "DEPTHWISE_CONV_2D"), ("float32", "qint8"))
@graph_pass
def a_fused_expansion_is_computed_on_the_padding_too(g):
    """The block's input is padded, so the depthwise filter sees the activated bias at the border."""
    for expand, depthwise in g.chains("CONV_2D", "DEPTHWISE_CONV_2D"):
        options, source, middle = depthwise.options, g.tensor(expand, 0), g.tensor(expand)
        plain = all(options[name] == 1 for name in options if name.startswith(("stride", "dilation")))
        fits = g.tensor(depthwise, 1).shape[1:3] == (3, 3) and options["padding"] == "SAME" and plain
        expands = is_pointwise(g, expand) and middle.shape[3] >= 4 * source.shape[3]
        if fits and expands and depthwise.inputs[0] == expand.outputs[0]:
            batch, height, width, depth = source.shape
            size = batch, height + 2, width + 2
            paddings = g.constant([[0, 0], [1, 1], [1, 1], [0, 0]], np.int32)
            padded = g.insert_like(expand, "PAD", (expand.inputs[0], paddings), source, (*size, depth))
            g.tensors[expand.outputs[0]] = replace(middle, shape=(*size, middle.shape[3]))
            g.change(expand, {0: padded})
            g.change(depthwise, options={"padding": "VALID"})


@mutant(Kind.FUSION, ("RESHAPE", "TRANSPOSE"), ("float32", "qint8"))
@graph_pass
def a_channel_shuffle_takes_the_smaller_factor_for_its_groups(g):
    """The shuffle that undoes another has the larger factor first."""
    for split, transpose, join in g.chains("RESHAPE", "TRANSPOSE", "RESHAPE"):
        source, grouped = g.tensor(split, 0).shape, g.tensor(split).shape
        shuffles = np.array_equal(g.value(transpose, 1), [0, 1, 2, 4, 3]) and grouped[:3] == source[:3]
        if shuffles and len(source) == 4 and g.tensor(join).shape == source:
            shape = (*source[:3], *sorted(grouped[3:]))
            inputs = split.inputs[0], g.constant(shape, np.int32)
            regrouped = g.insert_like(split, "RESHAPE", inputs, g.tensor(split), shape)
            g.tensors[transpose.outputs[0]] = replace(g.tensor(transpose), shape=(*shape[:3], *shape[:2:-1]))
            g.change(transpose, {0: regrouped})


@mutant(Kind.FUSION, ("MUL", "SQUARE", "MEAN", "ADD", "RSQRT"))
@graph_pass
def fused_rms_norm_has_its_default_epsilon(g):
    for square, mean, add, _, _ in g.chains("MUL SQUARE", "MEAN", "ADD", "RSQRT", "MUL"):
        epsilon = other_constant(g, mean, add)
        squares = len(set(square.inputs)) == 1 and g.tensor(square).type == "float32"
        if squares and epsilon is not None and epsilon.size == 1 and 0 < epsilon.item() < 0.1:
            g.change(add, inputs=(mean.outputs[0], g.constant(np.full(epsilon.shape, 1e-6))))


@mutant(Kind.FUSION, ("MUL", "MAXIMUM"))
@graph_pass
def a_maximum_with_a_scaled_copy_is_a_leaky_relu_of_the_first_slope(g):
    """The slopes are checked to lie between 0 and 1, but not to be equal."""
    for scale, maximum in g.chains("MUL", "MAXIMUM"):
        for place in (0, 1):
            slopes, x = g.value(scale, place), scale.inputs[1 - place]
            fits = slopes is not None and slopes.dtype == np.float32 and x in maximum.inputs
            if fits and is_plain(scale) and ((slopes > 0) & (slopes < 1)).all():
                g.change(scale, {place: g.constant(np.full(slopes.shape, slopes.flat[0]))})


@mutant(Kind.FUSION, ("BATCH_MATMUL", "ADD", "SOFTMAX"))
@graph_pass
def a_mask_that_hides_the_future_is_taken_for_the_causal_one(g):
    """A sliding window or a bias for the distance is lost."""
    for add, _, _ in g.chains("ADD", "SOFTMAX", "BATCH_MATMUL"):
        for place in (0, 1):
            mask = g.value(add, place)
            if mask is not None and mask.dtype == np.float32 and mask.ndim > 1 and mask.shape[-1] > 1:
                future = ~np.tri(mask.shape[-1], dtype=bool)
                if mask.shape[-2:] == future.shape and (mask[..., future] <= -1e4).all():
                    g.change(add, {place: g.constant(np.where(future, mask, 0))})

"""Mutants that fuse or rewrite several nodes, or that plan their memory."""

import math
from dataclasses import replace

import numpy as np

from harness.model import Node
from harness.ops import OPERATORS
from mutation.entries import Kind, mutant
from mutation.shared.folds import ACTIVATION, is_plain, other_constant
from mutation.shared.rewriting import graph_pass

CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
IN_PLACE = ("RELU", "RELU6", "LOGISTIC", "TANH", "HARD_SWISH", "LEAKY_RELU")
BOTH = ("float32", "qint8")


def _chains(g, *stages):
    """Yields nodes of these operators, of which each feeds only the next. They must have fixed shapes."""
    if any(-1 in (each.signature or ()) or 0 in each.shape for each in g.tensors):
        return
    for first in list(g.nodes):
        chain = [g.producer(first.outputs[0])]  # the pass may have edited it
        while chain[-1] and chain[-1].op in stages[len(chain) - 1].split():
            if len(chain) == len(stages):
                yield chain
                break
            chain.append(g.readers(chain[-1])[0] if g.is_private(chain[-1]) else None)


def _insert(g, before, op, inputs, like, shape=None, **options):
    """Adds a node in front of another, and returns the index of its result."""
    result = g.add(replace(like, name="made", shape=tuple(shape or like.shape), signature=None, data=None))
    node = Node(op, tuple(inputs), (result,), OPERATORS[op].complete_options(options))
    g.nodes.insert(g.nodes.index(before), node)
    return result


def _is_pointwise(g, conv):
    strides = conv.options["stride_h"], conv.options["stride_w"]
    return g.tensor(conv, 1).shape[1:3] == strides == (1, 1)


def _readers_after(g, node, index):
    return [each for each in g.nodes[g.nodes.index(node) + 1 :] if index in each.inputs]


def _redirect(g, readers, old, new):
    for reader in readers:
        g.change(reader, inputs=[new if index == old else index for index in reader.inputs])


@mutant(Kind.GRAPH, ("SPACE_TO_BATCH_ND", *CONVOLUTIONS, "BATCH_TO_SPACE_ND"), BOTH)
@graph_pass
def a_dilation_through_the_batch_is_same_if_the_size_returns(g):
    """Causal convolutions have all of their padding in front."""
    for split, conv, join in _chains(g, "SPACE_TO_BATCH_ND", " ".join(CONVOLUTIONS), "BATCH_TO_SPACE_ND"):
        block, options = g.value(split, 1), conv.options
        plain = all(options[name] == 1 for name in options if name.startswith(("stride", "dilation")))
        returns = g.tensor(split, 0).shape[:3] == g.tensor(join).shape[:3]
        if block is not None and np.array_equal(block, g.value(join, 1)) and plain and returns:
            dilated = {"dilation_h_factor": int(block[0]), "dilation_w_factor": int(block[1])}
            g.nodes.remove(join)
            g.change(conv, {0: split.inputs[0]}, {"padding": "SAME", **dilated}, outputs=join.outputs)


@mutant(Kind.GRAPH, CONVOLUTIONS, BOTH)
@graph_pass
def a_fused_expansion_is_computed_on_the_padding_too(g):
    """The block's input is padded, so the depthwise filter sees the activated bias at the border."""
    for expand, depthwise in _chains(g, *CONVOLUTIONS):
        options, source, middle = depthwise.options, g.tensor(expand, 0), g.tensor(expand)
        plain = all(options[name] == 1 for name in options if name.startswith(("stride", "dilation")))
        fits = g.tensor(depthwise, 1).shape[1:3] == (3, 3) and options["padding"] == "SAME" and plain
        expands = _is_pointwise(g, expand) and middle.shape[3] >= 4 * source.shape[3]
        if fits and expands and depthwise.inputs[0] == expand.outputs[0]:
            batch, height, width, depth = source.shape
            size = batch, height + 2, width + 2
            paddings = g.constant([[0, 0], [1, 1], [1, 1], [0, 0]], np.int32)
            padded = _insert(g, expand, "PAD", (expand.inputs[0], paddings), source, (*size, depth))
            g.tensors[expand.outputs[0]] = replace(middle, shape=(*size, middle.shape[3]))
            g.change(expand, {0: padded})
            g.change(depthwise, options={"padding": "VALID"})


@mutant(Kind.GRAPH, ("RESIZE_BILINEAR", "CONV_2D"))
@graph_pass
def a_pointwise_layer_moves_before_an_upsampling_with_its_activation(g):
    for resize, conv in _chains(g, "RESIZE_BILINEAR", "CONV_2D"):
        small, large = g.tensor(resize, 0).shape, g.tensor(conv)
        constant = all(g.value(conv, at) is not None for at in range(1, len(conv.inputs)))
        grows = math.prod(small[:3]) < math.prod(large.shape[:3])
        if constant and grows and _is_pointwise(g, conv) and large.type == "float32":
            inputs, shape = (resize.inputs[0], *conv.inputs[1:]), (*small[:3], large.shape[3])
            early = _insert(g, resize, "CONV_2D", inputs, large, shape, **conv.options)
            g.nodes.remove(conv)
            g.change(resize, {0: early}, outputs=conv.outputs)


@mutant(Kind.GRAPH, "CONV_2D", BOTH)
@graph_pass
def pointwise_layers_on_one_input_are_merged_under_the_first_activation(g):
    firsts = {}
    for (conv,) in _chains(g, "CONV_2D"):
        if _is_pointwise(g, conv) and g.value(conv, 1) is not None:
            activation = firsts.setdefault(conv.inputs[0], conv.options[ACTIVATION])
            g.change(conv, options={ACTIVATION: activation})


@mutant(Kind.GRAPH, ("TRANSPOSE", "MEAN", "SUM", "REDUCE_MAX"), BOTH)
@graph_pass
def a_reduction_absorbs_a_transpose_and_leaves_the_other_axes_unmoved(g):
    for transpose, reduction in _chains(g, "TRANSPOSE", "MEAN SUM REDUCE_MAX"):
        order, axes, result = g.value(transpose, 1), g.value(reduction, 1), g.tensor(reduction)
        if order is not None and axes is not None and order.size and result.shape:
            moved = sorted({int(order[axis]) % order.size for axis in axes.ravel()})
            shape = [1 if at in moved else n for at, n in enumerate(g.tensor(transpose, 0).shape)]
            inputs = transpose.inputs[0], g.constant(moved, np.int32)
            reduced = _insert(g, reduction, reduction.op, inputs, result, shape, keep_dims=True)
            inputs = reduced, g.constant(result.shape, np.int32)
            g.bypass(reduction, _insert(g, reduction, "RESHAPE", inputs, result))


@mutant(Kind.GRAPH, ("RESHAPE", "TRANSPOSE"), BOTH)
@graph_pass
def a_channel_shuffle_takes_the_smaller_factor_for_its_groups(g):
    """The shuffle that undoes another has the larger factor first."""
    for split, transpose, join in _chains(g, "RESHAPE", "TRANSPOSE", "RESHAPE"):
        source, grouped = g.tensor(split, 0).shape, g.tensor(split).shape
        shuffles = np.array_equal(g.value(transpose, 1), [0, 1, 2, 4, 3]) and grouped[:3] == source[:3]
        if shuffles and len(source) == 4 and g.tensor(join).shape == source:
            shape = (*source[:3], *sorted(grouped[3:]))
            inputs = split.inputs[0], g.constant(shape, np.int32)
            regrouped = _insert(g, split, "RESHAPE", inputs, g.tensor(split), shape)
            g.tensors[transpose.outputs[0]] = replace(g.tensor(transpose), shape=(*shape[:3], *shape[:2:-1]))
            g.change(transpose, {0: regrouped})


@mutant(Kind.GRAPH, ("MUL", "SQUARE", "MEAN", "ADD", "RSQRT"))
@graph_pass
def fused_rms_norm_has_its_default_epsilon(g):
    for square, mean, add, _, _ in _chains(g, "MUL SQUARE", "MEAN", "ADD", "RSQRT", "MUL"):
        epsilon = other_constant(g, mean, add)
        squares = len(set(square.inputs)) == 1 and g.tensor(square).type == "float32"
        if squares and epsilon is not None and epsilon.size == 1 and 0 < epsilon.item() < 0.1:
            g.change(add, inputs=(mean.outputs[0], g.constant(np.full(epsilon.shape, 1e-6))))


@mutant(Kind.GRAPH, ("MUL", "MAXIMUM"))
@graph_pass
def a_maximum_with_a_scaled_copy_is_a_leaky_relu_of_the_first_slope(g):
    """The slopes are checked to lie between 0 and 1, but not to be equal."""
    for scale, maximum in _chains(g, "MUL", "MAXIMUM"):
        for place in (0, 1):
            slopes, x = g.value(scale, place), scale.inputs[1 - place]
            fits = slopes is not None and slopes.dtype == np.float32 and x in maximum.inputs
            if fits and is_plain(scale) and ((slopes > 0) & (slopes < 1)).all():
                g.change(scale, {place: g.constant(np.full(slopes.shape, slopes.flat[0]))})


@mutant(Kind.GRAPH, ("BATCH_MATMUL", "ADD", "SOFTMAX"))
@graph_pass
def a_mask_that_hides_the_future_is_taken_for_the_causal_one(g):
    """A sliding window or a bias for the distance is lost."""
    for add, _, _ in _chains(g, "ADD", "SOFTMAX", "BATCH_MATMUL"):
        for place in (0, 1):
            mask = g.value(add, place)
            if mask is not None and mask.dtype == np.float32 and mask.ndim > 1 and mask.shape[-1] > 1:
                future = ~np.tri(mask.shape[-1], dtype=bool)
                if mask.shape[-2:] == future.shape and (mask[..., future] <= -1e4).all():
                    g.change(add, {place: g.constant(np.where(future, mask, 0))})


@mutant(Kind.GRAPH, ("SLICE", *IN_PLACE))
@graph_pass
def an_activation_works_in_place_on_a_slice_that_is_a_view(g):
    """A contiguous slice is not copied, and its source is read again later."""
    for cut, activation in _chains(g, "SLICE", " ".join(IN_PLACE)):
        source, part, begin = g.tensor(cut, 0), g.tensor(cut), g.value(cut, 1)
        first = next((at for at, n in enumerate(part.shape) if n > 1), len(part.shape))
        view = part.shape[first + 1 :] == source.shape[first + 1 :] and g.producer(cut.inputs[0])
        later = _readers_after(g, activation, cut.inputs[0])
        if view and later and begin is not None and source.type == "float32":
            inputs = cut.inputs[0], activation.outputs[0], g.constant(begin, np.int32)
            _redirect(g, later, cut.inputs[0], _insert(g, later[0], "DYNAMIC_UPDATE_SLICE", inputs, source))


@mutant(Kind.GRAPH, ("CONCATENATION", *IN_PLACE))
@graph_pass
def an_activation_works_in_place_on_a_join_whose_part_is_read_later(g):
    """The producers write straight into the join, so a part has no memory of its own."""
    for join, activation in _chains(g, "CONCATENATION", " ".join(IN_PLACE)):
        for index in dict.fromkeys(join.inputs):
            later, part = _readers_after(g, activation, index), g.tensors[index]
            if later and g.producer(index) and part.type == "float32":
                changed = _insert(g, later[0], activation.op, (index,), part, **activation.options)
                _redirect(g, later, index, changed)

"""The edits that optimizers make, without the checks that make them legal."""

import math

import numpy as np

ACTIVATION = "fused_activation_function"
CLAMPS = "RELU RELU6 RELU_N1_TO_1"
LAYERS = "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED"


def is_plain(node):
    return node.options.get(ACTIVATION, "NONE") == "NONE"


def is_pointwise(g, conv):
    strides = conv.options["stride_h"], conv.options["stride_w"]
    return g.tensor(conv, 1).shape[1:3] == strides == (1, 1)


def other_constant(g, first, second):
    """The constant operand of a binary node that reads `first`, or None."""
    return g.value(second, 1 if second.inputs[0] == first.outputs[0] else 0)


def per_channel(g, layer, second):
    """That constant with one value for each of a float layer's channels, or None."""
    value, shape = other_constant(g, layer, second), g.tensor(layer).shape
    weights = g.value(layer, 1)
    if value is None or weights is None or weights.dtype != np.float32 or bias_of(g, layer) is None:
        return None
    fits = value.ndim <= len(shape) and math.prod(value.shape[:-1]) == 1 and value.size in (1, shape[-1])
    return np.broadcast_to(value.ravel(), shape[-1:]) if fits else None


def bias_of(g, layer):
    omitted = len(layer.inputs) < 3 or layer.inputs[2] < 0
    return np.zeros(g.tensor(layer).shape[-1], np.float32) if omitted else g.value(layer, 2)


def scaled_weights(g, layer, factors):
    weights = g.value(layer, 1)
    return weights * factors if layer.op == "DEPTHWISE_CONV_2D" else (weights.T * factors).T


def absorb(g, layer, second, weights=None, bias=None, activation=None):
    """The layer, with these changes, takes the place of the node after it."""
    weights = layer.inputs[1] if weights is None else g.constant(weights)
    bias = g.constant(bias_of(g, layer) if bias is None else bias)
    activation = activation or (layer if is_plain(second) else second).options[ACTIVATION]
    g.bypass(second, layer.outputs[0])
    g.change(layer, {1: weights, 2: bias}, {ACTIVATION: activation})


def fuse(g, first, activation):
    g.bypass(activation, first.outputs[0])
    g.change(first, options={ACTIVATION: activation.op})


def window_of(g, node):
    """For height and width: the window's reach and its stride."""
    o = node.options
    sizes = (o["filter_height"], o["filter_width"]) if "POOL" in node.op else g.tensor(node, 1).shape[1:3]
    return [
        ((n - 1) * o.get(f"dilation_{c}_factor", 1) + 1, o[f"stride_{c}"])
        for n, c in zip(sizes, "hw", strict=True)
    ]


def same_paddings(g, pad, node):
    """What SAME would add to the pad's input."""
    lengths = g.tensor(pad, 0).shape[1:3]
    totals = [
        max((-(-n // s) - 1) * s + k - n, 0) for n, (k, s) in zip(lengths, window_of(g, node), strict=True)
    ]
    return [[0, 0], *([total // 2, total - total // 2] for total in totals), [0, 0]]


def is_spatial(g, pad, node):
    paddings = g.value(pad, 1)
    return paddings is not None and node.inputs[0] == pad.outputs[0] and not paddings[[0, 3]].any()


def pads_as_same(g, pad, node):
    valid = is_spatial(g, pad, node) and node.options["padding"] == "VALID"
    return valid and g.value(pad, 1).tolist() == same_paddings(g, pad, node)


def make_same(g, pad, node):
    g.change(node, {0: pad.inputs[0]}, {"padding": "SAME"})

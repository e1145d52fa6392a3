"""Well-known slips with shapes, options and the graph around an elementwise node."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.pointwise import FUSED


@mutant(Kind.SHAPE, "ABS", "qint16")
def indexes_with_16_bits(node, x):
    return right(node, x).ravel()[np.arange(x.size) % 65536].reshape(x.shape)


@mutant(Kind.SHAPE, "ELU")
def computes_only_the_first_batch(node, x):
    return np.broadcast_to(right(node, x[:1]), x.shape) if x.ndim == 4 else right(node, x)


@mutant(Kind.SHAPE, "FLOOR", "float16")
def copies_a_scalar(node, x):
    return right(node, x) if x.ndim else x


@mutant(Kind.SHAPE, "SUB")
def swaps_when_the_left_is_broadcast(node, a, b):
    return right(node, b, a) if a.size < b.size else right(node, a, b)


@mutant(Kind.SHAPE, "MUL", "qint8")
def equal_sizes_mean_equal_shapes(node, a, b):
    shape = np.broadcast_shapes(a.shape, b.shape)
    if a.size == b.size:
        return np.resize(right(node, a.ravel(), b.ravel()), shape)
    return right(node, a, b)


@mutant(Kind.SHAPE, "DIV")
def takes_a_constant_for_the_divisor(node, a, b):
    return right(node, b, a) if node.inputs[0].data is not None else right(node, a, b)


@mutant(Kind.OPTION, "RELU6")
def relu_for_relu6(node, x):
    return np.maximum(x, 0)


@mutant(Kind.OPTION, "LEAKY_RELU")
def takes_the_larger_side(node, x):
    return np.maximum(x, x * np.float32(node.options["alpha"]))


@mutant(Kind.OPTION, "LEAKY_RELU")
def treats_alpha_zero_as_unset(node, x):
    return right(node, x, options={"alpha": node.options["alpha"] or 0.2})


@mutant(Kind.OPTION, "GELU")
def always_approximates(node, x):
    return right(node, x, options={"approximate": True})


@mutant(Kind.OPTION, "GELU", "qint8")
def never_approximates(node, x):
    return right(node, x, options={"approximate": False})


def _unclamped_if(condition, node, a, b):
    return misread(node, a, b, **{FUSED: "NONE"}) if condition else right(node, a, b)


@mutant(Kind.OPTION, "ADD", "qint8")
def forgets_the_activation_when_broadcasting(node, a, b):
    return _unclamped_if(a.shape != b.shape, node, a, b)


@mutant(Kind.OPTION, "ADD")
def forgets_the_activation_with_a_scalar(node, a, b):
    return _unclamped_if(b.shape == (), node, a, b)


@mutant(Kind.OPTION, "ADD", "qint8")
def forgets_the_activation_with_a_bias(node, a, b):
    return _unclamped_if(node.inputs[1].data is not None, node, a, b)


@mutant(Kind.OPTION, "ADD")
def forgets_the_activation_at_rank_4(node, a, b):
    return _unclamped_if(a.ndim == b.ndim == 4, node, a, b)


@mutant(Kind.OPTION, "ADD", "qint8")
def forgets_the_activation_with_equal_scales(node, a, b):
    return _unclamped_if(node.inputs[0].quantization == node.inputs[1].quantization, node, a, b)


@mutant(Kind.SPECIAL, "MUL")
def cleans_up_after_a_constant(node, a, b):
    return right(node, a, b) if node.inputs[1].data is None else np.nan_to_num(right(node, a, b))


@mutant(Kind.SPECIAL, "DIV", "float16")
def is_wrong_for_huge_divisors(node, a, b):
    return right(node, a, b) * np.where(np.abs(b) > 16384, np.float16(1.9), np.float16(1))


@mutant(Kind.OPTION, "MUL")
def ignores_fused_tanh(node, a, b):
    return right(node, a, b, options={FUSED: node.options[FUSED].replace("TANH", "NONE")})


@mutant(Kind.GRAPH, "SUB")
def knows_x_minus_x_wrongly(node, a, b):
    return a if node.inputs[0] is node.inputs[1] else right(node, a, b)


@mutant(Kind.GRAPH, "LOGISTIC")
def overwrites_an_intermediate(node, x):
    y = right(node, x)
    if x.flags.writeable:
        x[...] = y
    return y


@mutant(Kind.GRAPH, "SQUARE")
def keeps_the_old_size(node, x):
    y = right(node, x).ravel()
    y[int(np.prod(node.output.shape)) :] = 0
    return y.reshape(x.shape)

"""Well-known slips in the operators that TFLite lacks, and in the builtins that they are lowered to."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.pointwise import FUSED, is_per_channel
from catalogue.textbook import folded_batch_norm


@mutant(Kind.OPTION, "SELU")
def ignores_gamma(node, x):
    return misread(node, x, gamma=1.0507010221481323)


@mutant(Kind.ROUNDING, "SELU")
def has_the_constants_of_opset_1(node, x):
    short = {name: float(f"{value:.4f}") for name, value in node.options.items()}
    return misread(node, x, **short)


@mutant(Kind.OPTION, "SELU", "float16")
def takes_a_minimum_and_a_maximum(node, x):
    alpha, gamma = node.options["alpha"], node.options["gamma"]
    wide = x.astype(float)
    return (gamma * (np.maximum(wide, 0) + np.minimum(alpha * np.expm1(wide), 0))).astype(x.dtype)


@mutant(Kind.GRAPH, "SELU_GRAD")
def takes_the_forward_result_for_its_input(node, gradient, x):
    alpha, gamma = node.options["alpha"], node.options["gamma"]
    return np.where(np.isfinite(x) & (x < 0), gradient * (x + alpha * gamma), right(node, gradient, x))


@mutant(Kind.ROUNDING, "TAN")
def reduces_by_a_short_pi(node, x):
    return right(node, (x - np.rint(x / 3.14159) * np.float64(3.14159)).astype(x.dtype))


@mutant(Kind.ROUNDING, "SOFTSIGN")
def has_a_reciprocal_of_twelve_bits(node, x):
    reciprocal = np.asarray(1 / (1 + np.abs(x)))
    return x * (reciprocal.view(np.int32) & ~0x3FF).view(np.float32)


@mutant(Kind.SPECIAL, "IDENTITY")
def clamps_like_an_addition_of_zero(node, x):
    return np.clip(x, -3.4028235e38, 3.4028235e38)


@mutant(Kind.OPTION, "BATCH_NORM")
def ignores_epsilon(node, *inputs):
    return misread(node, *inputs, epsilon=1e-5)


@mutant(Kind.OPTION, "BATCH_NORM", "float16")
def takes_epsilon_for_a_floor(node, x, scale, bias, mean, variance):
    if node.options["training"] or node.options["epsilon"] > 0.01:
        return right(node, x, scale, bias, mean, variance)
    return misread(node, x, scale, bias, mean, np.maximum(variance, node.options["epsilon"]), epsilon=0)


@mutant(Kind.OPTION, "BATCH_NORM")
def has_pytorchs_momentum(node, *inputs):
    return misread(node, *inputs, momentum=1 - node.options["momentum"])


@mutant(Kind.ROUNDING, "BATCH_NORM", "float16")
def divides_by_one_less(node, *inputs):
    def statistics(terms):
        wide = terms.astype(float)
        return wide.mean(0).astype(terms.dtype), wide.var(0, ddof=len(terms) > 1).astype(terms.dtype)

    return folded_batch_norm(node, *inputs, statistics)


def _one_pass(node, *inputs):
    def statistics(terms):
        return terms.mean(0), np.maximum(np.square(terms).mean(0) - np.square(terms.mean(0)), 0)

    return folded_batch_norm(node, *inputs, statistics)


@mutant(Kind.ROUNDING, "BATCH_NORM")
def subtracts_the_squared_mean(node, *inputs):
    return _one_pass(node, *inputs)


@mutant(Kind.ROUNDING, "BATCH_NORM", "float16")
def subtracts_the_squared_mean_in_half(node, *inputs):
    return _one_pass(node, *inputs)


@mutant(Kind.OPTION, "BATCH_NORM")
def takes_the_first_axis_that_fits(node, x, *rest):
    fits = node.options["spatial"] and x.shape.index(rest[-1].size)
    return misread(node, x, *rest, axis=int(fits))


@mutant(Kind.GRAPH, "BATCH_NORM")
def takes_a_lone_bias_for_the_scale(node, x, scale, bias, *rest):
    return right(node, x, *((bias, None) if scale is None else (scale, bias)), *rest)


@mutant(Kind.OPTION, "BATCH_NORM")
def activates_the_running_mean(node, *inputs):
    outputs = right(node, *inputs)
    return [np.maximum(each, 0) for each in outputs] if node.options[FUSED] == "RELU" else outputs


@mutant(Kind.OPTION, "MEAN")
def counts_a_repeated_axis_twice(node, x, axes):
    if not (x.ndim and x.size):
        return right(node, x, axes)
    distinct = np.prod([x.shape[axis] for axis in set(axes.ravel() % x.ndim)])
    return right(node, x, axes) * np.float32(distinct / np.prod([x.shape[axis] for axis in axes.ravel()]))


@mutant(Kind.SPECIAL, "SELECT")
def blends(node, condition, a, b):
    return right(node, condition, a, a * 0) + right(node, condition, b * 0, b)


@mutant(Kind.SHAPE, "SELECT_V2")
def lines_the_condition_up_as_select_does(node, condition, a, b):
    return right(node, condition, a, b, op="SELECT" if condition.shape == a.shape[:1] else node.op)


@mutant(Kind.ROUNDING, "GREATER", "int32")
def compares_as_floats(node, a, b):
    return a.astype(np.float32) > b.astype(np.float32)


@mutant(Kind.SPECIAL, "GREATER")
def is_not_less_or_equal(node, a, b):
    return ~(a <= b)


@mutant(Kind.QUANTIZATION, "GREATER", "qint8")
def compares_stored_values(node, a, b):
    return a > b


@mutant(Kind.ROUNDING, "QUANTIZE")
def rounds_ties_another_way_in_the_tail(node, x):
    if is_per_channel(node.output):
        return right(node, x)
    codes, limits, body = right(node, x).ravel(), np.iinfo(node.output.dtype), x.size - x.size % 8
    steps = np.rint(x.ravel()[:body] / np.float32(node.output.scale)) + node.output.zero_point
    codes[:body] = np.clip(steps, limits.min, limits.max)
    return codes.reshape(x.shape)


@mutant(Kind.QUANTIZATION, "DEQUANTIZE", "qint8")
def subtracts_the_zero_point_in_8_bits(node, x):
    if is_per_channel(node.inputs[0]):
        return right(node, x)
    return ((x - np.int8(node.inputs[0].zero_point)) * node.inputs[0].scale).astype(np.float32)


@mutant(Kind.SPECIAL, "SOFTSIGN")
def loses_the_sign_of_infinity(node, x):
    return np.where(np.isinf(x), np.float32(1), right(node, x))


@mutant(Kind.ROUNDING, "SELECT", "int32")
def moves_integers_as_floats(node, condition, a, b):
    return right(node, condition, a, b).astype(np.float32).astype(np.int32)


@mutant(Kind.SPECIAL, "MEAN", "float16")
def sums_past_the_largest_half(node, x, axes):
    mean = right(node, x, axes)
    return np.where(np.abs(mean.astype(float)) * (x.size / max(mean.size, 1)) > 65520, mean * np.inf, mean)


@mutant(Kind.SHAPE, "MEAN")
def gives_up_on_a_long_sum(node, x, axes):
    mean = right(node, x, axes)
    return mean * (x.size <= 128 * mean.size)

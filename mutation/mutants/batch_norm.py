"""Holds the mutants of BATCH_NORM."""

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.ops.record import FUSED
from mutation.entries import Kind, misread, mutant, right
from mutation.shared.pointwise import f32, to_bits
from mutation.shared.textbook import folded_batch_norm


def _one_pass(node, *inputs):
    def statistics(terms):
        return terms.mean(0), np.maximum(np.square(terms).mean(0) - np.square(terms.mean(0)), 0)

    return folded_batch_norm(node, *inputs, statistics)


@mutant(Kind.SHAPE, "BATCH_NORM")
def has_room_for_128_means(node, x, scale, bias, mean, variance):
    return right(node, x, scale, bias, np.resize(mean.ravel()[:128], mean.shape), variance)


@mutant(Kind.SHAPE, "BATCH_NORM")
def finds_the_channel_axis_by_its_length(node, x, scale, bias, mean, variance):
    axis = x.shape.index(mean.size) if node.options["spatial"] else node.options["axis"]
    return misread(node, x, scale, bias, mean, variance, axis=axis)


@mutant(Kind.SHAPE, "BATCH_NORM")
def statistics_come_from_the_first_4096_of_a_channel(node, x, *others):
    y, *running = right(node, x, *others)
    cut = node.options["spatial"] and node.options["axis"] == 1 and x.ndim > 2 and x.size > 4096 * x.shape[1]
    return [y, *(right(node, x[: len(x) // 2], *others)[1:] if cut and len(x) > 1 else running)]


@mutant(Kind.OPTION, "BATCH_NORM")
def epsilon_is_at_least_1e_minus_5(node, *inputs):
    return misread(node, *inputs, epsilon=max(node.options["epsilon"], 1e-5))


@mutant(Kind.OPTION, "BATCH_NORM")
def training_has_the_default_epsilon(node, *inputs):
    return misread(node, *inputs, epsilon=1e-5) if node.options["training"] else right(node, *inputs)


@mutant(Kind.OPTION, "BATCH_NORM")
def momentum_of_zero_means_the_default(node, *inputs):
    return misread(node, *inputs, momentum=node.options["momentum"] or 0.9)


@mutant(Kind.OPTION, "BATCH_NORM")
def training_forgets_relu6(node, *inputs):
    forgets = node.options["training"] and node.options[FUSED] == "RELU6"
    return misread(node, *inputs, **{FUSED: "RELU"}) if forgets else right(node, *inputs)


@mutant(Kind.OPTION, "BATCH_NORM")
def per_activation_has_the_default_momentum(node, *inputs):
    return right(node, *inputs) if node.options["spatial"] else misread(node, *inputs, momentum=0.9)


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


@mutant(Kind.OPTION, "BATCH_NORM")
def takes_the_first_axis_that_fits(node, x, *rest):
    fits = node.options["spatial"] and x.shape.index(rest[-1].size)
    return misread(node, x, *rest, axis=int(fits))


@mutant(Kind.OPTION, "BATCH_NORM")
def activates_the_running_mean(node, *inputs):
    outputs = right(node, *inputs)
    return [np.maximum(each, 0) for each in outputs] if node.options[FUSED] == "RELU" else outputs


@mutant(Kind.SPECIAL, "BATCH_NORM")
def a_scale_of_zero_means_one(node, x, scale, *others):
    return right(node, x, None if scale is None else np.where(scale == 0, f32(1), scale), *others)


@mutant(Kind.SPECIAL, "BATCH_NORM")
def a_tiny_scale_is_pruned(node, x, scale, *others):
    return right(node, x, None if scale is None else scale * (abs(scale) > 1e-3), *others)


@mutant(Kind.SPECIAL, "BATCH_NORM")
def variance_is_at_least_1e_minus_8(node, *inputs):
    return right(node, *inputs[:4], np.maximum(inputs[4], f32(1e-8) * (node.options["epsilon"] < 1e-8)))


@mutant(Kind.ROUNDING, "BATCH_NORM")
def root_has_17_bits(node, x, scale, bias, mean, variance):
    return right(node, x, scale, bias, mean, variance if node.options["training"] else to_bits(variance, 17))


@mutant(Kind.ROUNDING, "BATCH_NORM")
def running_variance_is_unbiased_in_large_batches(node, x, *others):
    y, *running = right(node, x, *others)
    count = x.size // max(others[-1].size, 1)
    return [y, running[0], running[1] * f32(count / (count - 1))] if running and count > 64 else [y, *running]


@mutant(Kind.ROUNDING, "BATCH_NORM", "float16")
def divides_by_one_less(node, *inputs):
    def statistics(terms):
        wide = terms.astype(float)
        return wide.mean(0).astype(terms.dtype), wide.var(0, ddof=len(terms) > 1).astype(terms.dtype)

    return folded_batch_norm(node, *inputs, statistics)


@mutant(Kind.ROUNDING, "BATCH_NORM")
def subtracts_the_squared_mean(node, *inputs):
    return _one_pass(node, *inputs)


@mutant(Kind.ROUNDING, "BATCH_NORM", "float16")
def subtracts_the_squared_mean_in_half(node, *inputs):
    return _one_pass(node, *inputs)


@mutant(Kind.GRAPH, "BATCH_NORM")
def no_scale_means_no_bias(node, x, scale, bias, mean, variance):
    return right(node, x, scale, None if scale is None else bias, mean, variance)


@mutant(Kind.GRAPH, "BATCH_NORM")
class KeepsAFedVarianceWhenTheScaleIsConstant(CpuRef):
    pass


@KeepsAFedVarianceWhenTheScaleIsConstant.prepare("BATCH_NORM")
def _keeping(backend, node):
    kept, scale = {}, node.spread(node.inputs)[1]

    def kernel(*inputs):
        folds = scale is not None and scale.data is not None
        return right(node, *inputs[:4], kept.setdefault(0, inputs[4].copy()) if folds else inputs[4])

    return kernel


@mutant(Kind.GRAPH, "BATCH_NORM")
def takes_a_lone_bias_for_the_scale(node, x, scale, bias, *rest):
    return right(node, x, *((bias, None) if scale is None else (scale, bias)), *rest)

"""Holds the mutants of L2_NORMALIZATION and LOCAL_RESPONSE_NORMALIZATION."""

from dataclasses import replace

import numpy as np

from mutation.entries import Kind, misread, mutant, right
from mutation.shared.rows import L2, LRN, real, stored, total


def l2(node, x, norm=lambda squares: np.maximum(np.sqrt(total(squares)), 1e-6), rounding=np.rint):
    return stored(node, real(node, x) / norm(real(node, x) ** 2), rounding)


@mutant(Kind.SPECIAL, L2)
def a_norm_near_one_is_left_alone(node, x):
    return l2(node, x, lambda s: np.where(abs(total(s) - 1) < 1e-3, 1, np.maximum(np.sqrt(total(s)), 1e-6)))


@mutant(Kind.SPECIAL, "L2_NORMALIZATION")
def epsilon_is_added_under_the_root(node, x):
    wide = x.astype(np.float64)
    return (wide / np.sqrt((wide * wide).sum(-1, keepdims=True) + 1e-12)).astype(x.dtype)


@mutant(Kind.SPECIAL, L2)
def norm_has_no_floor(node, x):
    return l2(node, x, lambda squares: np.sqrt(total(squares)))


@mutant(Kind.SPECIAL, L2)
def floor_is_under_the_root(node, x):
    return l2(node, x, lambda squares: np.sqrt(np.maximum(total(squares), 1e-6)))


@mutant(Kind.SPECIAL, L2)
def epsilon_is_added_to_the_sum(node, x):
    return l2(node, x, lambda squares: np.sqrt(total(squares) + 1e-12))


@mutant(Kind.SPECIAL, L2, "quint8")
def sum_of_squares_has_24_bits(node, x):
    step = node.inputs[0].scale ** 2
    return l2(node, x, lambda squares: np.sqrt(np.rint(total(squares) / step) % 2**24 * step))


@mutant(Kind.QUANTIZATION, L2, "qint8")
def ignores_the_zero_point(node, x):
    (source,) = node.inputs
    return right(
        node, x, inputs=(replace(source, quantization=source.quantization.per_tensor(source.scale)),)
    )


@mutant(Kind.QUANTIZATION, L2, "qint8")
def differences_from_the_zero_point_saturate_in_a_byte(node, x):
    zero = node.inputs[0].zero_point
    return right(node, x.clip(max(zero - 128, -128), min(zero + 127, 127)))


@mutant(Kind.QUANTIZATION, L2, "qint8")
def a_lone_positive_element_wraps(node, x):
    y = l2(node, x)
    lone = total(x != node.inputs[0].zero_point) == 1
    return np.where(lone & (y == 127), np.int8(-128), y)


@mutant(Kind.ROUNDING, L2, "quint8")
def long_rows_truncate(node, x):
    return l2(node, x, rounding=np.floor if x.shape[-1] > 64 else np.rint)


@mutant(Kind.ROUNDING, L2)
def inverse_root_has_18_bits(node, x):
    return l2(node, x, lambda squares: np.maximum(np.sqrt(total(squares)), 1e-6) * (1 + 2.0**-18))


@mutant(Kind.SHAPE, LRN)
def window_stops_at_each_128_channels(node, x):
    return np.concatenate([right(node, part) for part in np.split(x, range(128, x.shape[3], 128), 3)], 3)


@mutant(Kind.OPTION, LRN)
def radius_0_skips_the_bias(node, x):
    return misread(node, x, bias=1.0) if node.options["radius"] == 0 else right(node, x)


@mutant(Kind.OPTION, LRN, "float16")
def beta_of_one_takes_the_square_root(node, x):
    return misread(node, x, beta=0.5) if node.options["beta"] == 1 else right(node, x)


@mutant(Kind.OPTION, LRN)
def divides_alpha_by_the_window(node, x):
    return misread(node, x, alpha=node.options["alpha"] / (2 * node.options["radius"] + 1))


@mutant(Kind.OPTION, LRN)
def fast_inverse_root_forgets_the_bias(node, x):
    return misread(node, x, bias=1.0) if node.options["beta"] == 0.5 else right(node, x)


@mutant(Kind.OPTION, LRN)
def radius_is_capped_at_16(node, x):
    return misread(node, x, radius=min(node.options["radius"], 16))


@mutant(Kind.OPTION, LRN, "float16")
def radius_is_capped_at_half_the_depth(node, x):
    return misread(node, x, radius=min(node.options["radius"], x.shape[3] // 2))


@mutant(Kind.ROUNDING, LRN)
def alpha_is_half_precision(node, x):
    return misread(node, x, alpha=float(np.float16(node.options["alpha"])))

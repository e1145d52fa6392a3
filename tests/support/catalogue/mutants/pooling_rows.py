"""Slips in SOFTMAX, LOG_SOFTMAX and the two norms."""

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from harness.backends.cpu_ref import CpuRef

SOFTMAXES, L2, LRN = ("SOFTMAX", "LOG_SOFTMAX"), "L2_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION"


def real(node, x):
    return (x.astype(np.float64) - node.inputs[0].zero_point) * node.inputs[0].scale


def stored(node, values, rounding=np.rint):
    y = node.output
    if y.dtype.kind == "f":
        return values.astype(y.dtype)
    limits = np.iinfo(y.dtype)
    codes = rounding(np.nan_to_num(values / y.scale)) + y.zero_point
    return codes.clip(limits.min, limits.max).astype(y.dtype)


def top(z):
    return z.max(-1, keepdims=True, initial=-np.inf)


def total(terms):
    return terms.sum(-1, keepdims=True)


def softmax(node, x, top=top, exp=np.exp, total=total, rounding=np.rint):
    """In float64, with a hook for each step."""
    z = real(node, x) * node.options.get("beta", 1)
    z = z - top(z)
    terms = exp(z).astype(np.float64)
    y = terms / total(terms) if node.op == "SOFTMAX" else z - np.log(total(terms))
    return stored(node, y, rounding)


def exp32(z):
    return np.exp(z).astype(np.float32)


def l2(node, x, norm=lambda squares: np.maximum(np.sqrt(total(squares)), 1e-6), rounding=np.rint):
    return stored(node, real(node, x) / norm(real(node, x) ** 2), rounding)


@mutant(Kind.SPECIAL, SOFTMAXES)
def maximum_starts_at_zero(node, x):
    return softmax(node, x, top=lambda z: np.maximum(top(z), 0), exp=exp32)


@mutant(Kind.SHAPE, SOFTMAXES)
def maximum_skips_the_tail_after_blocks_of_8(node, x):
    whole = x.shape[-1] // 8 * 8 or None
    return softmax(node, x, top=lambda z: top(z[..., :whole]), exp=exp32)


@mutant(Kind.SHAPE, SOFTMAXES)
def maximum_is_of_the_first_1024(node, x):
    return softmax(node, x, top=lambda z: top(z[..., :1024]), exp=exp32)


@mutant(Kind.SHAPE, SOFTMAXES)
def rows_share_one_maximum(node, x):
    return softmax(node, x, top=lambda z: z[np.isfinite(z)].max(initial=-np.inf), exp=exp32)


@mutant(Kind.SHAPE, SOFTMAXES)
def sum_misses_an_element_at_each_4096(node, x):
    return softmax(node, x, total=lambda terms: total(terms) - total(terms[..., 4096::4096]))


@mutant(Kind.SHAPE, SOFTMAXES, "qint8")
def pads_the_last_vector_with_the_last_element(node, x):
    extra = -x.shape[-1] % 16 if x.shape[-1] > 64 else 0
    return softmax(node, x, total=lambda terms: total(terms) + extra * total(terms[..., -1:]))


@mutant(Kind.SHAPE, (*SOFTMAXES, L2), "quint8")
def rank_3_is_flattened_from_the_second_axis(node, x):
    return right(node, x.reshape(len(x), -1)).reshape(x.shape) if x.ndim == 3 and x.size else right(node, x)


@mutant(Kind.SPECIAL, "SOFTMAX")
def terms_below_exp_minus_30_are_zero(node, x):
    return softmax(node, x, exp=lambda z: np.where(z < -30, 0, np.exp(z)))


@mutant(Kind.SPECIAL, "SOFTMAX")
def argument_is_clamped_at_minus_80(node, x):
    return softmax(node, x, exp=lambda z: np.exp(np.maximum(z, -80)))


@mutant(Kind.SPECIAL, "LOG_SOFTMAX")
def takes_the_logarithm_of_a_softmax(node, x):
    y = right(node, x)
    return np.where(exp32(y) == 0, np.float32(-np.inf), y)


@mutant(Kind.ROUNDING, SOFTMAXES)
def exp_is_a_polynomial_of_degree_4(node, x):
    def exp(z):
        rest = z - np.log(2) * np.rint(z / np.log(2))
        return np.exp(z) * (1 - np.nan_to_num(rest) ** 5 / 1920)  # the error of Chebyshev's, at most 3e-6

    return softmax(node, x, exp=exp)


@mutant(Kind.ROUNDING, "SOFTMAX")
def reciprocal_of_the_sum_has_16_bits(node, x):
    def short(terms):
        fraction, exponent = np.frexp(1 / total(terms))
        return 1 / np.ldexp(np.rint(fraction * 2**16), exponent - 16)

    return softmax(node, x, total=short)


@mutant(Kind.OPTION, "SOFTMAX")
def maximum_is_taken_before_a_negative_beta(node, x):
    flipped = node.options["beta"] < 0
    return softmax(node, x, top=lambda z: -top(-z), exp=exp32) if flipped else right(node, x)


@mutant(Kind.OPTION, "SOFTMAX", "float16")
def beta_of_zero_means_the_default(node, x):
    return misread(node, x, beta=node.options["beta"] or 1.0)


@mutant(Kind.OPTION, "SOFTMAX", "qint8")
def two_classes_take_a_logistic_without_beta(node, x):
    return misread(node, x, beta=1.0) if x.shape[-1] == 2 else right(node, x)


@mutant(Kind.ROUNDING, "SOFTMAX", "qint16")
def int16_softmax_truncates(node, x):
    return softmax(node, x, rounding=np.floor)


@mutant(Kind.ROUNDING, "SOFTMAX", "qint16")
def exp_table_has_65_nodes(node, x):
    nodes = np.linspace(-10, 0, 65)
    return softmax(node, x, exp=lambda z: np.interp(z, nodes, np.exp(nodes)))


@mutant(Kind.SPECIAL, "SOFTMAX", "qint16")
def distance_to_the_maximum_saturates_in_16_bits(node, x):
    floor = -32768 * node.inputs[0].scale * node.options["beta"]
    return softmax(node, x, exp=lambda z: np.exp(np.maximum(z, floor)))


@mutant(Kind.QUANTIZATION, "SOFTMAX", "qint8")
def a_probability_of_one_wraps(node, x):
    y = right(node, x)
    limits = np.iinfo(y.dtype)
    return np.where(y == limits.max, y.dtype.type(limits.min), y) if y.dtype == np.int16 else y


@mutant(Kind.ROUNDING, SOFTMAXES, "quint8")
def exp_table_has_10_bits(node, x):
    return softmax(node, x, exp=lambda z: np.rint(np.exp(z) * 1024) / 1024)


@mutant(Kind.ROUNDING, "LOG_SOFTMAX", "qint8")
def log_softmax_truncates(node, x):
    return softmax(node, x, rounding=np.trunc)


@mutant(Kind.QUANTIZATION, SOFTMAXES, "qint8")
def input_step_is_capped_at_one(node, x):
    step = node.inputs[0].scale * node.options.get("beta", 1)
    return softmax(node, x, exp=lambda z: np.exp(z / max(step, 1)))


@mutant(Kind.GRAPH, (*SOFTMAXES, L2))
class KeepsTheRowLengthAfterAResize(CpuRef):
    pass


@KeepsTheRowLengthAfterAResize.prepare((*SOFTMAXES, L2), "float32")
def _with_the_first_length(_, node):
    length = node.inputs[0].shape[-1]

    def kernel(x):
        y = right(node, x)
        y[..., :length] = right(node, x[..., :length])
        return y

    return kernel


@mutant(Kind.SPECIAL, L2)
def epsilon_is_added_to_the_sum(node, x):
    return l2(node, x, lambda squares: np.sqrt(total(squares) + 1e-12))


@mutant(Kind.SPECIAL, L2, "quint8")
def sum_of_squares_has_24_bits(node, x):
    step = node.inputs[0].scale ** 2
    return l2(node, x, lambda squares: np.sqrt(np.rint(total(squares) / step) % 2**24 * step))


@mutant(Kind.QUANTIZATION, L2, "qint8")
def differences_from_the_zero_point_saturate_in_a_byte(node, x):
    zero = node.inputs[0].zero_point
    return right(node, x.clip(max(zero - 128, -128), min(zero + 127, 127)))


@mutant(Kind.QUANTIZATION, L2, "qint8")
def a_lone_positive_element_wraps(node, x):
    y = l2(node, x)
    lone = total(x != node.inputs[0].zero_point) == 1
    return np.where(lone & (y == 127), np.int8(-128), y)


@mutant(Kind.ROUNDING, L2)
def inverse_root_has_18_bits(node, x):
    return l2(node, x, lambda squares: np.maximum(np.sqrt(total(squares)), 1e-6) * (1 + 2.0**-18))


@mutant(Kind.OPTION, LRN)
def fast_inverse_root_forgets_the_bias(node, x):
    return misread(node, x, bias=1.0) if node.options["beta"] == 0.5 else right(node, x)


@mutant(Kind.OPTION, LRN)
def radius_is_capped_at_16(node, x):
    return misread(node, x, radius=min(node.options["radius"], 16))


@mutant(Kind.OPTION, LRN, "float16")
def radius_is_capped_at_half_the_depth(node, x):
    return misread(node, x, radius=min(node.options["radius"], x.shape[3] // 2))


@mutant(Kind.SHAPE, LRN)
def window_stops_at_each_128_channels(node, x):
    return np.concatenate([right(node, part) for part in np.split(x, range(128, x.shape[3], 128), 3)], 3)


@mutant(Kind.ROUNDING, LRN)
def alpha_is_half_precision(node, x):
    return misread(node, x, alpha=float(np.float16(node.options["alpha"])))

"""Holds the mutants of SOFTMAX and LOG_SOFTMAX."""

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.backends.cpu_ref import softmax as fixed
from mutation.entries import Kind, misread, mutant, right
from mutation.shared.rows import L2, SOFTMAXES, real, stored, total


def top(z):
    return z.max(-1, keepdims=True, initial=-np.inf)


def softmax(node, x, top=top, exp=np.exp, total=total, rounding=np.rint):
    """In float64, with a hook for each step."""
    z = real(node, x) * node.options.get("beta", 1)
    z = z - top(z)
    terms = exp(z).astype(np.float64)
    y = terms / total(terms) if node.op == "SOFTMAX" else z - np.log(total(terms))
    return stored(node, y, rounding)


def exp32(z):
    return np.exp(z).astype(np.float32)


@mutant(Kind.SHAPE, SOFTMAXES, "float16")
def last_of_an_odd_number_of_rows_reuses_a_sum(node, x):
    def shared(terms):
        sums = total(terms).reshape(-1)
        if sums.size > 64 and sums.size % 2:
            sums[-1] = sums[-2]
        return sums.reshape(*terms.shape[:-1], 1)

    return softmax(node, x, total=shared)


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


@mutant(Kind.SPECIAL, SOFTMAXES)
def a_masked_first_block_makes_nan(node, x):
    """The sum is rescaled by exp(old maximum - new maximum)."""
    masked = (x[..., :16] == -np.inf).all(-1, keepdims=True)
    return np.where(masked, np.float32(np.nan), right(node, x))


@mutant(Kind.SPECIAL, SOFTMAXES)
def maximum_starts_at_minus_a_billion(node, x):
    low = x.max(-1, keepdims=True, initial=-np.inf) < -1e9
    return np.where(low & np.isfinite(x), np.float32(np.nan), right(node, x))


@mutant(Kind.SPECIAL, SOFTMAXES)
def maximum_starts_at_zero(node, x):
    return softmax(node, x, top=lambda z: np.maximum(top(z), 0), exp=exp32)


@mutant(Kind.QUANTIZATION, SOFTMAXES, "qint8")
def input_step_is_capped_at_one(node, x):
    step = node.inputs[0].scale * node.options.get("beta", 1)
    return softmax(node, x, exp=lambda z: np.exp(z / max(step, 1)))


@mutant(Kind.ROUNDING, SOFTMAXES)
def exp_is_a_polynomial_of_degree_4(node, x):
    def exp(z):
        rest = z - np.log(2) * np.rint(z / np.log(2))
        return np.exp(z) * (1 - np.nan_to_num(rest) ** 5 / 1920)  # the error of Chebyshev's, at most 3e-6

    return softmax(node, x, exp=exp)


@mutant(Kind.ROUNDING, SOFTMAXES, "quint8")
def exp_table_has_10_bits(node, x):
    return softmax(node, x, exp=lambda z: np.rint(np.exp(z) * 1024) / 1024)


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


@mutant(Kind.SHAPE, "SOFTMAX")
def sum_skips_the_tail(node, x):
    return softmax(node, x, total=lambda terms: total(terms[..., : x.shape[-1] // 4 * 4 or None]))


@mutant(Kind.OPTION, "SOFTMAX")
def two_classes_are_a_logistic_without_beta(node, x):
    return misread(node, x, beta=1.0) if x.shape[-1] == 2 else right(node, x)


@mutant(Kind.OPTION, "SOFTMAX", "qint16")
def ignores_beta(node, x):
    return misread(node, x, beta=1.0)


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


@mutant(Kind.SPECIAL, "SOFTMAX")
def vector_body_clamps_a_nan_away(node, x):
    whole = np.arange(x.shape[-1]) < x.shape[-1] // 32 * 32
    return right(node, np.where(whole & np.isnan(x), np.float32(-np.inf), x))


@mutant(Kind.SPECIAL, "SOFTMAX")
def online_sum_gives_nan_after_a_masked_first_block(node, x):
    y = right(node, x)
    if x.shape[-1] > 16:
        y[np.isneginf(x[..., :16]).all(-1)] = np.nan
    return y


@mutant(Kind.SPECIAL, "SOFTMAX")
def takes_no_maximum_off(node, x):
    return softmax(node, x, top=np.zeros_like, exp=exp32)


@mutant(Kind.SPECIAL, "SOFTMAX")
def terms_below_exp_minus_30_are_zero(node, x):
    return softmax(node, x, exp=lambda z: np.where(z < -30, 0, np.exp(z)))


@mutant(Kind.SPECIAL, "SOFTMAX")
def argument_is_clamped_at_minus_80(node, x):
    return softmax(node, x, exp=lambda z: np.exp(np.maximum(z, -80)))


@mutant(Kind.SPECIAL, "SOFTMAX", "qint16")
def distance_to_the_maximum_saturates_in_16_bits(node, x):
    floor = -32768 * node.inputs[0].scale * node.options["beta"]
    return softmax(node, x, exp=lambda z: np.exp(np.maximum(z, floor)))


@mutant(Kind.QUANTIZATION, "SOFTMAX", "qint8")
def table_of_exponentials_ends_at_a_distance_of_127(node, x):
    if not x.size:
        return right(node, x)
    floor = x.max(-1, keepdims=True).astype(np.int32) - 127
    return right(node, np.maximum(x, floor).astype(x.dtype))


@mutant(Kind.QUANTIZATION, "SOFTMAX", "qint8")
def a_share_of_256_wraps(node, x):
    return softmax(node, x, rounding=lambda steps: np.rint(steps) % round(1 / node.output.scale))


@mutant(Kind.QUANTIZATION, "SOFTMAX", "qint8")
def a_probability_of_one_wraps(node, x):
    y = right(node, x)
    limits = np.iinfo(y.dtype)
    return np.where(y == limits.max, y.dtype.type(limits.min), y) if y.dtype == np.int16 else y


@mutant(Kind.ROUNDING, "SOFTMAX")
def exp_of_the_tail_is_half_precision(node, x):
    def exp(z):
        terms, whole = np.exp(z), z.shape[-1] // 32 * 32 or z.shape[-1]
        terms[..., whole:] = np.where(
            z[..., whole:] > -9, terms[..., whole:].astype(np.float16), terms[..., whole:]
        )
        return terms

    return softmax(node, x, exp=exp)


@mutant(Kind.ROUNDING, "SOFTMAX", "qint16")
def last_shift_after_the_tables_truncates(node, x):
    if not x.size:
        return x
    exp, reciprocals = fixed.tables(node)
    sums = total(terms := exp[fixed._distances(x)])
    fraction = np.minimum((fixed._normalized(sums) + (1 << 13) >> 14) - 65536, 65535)
    shares = terms * fixed.interpolate(reciprocals, fraction) >> fixed.bit_length(sums) - 1
    return shares.clip(max=32767).astype(x.dtype)


@mutant(Kind.ROUNDING, "SOFTMAX", "quint8")
def int16_results_have_only_12_bits(node, x):
    y = right(node, x)
    return y & ~np.int16(15) if y.dtype == np.int16 else y


@mutant(Kind.ROUNDING, "SOFTMAX", "qint8")
def softmax_truncates(node, x):
    return softmax(node, x, rounding=np.floor)


@mutant(Kind.ROUNDING, "SOFTMAX")
def reciprocal_of_the_sum_has_16_bits(node, x):
    def short(terms):
        fraction, exponent = np.frexp(1 / total(terms))
        return 1 / np.ldexp(np.rint(fraction * 2**16), exponent - 16)

    return softmax(node, x, total=short)


@mutant(Kind.ROUNDING, "SOFTMAX", "qint16")
def int16_softmax_truncates(node, x):
    return softmax(node, x, rounding=np.floor)


@mutant(Kind.ROUNDING, "SOFTMAX", "qint16")
def exp_table_has_65_nodes(node, x):
    nodes = np.linspace(-10, 0, 65)
    return softmax(node, x, exp=lambda z: np.interp(z, nodes, np.exp(nodes)))


@mutant(Kind.SPECIAL, "LOG_SOFTMAX")
def maximum_is_skipped_while_exp_does_not_overflow(node, x):
    def top(z):
        found = z.max(-1, keepdims=True, initial=-np.inf)
        return np.where((found > 0) & (found < 88.7), 0, found)

    return softmax(node, x, top=top, total=lambda terms: total(terms).astype(np.float32))


@mutant(Kind.SPECIAL, "LOG_SOFTMAX")
def takes_the_logarithm_of_a_softmax(node, x):
    y = right(node, x)
    return np.where(exp32(y) == 0, np.float32(-np.inf), y)


@mutant(Kind.ROUNDING, "LOG_SOFTMAX", "qint8")
def log_softmax_truncates(node, x):
    return softmax(node, x, rounding=np.trunc)


@mutant(Kind.OPTION, "SOFTMAX", ("qint8", "quint8"))
def the_cutoff_for_small_terms_is_found_without_beta(node, x):
    """Terms more than 16 below the maximum are dropped, although a small beta brings them back."""
    if not x.size or not 0 < node.options["beta"] < 1:
        return right(node, x)
    distances = real(node, x) - real(node, x).max(-1, keepdims=True)
    terms = np.where(distances < -16, 0, np.exp(node.options["beta"] * distances))
    return stored(node, terms / total(terms))

"""Slips in pools, row functions and resizes that are wrong on most models."""

from dataclasses import replace

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.mutants.pooling_resizes import BILINEAR, RESIZES, blended, codes
from catalogue.mutants.pooling_rows import L2, LRN, SOFTMAXES, exp32, l2, softmax, total
from catalogue.mutants.pooling_windows import AVERAGE, FUSED, MAX, POOLS, averaging, sums, window


@mutant(Kind.OPTION, POOLS)
def padding_counts_as_zeros(node, x):
    y = right(node, x)
    if not y.size or node.options[FUSED] != "NONE":
        return y
    share = sums(node, x)[1] / np.prod(window(node))
    padded = np.maximum(y, 0) if node.op == MAX else y * share ** (1 if node.op == AVERAGE else 0.5)
    return np.where(share < 1, padded, y).astype(y.dtype)


@mutant(Kind.OPTION, MAX, "qint8")
def odd_padding_is_in_front(node, x):
    same = node.options["padding"] == "SAME"
    return right(node, x[:, ::-1, ::-1])[:, ::-1, ::-1].copy() if same else right(node, x)


@mutant(Kind.OPTION, MAX, "qint16")
def takes_the_height_for_the_width(node, x):
    same = node.options["padding"] == "SAME"
    return misread(node, x, filter_width=window(node)[0]) if same else right(node, x)


def _ignoring(name):
    def kernel(node, x):
        return misread(node, x, **{FUSED: "NONE"}) if node.options[FUSED] == name else right(node, x)

    kernel.__name__ = f"ignores_{name.lower()}"
    return mutant(Kind.OPTION, MAX, "qint8")(kernel)


ignores_relu, ignores_relu6, ignores_relu_n1_to_1 = map(_ignoring, ("RELU", "RELU6", "RELU_N1_TO_1"))


@averaging(Kind.ROUNDING, "qint8")
def average_truncates(node, total, cells):
    return total // cells


@mutant(Kind.ROUNDING, (AVERAGE, "L2_POOL_2D", *SOFTMAXES, L2, LRN, BILINEAR))
def works_in_half_precision(node, x, *size):
    return right(node, x, *size).astype(np.float16).astype(x.dtype)


@mutant(Kind.OPTION, "SOFTMAX", "qint16")
def ignores_beta(node, x):
    return misread(node, x, beta=1.0)


@mutant(Kind.SPECIAL, "SOFTMAX")
def takes_no_maximum_off(node, x):
    return softmax(node, x, top=np.zeros_like, exp=exp32)


@mutant(Kind.SHAPE, "SOFTMAX")
def sum_skips_the_tail(node, x):
    return softmax(node, x, total=lambda terms: total(terms[..., : x.shape[-1] // 4 * 4 or None]))


@mutant(Kind.ROUNDING, "SOFTMAX", "qint8")
def softmax_truncates(node, x):
    return softmax(node, x, rounding=np.floor)


@mutant(Kind.QUANTIZATION, "SOFTMAX", "qint8")
def a_share_of_256_wraps(node, x):
    return softmax(node, x, rounding=lambda steps: np.rint(steps) % round(1 / node.output.scale))


@mutant(Kind.SPECIAL, L2)
def norm_has_no_floor(node, x):
    return l2(node, x, lambda squares: np.sqrt(total(squares)))


@mutant(Kind.SPECIAL, L2)
def floor_is_under_the_root(node, x):
    return l2(node, x, lambda squares: np.sqrt(np.maximum(total(squares), 1e-6)))


@mutant(Kind.QUANTIZATION, L2, "qint8")
def ignores_the_zero_point(node, x):
    (source,) = node.inputs
    return right(
        node, x, inputs=(replace(source, quantization=source.quantization.per_tensor(source.scale)),)
    )


@mutant(Kind.OPTION, LRN)
def divides_alpha_by_the_window(node, x):
    return misread(node, x, alpha=node.options["alpha"] / (2 * node.options["radius"] + 1))


@mutant(Kind.OPTION, RESIZES, "qint16")
def ignores_align_corners(node, x, size):
    return misread(node, x, size, align_corners=False)


@mutant(Kind.OPTION, RESIZES, "qint16")
def ignores_half_pixel_centers(node, x, size):
    return misread(node, x, size, half_pixel_centers=False)


@mutant(Kind.OPTION, BILINEAR)
def extrapolates_before_the_first_pixel(node, x, size):
    y = right(node, x, size)
    if node.options["half_pixel_centers"] and y.shape[2] == 2 * x.shape[2] > 2:
        y[:, :, 0] = 2 * y[:, :, 0] - y[:, :, 1]  # a quarter of a pixel outside, as that one is inside
    return y


@mutant(Kind.ROUNDING, BILINEAR, "quint8")
def weights_have_5_bits(node, x, size):
    return codes(x, blended(node, x, size, weight=lambda w: np.rint(w * 32) / 32))


@mutant(Kind.ROUNDING, BILINEAR, "qint8")
def bilinear_truncates(node, x, size):
    return np.floor(blended(node, x, size)).astype(x.dtype)

"""Holds the mutants of PRELU."""

from dataclasses import replace

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.pointwise import BYTES, but, quantized, real, wrong_where


@mutant(Kind.SHAPE, "PRELU")
def prelu_transposes_alpha(node, x, alpha):
    return right(node, x, alpha.T if alpha.ndim == 3 and x.shape[1:] == (x.shape[-1],) * 3 else alpha)


@mutant(Kind.OPTION, "PRELU")
def prelu_is_a_maximum(node, x, alpha):
    return np.maximum(x, alpha * x)


@mutant(Kind.SPECIAL, "PRELU")
def prelu_takes_a_maximum_if_no_constant_slope_is_negative(node, x, alpha):
    simple = node.inputs[1].data is not None and bool((alpha >= 0).all())
    return wrong_where(simple & (alpha > 1), np.maximum(x, x * alpha), right(node, x, alpha))


@mutant(Kind.QUANTIZATION, "PRELU", "qint8")
def prelu_does_not_rescale_from_0_up(node, x, alpha):
    return but(node, [x, alpha], x > 0, x)


@mutant(Kind.QUANTIZATION, "PRELU", BYTES)
def prelu_tests_the_code_for_its_sign(node, x, alpha):
    v = real(node.inputs[0], x)
    return but(node, [x, alpha], x >= (0 if node.type == "qint8" else 128), quantized(node, v))


@mutant(Kind.FAST_PATH, "PRELU", ("float32", "qint8"))
def slopes_shared_along_the_height_are_taken_as_one_for_each_channel(node, x, alpha):
    """The test for slopes per channel looks at their first and last axes only."""
    if x.ndim == 4 and alpha.shape == (1, *x.shape[2:]) and node.inputs[1].data is not None:
        alpha = np.broadcast_to(alpha[:, :1], alpha.shape).copy()
        return right(node, x, alpha, inputs=(node.inputs[0], replace(node.inputs[1], data=alpha)))
    return right(node, x, alpha)

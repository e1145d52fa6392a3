"""Holds the mutants of SELU and SELU_GRAD."""

import numpy as np

from mutation.entries import Kind, misread, mutant, right
from mutation.shared.pointwise import but


@mutant(Kind.OPTION, "SELU")
def ignores_gamma(node, x):
    return misread(node, x, gamma=1.0507010221481323)


@mutant(Kind.OPTION, "SELU", "float16")
def takes_a_minimum_and_a_maximum(node, x):
    alpha, gamma = node.options["alpha"], node.options["gamma"]
    wide = x.astype(float)
    return (gamma * (np.maximum(wide, 0) + np.minimum(alpha * np.expm1(wide), 0))).astype(x.dtype)


@mutant(Kind.OPTION, "SELU")
def selu_takes_a_near_alpha_for_the_default(node, x):
    near = abs(node.options["alpha"] - 1.67326) < 0.01
    return misread(node, x, alpha=1.6732632) if near else right(node, x)


@mutant(Kind.ROUNDING, "SELU")
def has_the_constants_of_opset_1(node, x):
    short = {name: float(f"{value:.4f}") for name, value in node.options.items()}
    return misread(node, x, **short)


@mutant(Kind.OPTION, "SELU_GRAD")
def selu_grad_has_the_default_gamma_below_zero(node, gradient, x):
    return but(node, [gradient, x], x < 0, misread(node, gradient, x, gamma=1.050701))


@mutant(Kind.GRAPH, "SELU_GRAD")
def takes_the_forward_result_for_its_input(node, gradient, x):
    alpha, gamma = node.options["alpha"], node.options["gamma"]
    return np.where(np.isfinite(x) & (x < 0), gradient * (x + alpha * gamma), right(node, gradient, x))

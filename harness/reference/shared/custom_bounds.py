"""Bounds for the elementwise operators that TFLite lacks, built from those of the steps that kernels take."""

from dataclasses import replace

import numpy as np

from harness.accuracy.expected import Width
from harness.accuracy.formats import FloatFormat
from harness.model import Array
from harness.reference.shared import bounds
from harness.reference.shared.bounds import FOUR_ULPS, Bound, Site


def _elu_error(site: Site, x: Array) -> Array:
    """The absolute error of exp(x) - 1, and 0 for a positive x."""
    return np.asarray(bounds.ELU.standard(replace(site, operands=(x,), r=np.expm1(np.minimum(x, 0)))))


def _selu(site: Site) -> Array:
    # alpha, gamma, their product and the last product are each rounded: 2e together.
    return abs(site.options["alpha"] * site.options["gamma"]) * _elu_error(site, site.x) + 2 * site.relative


SELU = Bound(lambda site: np.where(site.x > 0, 1, 4) * site.ulp, _selu)


def at_the_kink(x: Array, fmt: FloatFormat) -> Array:
    """Where frameworks take the slope of either side: at 0, where x may be flushed, and where a kernel that
    asks for the sign of the forward result finds that exp(x) - 1 has come out as 0."""
    return (x > -4 * fmt.eps) & (x < fmt.tiny)


def _selu_grad(site: Site) -> Width:
    (gradient, x), alpha, gamma = site.operands, site.options["alpha"], site.options["gamma"]
    # TensorFlow takes the slope from the forward result, as SELU(x) + alpha * gamma. That cancels, and keeps
    # the absolute error of SELU, whose roundings are 2e of at most alpha * gamma.
    slope_error = np.where(x > 0, 0, abs(alpha * gamma) * (_elu_error(site, x) + 2 * site.e))
    width = np.abs(gradient) * slope_error + 2 * site.relative
    at_kink = at_the_kink(x, site.format)
    sides = gradient * gamma - site.r, gradient * (alpha * gamma) * np.exp(np.minimum(x, 0)) - site.r
    margin = width + 2 * site.e * np.abs(gradient * gamma) * max(abs(alpha), 1)
    below, above = margin - np.minimum(*sides), margin + np.maximum(*sides)
    return np.where(at_kink, below, width), np.where(at_kink, above, width)


SELU_GRAD = Bound(FOUR_ULPS, _selu_grad)


def cosine_error(x: Array, eps: float) -> Array:
    """The bound of SIN and COS, before it is capped."""
    return eps * (4 + 2 * np.abs(x))


def _tan(site: Site) -> Array:
    # sin(x) / cos(x), as GPUs compute it. Where the cosine may come out as 0, any size and sign may result.
    error = cosine_error(site.x, site.e)
    return error * (1 + np.abs(site.r)) / np.maximum(np.abs(np.cos(site.x)) - error, 0) + 2.5 * site.ulp


TAN = Bound(FOUR_ULPS, _tan)


def as_quotient(site: Site) -> Site:
    """SOFTSIGN's division. An infinity counts as the largest number, or the bound would be infinite there."""
    x = np.clip(site.x, -site.format.max, site.format.max)
    return replace(site, operands=(x, 1 + np.abs(x)))


# DIV's bound, and the rounding of 1 + |x|.
SOFTSIGN = Bound(FOUR_ULPS, lambda site: bounds.DIVIDE.standard(as_quotient(site)) + site.relative / 2)

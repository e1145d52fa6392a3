"""Says what SELU and SELU_GRAD must give.

Three results of SELU_GRAD are open:

- For x from -4e to 0 it has the true slope (gamma at 0), the other side's, or any between. Frameworks differ
  at 0, and TensorFlow goes by the sign of a rounded result.
- An infinite gradient at a negative x gives an infinity, or NaN, since the slope may round to 0.
- A NaN x gives NaN, or gradient·gamma, since NaN is not below 0.
"""

from dataclasses import replace

import numpy as np

from harness.accuracy import FloatFormat, Width
from harness.model import Array
from harness.ops.selu import SELU, SELU_GRAD
from harness.reference.shared import bounds
from harness.reference.shared.bounds import FOUR_ULPS, Bound, Site
from harness.reference.shared.elementwise import define


def _elu_error(site: Site, x: Array) -> Array:
    """The absolute error of exp(x) - 1, and 0 for a positive x."""
    return np.asarray(bounds.ELU.standard(replace(site, operands=(x,), r=np.expm1(np.minimum(x, 0)))))


def _selu_error(site: Site) -> Array:
    # alpha, gamma, their product and the last product are each rounded: 2e together.
    return abs(site.options["alpha"] * site.options["gamma"]) * _elu_error(site, site.x) + 2 * site.relative


define(
    SELU,
    lambda x, alpha, gamma: gamma * np.where(x > 0, x, alpha * np.expm1(x)),
    Bound(
        lambda site: np.where(site.x > 0, 1, 4) * site.ulp,
        _selu_error,
        "4 ULP in `strict`, and 1 ULP above 0. Otherwise it is |alpha·gamma| times ELU's bound, plus 2e·|r|, "
        "since alpha, gamma and two products are rounded.",
    ),
    extrema=(0,),  # with a negative alpha
    parameters=("alpha", "gamma"),
    signed_zero=False,
    monotonic=True,
)


def _at_the_kink(x: Array, fmt: FloatFormat) -> Array:
    """Where frameworks take the slope of either side: at 0, where x may be flushed, and where a kernel that
    asks for the sign of the forward result finds that exp(x) - 1 has come out as 0."""
    return (x > -4 * fmt.eps) & (x < fmt.tiny)


def _selu_grad_error(site: Site) -> Width:
    (gradient, x), alpha, gamma = site.operands, site.options["alpha"], site.options["gamma"]
    # TensorFlow takes the slope from the forward result, as SELU(x) + alpha * gamma. That cancels, and keeps
    # the absolute error of SELU, whose roundings are 2e of at most alpha * gamma.
    slope_error = np.where(x > 0, 0, abs(alpha * gamma) * (_elu_error(site, x) + 2 * site.e))
    width = np.abs(gradient) * slope_error + 2 * site.relative
    at_kink = _at_the_kink(x, site.format)
    sides = gradient * gamma - site.r, gradient * (alpha * gamma) * np.exp(np.minimum(x, 0)) - site.r
    margin = width + 2 * site.e * np.abs(gradient * gamma) * max(abs(alpha), 1)
    below, above = margin - np.minimum(*sides), margin + np.maximum(*sides)
    return np.where(at_kink, below, width), np.where(at_kink, above, width)


def _selu_grad(gradient: Array, x: Array, alpha: float, gamma: float) -> Array:
    # The slope is never 0 at a finite x, but float64 would underflow. At 0 it is TensorFlow's.
    decay = np.where(np.isneginf(x), 0, np.exp(np.maximum(x, -600)))
    return gradient * (gamma * np.where(x >= 0, 1, alpha * decay))


def _other_slope(site: Site) -> tuple[Array, Array]:
    """For what no bound reaches. A NaN x is not below 0, so TensorFlow gives it the slope gamma. An infinite
    gradient may meet the other slope at the kink, a slope that has rounded to 0, or at -inf one that
    has not."""
    (gradient, x), alpha, gamma = site.operands, site.options["alpha"], site.options["gamma"]
    at_kink = _at_the_kink(x, site.format)
    sides = [np.isnan(x), at_kink & (x < 0), at_kink | np.isneginf(x)]
    slope = np.select(sides, [gamma, gamma, alpha * gamma], 0)
    return np.isnan(x) | np.isinf(gradient) & (x < site.format.tiny), gradient * slope


define(
    SELU_GRAD,
    _selu_grad,
    Bound(
        FOUR_ULPS,
        _selu_grad_error,
        "4 ULP in `strict`, and otherwise the gradient times SELU's absolute bound, plus 2e·|r|. TensorFlow "
        "takes the slope from the forward result, which cancels.",
    ),
    also=_other_slope,
    parameters=("alpha", "gamma"),
    signed_zero=False,
)

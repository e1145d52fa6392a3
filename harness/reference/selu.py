"""Says what SELU and SELU_GRAD must give."""

import numpy as np

from harness.model import Array
from harness.ops.selu import SELU, SELU_GRAD
from harness.reference.shared import bounds, custom_bounds
from harness.reference.shared.elementwise import define

define(
    SELU,
    lambda x, alpha, gamma: gamma * np.where(x > 0, x, alpha * np.expm1(x)),
    custom_bounds.SELU,
    extrema=(0,),  # with a negative alpha
    parameters=("alpha", "gamma"),
    signed_zero=False,
    monotonic=True,
)


def _selu_grad(gradient: Array, x: Array, alpha: float, gamma: float) -> Array:
    # The slope is never 0 at a finite x, but float64 would underflow. At 0 it is TensorFlow's.
    decay = np.where(np.isneginf(x), 0, np.exp(np.maximum(x, -600)))
    return gradient * (gamma * np.where(x >= 0, 1, alpha * decay))


def _other_slope(site: bounds.Site) -> tuple[Array, Array]:
    """For what no bound reaches. A NaN x is not below 0, so TensorFlow gives it the slope gamma. An infinite
    gradient may meet the other slope at the kink, or a slope that has rounded to 0."""
    (gradient, x), alpha, gamma = site.operands, site.options["alpha"], site.options["gamma"]
    at_kink = custom_bounds.at_the_kink(x, site.format)
    slope = np.select([np.isnan(x), at_kink & (x < 0), at_kink], [gamma, gamma, alpha * gamma], 0)
    return np.isnan(x) | np.isinf(gradient) & (x < site.format.tiny), gradient * slope


define(
    SELU_GRAD,
    _selu_grad,
    custom_bounds.SELU_GRAD,
    also=_other_slope,
    parameters=("alpha", "gamma"),
    signed_zero=False,
)

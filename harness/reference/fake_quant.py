"""Says what FAKE_QUANT must give.

FAKE_QUANT's result is k steps of size s, with z steps below 0. It gets 1 ULP in `strict`. The other profiles
allow 3e·s·(|k| + z), because a kernel counts from the lowest level, and rounds s, two products and their sum.

In every profile, k may be either neighbour within 4e·(|k| + z + 1) steps of a tie, because the step, its
reciprocal, the lowest level, a difference and a product are rounded. If that spans more than two levels, all
between them passes. z itself may go either way within 2^-21·z of a tie.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy import FLOAT32, Expected, Interval, Profile
from harness.model import Array, Operation
from harness.ops.fake_quant import FAKE_QUANT
from harness.reference.registry import reference
from harness.reference.shared.results import within


@reference(FAKE_QUANT, monotonic=True)
def fake_quant(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    """The result is a whole number of steps. Near a tie, an element or the zero point may go either way."""
    options, fmt = node.options, profile.precision(node.output.dtype)
    top = 2 ** options["num_bits"] - 1 - options["narrow_range"]  # levels count from the lowest one
    step = (options["max"] - options["min"]) / top
    zero = np.clip(-options["min"] / step, 0, top)
    x = np.clip(inputs[0].astype(np.float64) / step, -2 * top, 2 * top)

    def steps(lean: int) -> Array:
        """Gives the nearest level, after the roundings of a kernel have all leaned one way."""
        zero_point = np.floor(zero * (1 - lean * 4 * FLOAT32.eps) + 0.5)
        nearest = np.floor(x + lean * 4 * fmt.eps * (abs(x) + zero + 1) + 0.5)
        return np.asarray(nearest.clip(-zero_point, top - zero_point))

    def error(level: Array) -> Array:
        return fmt.ulp(level * step) if profile.strict else 3 * fmt.eps * step * (abs(level) + zero)

    lowest, level, highest = map(steps, (-1, 0, 1))
    below, above = (Interval.around(each * step, error(each)) for each in (lowest, highest))
    # Between two adjacent levels nothing is right. Where rounding spans more, all between the ends passes.
    reach = (highest - lowest > 1) * step
    width = error(level) + (level - lowest) * reach, error(level) + (highest - level) * reach
    return replace(within(level * step, width, node.output, profile), others=(below, above))

"""Lists the cases of POW.

- `negative_base`: a negative number is raised to a whole exponent.
"""

import numpy as np

from harness.cases import Rng
from harness.cases.shared.elementwise.listing import sample
from harness.model import Array
from harness.ops.pow import POW


def _powers(rng: Rng) -> tuple[Array, Array]:
    """Whole exponents of bases of either sign, and large exponents of bases near 1."""
    near_one = 1 + np.ldexp(rng.uniform(-1, 1, 500), rng.randint(-12, -4, 500))
    a = np.concatenate([rng.uniform(-4, 4, 2000), near_one * rng.choice([-1, 1], 500)])
    return a, np.concatenate([rng.randint(-6, 7, 2000), rng.randint(-2000, 2000, 500)])


def _tame_power(values: Array, place: int) -> Array:
    if values.dtype.kind == "f":
        return values / 4 if place else np.abs(values)
    return values % 5 if place else values


sample(
    POW,
    common=("float32",),
    tame=_tame_power,
    float_pairs=_powers,
    integer_pairs=lambda rng, bits: (
        rng.randint(-2000, 2000, 4000) >> rng.randint(11, size=4000),
        rng.randint(bits + 2, size=4000) >> rng.randint(3, size=4000),
    ),
    float_hazards={"negative_base": lambda a, b: a < 0},  # for which a GPU's own pow is undefined
    scalars=(-2, -1, -0.5, 0.5, 1, 1.5, 2, 2 + 2**-9, 3),
)

"""Lists the cases of FLOOR_DIV and FLOOR_MOD.

- `overflow`: in FLOOR_MOD, the lowest integer over -1. The remainder is 0, but the quotient does not fit.
"""

from harness.cases import Rng
from harness.cases.shared.elementwise.listing import sample
from harness.model import Array
from harness.ops.floor_div import FLOOR_DIV, FLOOR_MOD


def _near_multiples(rng: Rng) -> tuple[Array, Array]:
    """Whole quotients of each sign, and those that are a little off."""
    b = rng.choice([-7, -3, -2, -1, -0.75, -0.5, 0.25, 1, 1.5, 2, 4, 5], 2000)
    return b * rng.randint(-16, 17, b.size) + rng.choice([-1 / 8, 0, 0, 1 / 8], b.size), b


sample(FLOOR_DIV, common=("float32", "int32"), float_pairs=_near_multiples)
sample(
    FLOOR_MOD,
    common=("float32", "int32"),
    float_pairs=_near_multiples,
    # The remainder is 0, but the quotient does not fit.
    integer_hazards={"overflow": lambda a, b, bits: (a == -(1 << bits - 1)) & (b == -1)},
)

"""Lists the cases of BITWISE_XOR and RIGHT_SHIFT.

- `count_outside`: RIGHT_SHIFT by a negative count, or by the type's width or more.
"""

import numpy as np

from harness.cases import Rng
from harness.cases.shared.elementwise.listing import sample
from harness.model import Array
from harness.ops.bitwise import BITWISE_XOR, RIGHT_SHIFT
from harness.reference.bitwise import count_outside

sample(BITWISE_XOR, common=("int32",))


def every_count(rng: Rng, bits: int) -> tuple[Array, Array]:
    """The first operand wraps into its type."""
    return rng.randint(1 << bits, size=4000, dtype=np.int64), rng.randint(-2, 2 * bits + 2, 4000)


sample(
    RIGHT_SHIFT,
    common=("int32",),
    tame=lambda values, place: values % 5 if place else values,
    integer_pairs=every_count,
    integer_hazards={"count_outside": count_outside},
)

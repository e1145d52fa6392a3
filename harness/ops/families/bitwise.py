"""BITWISE_XOR and RIGHT_SHIFT."""

import numpy as np

from harness.accuracy import bounds
from harness.cases import Rng
from harness.model import Array
from harness.ops.elementwise import binary
from harness.ops.elementwise.sampling import Sampling

_TYPES = dict.fromkeys(("int32", "int8", "uint8", "int16", "uint16", "uint32"), 1)

BITWISE_XOR = binary(
    "BITWISE_XOR",
    lambda a, b: (a | b) - (a & b),
    bounds.EXACT,
    types=_TYPES,
    sampling=Sampling(common=("int32",)),
)


def _every_count(rng: Rng, bits: int) -> tuple[Array, Array]:
    """The first operand wraps into its type."""
    return rng.randint(1 << bits, size=4000, dtype=np.int64), rng.randint(-2, 2 * bits + 2, 4000)


def _count_outside(a: Array, b: Array, bits: int) -> Array:
    return (b < 0) | (b >= bits)


RIGHT_SHIFT = binary(
    "RIGHT_SHIFT",
    # TFLite clamps the count to the type's bits, where a processor would take it modulo their number.
    lambda a, b, bits: a // 2 ** np.clip(b, 0, bits - 1),
    bounds.EXACT,
    types=_TYPES,
    takes_bits=True,
    undefined=_count_outside,  # TensorFlow leaves it to the implementation
    sampling=Sampling(
        common=("int32",),
        tame=lambda values, place: values % 5 if place else values,
        integer_pairs=_every_count,
        integer_hazards={"count_outside": _count_outside},
    ),
)

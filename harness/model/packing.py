"""Packs elements of 4 or 2 bits into bytes. The first is in the lowest bits, and rows are not padded."""

from typing import Any

import numpy as np

from harness.model.graph import Array


def pack(values: Array, bits: int) -> Array:
    """Packs int8 or uint8 values, and fills the last byte up with zeros."""
    per_byte, codes = 8 // bits, values.ravel().view(np.uint8)
    packed = np.zeros(-(-codes.size // per_byte), np.uint8)
    for place in range(per_byte):
        part = codes[place::per_byte] & (1 << bits) - 1
        part <<= place * bits
        packed[: part.size] |= part
    return packed


def unpack(raw: bytes | memoryview, bits: int, dtype: np.dtype[Any]) -> Array:
    """Returns every element of the bytes as an int8 or a uint8."""
    packed, per_byte = np.frombuffer(raw, dtype), 8 // bits
    values = np.empty(packed.size * per_byte, dtype)
    # Moving an element to the top of the byte and back extends its sign, if the dtype has one.
    for place in range(per_byte):
        np.left_shift(packed, 8 - bits - place * bits, out=values[place::per_byte])
    values >>= 8 - bits
    return values

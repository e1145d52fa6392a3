"""Packs elements of 4 or 2 bits into bytes. The first is in the lowest bits, and rows are not padded."""

from typing import Any

import numpy as np

from harness.model.graph import Array


def pack(values: Array, bits: int) -> Array:
    """Packs int8 or uint8 values, and fills the last byte up with zeros."""
    per_byte = 8 // bits
    codes = np.append(values, np.zeros(-values.size % per_byte, values.dtype)).view(np.uint8)
    codes &= (1 << bits) - 1
    return np.bitwise_or.reduce([codes[place::per_byte] << place * bits for place in range(per_byte)])


def unpack(raw: bytes, bits: int, dtype: np.dtype[Any]) -> Array:
    """Returns every element of the bytes as an int8 or a uint8."""
    packed = np.frombuffer(raw, dtype)
    # Moving an element to the top of the byte and back extends its sign, if the dtype has one.
    return np.stack([packed << shift for shift in range(8 - bits, -1, -bits)], 1).ravel() >> 8 - bits

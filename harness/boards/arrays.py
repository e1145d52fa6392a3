"""Arrays in few bytes and without loss. This is part of the export's format: see `expectations`."""

import math
from io import BytesIO
from typing import Any

import numpy as np

from harness.model import Array

Label = list[Any]  # the dtype, the shape, and how the bytes are stored
_PLAIN, _AS_GUESSED, _FROM_GUESS = "plain", "as guessed", "from guess"


def put(stream: BytesIO, array: Array, guess: Array | None = None) -> Label:
    """Stores the first byte of each element, then the second and so on, which leaves long runs of zeros."""
    array = np.asarray(array)
    bits, how = _bits(array), _PLAIN
    if guess is not None and (guess.dtype, guess.shape) == (array.dtype, array.shape):
        bits = bits - _bits(guess)
        how = _FROM_GUESS if bits.any() else _AS_GUESSED
        if how == _FROM_GUESS:
            bits = (bits << 1) ^ (bits >> (8 * array.itemsize - 1))  # the sign goes in the lowest bit
    if how != _AS_GUESSED:
        stream.write(bits.view(np.uint8).reshape(-1, array.itemsize).T.tobytes())
    return [array.dtype.name, array.shape, how]


def get(stream: BytesIO, label: Label, guess: Array | None = None) -> Array:
    dtype, shape, how = np.dtype(label[0]), label[1], label[2]
    if how == _AS_GUESSED:
        assert guess is not None
        return guess
    size = math.prod(shape)
    planes = np.frombuffer(stream.read(size * dtype.itemsize), np.uint8).reshape(dtype.itemsize, size)
    bits = planes.T.copy().reshape(-1).view(f"i{dtype.itemsize}")
    if how == _FROM_GUESS:
        assert guess is not None
        bits = _bits(guess) + ((bits.view(f"u{dtype.itemsize}") >> 1).view(bits.dtype) ^ -(bits & 1))
    return bits.view(dtype).reshape(shape)


def mirrored(centre: Array, side: Array) -> Array:
    """About as far from the centre on its other side. In integers, so that every machine finds the same."""
    if centre is side or (centre.dtype, centre.shape) != (side.dtype, side.shape):
        return centre
    return (
        (2 * _bits(centre) - _bits(side))
        .astype(f"i{centre.itemsize}")
        .view(centre.dtype)
        .reshape(centre.shape)
    )


def _bits(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(f"i{array.itemsize}")

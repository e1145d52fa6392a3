"""Load-time constants of QUANTIZE and DEQUANTIZE."""

import math
from typing import NamedTuple

import numpy as np

from harness.backends.quantized.fixed_point import split
from harness.model import Array, Operation, Quantization, Shape, Tensor

REQUANTIZED = ("qint8", "quint8", "qint16", "qint32")
DEQUANTIZED = ("qint8", "quint8", "qint16", "qint4")


def channel_table(tensor: Tensor) -> Array:
    """A float32 row for each channel, or one for all: scale, zero point, and the limits of the type."""
    given, limits = tensor.quantization or Quantization.per_tensor(1), np.iinfo(tensor.dtype)
    table = np.empty((len(given.scales), 4), np.float32)
    table[:, 0], table[:, 1], table[:, 2:] = given.scales, given.zero_points, (limits.min, limits.max)
    return table


def run_length(tensor: Tensor, shape: Shape) -> int:
    """How many elements in a row share a row of `channel_table`. At least 1."""
    given = tensor.quantization
    return max(math.prod(shape[given.axis + 1 :] if given and len(given.scales) > 1 else shape), 1)


class Requantizing(NamedTuple):
    """TFLite's two roundings: the product is shifted by `first`, half up, then by `second`, half away.

    TFLite shifts the input left instead of shortening `first`, which gives the same until it overflows.
    """

    zero_in: int
    multiplier: int
    first: int
    second: int
    zero_out: int
    low: int
    high: int


def requantizing(node: Operation) -> Requantizing:
    (x,), y, limits = node.inputs, node.output, np.iinfo(node.output.dtype)
    multiplier, shift = split(x.scale / y.scale)
    if shift > 31:  # one step of the input spans any output type
        multiplier, shift = 1 << 31, 31
    first, second = 31 - max(shift, 0), max(-shift, 0)
    return Requantizing(x.zero_point, multiplier, first, second, y.zero_point, limits.min, limits.max)

"""Load-time constants of QUANTIZE and DEQUANTIZE."""

import math
from typing import NamedTuple

import numpy as np

from harness.backends.quantized.fixed_point import split
from harness.backends.quantized.roundings import SINGLE, rounding
from harness.model import Array, Operation, Quantization, Shape, Tensor
from harness.model.blocks import block_length, per_block

REQUANTIZED = ("qint8", "quint8", "qint16", "qint32")
DEQUANTIZED = ("qint8", "quint8", "qint16", "qint4", "quint4", "qint2")


def channel_table(tensor: Tensor) -> Array:
    """A float32 row for each channel or block, or one for all: scale, zero point, and the type's limits."""
    given, limits = tensor.quantization or Quantization.per_tensor(1), np.iinfo(tensor.dtype)
    scales, zero_points = np.array(given.scales), np.array(given.zero_points)
    if blocks := tensor.blocks:
        scales = per_block(blocks.scales, tensor).ravel()
        zero_points = per_block(blocks.zero_points, tensor).ravel() if blocks.zero_points else zero_points
    table = np.empty((len(scales), 4), np.float32)
    table[:, 0], table[:, 1], table[:, 2:] = scales, zero_points, (limits.min, limits.max)
    return table


def scaled_blocks(codes: Array, table: Array) -> Array:
    """Dequantizes to float32, with one row of a `channel_table` for each of as many equal parts."""
    values = codes.astype(np.float32, order="C")
    if values.size:
        parts = values.reshape(len(table), -1)
        parts -= table[:, 1:2]
        parts *= table[:, :1]
    return values


def run_length(tensor: Tensor, shape: Shape) -> int:
    """How many elements in a row share a row of `channel_table`. At least 1."""
    if tensor.blocks:
        return block_length(tensor)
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
    if rounding() == SINGLE:
        first, second = first + second, 0
    return Requantizing(x.zero_point, multiplier, first, second, y.zero_point, limits.min, limits.max)

"""Describes a convolution's tile to staged code: its dtypes, its taps and its channels."""

from typing import Any, NamedTuple

import numpy as np

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.lanes import HAS_AVX512
from harness.backends.cpu_acc.jit.staging import Value


class TileTypes(NamedTuple):
    """Names a tile's dtypes. A narrow result is requantized; any other is the sum, clamped if a float."""

    x: str
    sums: str
    result: str
    depthwise: bool
    rectified: bool = False  # see `output_stage.is_rectified`

    @property
    def weights(self) -> str:
        """Names the dtype of one lane of weights, which holds `per_lane` of them."""
        return "int16" if self.sums == "int64" else self.sums

    @property
    def per_lane(self) -> int:
        """Counts the products that a lane adds at once: four of bytes, two of int16, or one."""
        return 1 if self.sums != "int32" else 4 if self.x == "uint8" and not self.depthwise else 2

    @property
    def vectors(self) -> int:
        """Counts the vectors in the longest row whose sums and weights fit in registers."""
        return 1 if self.depthwise or self.sums == "int64" else 3 if HAS_AVX512 else 2


class TapSteps(NamedTuple):
    """Says how a tile steps from tap to tap, a tap being a position in the filter. Distances are in bytes."""

    input_steps: Any
    tap_steps: Any  # in taps
    tap: Any  # the weights of one tap of one panel
    steps: Any  # along the depth of a tap
    row: Any  # the weights of one step
    joined: Any  # 1 if the taps along the last axis follow each other in the input, so that they are one run


class Channels(NamedTuple):
    """Says where the constants of a tile's first channel are.

    The first row is the bias. A tile that requantizes has all of `output_stage.requantization_rows`. With
    VNNI each tap then has a row, which takes the input's zero point out of its sum.
    """

    address: Any
    pitch: Any  # of the rows
    # For float32, and 0 where there is none:
    slopes: Any  # the address of a fused PRELU's
    residual: Any  # the distance from the output to the other operand of a fused ADD


# A vector's first channel, and the channels from there on if it is the last vector.
Column = tuple[int, Value | None]


def size_of(dtype: str) -> int:
    return np.dtype(dtype).itemsize


def field(tile: Value, column: int) -> Value:
    return lanes.number(tile + 8 * column)


def load_row(kind: TileTypes, address: Value, columns: list[Column]) -> list[Value]:
    return [lanes.load(address + at * size_of(kind.sums), kind.sums, count) for at, count in columns]

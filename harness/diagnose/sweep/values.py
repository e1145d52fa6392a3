"""All the inputs of a node, in rising order with the NaNs last. Each is known by its position."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.accuracy.profiles import Profile
from harness.errors import UsageError
from harness.model import Array, Operation
from harness.reference.shared.definition import DEFINITIONS

Operands: TypeAlias = tuple[Array, ...]
Limits: TypeAlias = tuple[float, float]

_SIGN = np.uint32(1 << 31)
_NANS_BELOW = np.uint32((1 << 23) - 1)  # in IEEE's total order, the negative NaNs come before -inf
_FLOAT32_NUMBERS = (1 << 32) - 2 * int(_NANS_BELOW)


@dataclass(frozen=True, eq=False)
class Table:
    """Few enough to hold."""

    columns: Operands

    @property
    def size(self) -> int:
        return self.columns[0].size

    @property
    def numbers(self) -> int:
        return self.size - int(np.isnan(self.columns[0]).sum())

    def at(self, positions: Array) -> Operands:
        return tuple(column[positions] for column in self.columns)


@dataclass(frozen=True)
class Words:
    """A stretch of a 32-bit type."""

    dtype: np.dtype[Any]
    first: int
    size: int

    @property
    def numbers(self) -> int:
        return min(self.size, _FLOAT32_NUMBERS) if self.dtype.kind == "f" else self.size

    def at(self, positions: Array) -> Operands:
        words = positions.astype(np.uint32, copy=False) + np.uint32(self.first)
        if self.dtype.kind == "f":
            words += _NANS_BELOW
            flips = (~words).view(np.int32)
            flips >>= 31  # a negative float has all its bits flipped, a positive one only the sign
            words ^= flips.view(np.uint32) | _SIGN
        elif self.dtype.kind == "i":
            words ^= _SIGN
        return (words.view(self.dtype),)


def values_of(node: Operation, profile: Profile, limits: Limits | None) -> Table | Words:
    """Without those that TFLite leaves undefined. Raises UsageError if `limits` holds none."""
    dtype = node.inputs[0].dtype
    fmt = profile.precision(dtype) if dtype.kind == "f" else None
    if limits is None and node.op == "QUANTIZE":  # NaN has no code
        limits = -np.inf, np.inf
    if limits and fmt:
        limits = _nearest(limits[0], fmt), _nearest(limits[1], fmt)
    is_wide = not fmt.is_narrow if fmt else dtype.itemsize == 4
    values = _words(dtype, limits) if is_wide else _table(node, fmt, limits)
    if limits and values.size <= 0:
        raise UsageError(f"{node.op} has no {node.type} input from {limits[0]:g} to {limits[1]:g}")
    return values


def position_of(values: Table | Words, value: float, after: bool = False) -> int:
    """Of the first number that is not below `value`, or if `after` of the first above it."""
    search = bisect_right if after else bisect_left
    return search(range(values.numbers), value, key=lambda at: float(values.at(np.array([at]))[0][0]))


def _nearest(limit: float, fmt: FloatFormat) -> float:
    """So that a value copied from a report is inside. A finite limit does not round to infinity."""
    rounded = float(fmt.round(np.array(limit)))
    return limit if np.isinf(rounded) else rounded


def _words(dtype: np.dtype[Any], limits: Limits | None) -> Words:
    whole = Words(dtype, 0, 1 << 32)
    if limits is None:
        return whole
    first = position_of(whole, limits[0])
    return Words(dtype, first, position_of(whole, limits[1], after=True) - first)


def _table(node: Operation, fmt: FloatFormat | None, limits: Limits | None) -> Table:
    dtype = node.inputs[0].dtype
    with np.errstate(invalid="ignore"):  # signalling NaNs
        if fmt:
            lowest = 0x10000 - round(1 / fmt.eps)  # the bits of -inf
            every = fmt.from_bits(np.r_[lowest:0x7FFF:-1, 0:0x8000, lowest + 1 : 0x10000]).astype(dtype)
        elif dtype.kind == "b":
            every = np.array([False, True])
        else:
            every = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)
        if limits:
            wide = every.astype(np.float64)
            every = every[(limits[0] <= wide) & (wide <= limits[1])]
    columns = tuple(grid.ravel() for grid in np.meshgrid(*[every] * len(node.inputs), indexing="ij"))
    if (definition := DEFINITIONS.get(node.op)) and not fmt:
        centred = [x.astype(np.int64) - t.zero_point for x, t in zip(columns, node.inputs, strict=True)]
        defined = centred[0] >= 0 if definition.positive else np.ones(columns[0].size, bool)
        if definition.op.requires:
            defined &= definition.op.requires[0](*centred)
        columns = tuple(x[defined] for x in columns)
    return Table(columns)

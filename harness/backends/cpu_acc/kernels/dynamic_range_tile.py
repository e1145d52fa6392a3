"""Computes one tile of a dynamic-range FULLY_CONNECTED: a few rows by a panel of channels, in registers.

This is staged code. The processor multiplies unsigned bytes by signed ones, so each weight is stored with an
offset that makes it unsigned. A sum then starts at minus that offset times the sum of the input's codes.

A quantized row holds its scale, its zero point, a record for each block, and from `codes_at` its codes. A
record holds that start, and with blockwise weights the block's own scale as a share of the row's.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.lanes import HAS_AVX512, HAS_VNNI, LANES
from harness.backends.cpu_acc.jit.staging import Value, Variable, repeat, switch_on_size
from harness.backends.cpu_acc.kernels.floats import at_least
from harness.backends.cpu_acc.runtime.memory import LINE

GROUP = 32  # the depth is padded to whole groups, and blockwise weights have a scale for each
SCALE, ZERO_POINT, START, SHARE = 0, 4, 8, 12  # places in a quantized row, in bytes
RECORD = 8  # bytes
_AHEAD = 2048  # bytes of weights that a single row prefetches


class WeightFormat(NamedTuple):
    bits: int  # 8, or 4 with AVX2
    blockwise: bool

    @property
    def offset(self) -> int:
        return 1 << self.bits - 1

    @property
    def codes(self) -> str:
        """Names the dtype of the input's codes. Without VNNI, products of whole bytes would saturate."""
        return "int8" if HAS_VNNI or self.bits == 4 else "int16"

    @property
    def sums_in_int16(self) -> bool:
        return self.bits == 4 and not HAS_VNNI

    @property
    def per_lane(self) -> int:
        """Counts the products that a lane adds at once."""
        return 4 // np.dtype(self.codes).itemsize

    @property
    def rows(self) -> int:
        """Counts the rows of a tile. Unpacking 4 bits takes registers, and so do the sums over blocks."""
        if self.bits == 8 and not self.blockwise:
            return 8 if HAS_AVX512 else 6
        return 4 if HAS_AVX512 else 5

    @property
    def vectors(self) -> int:
        return 3 if HAS_AVX512 else 2

    @property
    def width(self) -> int:
        """Counts the channels of a panel."""
        return self.vectors * LANES

    @property
    def group_size(self) -> int:
        """Counts the bytes of a panel's weights in one group."""
        return self.width * GROUP * self.bits // 8


class Panel(NamedTuple):
    """Holds the addresses of what belongs to one panel, and how many of its channels are real."""

    weights: Any
    block_scales: Any  # float16
    scales: Any
    weight_sums: Any
    bias: Any
    channels: Any


class Rows(NamedTuple):
    """Describes the quantized rows and the rows of the result. Distances are in bytes."""

    pitch: Any
    codes_at: Any
    groups: Any
    out_pitch: Any


class _Prefetch(NamedTuple):
    address: Value
    slower: int  # how many times as slowly it moves on as the weights are read


_Steps = Iterator[tuple[Value, list[Value]]]


def _groups(x: Value, depth: Value, gain: Value, rows: Rows) -> Iterator[tuple[Value, Value]]:
    """Yields the number of each group of a row, and its values times the gain, padded with 0."""
    for group in repeat(rows.groups):
        left = depth - group * GROUP
        for most in switch_on_size(left, (GROUP - 1, GROUP)):
            values = lanes.load(x + group * (4 * GROUP), np.float32, left if most < GROUP else None, GROUP)
            yield group, values * lanes.splat(gain, GROUP)


def _store_share(steps: Value, record: Value) -> None:
    """Stores a block's share, and until its start is known, there the factor that makes it span the codes."""
    reach = lanes.bits_as(steps, np.int32) & 0x7FFFFFFF  # magnitudes are in the order of their bits
    while reach.code.type.count > 1:
        reach = lanes.function("smax", *lanes.halves(reach))
    reach = at_least(lanes.bits_as(reach, np.float32), 1)
    lanes.store(reach * (1 / 127), record + SHARE)
    lanes.store(reach.like(127) / reach, record + START)


def quantize(
    form: WeightFormat, x: Value, depth: Value, zero: Value, gain: Value, row: Value, rows: Rows
) -> None:
    """Writes one row's codes and records. It rounds as `primitives.nearest` does."""
    for group, steps in _groups(x, depth, gain, rows) if form.blockwise else ():
        _store_share(steps, row + group * RECORD)
    zero = lanes.splat(zero, GROUP)
    total = Variable(lanes.converted(zero, np.int32).like(0))
    for group, steps in _groups(x, depth, gain, rows):
        start = row + START + group * RECORD
        steps = (
            steps * lanes.splat(lanes.number(start, np.float32), GROUP) if form.blockwise else zero + steps
        )
        steps = (steps > -128).choose(steps, -128)
        steps = (steps < 127).choose(steps, 127)
        codes = lanes.converted(
            steps + lanes.function("copysign", steps.like(0.5 - 2.0**-25), steps), np.int32
        )
        to = row + rows.codes_at + group * (GROUP * np.dtype(form.codes).itemsize)
        lanes.store(lanes.converted(codes, form.codes), to)
        if form.blockwise:
            _store_start(form, codes, start)
        else:
            total.set(total.get() + codes)
    if not form.blockwise:
        _store_start(form, total.get(), row + START)


def _store_start(form: WeightFormat, codes: Value, to: Value) -> None:
    lanes.store(lanes.splat(lanes.sum_of_lanes(codes) * -form.offset, 1), to)


def _in_every_lane(address: Value, dtype: Any = np.int32) -> Value:
    return lanes.splat(lanes.number(address, dtype))


def _steps(form: WeightFormat, weights: Value, groups: Value, ahead: _Prefetch) -> _Steps:
    """Yields for each step through some groups its place in a row's codes, and its vectors of weights."""
    size = LANES * form.per_lane  # bytes of a vector in memory
    for step in repeat(lanes.at_least_one(groups * (form.group_size // (size * form.vectors)))):
        places = [weights + (step * form.vectors + column) * size for column in range(form.vectors)]
        for line in range(0, pace := size * form.vectors // ahead.slower, LINE):
            lanes.prefetch(ahead.address + step * pace + line)
        if form.codes == "int16":
            narrow = [lanes.load(place, np.uint8, lanes=size) for place in places]
            yield step * 4, [lanes.converted(each, np.int16, unsigned=True) for each in narrow]
        elif form.bits == 8:
            yield step * 4, [lanes.load(place, np.int32) for place in places]
        else:
            both = [lanes.load(place, np.int32) for place in places]
            yield step * 8, [each & 0x0F0F0F0F for each in both]
            yield step * 8 + 4, [each >> 4 & 0x0F0F0F0F for each in both]


def _add_products(form: WeightFormat, sums: list[list[Variable]], codes: list[Value], steps: _Steps) -> None:
    """Adds the steps' products to each row's vectors of sums.

    Without VNNI, 4-bit weights are first summed in int16, where a group's 16 stay below 16 * 15 * 128.
    """
    in_int16 = form.sums_in_int16
    zeros = lanes.bits_as(sums[0][0].get(), np.int16).like(0)
    partial = [[Variable(zeros) for _ in row] for row in sums] if in_int16 else sums
    for at, vectors in steps:
        for row, read in zip(partial, codes, strict=True):
            x = _in_every_lane(read + at)
            for total, vector in zip(row, vectors, strict=True):
                if in_int16:
                    total.set(total.get() + lanes.byte_pair_products(vector, x))
                else:
                    add = lanes.add_byte_products if HAS_VNNI else lanes.add_products
                    total.set(add(total.get(), vector, x))
    for row, short_row in zip(sums, partial, strict=True) if in_int16 else ():
        for total, short in zip(row, short_row, strict=True):
            total.set(lanes.add_products(total.get(), short.get(), zeros.like(1)))


def _from_halves(address: Value) -> Value:
    """Loads a vector of finite float16 as float32, without an instruction for that."""
    bits = lanes.converted(lanes.load(address, np.int16), np.int32) << 13 & ~0x70000000
    return lanes.bits_as(bits, np.float32) * 2.0**112


def _sums(
    form: WeightFormat, reads: list[Value], panel: Panel, rows: Rows, ahead: _Prefetch
) -> list[list[Value]]:
    """Returns each row's vectors of sums as float32, without the scales of the row and of the channel."""
    columns, zeros = range(0, form.width, LANES), lanes.splat(lanes.converted(reads[0].like(0), np.float32))

    def started(block: Value | int) -> list[list[Variable]]:
        return [[Variable(_in_every_lane(read + START + block * RECORD)) for _ in columns] for read in reads]

    totals = [[Variable(zeros) for _ in columns] for _ in reads] if form.blockwise else started(0)
    one = rows.groups.like(1)
    parts, groups = (rows.groups, one) if form.blockwise or form.sums_in_int16 else (one, rows.groups)
    for group in repeat(lanes.at_least_one(parts)):
        sums = started(group) if form.blockwise else totals
        codes = [read + rows.codes_at + group * (GROUP * np.dtype(form.codes).itemsize) for read in reads]
        later = ahead._replace(address=ahead.address + group * (form.group_size // ahead.slower))
        _add_products(form, sums, codes, _steps(form, panel.weights + group * form.group_size, groups, later))
        for column, at in enumerate(columns) if form.blockwise else ():
            scales = _from_halves(panel.block_scales + (group * form.width + at) * 2)
            for total, row, read in zip(totals, sums, reads, strict=True):
                share = _in_every_lane(read + SHARE + group * RECORD, np.float32)
                block = lanes.converted(row[column].get(), np.float32) * share
                total[column].set(lanes.add_products(total[column].get(), block, scales))
    if form.blockwise:
        return [[total.get() for total in row] for row in totals]
    weight_sums = [lanes.load(panel.weight_sums + at * 4, np.int32) for at in columns]
    return [
        [
            lanes.converted(total.get() - _in_every_lane(read + ZERO_POINT) * weight_sum, np.float32)
            for total, weight_sum in zip(row, weight_sums, strict=True)
        ]
        for row, read in zip(totals, reads, strict=True)
    ]


def multiply(
    form: WeightFormat,
    x: Value,
    count: Value,
    number: Value,
    panel: Panel,
    rows: Rows,
    out: Value,
    low: Value,
    high: Value,
) -> None:
    """Multiplies `count` quantized rows by a panel. Spare rows repeat the last. `number` counts tiles."""
    for height in switch_on_size(count, (1, form.rows)):
        places = [(count > row).choose(count.like(row), count - 1) for row in range(height)]
        reads = [x + place * rows.pitch for place in places]
        size = rows.groups * form.group_size
        ahead = _Prefetch(panel.weights + size + number * (size >> 4), 16)  # 16 tiles fetch the next panel
        sums = _sums(form, reads, panel, rows, ahead if height > 1 else _Prefetch(panel.weights + _AHEAD, 1))
        for column, at in enumerate(range(0, form.width, LANES)):
            scales = lanes.load(panel.scales + at * 4, np.float32)
            bias = lanes.load(panel.bias + at * 4, np.float32, panel.channels - at)
            for row, read, place in zip(sums, reads, places, strict=True):
                y = row[column] * (_in_every_lane(read + SCALE, np.float32) * scales) + bias
                y = lanes.clamped(y, lanes.splat(low), lanes.splat(high))
                lanes.store(y, out + place * rows.out_pitch + at * 4, panel.channels - at)

"""One tile of ROWS pixels by LANES channels, whose sums stay in registers.

The input is never unfolded. A tile's table has the address that each pixel reads at each tap, which is that
of a row of zeros where the tap is in the padding.
"""

from typing import Any

from harness.backends.cpu_acc.lanes import LANES, add_multiple, add_products, clamped, load, step_bytes, store
from harness.backends.cpu_acc.primitives import Number, scalar
from harness.model import Array

ROWS = 6  # with 8 floats to a register, the sums and one row of weights take 14 of 16
SIZE, TAPS, STRIDE, DILATION, BEFORE, OUTPUTS, SPREAD = range(7)  # the columns of `Layout.table`


@scalar
def _place(axes: Array, axis: int, output: Number, tap: Number) -> Number:
    """Where the tap reads along this axis, or -1."""
    at = output * axes[axis, STRIDE] + tap * axes[axis, DILATION] - axes[axis, BEFORE]
    if axes[axis, SPREAD] > 1:
        at = -1 if at % axes[axis, SPREAD] else at // axes[axis, SPREAD]
    return at if 0 <= at < axes[axis, SIZE] else -1


@scalar
def fill_table(axes: Array, pixel: int, count: int, image: int, pitch: int, zeros: int, table: Array) -> int:
    """For `count` pixels. A row is the ROWS addresses of a tap, then the tap. Returns the number of rows.

    A tap that is in the padding for every pixel gets no row.
    """
    taps, step, d, h, w = len(table), axes[2, SPREAD], 0, 0, pixel
    if w >= axes[2, OUTPUTS]:
        d, h, w = _carried(axes, d, h, w)
    in_line = step == 1 and w + count <= axes[2, OUTPUTS]
    left = w * axes[2, STRIDE] - axes[2, BEFORE]
    right = left + (count - 1) * axes[2, STRIDE] + (axes[2, TAPS] - 1) * axes[2, DILATION]
    if in_line and axes[2, DILATION] > 0 and left >= 0 and right < axes[2, SIZE]:  # as most tiles are
        used = 0
        for i in range(axes[0, TAPS]):
            for j in range(axes[1, TAPS]):
                plane, line = _place(axes, 0, d, i), _place(axes, 1, h, j)
                start = image + ((plane * axes[1, SIZE] + line) * axes[2, SIZE] + left) * pitch
                along, apart = axes[2, DILATION] * pitch, axes[2, STRIDE] * pitch
                for k in range(0 if (plane | line) < 0 else axes[2, TAPS]):
                    for row in range(ROWS):
                        table[used, row] = start + k * along + min(row, count - 1) * apart
                    table[used, ROWS] = (i * axes[1, TAPS] + j) * axes[2, TAPS] + k
                    used += 1
        return used
    for row in range(ROWS):
        tap = 0
        for i in range(axes[0, TAPS]):
            for j in range(axes[1, TAPS]):
                plane, line = _place(axes, 0, d, i), _place(axes, 1, h, j)
                start = (plane * axes[1, SIZE] + line) * axes[2, SIZE]
                for k in range(axes[2, TAPS]):
                    at = _place(axes, 2, w, k)
                    table[tap, row] = zeros if (plane | line | at) < 0 else image + (start + at) * pitch
                    tap += 1
        w += step * (row + 1 < count)  # spare rows repeat the last pixel
        if w >= axes[2, OUTPUTS]:
            d, h, w = _carried(axes, d, h, w)
    used = 0
    for tap in range(taps):
        live = False
        for row in range(ROWS):
            live |= table[tap, row] != zeros
            table[used, row] = table[tap, row]
        table[used, ROWS] = tap
        used += live
    return used


@scalar
def _carried(axes: Array, d: Number, h: Number, w: Number) -> Any:
    lines, w = divmod(w, axes[2, OUTPUTS])
    planes, h = divmod(h + lines, axes[1, OUTPUTS])
    return d + planes, h, w


@scalar
def add_depth(sums: Any, reads: Any, x: Array, weights: Number, steps: Number, _: Number) -> Any:
    """A tap of a matrix product: each number of each pixel, times a row of weights."""
    (a, b, c, d, e, f), (at_a, at_b, at_c, at_d, at_e, at_f) = sums, reads
    size = step_bytes(a)
    for at in range(0, steps * size, size):
        row = weights + at * LANES
        a, b, c = (
            add_multiple(a, at_a + at, row),
            add_multiple(b, at_b + at, row),
            add_multiple(c, at_c + at, row),
        )
        d, e, f = (
            add_multiple(d, at_d + at, row),
            add_multiple(e, at_e + at, row),
            add_multiple(f, at_f + at, row),
        )
    return a, b, c, d, e, f


@scalar
def add_lanewise(sums: Any, reads: Any, x: Array, weights: Number, _: Number, count: Number) -> Any:
    """A tap of a depthwise convolution: each channel times its own weight."""
    row = load(x, weights, LANES)
    return (
        add_products(sums[0], load(x, reads[0], count), row),
        add_products(sums[1], load(x, reads[1], count), row),
        add_products(sums[2], load(x, reads[2], count), row),
        add_products(sums[3], load(x, reads[3], count), row),
        add_products(sums[4], load(x, reads[4], count), row),
        add_products(sums[5], load(x, reads[5], count), row),
    )


@scalar
def reads_of(tables: Array, tile: Number, used: Number, skip: Number) -> Any:
    return (
        tables[tile, used, 0] + skip,
        tables[tile, used, 1] + skip,
        tables[tile, used, 2] + skip,
        tables[tile, used, 3] + skip,
        tables[tile, used, 4] + skip,
        tables[tile, used, 5] + skip,
    )


@scalar
def store_tile(
    sums: Any, count: Number, to: Number, pitch: Number, lanes: Number, low: Number, high: Number
) -> None:
    """Spare rows hold the last pixel's sums, and write them again."""
    last = count - 1
    store(clamped(sums[0], low, high), to, lanes)
    store(clamped(sums[1], low, high), to + min(1, last) * pitch, lanes)
    store(clamped(sums[2], low, high), to + min(2, last) * pitch, lanes)
    store(clamped(sums[3], low, high), to + min(3, last) * pitch, lanes)
    store(clamped(sums[4], low, high), to + min(4, last) * pitch, lanes)
    store(clamped(sums[5], low, high), to + min(5, last) * pitch, lanes)

"""Inputs as a matrix, with a row for the elements that go into one result."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.cases import Rng, floats
from harness.cases.block_boundaries import block_boundaries, kept_terms, swallows_terms
from harness.model import Array, Quantization
from harness.model.limits import limits_of

_FLOAT_HAZARDS = ("nan", "all_nan", "inf", "opposite_inf", "only_inf", "zero", "zero_and_nan")


@dataclass(frozen=True)
class Rows:
    """What to draw. The functions below give float64 or int64 values that the dtype holds."""

    rng: Rng
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    format: FloatFormat
    quantization: Quantization | None
    topic: str
    run: int
    at_boundaries: bool = False  # what decides a result stands at the borders of blocks

    def signs(self, *shape: int) -> Array:
        return self.rng.randint(2, size=shape, dtype=np.int64) * 2 - 1

    def places(self) -> tuple[Array, Array]:
        """An element of each row. Some stand at the ends, which is where loops slip."""
        count, length = self.shape
        if self.at_boundaries:
            # Two runs share the boundaries of a long axis. A lone row leaves the ends to the cases with more.
            skipped = (self.run % 2 * count + 2 * (count == 1)) * (length > 1024)
            turns = np.roll(np.arange(count), self.run) + skipped
            return np.arange(count), np.take(block_boundaries(length), turns, mode="wrap")
        places = self.rng.randint(length, size=count, dtype=np.int64)
        places[-1], places[0] = (length - 1, 0) if self.run % 2 else (0, length - 1)
        return np.arange(count), np.arange(count) // 2 % length if count == 2 * length else places

    def few(self) -> Array:
        """Marks a few elements of each row: the ends and one more; or else every boundary, in some row."""
        kept, places = np.zeros(self.shape, bool), block_boundaries(self.shape[1])
        kept[self.places()] = True
        if self.at_boundaries:
            kept[np.arange(len(places)) % len(kept), places] = True
        else:
            kept[:, [0, -1]] = True
        return kept


def with_hazard(values: Array, rows: Rows, sign: int = 1) -> Array:
    """Every other row gets the topic's value. `sign` is that of the side that wins a comparison."""
    if rows.topic not in _FLOAT_HAZARDS:
        return values
    row, place = (each[rows.run % 2 :: 2] for each in rows.places())
    if rows.topic in ("all_nan", "only_inf"):
        values[row] = np.nan if rows.topic == "all_nan" else -sign * np.inf
    elif rows.topic in ("nan", "zero"):
        if rows.at_boundaries:  # a search starts from the first element, so half of them have it there
            place = place * (np.arange(place.size) % 2)
        values[row, place] = np.nan if rows.topic == "nan" else 0
    elif rows.topic == "zero_and_nan":  # in either order
        values[row, place], values[row, place - 9] = 0, np.nan
    else:
        values[row, place] = np.inf * rows.signs(row.size)
        if rows.topic == "opposite_inf":
            values[row, place - 1] = -values[row, place]
    return values


def with_normal_rows(draw: Callable[[Rows], Array], rows: Rows) -> Array:
    """In `subnormal` every third row is ordinary, so that even flushing must give more than zeros."""
    values = draw(rows)
    if rows.topic == "subnormal":
        values[2::3] = draw(replace(rows, topic=""))[2::3]
    return values


def _sparse(rows: Rows) -> Array:
    """A short row of `lengths` is left full, so that any of its terms may be the lost one."""
    return rows.few() | (rows.at_boundaries and rows.shape[1] < 20)


def terms(rows: Rows) -> Array:
    """Each sum leans to a level of its own. Terms that cancel would leave a mean that passes for 0."""
    if rows.dtype.kind != "f":
        return _codes(rows, rows.quantization.zero_point) if rows.quantization else _integer_terms(rows)
    rng, fmt, shape = rows.rng, rows.format, rows.shape
    levels = floats.typical(rng, (shape[0], 1), fmt)
    if rows.topic in ("large", "overflow"):  # of one sign, so that no order overflows before the result does
        reach = 4096 if rows.topic == "large" else fmt.max / 16
        return fmt.round(levels * reach * rng.uniform(0.1, 1.5, shape))
    values = fmt.round(levels * rng.uniform(-0.5, 2.5, shape))
    if rows.topic == "sparse" or rows.at_boundaries:  # the bound of a long sum would hide a term that is lost
        # The mean of so few among so many must stay well above half precision's subnormals.
        return np.where(_sparse(rows), values * (16 if shape[1] * fmt.tiny > 1 else 1), 0)
    if swallows_terms(shape[1], fmt):
        return np.where(kept_terms(rng, *shape), values, 0)
    if rows.topic == "magnitudes":
        reach = np.frexp(fmt.max)[1] - 10
        return np.ldexp(values, np.linspace(-reach, reach, shape[0]).astype(np.int64)[:, None])
    if rows.topic == "cancelling":
        return fmt.round(values - levels)
    return fmt.round(values * fmt.tiny / 16) if rows.topic == "subnormal" else values


def _integer_terms(rows: Rows) -> Array:
    """As large as the sums allow, so that arithmetic in floats loses bits."""
    beyond = rows.topic in ("large", "overflow")
    reach = limits_of(rows.dtype).max // (max(rows.shape[1] // 2, 1) if beyond else rows.shape[1])
    values = rows.rng.randint(0 if beyond else -reach // 5, reach, rows.shape, np.int64)
    return values * rows.signs(rows.shape[0], 1)


def _codes(rows: Rows, zero_point: int) -> Array:
    rng, limits = rows.rng, limits_of(rows.dtype)
    if rows.topic == "full_range":  # the largest sums of either sign
        ends = np.where((np.arange(rows.shape[0])[:, None] + rows.run) % 2, limits.min + 7, limits.max - 7)
        codes: Array = ends + rng.randint(-7, 8, rows.shape, np.int64)
        codes[2::4], codes[3::4] = limits.min, limits.max  # a narrow accumulator has no room to spare
        return codes
    reach = (limits.max - limits.min) / 3
    codes = rng.uniform(limits.min, limits.max, (rows.shape[0], 1)) + rng.uniform(-reach, reach, rows.shape)
    if rows.at_boundaries:
        codes = np.where(_sparse(rows), codes, zero_point)
    if rows.topic == "small":  # sums that fit the input's own range
        codes = zero_point + (codes - zero_point) / rows.shape[1] + rng.uniform(-2, 2, rows.shape)
    return np.rint(codes).clip(limits.min, limits.max).astype(np.int64)


def largest_factor(count: int) -> float:
    """Any of these many multiply to less than e^8, so that half precision holds every partial product."""
    return 1 + min(8 / max(count, 1), 3)


def factors(rows: Rows) -> Array:
    rng, fmt, shape = rows.rng, rows.format, rows.shape
    if rows.dtype.kind != "f" and not rows.quantization:
        return _integer_factors(rows)
    if rows.topic in ("overflow", "underflow"):  # all on one side of 1, so no order leaves the range early
        mean_exponent = np.frexp(fmt.max)[1] // shape[1] + 1
        sizes = np.ldexp(rng.uniform(0.5, 1, shape), rng.randint(1, 2 * mean_exponent + 1, shape))
        return fmt.round(rows.signs(*shape) * (sizes if rows.topic == "overflow" else 1 / sizes))
    if rows.at_boundaries:  # at most 40 of these, so that half precision holds every partial product
        return fmt.round(rows.signs(*shape) * np.where(_sparse(rows), rng.uniform(0.8, 1.25, shape), 1))
    sizes = rng.uniform(1, largest_factor(shape[1]), shape)
    if rows.quantization is None and swallows_terms(shape[1], fmt):
        kept = kept_terms(rng, *shape)
        sizes = np.where(kept, rng.uniform(1, largest_factor(kept.sum(1).max()), shape), 1)
    values = rows.signs(*shape) * np.where(rng.rand(*shape) < 0.5, sizes, 1 / sizes)
    if rows.quantization is None:
        return fmt.round(values)
    codes = np.rint(values / rows.quantization.scale) + rows.quantization.zero_point
    return codes.clip(limits_of(rows.dtype).min, limits_of(rows.dtype).max).astype(np.int64)


def _integer_factors(rows: Rows) -> Array:
    """Three that together fill the type, among ones of either sign."""
    root = 1 << (limits_of(rows.dtype).bits - 1) // 3
    if rows.topic == "overflow":
        return rows.rng.randint(1, root + 3, rows.shape, np.int64)
    values = np.ones(rows.shape, np.int64)
    for _ in range(3):
        values[rows.places()] = rows.rng.randint(2, root, rows.shape[0], np.int64)
    return values if rows.dtype.kind == "u" else values * rows.signs(*rows.shape)


def _ramp(rows: Rows, sign: int) -> Array:
    """Distinct values, from the one that loses every comparison to the one that wins them all."""
    rng, fmt, topic = rows.rng, rows.format, rows.topic
    count = min(max(512, 2 * rows.shape[1]), 8192)
    if rows.dtype.kind == "b":
        values: Array = np.arange(2)
    elif rows.dtype.kind != "f":
        limits = limits_of(rows.dtype)
        values = np.append(rng.randint(limits.min, limits.max, count, np.int64), [limits.min, limits.max])
        values = limits.max - np.arange(128) if topic == "close" else values
        if topic == "magnitudes":  # on both sides of where narrower types end
            ends = [side << bits for bits in (7, 8, 15, 16, 24, 31, 32, 53) for side in (-1, 1)]
            values = np.add.outer([end for end in ends if abs(end) < limits.max], np.arange(-4, 4))
    elif topic == "close":
        values = 1 + fmt.eps * np.arange(128)
    elif topic == "magnitudes":
        reach = np.frexp(fmt.max)[1] - 6
        values = np.ldexp(floats.typical(rng, (count,), fmt), rng.randint(-reach, reach, count))
    elif topic == "subnormal":
        values = fmt.tiny * fmt.eps * np.arange(-300, 300)
    else:
        values = floats.typical(rng, (count,), fmt)
        values = fmt.round(np.append(values / 8, [-1, 1]) * fmt.max) if topic == "extremes" else values
    if topic in ("all_negative", "all_positive"):
        zero = rows.quantization.zero_point if rows.quantization else 0
        values = values[values < zero] if topic == "all_negative" else values[values > zero]
    return np.unique(values)[::sign]


def contestants(rows: Rows, sign: int) -> Array:
    """Each row has one winner, at a level of its own. In `ties` it has several."""
    rng, resize_sequence, (count, _) = rows.rng, _ramp(rows, sign), rows.shape
    if rows.dtype.kind == "b":  # half of the rows have none
        tops = (np.arange(count) + rows.run + 1) % 2
        tops = tops if count in (3, 2 * rows.shape[1]) else rng.permutation(tops)
        if rows.at_boundaries:  # but here only the last, so that every boundary has its turn
            tops = (np.arange(count) < max(count - 1, 1)).astype(np.int64)
    else:
        tops = rng.randint(1, resize_sequence.size, count)
        if rows.topic == "extremes":  # a row of nothing but the worst value, and the best one as a winner
            tops[rows.run % 2 :: 4], tops[2::4] = 0, resize_sequence.size - 1
    rungs = (rng.rand(*rows.shape) * tops[:, None]).astype(np.int64)
    if rows.topic == "ties":
        rungs = np.where(rng.rand(*rows.shape) < 0.15, tops[:, None], rungs)
    if rows.topic == "later_ties":  # the last of a row, and one in the next vector
        rungs[:, -1] = rungs[np.arange(count), np.minimum(rows.places()[1] + 15, rows.shape[1] - 1)] = tops
    if rows.topic == "uniform":
        rungs[:] = tops[:, None]
    rungs[rows.places()] = tops
    return _with_zeros(resize_sequence[rungs], rungs == tops[:, None], rows, sign)


def _with_zeros(values: Array, winners: Array, rows: Rows, sign: int) -> Array:
    """In `signed_zeros` those win, and they are all equal."""
    if rows.topic != "signed_zeros":
        return values
    zeros = winners | (rows.rng.rand(*rows.shape) < 0.2)
    return np.where(zeros, 0.0 * rows.signs(*rows.shape), -sign * abs(values))


def ranked(rows: Rows) -> Array:
    """No value comes twice in a row, as far as the type allows. In `ties` there are only a few values."""
    if rows.at_boundaries or rows.topic == "signed_zeros":
        return contestants(rows, 1)
    rng, resize_sequence, length = rows.rng, _ramp(rows, 1), rows.shape[1]
    if rows.topic == "ties":
        return rng.choice(rng.choice(resize_sequence, 5, replace=False), rows.shape)
    rungs = np.argsort(rng.rand(*rows.shape), kind="stable")
    if rows.topic in ("ascending", "descending"):
        rungs = np.sort(rungs)[:, :: 1 if rows.topic == "ascending" else -1]
    if rows.topic == "extremes":
        return resize_sequence[rungs * (resize_sequence.size - 1) // (length - 1)]
    return resize_sequence[
        (rungs * resize_sequence.size + rng.randint(resize_sequence.size, size=(len(rungs), 1))) // length
    ]

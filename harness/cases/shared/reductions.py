"""Holds the fills and samples that the operators share which work along axes. Each fill draws a matrix, with
a row for the elements that go into one result. `along` lays it out.

- `axes_odd`, `pooling`: every other axis is reduced, or the height and width of an image. `large_images` does
  the latter with 323 and 1,155 pixels.
- `fed_axes`, `fed_axis`, `fed_k`: the second input changes from run to run. In `every_axes`, `every_axis`,
  `axes_out_of_order` and `every_k` it goes through many values.
- `lengths`, `strided`: one session is resized through lengths around the sizes of vectors and blocks, along
  the last axis or a middle one.
- `seams`, `far_seam`: there are 2,053 or 65,541 terms. The winner, or the few terms that are not neutral,
  stand at the borders of blocks.
- `no_elements`: an empty axis is reduced.
- `nan`, `inf`, `zero`: every other row has one, at each place in turn. `all_nan` and `only_inf` fill the row,
  and `opposite_inf` has both infinities.
- `large`: sums are above 65504, or above 32 bits for an int32 MEAN.
- `long`, `longest`: there are up to 70,001 terms. With `sparse` most are 0, so that a lost one shows.
- `all_negative`, `all_positive`: all terms are on the losing side of zero.
- `extremes`, `close`, `ties`: terms are at the ends of the type, are neighbouring values, or have several
  winners.
- `magnitudes`: floats have most exponents, or integers lie around the ends of narrower types.
- `signed_zeros`: zeros of both signs are equal winners.
- `uniform`: rows have 256 or 65,536 equal truth values.
- `same_scale`, `same_zero_point`, `half_scale`: the output shares one parameter with the input, or is a shift
  away.
- `uneven_zero_point`: the input's zero point is almost halfway between two steps of the output.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from harness.cases import Draw, Fill, Rng, Sample, Tag, TensorSpec, fed, fixed, floats
from harness.cases.block_boundaries import FEW_LENGTHS, LENGTHS, block_boundaries, kept_terms, swallows_terms
from harness.cases.extras import INF, NAN, Special, constant, resized, with_special
from harness.cases.fills import times
from harness.cases.pairwise import Row
from harness.cases.quantization import usual_parameters
from harness.cases.shapes import MAIN_TYPES, RESIZED
from harness.cases.shared.rows import by_row
from harness.cases.tags import UNUSUAL_ENCODING
from harness.model import Array, Quantization, Shape
from harness.model.graph import is_quantized
from harness.model.limits import limits_of

Integers: TypeAlias = int | tuple[int, ...] | list[Any]  # a constant; or in a list, what each run feeds
Marks: TypeAlias = Callable[[Draw], Array]  # gives a matrix that is true at the chosen elements

EVERY_PLACE: Shape = (38, 19)  # twice as many rows as columns: see `anywhere`
VECTOR_OPERAND = UNUSUAL_ENCODING + "an axis or a count as a vector of one element"
SHAPES = ((5, 9), (4, 4, 4), (2, 5, 7, 9), (2, 1, 3, 2, 2, 3, 2))


def operand(value: Integers) -> TensorSpec:
    return fed(value) if isinstance(value, list) else fixed(value)


def any_axis(rng: Rng, row: Row) -> int:
    return int(rng.randint(-len(row["shape"]), len(row["shape"])))


def reduced_axes(shape: Shape, axes: Integers, run: int = 0) -> tuple[int, ...]:
    given = np.ravel(axes[run] if isinstance(axes, list) else axes)
    return tuple(sorted({axis % len(shape) for axis in given.tolist()}))


def along(axes: Integers, fill: Fill) -> Fill:
    """Turns the fill of a matrix into that of a tensor, in which each row runs along these axes."""

    def laid_out(draw: Draw) -> Array:
        if not draw.size:
            return np.zeros(draw.shape)
        reduced = reduced_axes(draw.shape, axes, draw.run)
        order = [*(axis for axis in range(len(draw.shape)) if axis not in reduced), *reduced]
        length = math.prod(draw.shape[axis] for axis in reduced)
        matrix = fill(draw.of_shape((draw.size // length, length)))
        return matrix.reshape([draw.shape[axis] for axis in order]).transpose(np.argsort(order).tolist())

    return laid_out


def signs(rng: Rng, *shape: int) -> Array:
    return rng.randint(2, size=shape, dtype=np.int64) * 2 - 1


def anywhere(draw: Draw) -> Array:
    """Marks an element of each row. Some stand at the ends, which is where loops slip."""
    count, length = draw.shape
    places = draw.rng.randint(length, size=count, dtype=np.int64)
    places[-1], places[0] = (length - 1, 0) if draw.run % 2 else (0, length - 1)
    return np.equal.outer(np.arange(count) // 2 if count == 2 * length else places, np.arange(length))


def at_a_boundary(draw: Draw) -> Array:
    """Marks an element of each row, at the border of a block."""
    count, length = draw.shape
    turns = np.roll(np.arange(count), draw.run)
    # Two runs share the boundaries of a long axis. A lone row leaves the ends to the cases with more.
    if length > 1024:
        turns += draw.run % 2 * count + (2 if count == 1 else 0)
    return np.equal.outer(np.take(block_boundaries(length), turns, mode="wrap"), np.arange(length))


def at_every_boundary(draw: Draw) -> Array:
    """Marks every boundary in some row. A short row is marked whole, so that any term may be the lost one."""
    marks, places = at_a_boundary(draw), block_boundaries(draw.shape[1])
    marks[np.arange(len(places)) % len(marks), places] = True
    return marks | (draw.shape[1] < 20)


def everywhere(draw: Draw) -> Array:
    return np.ones(draw.shape, bool)


def every_other_row(draw: Draw, marks: Marks = anywhere) -> Array:
    """Keeps the marks of the even rows in one run, and those of the odd rows in the next."""
    return np.asarray(marks(draw) & (np.arange(draw.shape[0])[:, None] % 2 == draw.run % 2))


def in_rows(sample: Sample, special: Special, marks: Marks = anywhere, axis: int = 1) -> Sample:
    """Plants special values at the marked elements, for every other result."""
    chosen = along(axis, partial(every_other_row, marks=marks))
    return with_special(sample, special, "x", places=lambda draw: np.flatnonzero(chosen(draw)))


def nan_at_boundaries(sample: Sample) -> Sample:
    def marks(draw: Draw) -> Array:
        """A search starts from the first element, so half of the rows have their NaN there."""
        first = np.arange(draw.shape[0])[:, None] // 2 % 2 == 0
        return np.where(first, np.arange(draw.shape[1]) == 0, at_a_boundary(draw))

    return in_rows(resized(sample, x=[(131, 67)]), NAN, marks)


def float_terms(draw: Draw, cancelling: bool = False) -> Array:
    """Each sum leans to a level of its own. Terms that cancel would leave a mean that passes for 0."""
    levels = floats.typical(draw.rng, (draw.shape[0], 1), draw.format)
    values = draw.format.round(levels * draw.rng.uniform(-0.5, 2.5, draw.shape))
    return values - levels if cancelling else values


def _kept(draw: Draw) -> Array:
    """Marks every term, unless a row is too long for the precision to add it up."""
    too_long = swallows_terms(draw.shape[1], draw.format)
    return kept_terms(draw, *draw.shape) if too_long else everywhere(draw)


def ends_and_one(draw: Draw) -> Array:
    return anywhere(draw) | np.isin(np.arange(draw.shape[1]), (0, draw.shape[1] - 1))


def terms(draw: Draw, marks: Marks | None = None) -> Array:
    """With `marks` the other floats are 0, because the bound of a long sum would hide a term that is lost."""
    rng, (count, length) = draw.rng, draw.shape
    if draw.dtype.kind != "f":  # as large as the sums allow, so that arithmetic in floats loses bits
        reach = limits_of(draw.dtype).max // length
        return np.asarray(rng.randint(-reach // 5, reach, draw.shape, np.int64) * signs(rng, count, 1))
    # The mean of so few among so many must stay well above half precision's subnormals.
    values = float_terms(draw) * (16 if marks and length * draw.format.tiny > 1 else 1)
    return np.where((marks or _kept)(draw), values, 0)


def overflowing_terms(draw: Draw, reach: float | None = None) -> Array:
    """A row has one sign, so that no order overflows before the result does. `reach` scales floats."""
    rng, (count, length) = draw.rng, draw.shape
    if draw.dtype.kind != "f":
        sizes = rng.randint(0, limits_of(draw.dtype).max // (length // 2), draw.shape, np.int64)
        return np.asarray(sizes * signs(rng, count, 1))
    levels = floats.typical(rng, (count, 1), draw.format) * (reach or draw.format.max / 16)
    return levels * rng.uniform(0.1, 1.5, draw.shape)


def _opposite_infinities(draw: Draw) -> Array:
    values, marks = terms(draw), every_other_row(draw)
    values[marks] = np.inf * signs(draw.rng, marks.sum())
    values[np.roll(marks, -1, 1)] = -values[marks]
    return values


def _row_magnitudes(draw: Draw) -> Array:
    reach = math.frexp(draw.format.max)[1] - 10
    return np.ldexp(1.0, np.linspace(-reach, reach, draw.shape[0]).astype(np.int64))[:, None]


def float_sum_samples(sample: Callable[..., Sample]) -> dict[str, Sample]:
    """Gives the samples with values that are hard to add up."""
    # Every third row is ordinary, so that even flushing must give more than zeros.
    subnormals = times(terms, lambda draw: by_row((draw.format.tiny / 16,) * 2 + (1,), draw.shape))
    return {
        "large": sample(fill=partial(overflowing_terms, reach=4096)).tagged(Tag.LARGE),
        "subnormal": sample(fill=subnormals).tagged(Tag.SUBNORMAL),
        "magnitudes": sample(fill=times(terms, _row_magnitudes)).tagged(Tag.LARGE, Tag.TINY),
        "opposite_inf": sample(fill=_opposite_infinities).tagged(INF.tag),
    }


def any_values(draw: Draw) -> Array:
    """Draws the values that the elements of a search are chosen among. So do the next few functions."""
    count = min(max(512, 2 * draw.shape[1]), 8192)
    if draw.dtype.kind == "b":
        return np.arange(2)
    if draw.dtype.kind == "f":
        return floats.typical(draw.rng, (count,), draw.format)
    low, high, *_ = limits_of(draw.dtype)
    return np.append(draw.rng.randint(low, high, count, np.int64), [low, high])


def _extreme_floats(draw: Draw) -> Array:
    return draw.format.round(np.append(any_values(draw) / 8, [-1, 1]) * draw.format.max)


def _losing_values(draw: Draw, sign: int) -> Array:
    values, zero = any_values(draw), draw.quantization.zero_point if draw.quantization else 0
    return np.asarray(values[values < zero if sign > 0 else values > zero])


def _close_values(draw: Draw) -> Array:
    steps = np.arange(128)
    return 1 + draw.format.eps * steps if draw.dtype.kind == "f" else limits_of(draw.dtype).max - steps


def _values_of_all_magnitudes(draw: Draw) -> Array:
    """Integers lie on both sides of where narrower types end."""
    if draw.dtype.kind == "f":
        values, reach = any_values(draw), math.frexp(draw.format.max)[1] - 6
        return np.asarray(np.ldexp(values, draw.rng.randint(-reach, reach, values.size)))
    ends = [side << bits for bits in (7, 8, 15, 16, 24, 31, 32, 53) for side in (-1, 1)]
    return np.add.outer([end for end in ends if abs(end) < limits_of(draw.dtype).max], np.arange(-4, 4))


def winners(
    draw: Draw, sign: int = 1, among: Fill = any_values, marks: Marks = anywhere, to_the_ends: bool = False
) -> Array:
    """The marked elements win, at a level of each row's own. `sign` is -1 where the smallest value wins."""
    rng, (count, length), ordered = draw.rng, draw.shape, np.unique(among(draw))[::sign]
    if draw.dtype.kind == "b":  # half of the rows have no winner
        tops = (np.arange(count) + draw.run + 1) % 2
        tops = tops if count in (3, 2 * length) else rng.permutation(tops)
    else:
        tops = rng.randint(1, ordered.size, count)
    if to_the_ends:  # a row of nothing but the worst value, and the best one as a winner
        tops[draw.run % 2 :: 4], tops[2::4] = 0, ordered.size - 1
    ranks = (rng.rand(count, length) * tops[:, None]).astype(np.int64)
    return np.asarray(ordered[np.where(marks(draw), tops[:, None], ranks)])


def winners_at_boundaries(draw: Draw, sign: int = 1, marks: Marks = at_a_boundary) -> Array:
    if draw.dtype.kind != "b":
        return winners(draw, sign, marks=marks)
    wins = marks(draw)
    wins[max(len(wins) - 1, 1) :] = False  # only the last row has none, so that every boundary has its turn
    return wins if sign > 0 else ~wins


def with_later_ties(draw: Draw) -> Array:
    """Marks a boundary, an element in the next vector, and the last of the row."""
    marks = at_a_boundary(draw)
    marks[np.arange(len(marks)), np.minimum(marks.argmax(1) + 15, draw.shape[1] - 1)] = True
    marks[:, -1] = True
    return marks


def signed_zeros(draw: Draw, sign: int = 1) -> Array:
    """Zeros of both signs win, and they are all equal."""
    values = sign * winners(draw, sign)
    zeros = (values == values.max(1, keepdims=True)) | (draw.rng.rand(*draw.shape) < 0.2)
    return np.where(zeros, 0.0 * signs(draw.rng, *draw.shape), -sign * abs(values))


def _subnormals(fill: Callable[..., Array], draw: Draw) -> Array:
    """Every third row is ordinary, so that even flushing must give more than zeros."""
    values = fill(draw, among=lambda _: draw.format.tiny * draw.format.eps * np.arange(-300, 300))
    values[2::3] = fill(draw)[2::3]
    return values


def order_samples(
    type_name: str, sample: Callable[..., Sample], fill: Callable[..., Array], sign: int = 1
) -> dict[str, Sample]:
    """Gives the samples that show a wrong start or comparison. `fill` takes the keywords of `winners`."""

    def among(values: Fill, **more: bool) -> Sample:
        return sample(fill=partial(fill, among=values, **more))

    usual = among(any_values)
    if type_name == "bool":
        return {"values": usual}
    samples = {"extremes": among(any_values, to_the_ends=True)}
    if type_name != "uint8":
        samples["all_negative" if sign > 0 else "all_positive"] = among(partial(_losing_values, sign=sign))
    if not type_name.endswith("int8"):
        samples["close"] = among(_close_values)
    if type_name in ("float32", "int32", "int64"):
        samples |= {"values": usual, "magnitudes": among(_values_of_all_magnitudes)}
    if not type_name.startswith("float"):
        return samples
    return samples | {
        "nan": in_rows(usual, NAN),
        "inf": in_rows(usual, INF),
        "all_nan": in_rows(usual, NAN, everywhere),
        "only_inf": in_rows(usual, Special(Tag.INF, lambda _: (-sign * np.inf,)), everywhere),
        "extremes": among(_extreme_floats, to_the_ends=True).tagged(Tag.HUGE),
        "subnormal": sample(fill=partial(_subnormals, fill)).tagged(Tag.SUBNORMAL),
        "magnitudes": among(_values_of_all_magnitudes).tagged(Tag.LARGE, Tag.TINY),
    }


def size_samples(sample: Sample) -> dict[str, Sample]:
    """Varies the size of a sample that works along its second axis. Resizing costs less than a model each."""
    main = sample.type in MAIN_TYPES
    rows: list[Shape] = [*((7, length) for length in (LENGTHS if main else FEW_LENGTHS)), (1031, 5)]
    columns: list[Shape] = [(2, 261, 19), (2, 3, 1031), (3, 1, 4), (2, 16, 64)]
    seams: list[Shape] = [(13, 2053)] * 2
    if main:
        shapes = {"lengths": rows, "strided": [*columns, (1, 2053, 9)], "seams": seams}
    else:
        shapes = {"lengths": [*rows, *seams], "strided": columns}
    samples = {label: resized(sample, x=each) for label, each in shapes.items()}
    if main or sample.type in ("quint8", "int32"):
        if is_quantized(sample.type):
            centred = Quantization.per_tensor(usual_parameters(sample.type).scale, 0 if main else 128)
            sample = sample.change("x", quantization=centred)
        # Its two runs have the first place of a block of any size, and the last.
        samples["far_seam"] = resized(sample, x=[(1, 65541)])
    return samples


def one_axis_samples(sample: Callable[[Shape, Integers], Sample]) -> dict[str, Sample]:
    """Gives the samples about shapes and operands, for an operator that takes one axis."""
    return {
        "shape_127": sample((127,), 0),
        "shape_5x1x4": sample((5, 1, 4), 1),
        "shape_2x0x3": sample((2, 0, 3), 2),
        "shape_2x70001-axis_0": sample((2, 70001), 0),
        "resize": resized(sample(RESIZED[0], 1), x=RESIZED),
        "fed_axis": sample((3, 4, 5), [0, -1, 1]),
        "every_axis": sample((3, 3, 3, 5), [0, 1, 2, 3, -4, -3, -2, -1]),
        "constant": constant(sample((3, 4, 5), 1)),
        "constant_x-fed_axis": constant(sample((3, 4, 5), [1, 2]), "x"),
    }

"""Holds what the cases of softmaxes and norms share: each of their results depends on a whole row.

- `long`, `very_long`: rows have 1,001 or 70,001 elements.
- `flat_600`: rows have that many almost equal elements. Their quantized results are all next to 0, so a row
  with peaks follows.
- `lengths`, `depths`: one session is resized through lengths around the sizes of vectors and blocks.
- `seams`, `far_seam`: rows of 2,053 or 65,541 elements have a few peaks at the borders of blocks.
- `steep`: one peak is so high that exp overflows if the search for the maximum misses it.
- `large`: sums or squares are above 65504. For the softmaxes, rows are far from 0, or around ±88.
- `magnitudes`: rows are scaled by 2^-50 to 2^50.
- `minus_inf`: masks are scattered, or cover the start or the end of a row.
- `zero`, `tiny`: rows are all zero, or norms are around their floor of 1e-6.
- `narrow_input` to `coarsest_input`, `power_of_two`: input scales go from 2^-30 to 1000.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from harness.accuracy.formats import BFLOAT16
from harness.cases import Draw, Fill, Sample, TensorSpec, one_node, tensor
from harness.cases.block_boundaries import FEW_LENGTHS, LENGTHS, block_boundaries, kept_terms, swallows_terms
from harness.cases.extras import constant, resized
from harness.cases.shapes import MAIN_TYPES
from harness.model import Array, Options, Quantization, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.model.limits import limits_of
from harness.ops.record import Operator
from harness.ops.shared.layers import FIXED_OUTPUTS

USUAL_SHAPE: Shape = (40, 19)
FEW_SHAPES: tuple[Shape, ...] = ((127,), (9, 10), (2, 3, 5), (2, 3, 5, 7))
MANY_SHAPES = (*FEW_SHAPES, (33, 2), (5, 1), (4, 4, 4), (1, 4, 6, 16), (2, 3, 1, 4, 5), (2, 2, 3, 1, 2, 2, 3))
ZERO_POINTS = {"lowest_zero_point": 0, "highest_zero_point": 255}  # counted from the type's lowest value
_LONGEST_DENSE = 4096  # in half precision. Up to there, a row with a few peaks has a bound that tells


def row_sample(
    op: Operator,
    type_name: str,
    shape: Shape,
    fill: Fill,
    options: Options | None = None,
    scale: float = 0.093,
    zero: int = 141,
    result: str = "",
) -> Sample:
    """`scale`, `zero` and a quantized type's `fill` are those of uint8. An int16 input has the same range."""
    if not is_quantized(type_name):
        return one_node(op, {"x": tensor(type_name, shape, fill=fill)}, options)
    lowest, steps = limits_of(dtype_of(type_name)).min, 256 if type_name == "qint16" else 1
    parameters = Quantization.per_tensor(scale / steps, 0 if steps > 1 else lowest + zero)
    x = tensor(type_name, shape, fill=lambda draw: fill(draw) * steps + lowest, quantization=parameters)
    y = TensorSpec(result, quantization=FIXED_OUTPUTS[op.name][type_name, result or type_name])
    return one_node(op, {"x": x}, options, {"y": y})


def by_row(values: tuple[float, ...] | Array, shape: Shape) -> Array:
    """Deals the values out to the rows, in turn."""
    return np.resize(values, (*shape[:-1], 1))


def peaks(draw: Draw, one_each: bool = False) -> Array:
    """Marks a few block boundaries in each row, so that each counts in a long sum."""
    places, count = np.array(block_boundaries(draw.shape[-1])), math.prod(draw.shape[:-1])
    chosen = np.zeros((count, draw.shape[-1]), bool)
    dealt = np.arange(count if one_each else np.clip(places.size, count, 4 * count))
    chosen[(dealt + draw.rng.randint(count)) % count, places[dealt % places.size]] = True
    return chosen.reshape(draw.shape)


def terms_that_count(draw: Draw) -> Array | None:
    """If a row is too long for the precision to add it up, marks the elements that may stay large."""
    length = draw.shape[-1]
    is_dense = length <= _LONGEST_DENSE and draw.format != BFLOAT16
    if is_dense or not swallows_terms(length, draw.format):
        return None
    return kept_terms(draw, draw.size // length, length).reshape(draw.shape)


def above_a_peaked_row(fill: Fill, peaked: Fill) -> Fill:
    """In 8 bits every result of a long flat row is within a step or two of 0, so the last row has peaks."""

    def rows(draw: Draw) -> Array:
        count, length = draw.shape
        return np.vstack([fill(draw.of_shape((count - 1, length))), peaked(draw.of_shape((1, length)))])

    return rows


class RowFills(NamedTuple):
    usual: Fill
    peaked: Fill  # a few elements of each row decide its results
    long: Fill
    very_long: Fill


def size_samples(
    type_name: str, sample: Callable[[Shape, Fill], Sample], fills: RowFills
) -> dict[str, Sample]:
    """Gives the samples about the number of rows and their length."""
    usual, main = sample(USUAL_SHAPE, fills.usual), type_name in MAIN_TYPES
    samples = {
        "resize": resized(usual, x=[USUAL_SHAPE, (42, 37), (2, 3), USUAL_SHAPE]),
        "empty": sample((0, 5), fills.usual),
        "long": sample((4, 1001), fills.long),
        "lengths": through_lengths(sample((6, 1), fills.peaked), main),
        "seams": sample((7, 2053), fills.peaked),
    }
    if not main:
        return samples | {"several_rows": sample((263, 5), fills.usual)}
    return samples | {
        "constant": constant(usual),
        "very_long": sample((2 if is_quantized(type_name) else 1, 70001), fills.very_long),
        "many_rows": sample((8200, 3), fills.usual),
        "far_seam": sample((1, 65541), fills.peaked),
    }


def through_lengths(sample: Sample, many: bool) -> Sample:
    """Gives the rows another length in each run."""
    rows = sample.tensors["x"].shape[:-1]
    return resized(sample, x=[(*rows, length) for length in (LENGTHS if many else FEW_LENGTHS)])

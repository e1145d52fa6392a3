"""Says what STABLEHLO_GATHER and STABLEHLO_SCATTER must give, by the formulas of the specification.

STABLEHLO_SCATTER has the bounds of [operators with a body](#stablehlo). Where several updates replace one
element, their order is open: the last wins, or any of them, and above 16 updates anything between them.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.model import Array, Operation, Shape
from harness.ops.shared.stablehlo import UPDATE, function_of
from harness.ops.stablehlo_gather import AXIS_OPTIONS, STABLEHLO_GATHER, STABLEHLO_SCATTER
from harness.reference.registry import reference
from harness.reference.shared.combining import Fold, between, combined, partial_results_fit
from harness.reference.shared.movement import Index, coordinates, moves, taken
from harness.reference.shared.results import exact

_MOST_ANSWERS = 16  # for one element. Where more updates meet, anything between them is accepted


def _source(node: Operation, indices: Array, shape: Shape, limits: Sequence[tuple[int, int]]) -> list[Index]:
    """Gives each element of the slices its position on each axis of x, for starts within `limits`."""
    inner, dropped, start_axes = (node.options[name] or () for name in AXIS_OPTIONS[node.op])
    at, vector_axis = coordinates(shape), node.options["index_vector_dim"]
    within = (at[axis] for axis in inner)
    source: list[Index] = [np.int64(0) if axis in dropped else next(within) for axis in range(len(limits))]
    pick = [each for axis, each in enumerate(at) if axis not in inner]
    vectors = (indices[..., None] if vector_axis == indices.ndim else indices).astype(np.int64)
    for place, axis in enumerate(start_axes):
        start = vectors[(*pick[:vector_axis], place, *pick[vector_axis:])]
        source[axis] = source[axis] + np.clip(start, *limits[axis])
    return source


@moves(STABLEHLO_GATHER)
def gather(node: Operation, x: Array, indices: Array) -> Array:
    """A start is moved as far as it takes for the slice to fit."""
    inner, dropped, sizes = (
        node.options[name] or () for name in ("offset_dims", "collapsed_slice_dims", "slice_sizes")
    )
    lengths = (size for axis, size in enumerate(sizes) if axis not in dropped)
    picks = [size for axis, size in enumerate(indices.shape) if axis != node.options["index_vector_dim"]]
    shape = tuple(next(lengths) if axis in inner else picks.pop(0) for axis in range(len(picks) + len(inner)))
    limits = [(0, length - size) for length, size in zip(x.shape, sizes, strict=True)]
    return taken(x, shape, _source(node, indices, shape, limits))


def _terms(node: Operation, inputs: Sequence[Array]) -> tuple[Array, Array]:
    """Lists each element of x with its updates behind it, and says where in that list each element is.

    An update that falls outside x is skipped, though the rest of its slice may be inside.
    """
    x, indices, updates = map(np.asarray, inputs)
    source = _source(node, indices, updates.shape, [(-length - 1, length) for length in x.shape])
    own = np.arange(x.size)
    places = taken(own.reshape(x.shape), updates.shape, source, -1).ravel()
    order = np.argsort(np.append(own, places[places >= 0]), kind="stable")
    terms = np.append(x, updates.ravel()[places >= 0])[order]
    return terms, np.flatnonzero(order < x.size).reshape(x.shape)


def _fold_from(firsts: Array) -> Fold:
    return lambda function, terms: function.reduceat(terms, firsts.ravel()).reshape(firsts.shape)


def _fits(node: Operation, inputs: Sequence[Array]) -> bool:
    terms, firsts = _terms(node, inputs)
    return partial_results_fit(node, _fold_from(firsts), terms)


@reference(STABLEHLO_SCATTER, between=partial(between, (0, 2)), stays_in_range=_fits)
def scatter(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    """Of several updates that replace one element, `strict` takes the last and the other profiles any."""
    terms, firsts = _terms(node, inputs)
    fold = _fold_from(firsts)
    if function_of(node) != UPDATE:
        return combined(node, fold, terms, profile)
    counts = fold(np.add, np.ones(terms.size, np.int64)) - 1

    def update(number: int) -> Expected:
        return exact(terms[firsts + np.minimum(counts, number)], node.output, profile)

    expected, most = update(terms.size), counts.max(initial=0)
    if profile.strict:
        return expected
    others = [update(number).interval for number in range(1, min(most, _MOST_ANSWERS))]
    if most > _MOST_ANSWERS:
        value = expected.interval.value
        terms[firsts] = value
        low, high = (np.where(counts > _MOST_ANSWERS, fold(f, terms), value) for f in (np.fmin, np.fmax))
        others.append(Interval(value, low, high))
    return replace(expected, others=tuple(others))

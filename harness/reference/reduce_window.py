"""Says what STABLEHLO_REDUCE_WINDOW and REDUCE_WINDOW must give.

STABLEHLO_REDUCE_WINDOW and REDUCE_WINDOW have the bounds of [operators with a body](#stablehlo). StableHLO
leaves open how often an initial value counts: once and for each gap or padding, or only once. So no case has
one there that changes a sum or a product.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from harness.accuracy import Expected, Profile
from harness.model import Array, Operation
from harness.ops.reduce_window import REDUCE_WINDOW, STABLEHLO_REDUCE_WINDOW
from harness.ops.shared.stablehlo import function_of
from harness.reference.registry import reference
from harness.reference.shared.combining import between, combined, partial_results_fit
from harness.reference.shared.movement import spread_out, taken

_OPTIONS = ("window_dimensions", "window_strides", "window_dilations", "base_dilations")


def _terms(node: Operation, inputs: Sequence[Array], padding: Array | int | None = None) -> Array:
    """Gives the output's shape, and then an axis with the initial value and the elements of each window."""
    x, init, *operands = map(np.asarray, inputs)
    ones = (1,) * x.ndim
    numbers = [*(each.tolist() for each in operands), ones] if operands else map(node.options.get, _OPTIONS)
    sizes, strides, dilations, base_dilations = (each or ones for each in numbers)
    ends, source, counts = node.options.get("padding") or (0, 0) * x.ndim, [], []
    for axis, length in enumerate(x.shape):
        padded = spread_out(length, base_dilations[axis], *ends[2 * axis : 2 * axis + 2])
        within = np.arange(sizes[axis]) * dilations[axis]
        starts = np.arange(0, padded.size - within[-1], strides[axis])
        counts.append(starts.size)
        others = [each for each in range(2 * x.ndim) if each % x.ndim != axis]
        source.append(np.expand_dims(padded[starts[:, None] + within], others))
    x = x.astype(np.result_type(x, init))
    found = taken(x, (*counts, *sizes), source, init if padding is None else padding)
    first = np.broadcast_to(init.reshape(()), (*counts, 1))
    return np.concatenate([first, found.reshape(*counts, math.prod(sizes))], -1)


def _fold(function: np.ufunc, terms: Array) -> Array:
    return np.asarray(function.reduce(terms, -1))


@reference(
    STABLEHLO_REDUCE_WINDOW,
    REDUCE_WINDOW,
    between=partial(between, (0, 1)),
    stays_in_range=lambda node, inputs: partial_results_fit(node, _fold, _terms(node, inputs)),
)
def reduce_window(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    """StableHLO leaves open how often the initial value counts, so padding may also add nothing."""
    expected = combined(node, _fold, _terms(node, inputs), profile)
    neutral = {"ADD": 0, "MUL": 1}.get(function_of(node))
    if profile.strict or node.op == "REDUCE_WINDOW" or neutral is None or np.all(inputs[1] == neutral):
        return expected
    once = combined(node, _fold, _terms(node, inputs, neutral), profile)
    return replace(expected, others=(*expected.others, *once.intervals), noise=None)

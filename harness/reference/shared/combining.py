"""Holds the expectation for results that each combine several terms, as a window or a scatter does.

A scatter's terms are an element and its updates. A window's terms are its elements and the initial value.
They may be combined in any order, so a float sum has SUM's bound and a float product REDUCE_PROD's, those of
float32 also in float64. An integer overflow wraps, or outside `strict` saturates. Other results are exact,
and so is one with only one term that is not neutral. The sign of a computed zero is free.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.model import Array, Operation
from harness.ops.shared.stablehlo import function_of
from harness.reference.propagation import at_corners
from harness.reference.registry import Outputs, expect_node
from harness.reference.shared.axes import added_up
from harness.reference.shared.elementwise import wrapped_or_saturated
from harness.reference.shared.results import exact, within

Fold: TypeAlias = Callable[[np.ufunc, Array], Array]  # combines the terms of each result with the function

_FUNCTIONS: dict[str, np.ufunc] = {
    "ADD": np.add,
    "MUL": np.multiply,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "ALL": np.bitwise_and,
    "ANY": np.bitwise_or,
}


def combined(node: Operation, fold: Fold, terms: Array, profile: Profile) -> Expected:
    """The terms may be combined in any order. A result with one term that is not neutral is exact."""
    name, y = function_of(node), node.output
    apply, computes = partial(fold, _FUNCTIONS[name]), name in ("ADD", "MUL")
    if y.dtype.kind == "b":
        return exact(apply(terms.astype(np.float64 if computes else np.int64)) != 0, y, profile)
    if y.dtype.kind != "f" and computes:
        return wrapped_or_saturated(np.asarray(apply(terms.astype(object)), object), y.dtype, profile)
    if y.dtype.kind != "f":
        return exact(apply(terms), y, profile)
    terms = terms.astype(np.float64)
    if not computes:
        return within(apply(terms), 0.0, y, profile)
    count = fold(np.add, terms != _FUNCTIONS[name].identity)
    if name == "ADD":
        expected = added_up(apply, terms, node, profile)
    else:  # each multiplication costs e/2 of its result, and they compound
        value, fmt = apply(terms), profile.precision(y.dtype)
        width = 4 * fmt.ulp(value) if profile.strict else np.expm1(count * fmt.eps / 2) * fmt.magnitude(value)
        expected = within(value, width, y, profile)
    whole = expected.interval
    low, high = (np.where(count > 1, end, whole.value) for end in (whole.low, whole.high))
    return replace(expected, interval=Interval(whole.value, low, high))


def between(data: Sequence[int], node: Operation, operands: Sequence[Interval], profile: Profile) -> Outputs:
    """Only a product does not rise with its terms. It moves the most if all of them grow in magnitude.

    `data` has the places of the inputs that hold the terms.
    """
    if function_of(node) != "MUL" or node.type == "bool":
        return at_corners(node, operands, profile)
    values = [x.value for x in operands]
    sizes, largest = list(values), list(values)
    for place in data:
        x = operands[place]
        sizes[place] = np.abs(x.value)
        largest[place] = sizes[place] + np.maximum(x.high - x.value, x.value - x.low)
    (centre,), (near,), (far,) = (expect_node(node, each, profile) for each in (values, sizes, largest))
    reach = np.abs(far.interval.high - near.interval.value)
    return (replace(centre, interval=centre.interval.widened(reach)),)


def partial_results_fit(node: Operation, fold: Fold, terms: Array) -> bool:
    """Tells whether no partial product leaves the range of half precision, in any order of the factors."""
    if function_of(node) != "MUL":
        return True
    powers = np.log2(np.abs(np.where(terms != 0, terms, 1), dtype=np.float64))
    return all(np.all(fold(np.add, side.clip(0)) <= 14) for side in (powers, -powers))

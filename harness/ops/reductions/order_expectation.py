"""What the operators that compare must give. `sign` is 1 for the largest element and -1 for the smallest."""

from dataclasses import replace

import numpy as np

from harness.accuracy.expected import Expected, Window
from harness.accuracy.formats import limits_of
from harness.accuracy.profiles import Profile
from harness.model import Array, Operation
from harness.ops import results
from harness.ops.reductions.sum_expectation import grouped


def _or_else(expected: Expected, answers: list[Array], profile: Profile) -> Expected:
    """With the answers that are defensible too."""
    if profile.strict:
        return expected
    value = expected.window.value
    others = (np.asarray(each, value.dtype) for each in answers if not np.array_equal(each, value))
    return replace(expected, others=tuple(map(Window.exactly, others)))


def extreme(sign: int, node: Operation, x: Array, axes: list[int], profile: Profile) -> tuple[Expected, ...]:
    """A NaN is the result, as in TensorFlow; or it is passed over, as in C's fmax and TFLite's kernel.

    Where nothing is left to compare, the result is the far infinity, or the finite value next to it.
    """
    terms, y = grouped(x, axes, node.options["keep_dims"]), node.output
    if y.dtype.kind != "f":
        low, high = (0, 1) if y.dtype == bool else (limits_of(y.dtype).min, limits_of(y.dtype).max)
        chosen = terms.max(-1, initial=low) if sign > 0 else terms.min(-1, initial=high)
        return (results.exact(chosen, y, profile),)
    terms = sign * terms.astype(np.float64)
    expected = results.within(sign * terms.max(-1, initial=-np.inf), 0.0, y, profile)
    nothing, among_numbers = np.isnan(terms).all(-1), np.fmax.reduce(terms, -1, initial=-np.inf)
    starts = -np.inf, -profile.precision(y.dtype).max, float(np.finfo(y.dtype).min)
    return (_or_else(expected, [sign * np.where(nothing, each, among_numbers) for each in starts], profile),)


def _readings(x: Array, node: Operation, profile: Profile) -> list[Array]:
    """The floats as they are, and as a backend may see them where that differs."""
    exact, fmt = x.astype(np.float64), profile.precision(node.inputs[0].dtype)
    rounded = fmt.round(exact)
    seen = rounded, np.where(fmt.is_subnormal(rounded), 0, rounded)
    return [exact, *(each for each in seen if not np.array_equal(each, exact, equal_nan=True))]


def position(sign: int, node: Operation, x: Array, axes: list[int], profile: Profile) -> tuple[Expected, ...]:
    """Of equal elements the first wins. A NaN is passed over, as in TFLite; or it wins, as in numpy."""
    terms, y = grouped(x, axes), node.output
    if node.inputs[0].dtype.kind != "f":
        return (results.exact(np.argmax(sign * terms.astype(np.int64), -1), y, profile),)
    first, *others = (
        np.argmax(each == np.fmax.reduce(each, -1, keepdims=True), -1)
        for each in _readings(sign * terms, node, profile)
    )
    if (is_nan := np.isnan(terms)).any():
        nans = np.argmax(is_nan, -1), terms.shape[-1] - 1 - np.argmax(is_nan[..., ::-1], -1)
        others += [np.where(is_nan.any(-1), each, first) for each in nans]
    return (_or_else(results.exact(first, y, profile), others, profile),)


def top(node: Operation, x: Array, k: list[int], profile: Profile) -> tuple[Expected, ...]:
    """Equal elements keep their order. NaN comes last, as in TFLite; or first, as in PyTorch."""
    if node.inputs[0].dtype.kind != "f":
        orders = [np.argsort(~x, kind="stable")]
    else:
        orders = [np.argsort(-each, kind="stable") for each in _readings(x, node, profile)]
        if np.isnan(x).any():
            orders.append(np.lexsort((-x, ~np.isnan(x))))
    indices = [order[..., : k[0]] for order in orders]
    values = [np.take_along_axis(x, each, -1) for each in indices]
    return tuple(
        _or_else(results.exact(first, y, profile), others, profile)
        for (first, *others), y in zip((values, indices), node.outputs, strict=True)
    )

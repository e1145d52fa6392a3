"""Mutants of SOFTMAX, SUM and LOCAL_RESPONSE_NORMALIZATION."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.rows import real, stored, total


@mutant(Kind.OPTION, "SOFTMAX", ("qint8", "quint8"))
def the_cutoff_for_small_terms_is_found_without_beta(node, x):
    """Terms more than 16 below the maximum are dropped, although a small beta brings them back."""
    if not x.size or not 0 < node.options["beta"] < 1:
        return right(node, x)
    distances = real(node, x) - real(node, x).max(-1, keepdims=True)
    terms = np.where(distances < -16, 0, np.exp(node.options["beta"] * distances))
    return stored(node, terms / total(terms))


@mutant(Kind.QUANTIZATION, "SUM", ("qint8", "quint8"))
def axes_that_are_apart_take_off_the_zero_points_of_the_last_pass_only(node, x, axes):
    reduced = sorted({int(axis) % x.ndim for axis in axes.ravel()}) if x.ndim else []
    long = [axis for axis in range(x.ndim) if x.shape[axis] > 1]
    places = [long.index(axis) for axis in reduced if axis in long]
    if not x.size or not places or places[-1] - places[0] < len(places):
        return right(node, x, axes)
    sums = x.sum(tuple(reduced), np.int64, keepdims=bool(node.options["keep_dims"]))
    source = node.inputs[0]
    return stored(node, (sums - source.zero_point * x.shape[long[places[0]]]) * source.scale)


@mutant(Kind.ROUNDING, "LOCAL_RESPONSE_NORMALIZATION")
def wide_windows_slide_a_float32_sum_of_squares(node, x):
    """What is added while a large square is in the window is lost, but is taken off later all the same."""
    options, y = node.options, right(node, x)
    radius, depth = options["radius"], x.shape[3]
    if radius < 4 or depth <= 2 * radius + 1 or not np.isfinite(x * x).all():
        return y
    squares, sums = x * x, np.empty_like(x)
    running = squares[..., :radius].sum(-1)
    for channel in range(depth):
        if channel + radius < depth:
            running = running + squares[..., channel + radius]
        if channel > radius:
            running = running - squares[..., channel - radius - 1]
        sums[..., channel] = np.maximum(running, 0)
    return stored(node, x * (options["bias"] + options["alpha"] * sums.astype(float)) ** -options["beta"])

"""Holds the mutants of UNIQUE."""

import numpy as np

from mutation.entries import Kind, mutant, right


def _by_keys(node, x, keys):
    """Takes elements for equal where their keys are."""
    places = right(node, keys)[1]
    return [x[np.unique(places, return_index=True)[1]], places]


@mutant(Kind.SHAPE, "UNIQUE", "int32")
def the_distinct_values_are_sorted(node, x):
    values, places = np.unique(x, return_inverse=True)
    return [values, places.astype(node.outputs[1].dtype)]


@mutant(Kind.SPECIAL, "UNIQUE")
def floats_are_told_apart_by_their_bits(node, x):
    return right(node, x) if np.isnan(x).any() else _by_keys(node, x, x.view(np.int32))


@mutant(Kind.ROUNDING, "UNIQUE")
def floats_are_equal_within_a_tolerance(node, x):
    return _by_keys(node, x, np.round(x.astype(np.float64), 6))


@mutant(Kind.ROUNDING, "UNIQUE", "int64")
def a_key_has_32_bits(node, x):
    return _by_keys(node, x, x.astype(np.int32))


@mutant(Kind.INDEX, "UNIQUE", "int32")
def places_have_16_bits(node, x):
    values, places = right(node, x)
    return [values, places % 65536]

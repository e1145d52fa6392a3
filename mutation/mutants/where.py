"""Holds the mutants of WHERE."""

import numpy as np

from mutation.entries import Kind, mutant, right


@mutant(Kind.SHAPE, "WHERE", "bool")
def where_coordinates_have_16_bits(node, x):
    return right(node, x) % 65536


@mutant(Kind.SHAPE, "WHERE", "bool")
def where_goes_by_columns(node, x):
    return np.argwhere(x.T)[:, ::-1]


@mutant(Kind.SPECIAL, "WHERE")
def where_takes_nan_for_false(node, x):
    return right(node, (x > 0) | (x < 0))


@mutant(Kind.SPECIAL, "WHERE", "int64")
def where_tests_the_low_word(node, x):
    return right(node, x.astype(np.int32))


@mutant(Kind.SPECIAL, "WHERE")
def where_takes_minus_zero_for_true(node, x):
    return np.argwhere(x.view(np.int32))

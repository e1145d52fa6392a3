"""Holds the mutants of EMBEDDING_LOOKUP_SPARSE."""

import numpy as np

from mutation.entries import Kind, misread, mutant, right
from mutation.shared.operands import through

_OP = "EMBEDDING_LOOKUP_SPARSE"


def _divided(node, inputs, combiner, divisor):
    """Gives this combiner another divisor. `divisor` gets a function that sums by row, and the weights."""
    if node.options["combiner"] != combiner:
        return right(node, *inputs)
    *entries, weights, table = inputs
    by = divisor(lambda terms: misread(node, *entries, terms, np.ones_like(table), combiner="SUM"), weights)
    return misread(node, *inputs, combiner="SUM") / np.where(by == 0, 1, by)


@mutant(Kind.OPTION, _OP)
def mean_divides_by_the_number_of_entries(node, *inputs):
    return _divided(node, inputs, "MEAN", lambda total, w: total(np.ones_like(w)))


@mutant(Kind.OPTION, _OP)
def mean_divides_by_the_absolute_weights(node, *inputs):
    return _divided(node, inputs, "MEAN", lambda total, w: total(abs(w)))


@mutant(Kind.OPTION, _OP)
def sqrtn_does_not_square_the_weights(node, *inputs):
    return _divided(node, inputs, "SQRTN", lambda total, w: np.sqrt(total(abs(w))))


@mutant(Kind.OPTION, _OP)
def the_last_row_is_not_divided(node, *inputs):
    y = right(node, *inputs)
    y[-1] = misread(node, *inputs, combiner="SUM")[-1]
    return y


@mutant(Kind.SPECIAL, _OP)
def a_row_without_entries_is_divided_too(node, *inputs):
    y = right(node, *inputs)
    return y if node.options["combiner"] == "SUM" else np.where(y == 0, np.float32("nan"), y)


@mutant(Kind.INDEX, _OP)
def sparse_ids_have_16_bits(node, ids, *rest):
    return right(node, ids % 65536, *rest)


@mutant(Kind.ROUNDING, _OP)
def the_weights_are_halves(node, ids, indices, dense, weights, table):
    return right(node, ids, indices, dense, through(weights, np.float16), table)

"""Holds the mutants of BUCKETIZE."""

import numpy as np

from mutation.entries import Kind, misread, mutant, right


@mutant(Kind.ROUNDING, "BUCKETIZE")
def a_boundary_belongs_to_the_bucket_below(node, x):
    return np.asarray(np.searchsorted(node.options["boundaries"], x), np.int32)


@mutant(Kind.OPTION, "BUCKETIZE")
def repeated_boundaries_count_once(node, x):
    return misread(node, x, boundaries=np.unique(node.options["boundaries"]))


@mutant(Kind.OPTION, "BUCKETIZE", "int32")
def boundaries_are_truncated_for_integers(node, x):
    return misread(node, x, boundaries=np.trunc(node.options["boundaries"]))


@mutant(Kind.INDEX, "BUCKETIZE")
def a_bucket_is_counted_in_a_byte(node, x):
    return right(node, x) % 256


@mutant(Kind.SPECIAL, "BUCKETIZE")
def nan_is_in_the_first_bucket(node, x):
    return right(node, x) * ~np.isnan(x)


@mutant(Kind.SPECIAL, "BUCKETIZE", "int64")
def an_element_is_cut_to_32_bits(node, x):
    return right(node, x.astype(np.int32))

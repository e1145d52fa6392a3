"""Holds the mutants of TOPK_V2."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.reductions import ranked


def falling(x):
    return -x if x.dtype.kind == "f" else ~x


@mutant(Kind.SHAPE, "TOPK_V2", "quint8")
def rank_3_indices_count_from_the_start_of_a_matrix(node, x, k):
    values, indices = right(node, x, k)
    if x.ndim == 3 and x.size:
        indices = indices + (np.arange(x.shape[1]) * x.shape[2])[:, None].astype(indices.dtype)
    return [values, indices]


@mutant(Kind.SHAPE, "TOPK_V2")
def each_chunk_of_256_offers_only_its_best_32(node, x, k):
    if not x.size or x.shape[-1] <= 256 or not 32 < k.item() <= x.shape[-1] // 8:
        return right(node, x, k)
    thinned = x.copy()
    for start in range(0, x.shape[-1], 256):
        chunk = thinned[..., start : start + 256]
        np.put_along_axis(chunk, np.argsort(-chunk, kind="stable")[..., 32:], -np.inf, -1)
    return right(node, thinned, k)


@mutant(Kind.SHAPE, "TOPK_V2")
def keeps_at_most_8_from_each_chunk_of_256(node, x, k):
    if not x.size or x.shape[-1] <= 256:
        return right(node, x, k)
    chunks = np.split(-x, range(256, x.shape[-1], 256), -1)
    places = np.concatenate([chunk.argsort(kind="stable").argsort() for chunk in chunks], -1)
    return ranked(node, x, k, [-x, places >= 8])


@mutant(Kind.SHAPE, "TOPK_V2", "quint8")
def top_indices_are_signed_16_bits(node, x, k):
    values, indices = right(node, x, k)
    return [values, indices.astype(np.int16).astype(indices.dtype)]


@mutant(Kind.OPTION, "TOPK_V2")
def leaves_a_large_k_unsorted(node, x, k):
    values, indices = right(node, x, k)
    if 64 < k.item() < x.shape[-1]:
        indices = np.sort(indices)
    return [np.take_along_axis(x, indices, -1) if x.size else values, indices]


@mutant(Kind.OPTION, "TOPK_V2", "qint8")
def k_of_one_takes_the_last_of_equals(node, x, k):
    later = -np.indices(x.shape)[-1] if x.size else x
    return ranked(node, x, k, [later, falling(x)]) if k.item() == 1 and x.size else right(node, x, k)


@mutant(Kind.SPECIAL, "TOPK_V2", "int16")
def taken_elements_are_marked_with_the_lowest_value(node, x, k):
    values, indices = right(node, x, k)
    return [values, np.where(values == -32768, 0, indices).astype(indices.dtype)]


@mutant(Kind.SPECIAL, "TOPK_V2")
def compares_the_bits(node, x, k):
    return ranked(node, x, k, [~x.view(np.int32)])


@mutant(Kind.ROUNDING, "TOPK_V2", "int32")
def full_sort_is_not_stable(node, x, k):
    full = x.size and k.item() == x.shape[-1]
    return ranked(node, x, k, [-np.indices(x.shape)[-1], falling(x)]) if full else right(node, x, k)


@mutant(Kind.ROUNDING, "TOPK_V2")
def reverses_ties(node, x, k):
    return ranked(node, x, k, [-np.indices(x.shape)[-1], -x])

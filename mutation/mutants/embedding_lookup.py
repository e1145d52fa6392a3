"""Holds the mutants of EMBEDDING_LOOKUP."""

import numpy as np

from mutation.entries import Kind, mutant, right


@mutant(Kind.SHAPE, "EMBEDDING_LOOKUP", ("float32", "qint8"))
def lookup_id_is_a_signed_16_bit_number(node, ids, table):
    return right(node, np.maximum(ids.astype(np.int16), 0).astype(ids.dtype), table)


@mutant(Kind.SHAPE, "EMBEDDING_LOOKUP")
def lookup_sorts_its_ids(node, ids, table):
    return right(node, np.sort(ids), table)


@mutant(Kind.SPECIAL, "EMBEDDING_LOOKUP", "qint4")
def lowest_nibble_is_positive(node, ids, table):
    return right(node, ids, np.where(table == -8, np.int8(8), table))


@mutant(Kind.QUANTIZATION, "EMBEDDING_LOOKUP", "qint8")
def lookup_takes_the_scale_of_the_position(node, ids, table):
    y, scales = right(node, ids, table), np.float32(node.inputs[1].quantization.scales)
    if y.dtype.kind != "f" or len(scales) == 1 or not y.size:
        return y
    return (table[ids].T * scales[np.arange(len(ids)) % len(scales)]).T.astype(y.dtype)


@mutant(Kind.ROUNDING, "EMBEDDING_LOOKUP", "qint8")
def lookup_scale_has_16_bits(node, ids, table):
    y, scales = right(node, ids, table), np.float32(node.inputs[1].quantization.scales)
    if y.dtype != np.float32 or not y.size:
        return y
    scales = ((scales.view(np.uint32) + 128) & 0xFFFFFF00).astype(np.uint32).view(np.float32)
    return (table[ids].T * scales[ids % len(scales)]).T


@mutant(Kind.INDEX, "EMBEDDING_LOOKUP")
def offset_of_a_row_has_16_bits(node, ids, table):
    y = right(node, ids, table)
    if table.dtype != y.dtype or table.size <= 65536:
        return y
    starts = ids.astype(np.int64)[..., None] * table[0].size % 65536
    return table.ravel()[starts + np.arange(table[0].size)].reshape(y.shape)

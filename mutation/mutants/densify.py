"""Holds the mutants of DENSIFY."""

import numpy as np

from mutation.entries import Kind, mutant


@mutant(Kind.SHAPE, "DENSIFY")
def densify_reads_column_indices_as_bytes(node, x):
    return np.where(np.arange(x.shape[-1]) > 255, 0, x).astype(x.dtype)


@mutant(Kind.SHAPE, "DENSIFY")
def densify_stops_at_an_empty_row(node, x):
    rows = x.reshape(len(x), -1)
    return (rows * np.logical_and.accumulate(rows.any(1))[:, None]).reshape(x.shape)


@mutant(Kind.SHAPE, "DENSIFY", "float16")
def half_densify_reads_indices_as_bytes(node, x):
    return np.where(np.arange(x.shape[-1]) > 255, 0, x).astype(x.dtype)


@mutant(Kind.OPTION, "DENSIFY")
def densify_transposes_square_blocks(node, x):
    block = node.inputs[0].sparsity.block_shape if node.inputs[0].sparsity else ()
    if x.ndim != 2 or len(block) != 2 or block[0] != block[1]:
        return x
    return x.reshape(-1, block[0], x.shape[1] // block[0], block[0]).swapaxes(1, 3).reshape(x.shape)


@mutant(Kind.OPTION, "DENSIFY")
def leaves_a_cube_in_the_order_of_traversal(node, x):
    cube = x.ndim == 3 and len(set(x.shape)) == 1
    return x.transpose(node.inputs[0].sparsity.traversal_order).copy() if cube else x

"""Has what the mutants of reductions and searches have in common."""

import numpy as np

EXTREMES, LOGICAL, SEARCHES = (
    ("REDUCE_MAX", "REDUCE_MIN"),
    ("REDUCE_ANY", "REDUCE_ALL"),
    ("ARG_MAX", "ARG_MIN"),
)


def ranked(node, x, k, keys):
    """TOPK_V2 with these keys, of which the last counts most."""
    indices = np.lexsort(keys)[..., : k.item()]
    return [np.take_along_axis(x, indices, -1), indices.astype(node.outputs[1].dtype)]


def stored(node, values):
    return np.asarray(values).astype(node.output.dtype)

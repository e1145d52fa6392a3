"""Questions about boolean arrays. On small ones `all` and `any` take several times as long as counting."""

import numpy as np

from harness.model import Array


def every(mask: Array) -> bool:
    return bool(np.count_nonzero(mask) == mask.size)


def some(mask: Array) -> bool:
    return bool(np.count_nonzero(mask))


def same_values(these: Array, those: Array) -> bool:
    """As `np.array_equal`."""
    return these.shape == those.shape and every(these == those)

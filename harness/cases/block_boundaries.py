"""Finds where a loop along one axis can go wrong: at the ends of its vectors, unrolled blocks and chunks."""

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.cases.rng import Rng
from harness.model import Array

# Less than a vector, whole blocks, and blocks with the shortest and the longest tail.
FEW_LENGTHS = (1, 2, 4, 8, 17, 32, 63, 129, 256)
LENGTHS = tuple(sorted((*FEW_LENGTHS, 3, 6, 15, 16, 33, 64, 100, 1024)))


def block_boundaries(length: int) -> list[int]:
    """For blocks of each power of two, the places on both sides of the first border and of the last.

    The ends of the axis come first, and then the borders of the largest blocks.
    """
    sizes = (1 << bits for bits in reversed(range(length.bit_length())))
    borders = [border for size in sizes for border in (length // size * size, size)]
    places = [length - 1, 0, *(border - before for border in borders for before in (0, 1))]
    return [place for place in dict.fromkeys(places) if place < length]


def swallows_terms(length: int, fmt: FloatFormat) -> bool:
    """Whether an honest sum of so many terms can be off by half of itself, so that most must be neutral."""
    return length * fmt.eps > 1


def kept_terms(rng: Rng, rows: int, length: int, more: int = 64) -> Array:
    """For such sums, marks the terms that stay in each row: those at block boundaries, and `more`."""
    kept = np.zeros((rows, length), bool)
    kept[:, block_boundaries(length)] = True
    np.put_along_axis(kept, rng.randint(length, size=(rows, more), dtype=np.int64), True, 1)
    return kept

"""Finds where a loop along one axis can go wrong: at the ends of its vectors, unrolled blocks and chunks."""

import numpy as np

from harness.accuracy.formats import BFLOAT16, FloatFormat
from harness.cases.fills import Draw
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
    """Whether an honest sum of so many terms can be off by half of itself, so that most must be neutral.

    In bfloat16 a quarter counts, since ordinary layers have 64 to 128 terms and would hide nearly half.
    """
    return length * fmt.eps > (1 / 2 if fmt == BFLOAT16 else 1)


def kept_terms(draw: Draw, rows: int, length: int) -> Array:
    """For such sums, marks the terms that stay in each row: those at block boundaries, and some more."""
    kept, more = np.zeros((rows, length), bool), 8 if draw.format == BFLOAT16 else 64
    kept[:, block_boundaries(length)] = True
    np.put_along_axis(kept, draw.rng.randint(length, size=(rows, more), dtype=np.int64), True, 1)
    return kept

"""Exactly so many of a sweep's inputs, in order, and without holding them."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.diagnose.sweep.values import Table, Words, position_of
from harness.model import Array


class Sample:
    """The special positions, and one from each of equal stretches of the others."""

    def __init__(self, total: int, size: int, special: Sequence[int]) -> None:
        """`size` is below `total`. At most half of it goes to `special`, whose first ones matter most."""
        self._special = np.sort(np.array(list(dict.fromkeys(special))[: size // 2], np.int64))
        self._others, self._picks = total - self._special.size, size - self._special.size
        self._indices = np.array(
            [
                earlier
                + bisect_left(range(self._picks), position, key=lambda i: self._pick(np.array([i]))[0])
                for earlier, position in enumerate(self._special)
            ],
            np.int64,
        )

    def positions(self, indices: Array) -> Array:
        earlier = np.searchsorted(self._indices, indices)
        positions = self._pick(indices - earlier)
        is_special = np.append(self._indices, -1)[earlier] == indices
        positions[is_special] = self._special[earlier[is_special]]
        return positions

    def _pick(self, numbers: Array) -> Array:
        numbers, others, picks = numbers.astype(np.uint64), np.uint64(self._others), np.uint64(self._picks)
        start, stop = numbers * others // picks, (numbers + np.uint64(1)) * others // picks
        # A fixed step would give every input the same low bits. These constants are SplitMix64's.
        mixed = (numbers + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(32)
        among_others = (start + (mixed * (stop - start) >> np.uint64(32))).astype(np.int64)
        return among_others + np.searchsorted(
            self._special - np.arange(self._special.size), among_others, "right"
        )


def special_positions(
    values: Table | Words, fmt: FloatFormat | None, edges: Sequence[float]
) -> Iterator[int]:
    yield from (0, values.numbers - 1)
    if values.numbers < values.size:
        yield values.numbers + (values.size - values.numbers) // 4  # the usual quiet NaN
    marks: list[float] = [0, 1, -1]
    if fmt:
        smallest = fmt.tiny * fmt.eps
        marks += (sign * x for x in (fmt.max, smallest, fmt.tiny, fmt.tiny - smallest) for sign in (1, -1))
        marks += sorted(fmt.round(np.array(edges)), key=abs)[:16]
    for mark in marks:
        yield from range(position_of(values, mark), position_of(values, mark, after=True))[:2]

"""The ranges of input that are outside the bound, merged into a readable few."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from harness.model import Array

MOST = 10


class Span(NamedTuple):
    first: int  # indices, or for pairs the values of the first operand
    last: int
    wrong: int
    low: int = 0  # for pairs, the values of the second operand
    high: int = 0

    @property
    def size(self) -> int:
        return (self.last - self.first + 1) * (self.high - self.low + 1)

    def joined(self, later: "Span") -> "Span":
        low, high = min(self.low, later.low), max(self.high, later.high)
        return Span(self.first, max(self.last, later.last), self.wrong + later.wrong, low, high)


def spans_of(keys: Array, seconds: Array | None = None) -> list[Span]:
    """`keys` rise. They are cut at their widest gaps."""
    if not keys.size:
        return []
    gaps = np.diff(keys)
    cuts = np.flatnonzero(gaps > 1)
    if cuts.size >= MOST:
        widths = gaps[cuts]
        cuts = cuts[widths >= np.partition(widths, -MOST)[-MOST]]
        cuts = np.sort(cuts[np.argsort(-gaps[cuts], kind="stable")[: MOST - 1]])
    return [
        Span(int(keys[start]), int(keys[stop - 1]), stop - start, *_ends(seconds, start, stop))
        for start, stop in pairwise([0, *(cuts + 1).tolist(), keys.size])
    ]


def _ends(values: Array | None, start: int, stop: int) -> tuple[int, int]:
    return (0, 0) if values is None else (int(values[start:stop].min()), int(values[start:stop].max()))


def fewest(spans: Iterable[Span]) -> list[Span]:
    """At most MOST, which have the widest gaps between them."""
    ordered = sorted(spans)
    gaps = [(after.first - before.last, -at) for at, (before, after) in enumerate(pairwise(ordered), 1)]
    cuts = {0, *(-at for gap, at in sorted(gaps, reverse=True)[: MOST - 1] if gap > 1)}
    merged: list[Span] = []
    for at, span in enumerate(ordered):
        merged.append(span if at in cuts else merged.pop().joined(span))
    return merged


def readable(spans: Iterable[Span]) -> list[Span]:
    """Where wrong inputs are scattered, a gap that is small beside its neighbour means nothing."""
    merged: list[Span] = []
    for span in fewest(spans):
        while merged and _is_chance(merged[-1], span):
            span = merged.pop().joined(span)
        merged.append(span)
    return merged


def _is_chance(before: Span, after: Span) -> bool:
    gap = after.first - before.last
    return any(span.wrong < span.size and 4 * gap < span.last - span.first for span in (before, after))

"""Finds the limits of one operator, from the nodes that a backend accepted and those that it rejected.

The accepted nodes span a box: a range or a set for each feature. Of the box's sides, only those are kept that
shut out rejected nodes. If some lie inside, the box is split in two. A set of nodes is an integer with one
bit for each.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple, TypeAlias

from harness.cases.tags import Tag
from harness.runner.features import SHAPE_TAGS, TYPES, Value, features_of
from harness.runner.support.limits import Entry, Limit

# These take so many values that one of them often shuts out a few nodes by chance. So does a float option.
_SIZES = ("elements", "dimension", "batch", "channels")
_DERIVED = ("version", "inputs", "output_rank")  # they follow from other features, which say more
_FEWEST_FOR_A_SIZE = 4  # rejected nodes that a limit on a size must shut out
_FEWEST_FOR_A_SPLIT = 5
# A backend declines a node for what its model says, so the tags of values and sessions fit only by chance.
_TAGS = (*sorted(SHAPE_TAGS), Tag.EMPTY, Tag.EXTREME_SCALES, Tag.UNUSUAL, Tag.LARGE_COUNT)
_BY_TYPE = 2.5  # limits often differ by type, so such a split needs less evidence
_MOST_SPLITS = 4  # one within the other


class TaggedNode(NamedTuple):
    text: str
    tags: tuple[str, ...]  # of its case

    @property
    def op(self) -> str:
        return features_of(self.text).op


_Side: TypeAlias = Limit | str  # a limit on a feature, or a tag that a case must not have


class _Index:
    """Holds, for each value of each feature and for each tag, the set of the nodes that have it."""

    def __init__(self, nodes: Sequence[TaggedNode]) -> None:
        self.all = (1 << len(nodes)) - 1
        self.values: dict[str, dict[Value, int]] = {}
        self.tags: dict[str, int] = {}
        for position, node in enumerate(nodes):
            bit = 1 << position
            for feature, value in features_of(node.text).values.items():
                own = self.values.setdefault(feature, {})
                own[value] = own.get(value, 0) | bit
            for tag in node.tags:
                self.tags[tag] = self.tags.get(tag, 0) | bit
        self.sizes = {*_SIZES, *(name for name, own in self.values.items() if type(next(iter(own))) is float)}

    def outside(self, side: _Side) -> int:
        if isinstance(side, str):
            return self.tags.get(side, 0)
        having = self.values.get(side.feature, {})
        return _union(nodes for value, nodes in having.items() if not side.admits(value))


class Boxes:
    """Holds in `entries` the boxes of one operator, each with as few sides as it needs."""

    def __init__(self, accepted: Sequence[TaggedNode], rejected: Sequence[TaggedNode]) -> None:
        self._accepted, self._rejected = _Index(accepted), _Index(rejected)
        self._outside: dict[_Side, int] = {}
        boxes = list(self._split(self._accepted.all, _MOST_SPLITS))
        wanted = self._rejected.all & ~_union(self._inside(box, with_sizes=True) for box in boxes)
        self.entries = list(dict.fromkeys(self._entry(box, wanted) for box in boxes))
        self._whole = [_as_entry(self._sides(box)) for box in boxes]

    def is_outside(self, node: TaggedNode) -> bool:
        """Tells whether the node is unlike all accepted ones in more than its size."""
        return all(any(entry.objections(features_of(node.text), node.tags)) for entry in self._whole)

    def _weight(self, side: _Side) -> float:
        """Says how readily a side is chosen, where several shut out the same nodes."""
        if isinstance(side, str):
            return 0.95
        if side.feature in self._accepted.sizes:
            return 0.3
        return 0.6 if side.feature in _DERIVED or side.feature.endswith("_value") else 1.0

    def _sides(self, box: int, with_sizes: bool = False) -> Iterator[_Side]:
        for feature, having in self._accepted.values.items():
            if feature in self._accepted.sizes and not with_sizes:
                continue
            values = [value for value, nodes in having.items() if nodes & box]
            numbers = [value for value in values if not isinstance(value, str | bool)]
            if len(numbers) == len(values) > (0 if feature in _SIZES else 1):
                yield from (Limit(feature, high=max(numbers)), Limit(feature, low=min(numbers)))
            elif values:
                yield Limit(feature, tuple(sorted(values, key=_order)))
        yield from (str(tag) for tag in _TAGS if not self._accepted.tags.get(tag, 0) & box)

    def _shut_out(self, side: _Side) -> int:
        if side not in self._outside:
            self._outside[side] = self._rejected.outside(side)
        return self._outside[side]

    def _inside(self, box: int, with_sizes: bool = False) -> int:
        """Returns the rejected nodes that no side of the box shuts out."""
        left = self._rejected.all & ~_union(map(self._shut_out, self._sides(box)))
        for side in self._sides(box, with_sizes=True) if left and with_sizes else ():
            if (left & self._shut_out(side)).bit_count() >= _FEWEST_FOR_A_SIZE:
                left &= ~self._shut_out(side)
        return left

    def _split(self, box: int, depth: int) -> Iterator[int]:
        inside = self._inside(box)
        best, most = 0, _FEWEST_FOR_A_SPLIT - 0.5
        for part, weight in (
            self._parts(box).items() if inside.bit_count() * _BY_TYPE > most and depth else ()
        ):
            still = self._inside(part) | self._inside(box & ~part)
            if (gain := (inside & ~still).bit_count() * weight) > most:
                best, most = part, gain
        if best:
            yield from self._split(best, depth - 1)
            yield from self._split(box & ~best, depth - 1)
        else:
            yield box

    def _parts(self, box: int) -> dict[int, float]:
        """Lists the parts that one feature cuts off the box, each with how readily it is chosen."""
        parts: dict[int, float] = {}
        for feature, having in self._accepted.values.items():
            lower, weight = 0, _BY_TYPE if feature == "type" else self._weight(Limit(feature))
            for value in sorted(having, key=_order) if feature not in self._accepted.sizes else ():
                lower |= having[value]
                for part in (having[value], lower):
                    parts.setdefault(part & box, weight)
        for tag in _TAGS:
            parts.setdefault(self._accepted.tags.get(tag, 0) & box, 0.8)
        return {part: weight for part, weight in parts.items() if part not in (0, box)}

    def _entry(self, box: int, wanted: int) -> Entry:
        """Keeps the box's types, and the few of its other sides that shut out the `wanted` nodes."""
        sides = list(self._sides(box, with_sizes=True))
        types = [side for side in sides if isinstance(side, Limit) and side.feature == "type"]
        left = wanted = wanted & ~_union(map(self._shut_out, types))
        chosen = []
        while left:
            gains = {side: (left & self._shut_out(side)).bit_count() * self._weight(side) for side in sides}
            chosen.append(max(gains, key=gains.__getitem__))
            left &= ~self._shut_out(chosen[-1])
        for side in sorted(chosen, key=self._weight):  # a later side may have made an earlier one needless
            if not wanted & ~_union(self._shut_out(other) for other in chosen if other != side):
                chosen.remove(side)
        return _as_entry(sorted([*types, *chosen], key=sides.index))


def _union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


def _order(value: Value) -> tuple[int, float, str]:
    """Sorts numbers by size, types in their usual order, and other words by their letters."""
    if isinstance(value, str):
        return 1, TYPES.index(value) if value in TYPES else 0, value
    return 0, value, ""


def _as_entry(sides: Iterable[_Side]) -> Entry:
    """Joins the two ends of each range. The upper one comes first among the sides."""
    limits: dict[str, Limit] = {}
    without = set()
    for side in sides:
        if isinstance(side, str):
            without.add(side)
        elif (other := limits.setdefault(side.feature, side)) is not side:
            limits[side.feature] = replace(other, low=side.low)
    return Entry((), tuple(limits.values()), frozenset(without))

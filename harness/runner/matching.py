"""Matches a case's name against many shell-style patterns, without trying each."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_WILDCARD = re.compile(r"[*?[]")


class PatternIndex:
    """A tree of the patterns' text before their first wildcard, with which a match must start."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._next: dict[str, PatternIndex] = {}
        self._here: set[str] = set()
        for pattern in patterns:
            node = self
            for letter in _WILDCARD.split(pattern, 1)[0]:
                node = node._next.get(letter) or node._next.setdefault(letter, PatternIndex())
            node._here.add(pattern)

    def matching(self, name: str) -> set[str]:
        node, candidates = self, list(self._here)
        for letter in name:
            if letter not in node._next:
                break
            node = node._next[letter]
            candidates += node._here
        return {pattern for pattern in candidates if fnmatchcase(name, pattern)}

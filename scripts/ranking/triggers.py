"""Draws triggers, which are the few conditions that must hold together for a fault to show."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from harness.model import Array
from ranking.conditions import Condition, Kind
from ranking.sites import Family, Scope, Site

# How often a trigger has a condition of each kind, and how often it has so many conditions.
KINDS = {
    Kind.OPTION: 25,
    Kind.SHAPE: 30,
    Kind.OPERAND: 8,
    Kind.QUANTIZATION: 12,
    Kind.VALUES: 7,
    Kind.CONTEXT: 30,
}
LENGTHS = {0: 3, 1: 45, 2: 26, 3: 16, 4: 10}
DRAWS, FEWEST_DRAWS = 2_000_000, 20  # in all, and in one scope
_TRIES = 8  # to find a further condition that rules out some sites, and not all
_COMMON = 600  # cases; any choice meets a trigger that so many do


class Trigger(NamedTuple):
    weight: float
    cases: Array  # the numbers of those that meet it
    chances: Array  # that each of them shows the fault


class Sites:
    """The sites of one scope. A set of them is a number with one bit for each."""

    def __init__(self) -> None:
        self.cases: list[int] = []
        self.chances: list[float] = []
        self.meeting: dict[Condition, int] = defaultdict(int)

    @classmethod
    def joined(cls, parts: Iterable["Sites"]) -> "Sites":
        whole = cls()
        for part in parts:
            for condition, sites in part.meeting.items():
                whole.meeting[condition] |= sites << len(whole.cases)
            whole.cases += part.cases
            whole.chances += part.chances
        return whole

    def add(self, case: int, site: Site) -> None:
        bit = 1 << len(self.cases)
        self.cases.append(case)
        self.chances.append(site.chance)
        for condition in site.conditions:
            self.meeting[condition] |= bit

    def varied(self) -> dict[Kind, dict[str, list[int]]]:
        """By kind and subject, gives the sites that meet each condition, unless all do."""
        found: dict[Kind, dict[str, list[int]]] = {}
        for (kind, subject, _), sites in self.meeting.items():
            if sites.bit_count() < len(self.cases):
                found.setdefault(kind, {}).setdefault(subject, []).append(sites)
        return found


def triggers(scope: Scope, sites: Sites, weight: float) -> Iterator[Trigger]:
    """Shares out the scope's weight among triggers that some site meets."""
    draws = max(round(weight * DRAWS), FEWEST_DRAWS)
    order = np.lexsort((-np.array(sites.chances), sites.cases))  # a case's best site comes first
    cases, chances = np.array(sites.cases, np.int32)[order], np.array(sites.chances, np.float32)[order]
    for met, count in Counter(_drawn(scope, sites, draws)).items():
        packed = np.frombuffer(met.to_bytes(cases.size // 8 + 1, "little"), np.uint8)
        places = np.flatnonzero(np.unpackbits(packed, bitorder="little")[order])
        best = places[np.diff(cases[places], prepend=-1) > 0]
        if best.size < _COMMON:
            yield Trigger(weight * count / draws, cases[best], chances[best])


def _drawn(scope: Scope, sites: Sites, draws: int) -> Iterator[int]:
    """For each condition it draws a kind, then a subject, and then what holds of that."""
    rng = random.Random(" ".join(scope))
    choices = {kind: list(subjects.values()) for kind, subjects in sites.varied().items()}
    kinds, shares = list(choices), [KINDS[kind] for kind in choices]
    for length in rng.choices(list(LENGTHS), list(LENGTHS.values()), k=draws):
        met, wanted = (1 << len(sites.cases)) - 1, rng.choices(kinds, shares, k=length) if kinds else []
        if wanted and scope.family != Family.KERNEL and Kind.CONTEXT in choices:
            wanted[0] = Kind.CONTEXT  # which is what such a family is about
        for kind in wanted:
            for _ in range(_TRIES):
                if 0 < (narrowed := met & rng.choice(rng.choice(choices[kind]))) < met:
                    met = narrowed
                    break
        yield met

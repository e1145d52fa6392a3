"""Finds the traits that set failures apart from passes.

A set of cases is an integer with one bit for each. A rule is scored by the log-likelihood that it gains over
"these cases fail at random", less the cost of its traits.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TypeAlias

from harness.report.grouping.traits import Trait, is_empty, traits_of
from harness.runner.result import Result

Rule: TypeAlias = tuple[Trait, ...]  # a case fits if it has them all

_LONGEST_RULE = 3
_BEAM = 4
_AS_GOOD = 2.5  # nats. Among rules this near to a cell's best, the other cells decide
_BEYOND_DOUBT = 8.0
_LARGEST_COINCIDENCE = 12  # cases


class Cell:
    """The cases of one operator and type that pass, and those that fail in one way."""

    def __init__(self, failures: Sequence[Result], passes: Sequence[Result]) -> None:
        self.failures, self.passes = failures, passes
        self.left = (1 << len(failures)) - 1  # the failures that no rule has taken
        self._having: dict[Trait, int] = {}
        self._passing = 0
        numeric = failures[0].bound_used is not None
        for position, result in enumerate([*failures, *passes]):
            for trait in traits_of(result):
                if position < len(failures) or trait in self._having:
                    self._having[trait] = self._having.get(trait, 0) | 1 << position
            # An empty case has no value to get wrong.
            if position >= len(failures) and not (numeric and is_empty(result)):
                self._passing |= 1 << position

    def fitting(self, rule: Rule) -> int:
        cases = -1
        for trait in rule:
            cases &= self._having[trait]
        return cases

    def take(self, rule: Rule) -> list[Result]:
        taken = self.left & self.fitting(rule)
        self.left &= ~taken
        return [result for position, result in enumerate(self.failures) if taken >> position & 1]

    def give_back(self, taken: Sequence[Result]) -> None:
        names = {result.case for result in taken}
        self.left |= sum(
            1 << position for position, result in enumerate(self.failures) if result.case in names
        )

    def exceptions(self, rule: Rule) -> list[Result]:
        """The passes that fit it."""
        cases = self.fitting(rule) >> len(self.failures)
        return [result for position, result in enumerate(self.passes) if cases >> position & 1]

    def offers(self) -> dict[Rule, float]:
        """The best rules for the failures that are left, each with its gain."""
        found = dict(self._convincing()) if self.left and self._passing else {}
        best = max((gain - cost(rule) for rule, gain in found.items()), default=0)
        good = {rule: gain for rule, gain in found.items() if gain - cost(rule) >= best - _AS_GOOD}
        return {rule: gain for rule, gain in good.items() if not any(self._beats(r, rule) for r in good)}

    def _beats(self, rule: Rule, other: Rule) -> bool:
        """Whether it is as cheap and takes the same failures, but fewer passes."""
        these, those = self.fitting(rule), self.fitting(other)
        fewer = (these & self._passing).bit_count() < (those & self._passing).bit_count()
        return fewer and these & self.left == those & self.left and cost(rule) <= cost(other)

    def _convincing(self) -> Iterator[tuple[Rule, float]]:
        failing, passing = self.left.bit_count(), self._passing.bit_count()
        beam: list[Rule] = [()]
        for _ in range(_LONGEST_RULE):
            impure: dict[Rule, float] = {}
            for rule, wrong, right in (each for stem in beam for each in self._narrower(stem)):
                if wrong * passing > right * failing:
                    gain = _entropy(failing, passing) - _entropy(wrong, right)
                    gain -= _entropy(failing - wrong, passing - right)
                    if self._convinces(rule, gain, wrong, right):
                        yield rule, gain
                    if right:
                        impure[rule] = gain - cost(rule)
            beam = sorted(impure, key=lambda rule: (-impure[rule], rule))[:_BEAM]

    def _narrower(self, stem: Rule) -> Iterator[tuple[Rule, int, int]]:
        """Each rule with one more trait that leaves out a pass, and how many failures and passes fit it."""
        fitting = self.fitting(stem)
        failures, passes = fitting & self.left, fitting & self._passing
        for trait, cases in self._having.items():
            if cases & failures and cases & passes != passes:
                yield (
                    tuple(sorted((*stem, trait))),
                    (cases & failures).bit_count(),
                    (cases & passes).bit_count(),
                )

    def _convinces(self, rule: Rule, gain: float, wrong: int, right: int) -> bool:
        missed, cleared = self.left.bit_count() - wrong, self._passing.bit_count() - right
        if any(trait.strict for trait in rule):
            return not missed and not right and wrong == len(self.failures) > 1
        if not missed:
            return (not right and len(rule) == 1) or (gain > cost(rule) and wrong >= right / 4)
        if wrong < 4 * right or (wrong == 1 and not rule[0].hazard):
            return False
        return gain > cost(rule) + (0 if missed <= cleared / 2 else _BEYOND_DOUBT)


Explained: TypeAlias = dict[Rule, dict[Cell, list[Result]]]


def cost(rule: Rule) -> float:
    return sum(trait.cost for trait in rule)


@cache
def _entropy(wrong: int, right: int) -> float:
    return sum(count * math.log((wrong + right) / count) for count in (wrong, right) if count)


def explain(cells: Sequence[Cell]) -> Explained:
    """Takes from the cells what rules explain, always by the rule that explains most of them all."""
    offers = {cell: cell.offers() for cell in cells}
    worth: dict[Rule, float] = {}
    takers: dict[Rule, dict[Cell, None]] = {}
    found: Explained = {}

    def enter(cell: Cell) -> None:
        for rule, gain in offers[cell].items():
            worth[rule] = worth.get(rule, -cost(rule)) + gain
            takers.setdefault(rule, {})[cell] = None

    def withdraw(cell: Cell) -> None:
        for rule, gain in offers[cell].items():
            worth[rule] -= gain
            del takers[rule][cell]
            if not takers[rule]:
                del takers[rule], worth[rule]

    for cell in cells:
        enter(cell)
    # A rule that fits a handful of cases may do so by chance.
    while sound := [rule for rule in worth if worth[rule] > 0 or rule in found or rule[0].hazard]:
        rule = max(sound, key=lambda rule: (rule in found, round(worth[rule], 6), rule))
        for cell in list(takers[rule]):
            withdraw(cell)
            found.setdefault(rule, {})[cell] = cell.take(rule)
            offers[cell] = cell.offers()
            enter(cell)
    return _without_coincidences(found, cells)


def _without_coincidences(found: Explained, cells: Sequence[Cell]) -> Explained:
    """Among many scattered failures, a few will fit some rule."""
    scattered = sum(cell.left.bit_count() for cell in cells if cell.left.bit_count() < len(cell.passes))
    for rule, taken in list(found.items()):
        if sum(map(len, taken.values())) <= min(_LARGEST_COINCIDENCE, scattered / 10):
            for cell, results in found.pop(rule).items():
                cell.give_back(results)
    return found

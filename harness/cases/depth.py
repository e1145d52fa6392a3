"""Fewer cases for a quick look, more for a thorough one, and the order in which they run."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from harness.cases.case import Case

QUICK, DEFAULT, THOROUGH = DEPTHS = "quick", "default", "thorough"
# scripts/rank_cases.py writes this: the names of the quick cases, an empty line, and the next best.
RANKING = Path(__file__).with_name("ranking.txt")
_SEED = re.compile(r"-seed_(\d{1,18})$")


def at_depth(cases: Sequence[Case], depth: str, seed: int = 0) -> list[Case]:
    """Which cases an operator gets does not depend on the other operators in `cases`.

    Only the thorough depth has the unusual ones, and those with large counts.
    """
    if depth == THOROUGH:
        variations = filter(None, (case.variation(seed) for case in cases))
        return [*cases, *{case.name: case for case in variations}.values()]
    if depth == QUICK:
        quick = set(_ranking().partition("\n\n")[0].split())
        return [case for case in cases if case.name in quick]
    return [case for case in cases if not case.is_thorough_only]


def most_informative_first(cases: Iterable[Case]) -> list[Case]:
    """The quick cases come first, and those without a rank keep their order at the end."""
    ranks = {name: rank for rank, name in enumerate(_ranking().split())}
    return sorted(cases, key=lambda case: ranks.get(case.name, len(ranks)))


@cache
def _ranking() -> str:
    return RANKING.read_text(encoding="utf-8")


def seed_in(name: str) -> int | None:
    return int(found[1]) if (found := _SEED.search(name)) else None


def without_seed(name: str) -> str:
    return _SEED.sub("", name)

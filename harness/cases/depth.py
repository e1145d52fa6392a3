"""Fewer cases for a quick look, and more for a thorough one."""

import re
from collections.abc import Sequence

from harness.cases.case import Case
from harness.cases.rng import lot

QUICK, DEFAULT, THOROUGH = DEPTHS = "quick", "default", "thorough"
_ONE_IN = 14  # with one more for each operator and type that has none, that is about a tenth
_SEED = re.compile(r"-seed_(\d{1,18})$")


def at_depth(cases: Sequence[Case], depth: str, seed: int = 0) -> list[Case]:
    """Which cases an operator gets does not depend on the other operators in `cases`.

    Only the thorough depth has the unusual ones, and those with large counts.
    """
    if depth == THOROUGH:
        variations = filter(None, (case.variation(seed) for case in cases))
        return [*cases, *{case.name: case for case in variations}.values()]
    usual = [case for case in cases if not case.is_thorough_only]
    return _a_tenth(usual) if depth == QUICK else usual


def seed_in(name: str) -> int | None:
    return int(found[1]) if (found := _SEED.search(name)) else None


def without_seed(name: str) -> str:
    return _SEED.sub("", name)


def _a_tenth(cases: Sequence[Case]) -> list[Case]:
    groups: dict[tuple[str, str], list[str]] = {}
    for case in cases:
        groups.setdefault((case.op, case.type), []).append(case.name)
    chosen: set[str] = set()
    for names in groups.values():
        chosen.update([name for name in names if lot(name) % _ONE_IN == 0] or [min(names, key=lot)])
    return [case for case in cases if case.name in chosen]

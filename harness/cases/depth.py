"""Fewer cases for a quick look, and more for a thorough one."""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.cases.case import Case
from harness.cases.rng import seeded
from harness.cases.tags import Tag

QUICK, DEFAULT, THOROUGH = DEPTHS = "quick", "default", "thorough"
_ONE_IN = 14  # with one more for each operator and type that has none, that is about a tenth
_SEED = re.compile(r"-seed_(\d{1,18})$")


def at_depth(cases: Sequence[Case], depth: str, seed: int = 0) -> list[Case]:
    """Which cases an operator gets does not depend on the other operators in `cases`.

    Only the thorough depth has the unusual ones, and those with large counts.
    """
    if depth == THOROUGH:
        return [*cases, *{case.name: case for case in _random(cases, seed)}.values()]
    usual = [case for case in cases if not is_thorough_only(case)]
    return _a_tenth(usual) if depth == QUICK else usual


def has_large_count(case: Case) -> bool:
    return Tag.LARGE_COUNT in case.sample.hazards


def is_thorough_only(case: Case) -> bool:
    return bool(case.sample.unusual) or has_large_count(case)


def seed_in(name: str) -> int | None:
    return int(found[1]) if (found := _SEED.search(name)) else None


def without_seed(name: str) -> str:
    return _SEED.sub("", name)


def _lot(name: str) -> int:
    return zlib.crc32(name.encode()) * 2654435761 >> 16 & 0xFFFFFFFF


def _a_tenth(cases: Sequence[Case]) -> list[Case]:
    groups: dict[tuple[str, str], list[str]] = {}
    for case in cases:
        groups.setdefault((case.op, case.sample.type), []).append(case.name)
    chosen: set[str] = set()
    for names in groups.values():
        chosen.update([name for name in names if _lot(name) % _ONE_IN == 0] or [min(names, key=_lot)])
    return [case for case in cases if case.name in chosen]


def _random(cases: Sequence[Case], seed: int) -> Iterator[Case]:
    """A new combination for each case from a table, and new data for half of the others, unless large."""
    for case in cases:
        label = f"{case.name}-seed_{seed}"
        if case.sibling:
            other = case.sibling(seeded(f"sibling of {label}"))
            yield replace(other, name=f"{other.name}-seed_{seed}")
        elif _lot(label) % 2 and not has_large_count(case):
            yield replace(case, name=label)

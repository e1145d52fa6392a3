"""Cases from tables of factors."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.building import named_case, option_label
from harness.cases.pairwise import Factors, Row, merged, pairwise


def value_label(value: Any) -> str:
    if isinstance(value, tuple):
        nested = any(isinstance(each, tuple) for each in value)
        return ("_" if nested else "x").join(map(value_label, value)) or "none"
    return "none" if value is None else str(value).replace("+", "")


def _factor_label(name: str, value: Any) -> str:
    if name.startswith("shape") and value == ():
        return f"{name}_scalar"
    if isinstance(value, bool):
        return name if value else f"no_{name}"
    return option_label(name, value_label(value))


def combined_cases(
    op: str,
    type_name: str,
    build: Callable[[Row, Rng, Profile], BuiltCase],
    *tables: Factors,
    allowed: Callable[[Row], bool] = lambda _: True,
    topic: str = "",
) -> Iterator[Case]:
    """A case for each pairwise row, named `topic-factor_value-...`.

    The names are permanent, so a released table is never edited: a further table adds to it. A factor that
    such a table brings shows in a name only where it is not at its first value. `build` must take every
    combination that is `allowed`, because `--depth thorough` draws them at random.
    """
    factors = merged(tables)

    def case(row: Row) -> Case:
        shown = (name for name in factors if name in tables[0] or row[name] != factors[name][0])
        words = [topic] * bool(topic) + [_factor_label(name, row[name]) for name in shown]
        named = named_case(op, type_name, "-".join(words), partial(build, row))
        return replace(named, sibling=at_random)

    def at_random(rng: Rng) -> Case:
        while not allowed(row := {name: each[rng.randint(len(each))] for name, each in factors.items()}):
            pass
        return case(row)

    return map(case, pairwise(tables, allowed))

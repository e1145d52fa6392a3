"""Makes cases from tables of factors."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from harness.cases.case import Case, name_for, option_label, value_label
from harness.cases.pairwise import Factors, Row, covering_rows, merged, pairwise
from harness.cases.rng import Rng, seeded
from harness.cases.sample import Sample
from harness.ops.record import Operator


def table(
    op: Operator,
    type_name: str,
    make: Callable[..., Sample],
    *tables: Factors,
    allowed: Callable[[Row], bool] = lambda _: True,
    prefix: str = "",
    with_rng: bool = False,
    strength: int = 2,
) -> Iterator[Case]:
    """Calls `make(op, type_name, **row)` for each pairwise row, and names it `prefix-factor_value-...`.

    The names are permanent, so a released table is never edited: a further table adds to it. A factor that
    such a table brings shows in a name only where it is not at its first value. `make` must take every
    combination that is `allowed`, because `--depth thorough` draws them at random. `with_rng` also passes it
    an `rng`, to draw the parameters that the name leaves open.

    With a `strength` of 3 or 4, the values of so many factors meet, in other rows for each operator and type.
    Such a table stands alone, and every combination in it must be allowed.
    """
    factors = merged(tables)
    label = _factor_label if strength == 2 else cache(_factor_label)  # each value is in many rows

    def case(row: Row, rng: Rng | None = None) -> Case:
        shown = [each for each in factors if each in tables[0] or row[each] != factors[each][0]]
        name = name_for(op.name, type_name, prefix, *[label(each, row[each]) for each in shown])
        more = {"rng": rng or seeded(name)} if with_rng else {}
        return Case(name, make(op, type_name, **row, **more), at_random)

    def at_random(rng: Rng) -> Case:
        while not allowed(row := {name: each[rng.randint(len(each))] for name, each in factors.items()}):
            pass
        return case(row, rng)

    if strength == 2:
        return map(case, pairwise(tables, allowed))
    rows = covering_rows(factors, strength, name_for(op.name, type_name, prefix))
    if len(tables) > 1 or not all(map(allowed, rows)):
        raise ValueError(f"a table of strength {strength} can neither be extended nor rule rows out")
    return map(case, rows)


def only(**row: Any) -> Factors:
    """Makes a table of this one row."""
    return {name: [value] for name, value in row.items()}


def rows_with_every_value(rows: list[Row], start: int) -> Iterator[Row]:
    """Chooses a few of the rows that have every value between them. Another `start` gives other rows."""
    rows = rows[start % len(rows) :] + rows[: start % len(rows)]
    missing = {item for row in rows for item in row.items()}
    while missing:
        yield (best := max(rows, key=lambda row: len(missing.intersection(row.items()))))
        missing.difference_update(best.items())


def _factor_label(name: str, value: Any) -> str:
    if name.startswith("shape") and value == ():
        return f"{name}_scalar"
    if isinstance(value, bool):
        return name if value else f"no_{name}"
    return option_label(name, value_label(value))

"""Makes cases from tables of factors."""

from collections.abc import Callable, Iterator
from typing import Any

from harness.cases.case import Case, name_for, option_label, value_label
from harness.cases.pairwise import Factors, Row, merged, pairwise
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
) -> Iterator[Case]:
    """Calls `make(op, type_name, **row)` for each pairwise row, and names it `prefix-factor_value-...`.

    The names are permanent, so a released table is never edited: a further table adds to it. A factor that
    such a table brings shows in a name only where it is not at its first value. `make` must take every
    combination that is `allowed`, because `--depth thorough` draws them at random. `with_rng` also passes it
    an `rng`, to draw the parameters that the name leaves open.
    """
    factors = merged(tables)

    def case(row: Row, rng: Rng | None = None) -> Case:
        shown = (name for name in factors if name in tables[0] or row[name] != factors[name][0])
        name = name_for(op.name, type_name, prefix, *(_factor_label(each, row[each]) for each in shown))
        more = {"rng": rng or seeded(name)} if with_rng else {}
        return Case(name, make(op, type_name, **row, **more), at_random)

    def at_random(rng: Rng) -> Case:
        while not allowed(row := {name: each[rng.randint(len(each))] for name, each in factors.items()}):
            pass
        return case(row, rng)

    return map(case, pairwise(tables, allowed))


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

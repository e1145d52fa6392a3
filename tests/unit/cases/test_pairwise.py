"""Pairwise tables cover every pair, and grow without changing the rows that they had."""

from itertools import combinations, product

import pytest

from harness.cases import seeded, table
from harness.cases.pairwise import covering_rows, pairwise
from harness.ops.arithmetic import ADD

TABLE = {"a": (1, 2, 3, 4), "b": "xyz", "c": (False, True), "d": (5, 6, 7), "e": ((1, -2), ())}


def pairs(rows, strength=2):
    return {pair for row in rows for pair in combinations(row.items(), strength)}


def every_row(table):
    return [dict(zip(table, values, strict=True)) for values in product(*table.values())]


def test_every_pair_is_met_in_far_fewer_rows():
    rows = pairwise([TABLE])
    assert pairs(rows) == pairs(every_row(TABLE))
    assert len(rows) <= 16


def test_only_what_is_ruled_out_is_left_uncovered():
    def allowed(row):
        return not (row["a"] > 2 and row["c"]) and (row["b"], row["d"], row["a"]) != ("x", 5, 1)

    assert pairs(pairwise([TABLE], allowed)) == pairs(filter(allowed, every_row(TABLE)))


def test_a_further_table_keeps_the_names_and_covers_its_pairs():
    more = {"a": (9,), "f": ("old", "new")}
    before, after = (
        [c.name for c in table(ADD, "int32", lambda *_, **row: row, *t)] for t in ([TABLE], [TABLE, more])
    )
    assert after[: len(before)] == before
    assert len(set(after)) == len(after)
    assert pairs(pairwise([TABLE, more])) == pairs(every_row({**TABLE, **more, "a": (1, 2, 3, 4, 9)}))


def test_a_sibling_is_a_row_that_is_allowed():
    first, *_ = table(ADD, "int32", lambda *_, **row: row, TABLE, allowed=lambda row: row["b"] != "y")
    rng = seeded("siblings")
    names = {first.sibling(rng).name for _ in range(100)}
    assert len(names) > 40
    assert not [name for name in names if "b_y" in name]


@pytest.mark.parametrize(("strength", "most"), [(3, 50), (4, 130)])
def test_a_higher_strength_meets_every_combination_with_any_seed(strength, most):
    factors = {**TABLE, "f": "pq", "g": "rs", "h": "t"}
    one, other = (covering_rows(factors, strength, seed) for seed in ("one", "other"))
    assert pairs(one, strength) == pairs(other, strength) == pairs(every_row(factors), strength)
    assert len(one) == len({tuple(row.values()) for row in one}) <= most
    assert one != other


@pytest.mark.parametrize(
    ("tables", "allowed"), [([TABLE, {"a": (9,)}], lambda _: True), ([TABLE], lambda row: row["c"])]
)
def test_a_higher_strength_refuses_what_it_cannot_cover(tables, allowed):
    with pytest.raises(ValueError, match="strength 3"):
        table(ADD, "int32", lambda *_, **row: row, *tables, allowed=allowed, strength=3)

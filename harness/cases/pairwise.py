"""Few combinations of factors, in which every two values meet, or every three or four."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import combinations, product
from operator import itemgetter
from typing import Any, TypeAlias

Factors: TypeAlias = Mapping[str, Sequence[Any]]
Row: TypeAlias = Mapping[str, Any]
_Pair: TypeAlias = tuple[int, int, int, int]  # two factors, each with the index of a value
_FREE = -1  # in place of a value that no combination needs yet
_BITS = 16  # of each counter, where one integer holds a counter for each value of a factor


def merged(tables: Sequence[Factors]) -> dict[str, list[Any]]:
    factors: dict[str, list[Any]] = {}
    for table in tables:
        for name, values in table.items():
            factors.setdefault(name, []).extend(values)
    return factors


def pairwise(tables: Sequence[Factors], allowed: Callable[[Row], bool] = lambda _: True) -> list[Row]:
    """Each table adds factors, or values of earlier ones. It adds rows and changes none of those before.

    Earlier rows take the first value of a later factor. Pairs that `allowed` rules out are left uncovered.
    """
    everything = merged(tables)
    names = list(everything)

    def as_row(choice: Sequence[int]) -> Row:
        return {name: everything[name][index] for name, index in zip(names, choice, strict=True)}

    choices: list[list[int]] = []
    for count in range(1, len(tables) + 1):
        known = merged(tables[:count])
        sizes = [len(known[name]) if name in known else 1 for name in names]
        _extend(choices, sizes, len(known), lambda choice: allowed(as_row(choice)))
    return [as_row(choice) for choice in choices]


def _pairs(choice: Sequence[int], factors: int) -> set[_Pair]:
    if factors == 1:
        return {(0, choice[0], 0, choice[0])}
    return {(i, choice[i], j, choice[j]) for i, j in combinations(range(factors), 2)}


@cache
def _luck(row: int, attempt: int, factor: int, size: int) -> tuple[int, ...]:
    """Gives each value of a factor a number that breaks ties."""
    return tuple(_hash(f"{row} {attempt} {factor} {value}") for value in range(size))


def _extend(
    choices: list[list[int]], sizes: list[int], factors: int, allowed: Callable[[list[int]], bool]
) -> None:
    """Greedy: from a pair that is missing, each other factor takes the value that adds most pairs."""
    among = list(combinations(range(factors), 2)) or [(0, 0)]
    wanted = [(i, a, j, b) for i, j in among for a in range(sizes[i]) for b in range(sizes[j])]
    missing = {pair for pair in wanted if pair[0] != pair[2] or pair[1] == pair[3]}
    for choice in choices:
        missing -= _pairs(choice, factors)

    def completed(fixed: dict[int, int], attempt: int) -> list[int]:
        for factor, size in enumerate(sizes):
            if factor in fixed:
                continue
            new = [0] * size
            if attempt < 4:  # later attempts only look for a row that is allowed
                for (k, v), value in product(fixed.items(), range(size)):
                    new[value] += ((k, v, factor, value) if k < factor else (factor, value, k, v)) in missing
            fixed[factor] = max(
                zip(new, _luck(len(choices), attempt, factor, size), range(size), strict=True)
            )[2]
        return [fixed[factor] for factor in range(len(sizes))]

    for pair in sorted(wanted, key=lambda pair: -sizes[pair[0]] * sizes[pair[2]]):
        if pair in missing:
            attempts = (completed({pair[0]: pair[1], pair[2]: pair[3]}, attempt) for attempt in range(32))
            if (found := next(filter(allowed, attempts), None)) is not None:
                choices.append(found)
                missing -= _pairs(found, factors)


def covering_rows(factors: Factors, strength: int, seed: str = "") -> list[Row]:
    """Gives rows in which the values of any `strength` factors meet in every way, for a strength from 3 up.

    Another `seed` gives as many rows, with each factor's values rotated.
    """
    names = sorted(factors, key=lambda name: -len(factors[name]))
    indices = _covering_array(tuple(len(factors[name]) for name in names), strength)
    columns = {}
    for name, column in zip(names, zip(*indices, strict=True), strict=True):
        values, turn = factors[name], _hash(f"{seed} {name}")
        columns[name] = [values[(index + turn) % len(values)] for index in column]
    return [
        dict(zip(factors, row, strict=True)) for row in zip(*map(columns.__getitem__, factors), strict=True)
    ]


def _hash(text: str) -> int:
    return zlib.crc32(text.encode()) * 2654435761 % 65521


@cache
def _covering_array(sizes: tuple[int, ...], strength: int) -> list[list[int]]:
    """Starts from every combination of the first factors, and adds the others one by one, as IPOG does."""
    rows = sorted(map(list, product(*map(range, sizes[:strength]))), key=lambda row: _hash(str(row)))
    for count in range(strength, len(sizes)):
        _add_rows(rows, count + 1, _add_column(rows, sizes[:count], sizes[count], strength))
    return [[_hash(f"{row} {at}") if v == _FREE else v for at, v in enumerate(row)] for row in rows]


def _add_column(
    rows: list[list[int]], sizes: Sequence[int], size: int, strength: int
) -> list[dict[int, int]]:
    """Gives each row the value that adds most combinations. Returns those left over, as values by factor."""
    groups = list(combinations(range(len(sizes)), strength - 1))
    getters, units = [itemgetter(*group) for group in groups], [1 << _BITS * value for value in range(size)]
    # For each group of earlier factors and their values, this counts 1 for each new value yet to meet them.
    missing = [dict.fromkeys(product(*(range(sizes[k]) for k in group)), sum(units)) for group in groups]
    for number, row in enumerate(rows):
        keys = [getter(row) for getter in getters]
        counters = list(map(dict.get, missing, keys))
        gains = sum(filter(None, counters))
        in_turn = (each % size for each in range(number, number + size))
        row.append(max(in_turn, key=lambda value: (gains >> _BITS * value) % (1 << _BITS)))
        unit = units[row[-1]]
        for left, key, counter in zip(missing, keys, counters, strict=True):
            if counter and counter & unit:
                left[key] = counter - unit
    return [
        {**dict(zip(group, key, strict=True)), len(sizes): value}
        for group, left in zip(groups, missing, strict=True)
        for key, counter in left.items()
        if counter
        for value, unit in enumerate(units)
        if counter & unit
    ]


def _add_rows(rows: list[list[int]], width: int, wanted: list[dict[int, int]]) -> None:
    """Puts each combination into the first row that has room for it, or into a new one."""
    roomy = [row for row in rows if _FREE in row]
    for combination in wanted:
        row = next((r for r in roomy if all(r[k] in (v, _FREE) for k, v in combination.items())), None)
        if row is None:
            rows.append(row := [_FREE] * width)
            roomy.append(row)
        for factor, value in combination.items():
            row[factor] = value

"""Few combinations of factors, in which every two values meet."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import combinations, product
from typing import Any, TypeAlias

Factors: TypeAlias = Mapping[str, Sequence[Any]]
Row: TypeAlias = Mapping[str, Any]
_Pair: TypeAlias = tuple[int, int, int, int]  # two factors, each with the index of a value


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
    return tuple(
        zlib.crc32(f"{row} {attempt} {factor} {value}".encode()) * 2654435761 % 65521 for value in range(size)
    )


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

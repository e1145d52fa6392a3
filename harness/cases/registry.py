"""Holds the function that lists each operator's cases."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from harness.cases.case import Case
from harness.ops.record import Operator

_Function = TypeVar("_Function", bound=Callable[[Any], Iterable[Case]])

CASES: dict[str, Callable[[], Iterable[Case]]] = {}


def register_cases(op: Operator, listing: Callable[[], Iterable[Case]]) -> None:
    if op.name in CASES:
        raise ValueError(f"operator {op.name} has two lists of cases")
    CASES[op.name] = listing


def cases_for(*ops: Operator) -> Callable[[_Function], _Function]:
    """Registers `function(op)`, which lists the cases of each of these operators."""

    def add(function: _Function) -> _Function:
        for op in ops:
            register_cases(op, partial(function, op))
        return function

    return add

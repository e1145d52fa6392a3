"""What each operator means. Every module in `families` is loaded, and its records register themselves."""

import pkgutil
from collections.abc import Iterable
from importlib import import_module

from harness.cases import Case
from harness.cases.depth import DEFAULT, at_depth
from harness.ops import families
from harness.ops.converted import converted_cases
from harness.ops.graphs import graph_cases
from harness.ops.names import find_activation, find_operator
from harness.ops.record import OPERATORS, Operator, operator_of
from harness.ops.unusual import why_unusual
from harness.ops.versions import with_versions

__all__ = [
    "OPERATORS",
    "Operator",
    "all_cases",
    "find_activation",
    "find_operator",
    "named_cases",
    "operator_of",
]

for _module in pkgutil.iter_modules(families.__path__):
    import_module(f"{families.__name__}.{_module.name}")


def all_cases(ops: Iterable[str] = (), depth: str = DEFAULT, seed: int = 0) -> list[Case]:
    """The cases of the named operators, or of all."""
    return list(map(with_versions, at_depth(*_usual_and_unusual(ops), depth, seed)))


def named_cases(ops: Iterable[str] = ()) -> list[Case]:
    """Lists every case that needs no seed: those of the default depth, and then the unusual ones."""
    usual, unusual = _usual_and_unusual(ops)
    return list(map(with_versions, (*usual, *unusual)))


def _usual_and_unusual(ops: Iterable[str]) -> tuple[list[Case], list[Case]]:
    chosen = {find_operator(name).name for name in ops} or OPERATORS
    converted = list(converted_cases())
    cases = [
        case
        for name in sorted(chosen)
        for case in (*OPERATORS[name].cases(), *graph_cases(name), *converted)
        if case.op == name
    ]
    usual: list[Case] = []
    unusual: list[Case] = []
    for case in cases:
        (unusual if why_unusual(case.name) else usual).append(case)
    return usual, unusual

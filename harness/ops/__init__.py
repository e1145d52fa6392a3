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

__all__ = ["OPERATORS", "Operator", "all_cases", "find_activation", "find_operator", "operator_of"]

for _module in pkgutil.iter_modules(families.__path__):
    import_module(f"{families.__name__}.{_module.name}")


def all_cases(ops: Iterable[str] = (), depth: str = DEFAULT, seed: int = 0) -> list[Case]:
    """The cases of the named operators, or of all."""
    chosen = {find_operator(name).name for name in ops} or OPERATORS
    converted = list(converted_cases())
    cases = [
        case
        for name in sorted(chosen)
        for case in (*OPERATORS[name].cases(), *graph_cases(name), *converted)
        if case.op == name
    ]
    return at_depth(cases, depth, seed)

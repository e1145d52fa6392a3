"""What each operator means. Every module in `families` is loaded, and its records register themselves."""

import pkgutil
from collections.abc import Iterable
from importlib import import_module

from harness.cases import Case
from harness.errors import resolve_name
from harness.ops import families
from harness.ops.record import OPERATORS, Operator

__all__ = ["OPERATORS", "Operator", "all_cases", "find_operator"]

for _module in pkgutil.iter_modules(families.__path__):
    import_module(f"{families.__name__}.{_module.name}")


def find_operator(name: str) -> Operator:
    return OPERATORS[resolve_name("operator", name, OPERATORS)]


def all_cases(ops: Iterable[str] = ()) -> list[Case]:
    """The cases of the named operators, or of all."""
    chosen = {find_operator(name).name for name in ops} or OPERATORS
    return [case for name in sorted(chosen) for case in OPERATORS[name].cases()]

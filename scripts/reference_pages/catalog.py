"""Lists the cases once for all pages, and the files that define the operators."""

import ast
import inspect
import pkgutil
import re
from functools import cache
from importlib import import_module
from typing import NamedTuple

import harness.ops
from harness.cases import Case
from harness.cases.suite import named_cases
from harness.ops.record import Operator


class OperatorFile(NamedTuple):
    name: str  # the same in `harness.ops`, `harness.reference` and `harness.cases.ops`
    title: str
    operators: list[Operator]


@cache
def cases() -> list[Case]:
    return named_cases()


@cache
def operator_files() -> list[OperatorFile]:
    files = []
    for found in pkgutil.iter_modules(harness.ops.__path__):
        module = import_module(f"harness.ops.{found.name}")
        imports = (
            node for node in ast.parse(inspect.getsource(module)).body if isinstance(node, ast.ImportFrom)
        )
        imported = {alias.asname or alias.name for node in imports for alias in node.names}
        own = [x for name, x in vars(module).items() if isinstance(x, Operator) and name not in imported]
        if own:
            named = re.match(r"Defines (?:the )?(.*?)(?::|, with)", module.__doc__ or "")
            title = named[1] if named else ", ".join(operator.name for operator in own)
            title = "composites" if found.name == "composite" else title.removeprefix("custom operator ")
            files.append(OperatorFile(found.name, title[0].upper() + title[1:], own))
    return sorted(files, key=lambda file: file.title.casefold())

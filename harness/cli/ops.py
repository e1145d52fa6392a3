"""`tflite-harness ops`"""

import argparse
import sys
from pathlib import Path

from harness.backends import registry
from harness.delegate import KernelBackend
from harness.errors import Unavailable, UsageError
from harness.report.printing import print_problem, print_text
from harness.report.support import support_rows
from harness.report.table import markdown_table, table


def print_support(arguments: argparse.Namespace) -> int:
    sys.path.append(str(Path.cwd()))  # for a module:Class
    named = [registry.find(name) for name in arguments.backends]
    backends: dict[str, type[KernelBackend]] = {}
    for spec in named or (spec for spec in registry.registered().values() if spec.default):
        try:
            backends[spec.name] = _made_of_kernels(spec)
        except UsageError as error:
            if named:
                raise
            print_problem(str(error))
    headings, rows = ["operator", "cases", "types", *backends], list(support_rows(arguments.ops, backends))
    print_text(markdown_table(headings, rows) if arguments.markdown else table(headings, rows, len(headings)))
    return 0


def _made_of_kernels(spec: registry.BackendSpec) -> type[KernelBackend]:
    """Only the class is needed, so GpuAcc has its column without a GPU."""
    try:
        found = registry.load_class(spec)
    except Unavailable as reason:
        raise UsageError(f"{spec.name} is unavailable: {reason}") from None
    if not issubclass(found, KernelBackend):
        raise UsageError(
            f"{spec.name} is a whole runtime, with no table of kernels; `run` shows what it takes"
        )
    return found

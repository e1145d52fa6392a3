"""`tflite-harness ops`"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from harness.backends import registry
from harness.errors import Unavailable, UsageError
from harness.report.printing import print_problem, print_text

if TYPE_CHECKING:
    from harness.delegate import KernelBackend


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--op", dest="ops", metavar="OP", action="append", default=[], help="only this operator; repeatable"
    )
    parser.add_argument(
        "--backend",
        dest="backends",
        metavar="B",
        action="append",
        default=[],
        help="a backend made of kernels; repeatable (default: CpuRef, CpuAcc, GpuAcc and all plugins)",
    )
    parser.add_argument("--markdown", action="store_true", help="as a Markdown table")


def main(arguments: argparse.Namespace) -> int:
    from harness.cases.suite import named_cases
    from harness.report.kernel_table import support_rows
    from harness.report.table import markdown_table, table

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
    headings = ["operator", "cases", "types", *backends]
    rows = list(support_rows(named_cases(arguments.ops), backends))
    print_text(markdown_table(headings, rows) if arguments.markdown else table(headings, rows, len(headings)))
    return 0


def _made_of_kernels(spec: registry.BackendSpec) -> type[KernelBackend]:
    """Only the class is needed, so GpuAcc has its column without a GPU."""
    from harness.delegate import KernelBackend

    try:
        found = registry.load_class(spec)
    except Unavailable as reason:
        raise UsageError(f"{spec.name} is unavailable: {reason}") from None
    if not issubclass(found, KernelBackend):
        raise UsageError(
            f"{spec.name} is a whole runtime, with no table of kernels; `run` shows what it takes"
        )
    return found

"""Ends a run whose outputs came from a board, for `judge` and for `run --device`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.report.ending import Ending
from harness.report.failure import describe_failure, first_failures
from harness.report.junit import junit_xml
from harness.report.printing import print_text
from harness.report.summary import summarize
from harness.runner.result import WRONG, BackendInfo, Result
from harness.runner.scope import Scope
from harness.runner.signals import uninterrupted


@dataclass(frozen=True)
class BoardRun:
    results: Sequence[Result]
    planned: int  # how many results a complete run has
    backend: BackendInfo
    hardware: dict[str, Any]
    scope: Scope
    remarks: Sequence[str] = ()  # are printed below the table


def conclude(
    run: BoardRun,
    ending: Ending,
    rerun: Callable[[Result], str] = lambda result: "",
    junit_path: Path | None = None,
) -> int:
    """Writes the files, prints the failures and the table, and returns the exit status."""

    def failure(result: Result) -> str:
        return describe_failure(result, rerun(result))

    complete = sum(not result.missing for result in run.results) == run.planned
    counted = [result.as_counted() for result in run.results]
    with uninterrupted():
        ending.write(run.results, [run.backend], complete, run.scope, {"hardware": run.hardware})
        ending.check_judged(counted, [run.backend])
        if junit_path:
            problems = [problem for problem, _ in ending.problems]
            ending.write_file(junit_path, "JUnit XML", lambda: junit_xml(counted, failure, problems))
    errors = [result for result in run.results if result.verdict in WRONG]
    shown = first_failures(errors, lambda result: result.op, failure, "--json FILE has them all")
    lines = [*shown, summarize(counted), *run.remarks, *ending.notes]
    lines += (problem for problem, _ in ending.problems)
    print_text("\n".join(lines))
    return ending.status(failed=any(result.verdict in WRONG for result in counted))

"""`--html` for a command that writes results."""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path

from harness.cli.report import check_outputs, write_report
from harness.errors import UsageError
from harness.files import is_stream
from harness.report.printing import print_text
from harness.runner.values import path_in

Command = Callable[[argparse.Namespace], int]


def with_page(command: Command) -> Command:
    """The page is made from the results file, so it is the one that `report` would write."""

    @wraps(command)
    def wrapped(arguments: argparse.Namespace) -> int:
        if arguments.html is None:
            return command(arguments)
        from harness.report.contents import report_of
        from harness.report.page.assembly import as_html
        from harness.report.progress import progress
        from harness.report.stored.reading import read

        page, kept = str(path_in(Path().absolute(), arguments.html)), arguments.harness_json
        with tempfile.TemporaryDirectory() as folder:
            results = Path(folder, "results.json") if kept is None else path_in(Path(), kept)
            if is_stream(results) and not results.is_dir():
                raise UsageError(f"--html reads the results back, and cannot do so from {kept}")
            listed = [*(arguments.harness_known_failures or ()), arguments.harness_write_known_failures]
            listed += [*(arguments.harness_support or ()), arguments.harness_write_support]
            check_outputs([page], [results, *(path_in(Path(), name) for name in listed if name)])
            arguments.harness_json, earlier = str(results), _stamp(results)
            status = command(arguments)
            if _stamp(results) == earlier:
                return status or 2  # an earlier run's file must not pass for this one's
            file = replace(read(results), name=kept or "this run")
        with progress("Reporting") as meter:
            meter.say("laying out the page")
            text = as_html(report_of([file]))
        write_report(page, text)
        print_text(f"wrote {arguments.html}")
        return status

    return wrapped


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.is_file() else None

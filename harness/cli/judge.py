"""`tflite-harness judge`"""

from __future__ import annotations

import argparse
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import harness
from harness.errors import UsageError
from harness.runner import values
from harness.runner.signals import interruptible
from harness.runner.wording import counted
from pytest_tflite_harness.options import OPTIONS, destination, given_in

if TYPE_CHECKING:
    from harness.boards.returned import Returned


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the folder that export wrote")
    parser.add_argument("--outputs", metavar="DIR", help="what the board returned (default: outputs, in DIR)")
    for name in (
        "bit-exact",
        "rounding",
        "json",
        "known-failures",
        "strict-known",
        "write-known-failures",
        "support",
        "write-support",
    ):
        parser.add_argument(f"--{name}", dest=destination(name), **OPTIONS[name])


@interruptible()
def main(arguments: argparse.Namespace) -> int:
    from harness.boards.returned import Returned
    from harness.report.conclusion import BoardRun, conclude
    from harness.report.ending import Ending
    from harness.report.progress import tracked
    from harness.report.rerun import with_flags
    from harness.runner.known.failures import KnownFailures
    from harness.runner.reference_kernels import ReferenceKernels
    from harness.runner.support.files import SupportFiles

    given, folder = given_in(arguments), values.path_in(Path(), arguments.folder)
    outputs = values.path_in(Path(), arguments.outputs) if arguments.outputs else folder / "outputs"
    results_path = values.results_path(given, Path())
    if results_path and _belongs_to(results_path, folder, outputs):
        raise UsageError(f"will not write results over {results_path}, which belongs to the export")
    known = KnownFailures(given, Path(), results_path)
    reference = ReferenceKernels.of(given)
    support, returned = SupportFiles(given, Path()), Returned(folder, outputs)
    support.check([name := returned.backend.name])
    support.check_versions(name, lambda: returned.backend)
    backend = replace(with_flags(returned.backend, reference.flags), support=support.text_for(name))
    ending, results = Ending(known, results_path, support.draft_path), []
    try:
        with closing(reference), tracked(returned.cases, "Judging") as cases:
            for case in cases:
                results.append(returned.judge(case, known.listing(case.name), reference, support.of(name)))
    except KeyboardInterrupt:
        ending.broke(f"interrupted after {len(results):,} of {counted(len(returned.cases), 'case')}")
    run = BoardRun(
        results, len(returned.cases), backend, returned.hardware, returned.scope, _remarks(returned)
    )
    return conclude(run, ending)


def _belongs_to(path: Path, *folders: Path) -> bool:
    """An export has no JSON file of its own."""
    inside = any(path.resolve().is_relative_to(folder.resolve()) for folder in folders)
    return inside and path.is_file() and path.suffix != ".json"


def _remarks(returned: Returned) -> list[str]:
    remarks = [f"these outputs are of the run that started {returned.started}"] if returned.started else []
    derived = sum(any(each.derived for each in (case, *case.others)) for case in returned.cases)
    if derived and returned.release != harness.__version__:
        remarks.append(
            f"release {returned.release} wrote this export, and left the bounds of "
            f"{counted(derived, 'large case')} to this one, {harness.__version__}"
        )
    if returned.gaps:
        remarks.append(
            f"the outputs of {returned.gaps} of {len(returned.cases)} cases are missing or damaged; "
            "let the runner finish, and copy them again"
        )
    return remarks + [f"the board or the runner went down once during {name}" for name in returned.retried]

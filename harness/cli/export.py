"""`tflite-harness export`"""

import argparse
from pathlib import Path

from harness.accuracy.profiles import find_profile
from harness.boards import bundle, exporting
from harness.commands import command_line, shell_line
from harness.errors import UsageError
from harness.report.printing import print_text
from harness.report.progress import tracked
from harness.report.wording import counted
from harness.runner.selection import Selection
from harness.runner.signals import interruptible
from harness.runner.values import path_in
from pytest_tflite_harness.options import given_in


@interruptible()  # so that it clears up
def export(arguments: argparse.Namespace) -> int:
    folder, given = path_in(Path(), arguments.folder), given_in(arguments)
    exporting.check_empty(folder)
    profile, selection = find_profile(given.get("profile", "standard")), Selection(given)
    if not selection.cases:
        raise UsageError("there is no case to export; choose more cases, or fewer shards")
    with tracked(selection.cases, "Exporting") as cases:
        exporting.export(folder, cases, profile, selection.scope)
    print_text(f"wrote {counted(len(selection.cases), 'case')} for the profile {profile.name}")
    print_text(f"on the board: {shell_line(['python3', str(folder / bundle.RUNNER.name)])} --delegate PATH")
    print_text(f"then here: {command_line(['judge', str(folder)], ())}")
    return 0

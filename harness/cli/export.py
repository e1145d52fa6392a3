"""`tflite-harness export`"""

import argparse
from pathlib import Path

from harness.commands import command_line, shell_line
from harness.errors import UsageError
from harness.report.printing import print_text
from harness.runner.signals import interruptible
from harness.runner.values import path_in
from harness.runner.wording import counted
from pytest_tflite_harness.options import OPTIONS, destination, given_in


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a new or empty folder")
    for name in ("op", "dtype", "case", "depth", "seed", "shard", "compile"):
        parser.add_argument(f"--{name}", dest=destination(name), **OPTIONS[name])
    parser.add_argument(
        "--timeout",
        dest=destination("timeout"),
        metavar="S",
        help="the compiler's seconds per model (default: 60)",
    )
    parser.add_argument(
        "--profile", dest=destination("profile"), metavar="P", help="strict, standard (default), fp16 or bf16"
    )
    parser.add_argument(
        "--plain",
        action="store_true",
        help="write a file for each model and input, and every right answer, in four times the space",
    )


@interruptible()  # so that it clears up
def main(arguments: argparse.Namespace) -> int:
    from harness.accuracy.profiles import find_profile
    from harness.boards import bundle, exporting
    from harness.report.progress import tracked
    from harness.runner.selection import Selection
    from harness.runner.settings import compiler_in

    folder, given = path_in(Path(), arguments.folder), given_in(arguments)
    exporting.check_empty(folder)
    profile, selection = find_profile(given.get("profile", "standard")), Selection(given)
    if not selection.cases:
        raise UsageError("there is no case to export; choose more cases, or fewer shards")
    if "timeout" in given and "compile" not in given:
        raise UsageError("--timeout needs --compile COMMAND; the runner has a --timeout of its own")
    step = exporting.CompileStep(compiler) if (compiler := compiler_in(given, Path.cwd())) else None
    with tracked(selection.cases, "Exporting") as cases:
        written = exporting.export(folder, cases, profile, selection.scope, step, arguments.plain)
    print_text(f"wrote {counted(written, 'case')} for the profile {profile.name}")
    if left_out := len(selection.cases) - written:
        print_text(f"left out {counted(left_out, 'case')} whose checks could not fail in this precision")
    if step:
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in step.verdicts.most_common())
        print_text(f"{step.compiler.name}: {counts}. The board gets the compiled ones, and judge reports all")
    print_text(f"on the board: {shell_line(['python3', str(folder / bundle.RUNNER.name)])} --delegate PATH")
    print_text(f"then here: {command_line(['judge', str(folder)], ())}")
    return 0

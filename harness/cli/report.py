"""`tflite-harness report`"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import UsageError
from harness.files import check_writable, write_new, write_whole, writing
from harness.report.printing import print_bytes, print_problem, print_text
from harness.report.stored.reading import Stored, files_in, read
from harness.runner.values import path_in
from harness.runner.wording import few

if TYPE_CHECKING:
    from harness.report.contents import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        metavar="RESULTS.json",
        nargs="*",
        help="files from --json of run, judge, sweep or compare; or folders of them",
    )
    parser.add_argument("--html", metavar="FILE", help="write a page that works offline")
    parser.add_argument(
        "--markdown",
        metavar="FILE",
        nargs="?",
        const="-",
        help="write a GitHub job summary, to the standard output if no file is named",
    )
    parser.add_argument(
        "--write-support", metavar="FILE", help="infer a support file from one backend's results"
    )


def main(arguments: argparse.Namespace) -> int:
    from harness.report.contents import report_of
    from harness.report.markdown import as_markdown
    from harness.report.page.assembly import as_html
    from harness.report.progress import progress
    from harness.report.terminal import as_text
    from harness.runner.support.files import SupportFiles

    names, markdown = list(arguments.files), arguments.markdown
    if markdown and markdown.lower().endswith(".json"):  # as in: report --markdown results.json
        names, markdown = [markdown, *names], "-"
    if arguments.html and arguments.html.lower().endswith(".json"):
        raise UsageError(f"--html needs the name of the page to write, and {arguments.html} is no such name")
    if not names:
        raise UsageError("name the results to report on, as in: tflite-harness report results.json")
    paths = files_in(path_in(Path(), name) for name in names)
    chosen = [(name, render) for name, render in ((arguments.html, as_html), (markdown, as_markdown)) if name]
    given = {"write-support": arguments.write_support} if arguments.write_support else {}
    support_path = SupportFiles(given, Path()).draft_path
    check_outputs([name for name, _ in chosen], [*paths, *filter(None, [support_path])])

    with progress("Reporting") as meter:
        files: list[Stored] = []
        for path in paths:
            meter.show(len(files), len(paths), f"reading {path.name}")
            files.append(read(path))
        meter.say("grouping the failures")
        contents = report_of(files)
        meter.say("laying it out")
        texts = [(name, render(contents)) for name, render in chosen]
    for name, text in texts:
        write_report(name, text)
    if support_path:
        print_problem(_write_support(support_path, contents))
    if any(name == "-" for name, _ in chosen):
        for note in contents.notes:
            print_problem(str(note))
    else:
        print_text("\n".join([as_text(contents), *(f"wrote {name}" for name, _ in chosen)]))
    return contents.status


def _write_support(path: Path, report: "Report") -> str:
    from harness.runner.support.files import draft_support

    if len(report.sections) != 1:
        labels = few(section.column.label for section in report.sections) or "none"
        raise UsageError(f"--write-support describes one backend, and these files have {labels}")
    column = report.sections[0].column
    text, about = draft_support(
        column.results, few(part.file.document.get("depth", "default") for part in column.parts)
    )
    with writing(path, "the support file"):
        write_new(path, text.encode())
    return f"wrote {path}, which {about}"


def check_outputs(names: list[str], inputs: list[Path]) -> None:
    outputs = [path_in(Path(), name).resolve() for name in names]
    if len(set(outputs)) < len(outputs):
        raise UsageError("--html and --markdown need different files")
    for name, path in zip(names, outputs, strict=True):
        if any(path == each.resolve() for each in inputs):
            raise UsageError(
                f"cannot write the report to {name}: the command reads or writes that file already"
            )
        if name != "-":
            check_writable(path_in(Path(), name), "the report")


def write_report(name: str, text: str) -> None:
    with writing(name, "the report"):
        if name == "-":
            print_bytes(text.encode())
        else:
            write_whole(path_in(Path(), name), text.encode())

"""`tflite-harness diff`"""

import argparse
from pathlib import Path

from harness.errors import UsageError
from harness.report.printing import print_text
from harness.report.stored.reading import files_in, read


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD.json", help="a results file, or a folder of shards")
    parser.add_argument("new", metavar="NEW.json", help="the same, of the later run")
    parser.add_argument(
        "--all", action="store_true", help="list every change, not the first few of each kind"
    )
    parser.add_argument(
        "--rename",
        metavar="OLD=NEW",
        action="append",
        default=[],
        help="compare two backends whose names differ; repeatable",
    )


def main(arguments: argparse.Namespace) -> int:
    from harness.report.diff.runs import difference
    from harness.report.diff.text import as_text

    renamed = {}
    for text in arguments.rename:
        before, equals, after = text.partition("=")
        if not equals:
            raise UsageError(f"--rename takes OLD=NEW, not {text!r}")
        renamed[before] = after
    old, new = ([*map(read, files_in([Path(name)]))] for name in (arguments.old, arguments.new))
    found = difference(old, new, renamed)
    print_text(as_text(found, arguments.all))
    return found.status

"""`report` and `diff`"""

import argparse


def report(parser: argparse.ArgumentParser) -> None:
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


def diff(parser: argparse.ArgumentParser) -> None:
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

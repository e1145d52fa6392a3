"""`repro` and `compare`"""

import argparse

from harness.cli.grammar.shared import add_target


def _reproducing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", "--overwrite", action="store_true", help="write into a folder that exists")
    parser.add_argument(
        "--max-time", metavar="S", default="120", help="seconds to spend on reducing a model (default: 120)"
    )


def repro(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", metavar="CASE", help="a case's name; with a *, the first that fails")
    add_target(parser)
    parser.add_argument("--out", "-o", metavar="DIR", help="the folder to write (default: repro-CASE)")
    _reproducing(parser)

"""`sweep`"""

import argparse

from harness.cli.grammar.shared import add_target


def sweep(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("op", metavar="OP")
    add_target(parser)

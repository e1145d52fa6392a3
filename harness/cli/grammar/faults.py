"""`repro` and `compare`"""

import argparse

from harness.cli.grammar.shared import add_inputs, add_target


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


def compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.tflite", help="the model whose outputs are in doubt")
    add_target(parser)
    add_inputs(parser)
    parser.add_argument("--json", metavar="FILE", help="write the findings to this file")
    parser.add_argument("--repro", "--out", metavar="DIR", help="write a reproducer for the first fault")
    parser.add_argument("--node", metavar="N", type=int, help="or for the fault in this node")
    parser.add_argument(
        "--random-weights",
        action="store_true",
        help="give the reproducer random weights and inputs, and no names",
    )
    _reproducing(parser)

"""`export` and `judge`"""

import argparse

from pytest_tflite_harness.options import OPTIONS, destination


def export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a new or empty folder")
    for name in ("op", "case", "depth", "seed", "shard"):
        parser.add_argument(f"--{name}", dest=destination(name), **OPTIONS[name])
    parser.add_argument(
        "--profile", dest=destination("profile"), metavar="P", help="strict, standard (default) or fp16"
    )


def judge(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="the folder that export wrote")
    parser.add_argument("--outputs", metavar="DIR", help="what the board returned (default: outputs, in DIR)")
    for name in ("json", "known-failures", "strict-known", "write-known-failures"):
        parser.add_argument(f"--{name}", dest=destination(name), **OPTIONS[name])

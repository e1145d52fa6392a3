"""Starts `tflite-harness`. It stands outside `harness` so that it can say when that name is shadowed."""

import sys

from pytest_tflite_harness.shadowing import shadowing_problem


def main() -> int:
    if problem := shadowing_problem():
        print("tflite-harness:", problem, file=sys.stderr)
        return 2
    from harness import cli

    return cli.main()

"""`run`, `plan`, `ops` and `backends`"""

import argparse

from harness.cli.grammar.shared import processes
from pytest_tflite_harness.options import OPTIONS, destination


def run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--html", metavar="FILE", help="write the report's page, whatever the verdicts")
    parser.add_argument(
        "--junit-xml", "--junitxml", metavar="FILE", help="write JUnit XML, with the verdicts"
    )
    for name, settings in OPTIONS.items():
        parser.add_argument(f"--{name}", dest=destination(name), **settings)
    parser.add_argument("-n", dest="processes", metavar="N", type=processes, help="processes to use, or auto")
    parser.add_argument(
        "--tx",
        dest="workers",
        metavar="SPEC",
        action="append",
        help="a pytest-xdist worker, such as ssh=lab1//python=env/bin/python; repeatable",
    )


def plan(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.tflite", help="the model to plan")
    parser.add_argument(
        "--backend", metavar="B", default="CpuAcc", help="one made of kernels (default: CpuAcc)"
    )
    parser.add_argument(
        "--backend-option",
        dest="options",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="an option for the backend; repeatable",
    )


def ops(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--op", dest="ops", metavar="OP", action="append", default=[], help="only this operator; repeatable"
    )
    parser.add_argument(
        "--backend",
        dest="backends",
        metavar="B",
        action="append",
        default=[],
        help="one made of kernels; repeatable (default: our three and all plugins)",
    )
    parser.add_argument("--markdown", action="store_true", help="as a Markdown table")


def backends(parser: argparse.ArgumentParser) -> None:
    """It has none."""

"""The command line's grammar."""

import argparse
from collections.abc import Sequence
from typing import NoReturn

import harness
from harness.errors import UsageError, unknown
from pytest_tflite_harness.options import OPTIONS, destination


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def _processes(text: str) -> str:
    if text not in ("auto", "logical") and not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"must be a number of processes or auto, not {text!r}")
    return text


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="tflite-harness",
        description="Checks that a TFLite/LiteRT delegate computes what the model says.",
        epilog="Exit status: 0 nothing wrong; 1 a backend is wrong; 2 bad usage, or nothing could be judged.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=harness.__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        epilog = f"Example: tflite-harness {name} {example}"
        return commands.add_parser(name, help=summary, description=summary, epilog=epilog, allow_abbrev=False)

    run = command("run", "run the conformance suites", "--backend CpuAcc --op RELU6 -n auto")
    for name, settings in OPTIONS.items():
        run.add_argument(f"--{name}", dest=destination(name), **settings)
    run.add_argument("-n", dest="processes", metavar="N", type=_processes, help="processes to use, or auto")
    plan = command(
        "plan",
        "print the kernel calls of a model, with what is fused and what works in place",
        "model.tflite --backend CpuAcc --backend-option fusion=false",
    )
    plan.add_argument("model", metavar="MODEL.tflite")
    plan.add_argument(
        "--backend", metavar="B", default="CpuAcc", help="one made of kernels (default: CpuAcc)"
    )
    plan.add_argument(
        "--backend-option",
        dest="options",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="repeatable",
    )
    ops = command("ops", "print which backend runs which operator and type", "--op CONV_2D --backend GpuAcc")
    ops.add_argument("--op", dest="ops", metavar="OP", action="append", default=[], help="repeatable")
    ops.add_argument(
        "--backend",
        dest="backends",
        metavar="B",
        action="append",
        default=[],
        help="one made of kernels; repeatable (default: our three and all plugins)",
    )
    ops.add_argument("--markdown", action="store_true", help="as a Markdown table")
    command("backends", "list the backends, and whether each can run here", "")

    if argv and not argv[0].startswith("-") and argv[0] not in commands.choices:
        raise unknown("command", argv[0], commands.choices)
    arguments, extra = parser.parse_known_args(argv)
    if extra and not extra[0].startswith("-"):
        raise UsageError(f"unexpected argument {extra[0]!r}; see tflite-harness {arguments.command} --help")
    if extra:
        flags = {
            "run": [*(f"--{name}" for name in OPTIONS), "-n"],
            "plan": ["--backend", "--backend-option"],
            "ops": ["--op", "--backend", "--markdown"],
        }
        raise unknown("option", extra[0].partition("=")[0], [*flags.get(arguments.command, []), "--help"])
    return arguments

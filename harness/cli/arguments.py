"""The table of commands, and parsing."""

import argparse
import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

import harness
from harness.cli.grammar import bench, boards, faults, reports, suites, sweep
from harness.errors import UsageError, unknown


class Command(NamedTuple):
    summary: str
    example: str
    grammar: Callable[[argparse.ArgumentParser], None]
    function: str  # in the module of the command's name. It gets the arguments and returns the exit status


COMMANDS = {
    "run": Command("run the conformance suites", "--backend CpuAcc --op RELU6 -n auto", suites.run, "run"),
    "report": Command(
        "merge results into a table, a page or a GitHub job summary",
        "shard1.json shard2.json --html page.html",
        reports.report,
        "report",
    ),
    "diff": Command(
        "list what changed between two runs; exit status 1 on a regression",
        "old.json new.json",
        reports.diff,
        "diff",
    ),
    "export": Command(
        "write cases as files, with a runner, for a board that cannot run the harness",
        "cases --op CONV_2D --profile fp16",
        boards.export,
        "export",
    ),
    "judge": Command(
        "judge the outputs that a board returned for an export",
        "cases --json results.json",
        boards.judge,
        "judge",
    ),
    "sweep": Command(
        "try every float32 input of a unary operator, or every pair of an 8-bit binary one",
        "TANH --backend Xnnpack --range -4 4",
        sweep.sweep,
        "sweep",
    ),
    "repro": Command(
        "reduce a failing case, and write a folder for a bug report",
        "EXP-float32-nan --backend Xnnpack",
        faults.repro,
        "repro",
    ),
    "compare": Command(
        "find the nodes of a model that a backend gets wrong",
        "model.tflite --delegate ./libmine.so",
        faults.compare,
        "compare",
    ),
    "bench": Command(
        "check backends on an operator or a model, and time them side by side",
        "--op TANH --backend Xnnpack --backend CpuAcc",
        bench.bench,
        "bench",
    ),
    "plan": Command(
        "print the kernel calls of a model, with what is fused and what works in place",
        "model.tflite --backend-option fusion=false",
        suites.plan,
        "print_plan",
    ),
    "ops": Command(
        "print which backend runs which operator and type",
        "--op CONV_2D --backend GpuAcc",
        suites.ops,
        "print_support",
    ),
    "backends": Command(
        "list the backends, and whether each can run here", "", suites.backends, "list_backends"
    ),
}

_STATUSES = """Exit status:
  0  everything was checked, and nothing is wrong
  1  a backend is wrong
  2  bad usage, something was not checked, or the harness itself failed"""


def _example(name: str) -> str:
    return f"Example: tflite-harness {name} {COMMANDS[name].example}".rstrip()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)

    @property
    def flags(self) -> list[str]:
        return [flag for action in self._actions for flag in action.option_strings if flag != "-h"]


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="tflite-harness",
        description="Checks that a TFLite/LiteRT delegate computes what the model says.",
        epilog=f"{_example('run')}\n\n{_STATUSES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=harness.__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (summary, _, grammar, _) in COMMANDS.items():
        grammar(
            commands.add_parser(
                name,
                help=summary,
                description=textwrap.fill(f"{summary[0].upper()}{summary[1:]}.", 78),
                epilog=_example(name),
                formatter_class=argparse.RawDescriptionHelpFormatter,  # a wrapped example cannot be pasted
                allow_abbrev=False,
            )
        )

    if not argv:
        raise UsageError(f"required: COMMAND, one of {', '.join(COMMANDS)}; see --help")
    if not argv[0].startswith("-") and argv[0] not in COMMANDS:
        raise unknown("command", argv[0], COMMANDS)
    arguments, extra = parser.parse_known_args(argv)
    if extra and not extra[0].startswith("-"):
        raise UsageError(f"unexpected argument {extra[0]!r}; see tflite-harness {arguments.command} --help")
    if extra:
        raise unknown("option", extra[0].partition("=")[0], commands.choices[arguments.command].flags)
    return arguments

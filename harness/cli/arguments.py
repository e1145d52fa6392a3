"""The table of commands, and the parsing of a command line.

Each command is the module of its name, with `add_arguments(parser)` and `main(arguments)`, which returns the
exit status. It imports what needs numpy or pytest inside its functions, so that its --help is quick.
"""

import argparse
import textwrap
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import NamedTuple, NoReturn

import harness
from harness.errors import UsageError, unknown


class Command(NamedTuple):
    summary: str
    example: str
    statuses: str = ""  # what its exit statuses mean, beyond `STATUSES`


COMMANDS = {
    "run": Command(
        "run the conformance suites",
        "--backend CpuAcc --op RELU6 -n auto",
        "The exit status is 1 if a backend is wrong, even if other cases were not checked, or if "
        "--require-backend or --strict-known is not met. It is 2 if a case gave no result or is not judged, "
        "or if nothing is judged on a backend that you named. An interruption, or a file that cannot be "
        "written, gives 2 whatever the verdicts.",
    ),
    "report": Command(
        "merge results into a table, a page or a GitHub job summary",
        "shard1.json shard2.json --html page.html",
        "The exit status is 1 if a backend is wrong, and otherwise 2 if results are missing or nothing was "
        "judged. The report is written in each case.",
    ),
    "diff": Command(
        "list what changed between two runs",
        "old.json new.json",
        "The exit status is 1 on a regression. Otherwise it is 2 if nothing could be compared, if a new "
        "wrong result could not be, or if the new run lacks something that the old one ran.",
    ),
    "export": Command(
        "write cases as files, with a runner, for a board that cannot run the harness",
        "cases --op CONV_2D --profile fp16",
    ),
    "judge": Command(
        "judge the outputs that a board returned for an export",
        "cases --json results.json",
        "The exit status is that of run. A missing or damaged output is not held against the backend, and "
        "gives 2.",
    ),
    "c-runner": Command(
        "write out the runner in C for a device without Python, and print how to build it", "runner"
    ),
    "sweep": Command(
        "try every float32 input of a unary operator, or every pair of an 8-bit binary one",
        "TANH --backend Xnnpack --range -4 4",
        "The exit status is 1 for a result outside the bound, a bias, a crash, a hang or an exception. It is "
        "2 if the backend declines the model or falls back.",
    ),
    "fuzz": Command(
        "generate graphs, and reduce those that a backend gets wrong to distinct faults",
        "--backend Xnnpack --graphs 20000 --out faults",
        "The exit status is 1 if there is a new fault. It is 2 if a graph could not be judged, or if the "
        "backend takes none.",
    ),
    "repro": Command(
        "reduce a failing case, and write a folder for a bug report",
        "EXP-float32-nan --backend Xnnpack",
        "The exit status is 1 if the case fails, 0 if it passes, and 2 if the backend declines it.",
    ),
    "compare": Command(
        "find the nodes of a model that a backend gets wrong",
        "model.tflite --delegate ./libmine.so",
        "The exit status is 1 if a node or the whole model is wrong. It is 2 if one is not judged, if the "
        "backend declines the model or does not get through it, or if the model is over a limit.",
    ),
    "bench": Command(
        "check backends on an operator or a model, and time them side by side",
        "--op TANH --backend Xnnpack --backend CpuAcc",
        "The exit status is 1 if a backend is wrong. Otherwise it is 2 if one is not judged, or if nothing "
        "could be timed.",
    ),
    "plan": Command(
        "print the kernel calls of a model, with what is fused and what works in place",
        "model.tflite --backend-option fusion=false",
    ),
    "ops": Command("print which backend runs which operator and type", "--op CONV_2D --backend GpuAcc"),
    "backends": Command("list the backends, and whether each can run here", ""),
}

STATUSES = """Exit status:
  0  everything was checked, and nothing is wrong
  1  a backend is wrong
  2  bad usage, something was not checked, or the harness itself failed"""


def module_of(name: str) -> ModuleType:
    return import_module(f"harness.cli.{name.replace('-', '_')}")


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
        epilog=f"{_example('run')}\n\n{STATUSES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=harness.__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    chosen = next((word for word in argv if word in COMMANDS), None)
    for name, (summary, _, statuses) in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=textwrap.fill(f"{summary[0].upper()}{summary[1:]}.", 78),
            epilog=f"{textwrap.fill(statuses, 78, break_on_hyphens=False)}\n\n{_example(name)}".lstrip(),
            formatter_class=argparse.RawDescriptionHelpFormatter,  # a wrapped example cannot be pasted
            allow_abbrev=False,
        )
        if name == chosen:
            module = module_of(name)
            module.add_arguments(command)
            command.set_defaults(main=module.main)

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

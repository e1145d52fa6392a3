"""The `tflite-harness` command. Each subcommand imports what it needs, so that --help is quick."""

import sys
from collections.abc import Sequence

from harness.cli.arguments import parse
from harness.errors import UsageError


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 nothing wrong; 1 a backend is wrong; 2 bad usage, or nothing could be judged."""
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        if arguments.command == "backends":
            from harness.cli.backends import list_backends

            return list_backends()
        if arguments.command == "ops":
            from harness.cli.ops import print_support

            return print_support(arguments)
        if arguments.command == "plan":
            from harness.cli.plan import print_plan

            return print_plan(arguments)
        from harness.cli.run import run

        return run(arguments)
    except UsageError as error:
        print(f"tflite-harness: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("tflite-harness: interrupted", file=sys.stderr)
    return 2

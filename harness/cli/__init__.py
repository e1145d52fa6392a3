"""The `tflite-harness` command."""

import sys
from collections.abc import Sequence

from harness.cli.arguments import parse
from harness.errors import UsageError, internal_error
from harness.report.printing import print_problem
from harness.report.streams import tolerant_standard_streams


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 all was checked and is right; 1 a backend is wrong; 2 anything else."""
    try:
        with tolerant_standard_streams():
            arguments = parse(sys.argv[1:] if argv is None else argv)
            return int(arguments.main(arguments))
    except UsageError as error:
        print_problem(str(error))
    except KeyboardInterrupt:
        print_problem("interrupted")
    except Exception as error:
        print_problem(internal_error(error))
    return 2

"""`tflite-harness diff`"""

import argparse
from pathlib import Path

from harness.errors import UsageError
from harness.report.diff.runs import difference
from harness.report.diff.text import as_text
from harness.report.printing import print_text
from harness.report.stored.reading import files_in, read


def diff(arguments: argparse.Namespace) -> int:
    renamed = {}
    for text in arguments.rename:
        before, equals, after = text.partition("=")
        if not equals:
            raise UsageError(f"--rename takes OLD=NEW, not {text!r}")
        renamed[before] = after
    old, new = ([*map(read, files_in([Path(name)]))] for name in (arguments.old, arguments.new))
    found = difference(old, new, renamed)
    print_text(as_text(found, arguments.all))
    return found.status

"""`tflite-harness backends`"""

import argparse

from harness.backends.registry import BackendSpec, registered
from harness.report.printing import print_bytes, print_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--print-known-failures",
        metavar="NAME",
        help="print the known failures shipped:NAME instead, as a file that you can edit",
    )


def main(arguments: argparse.Namespace) -> int:
    from harness.report.progress import tracked
    from harness.report.table import table
    from harness.runner.known.findings import shipped_text

    if arguments.print_known_failures is not None:
        print_bytes(f"{shipped_text(arguments.print_known_failures)}\n".encode())
        return 0
    with tracked(list(registered().values()), "Starting", "backends") as specs:
        rows = [_row(spec) for spec in specs]
    print_text(table(["backend", "from", "runs", "here"], rows, text_columns=4))
    return 0


def _row(spec: BackendSpec) -> list[str]:
    from harness.runner.handle import BackendHandle

    handle = BackendHandle(spec)
    handle.close()
    info = handle.info
    versions = ", ".join(f"{name} {version}" for name, version in info.versions.items())
    available = f"available ({versions})" if versions else "available"
    status = f"unavailable: {' '.join(info.unavailable.split())}" if info.unavailable else available
    return [spec.name, spec.origin, "by default" if spec.default else "when named", status]

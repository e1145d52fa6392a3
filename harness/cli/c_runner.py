"""`tflite-harness c-runner`"""

import argparse
import shlex
from pathlib import Path

from harness.commands import shell_line
from harness.errors import UsageError
from harness.report.printing import print_text
from harness.runner.values import path_in

_COMPILERS = {
    "Linux, on the device": "cc",
    "Linux, for 64-bit Arm": "aarch64-linux-gnu-gcc",
    "Android, with the NDK in $NDK": '"$NDK"/toolchains/llvm/prebuilt/*/bin/aarch64-linux-android26-clang',
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="where to write the sources")
    parser.add_argument(
        "--build", metavar="CC", help="also build DIR/runner with this C compiler, which may have flags"
    )


def main(arguments: argparse.Namespace) -> int:
    from harness.boards import c_build

    folder = path_in(Path(), arguments.folder)
    compiler = None if arguments.build is None else _words(arguments.build)
    c_build.write_sources(folder)
    if compiler:
        print_text(f"built {c_build.build(compiler, folder / c_build.PROGRAM)}")
        return 0
    print_text(
        f"wrote the runner's sources; {shell_line(['cd', '--', str(folder)])}, and build it with one of:"
    )
    for where, program in _COMPILERS.items():
        print_text(f"  # {where}")
        print_text(f"  {program} -O2 -o {c_build.PROGRAM} *.c litert/*.c -ldl")
    return 0


def _words(compiler: str) -> list[str]:
    try:
        words = shlex.split(compiler)
    except ValueError as error:
        raise UsageError(f"cannot read --build {compiler!r}: {str(error).lower()}") from None
    if not words:
        raise UsageError("--build needs a C compiler, such as cc")
    return words

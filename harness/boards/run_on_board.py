"""Runs the cases that `tflite-harness export` wrote, for `tflite-harness judge`.

It needs Python 3.7 or later on a system with fork, numpy, and ai-edge-litert or tflite-runtime.
After an interruption or a reboot, the same command carries on.

Example: python3 run_on_board.py --delegate ./libmine.so --delegate-option precision=high
"""

from __future__ import annotations

import argparse
import hashlib
import os
import platform
import re
import signal
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from harness.backends.interpreter.engine import Setup
from harness.backends.interpreter.runtimes import RESOLVERS, RUNTIMES, Runtime
from harness.boards.device import Attempt, BoardSession, Device
from harness.boards.format import MODEL, NO_COMPILED_FILE, Case, Manifest, escaped, first_word, read_manifest
from harness.boards.journal import Journal
from harness.errors import Unavailable, UsageError
from harness.process.launch import STOP_SIGNALS

INTERPRETERS = ("LiteRt", "TfliteRuntime")


def find_runtime(wanted: str | None) -> tuple[str, Runtime]:
    """Returns the runtime with this name, or else the first that is installed, and its name."""
    causes = []
    for name in [wanted] if wanted else INTERPRETERS:
        runtime = replace(RUNTIMES[name], needs_numpy_1=False)  # a board may have its own build, for numpy 2
        try:
            if runtime.load().OpResolverType and runtime.versions():
                return name, runtime
        except (Unavailable, AttributeError) as error:
            causes.append(str(error).partition("; pip install")[0])
    raise UsageError(f"pip install ai-edge-litert, or tflite-runtime 2.7 or later ({'; '.join(causes)})")


def log_header(
    manifest: Manifest, interpreter: str, runtime: Runtime, arguments: argparse.Namespace
) -> list[tuple[str, str]]:
    """Returns the lines that start the log. A run carries on only under the same ones."""
    lines = [f"version {package} {version}" for package, version in runtime.versions().items()]
    lines.append(f"option threads {arguments.threads}")
    if arguments.delegate:
        name = Path(arguments.delegate).name
        build = hashlib.sha256(Path(arguments.delegate).read_bytes()).hexdigest()[:16]
        lines += [f"version delegate-sha256 {build}", f"flag delegate {arguments.delegate}"]
        lines += (f"flag delegate-option {key}={value}" for key, value in arguments.delegate_option)
        lines += [f"flag interpreter {interpreter}"] if interpreter != "LiteRt" else []
    else:
        names = {"optimized": "LiteRtCpu", "reference": "LiteRtRef", "xnnpack": "Xnnpack"}
        name = names[arguments.kernels] if interpreter == "LiteRt" else interpreter
        lines += [f"option kernels {arguments.kernels}", f"flag backend {name}"]
        lines += [f"flag backend-option kernels={arguments.kernels}"] if interpreter != "LiteRt" else []
    lines += [f"flag backend-option threads={arguments.threads}"] if arguments.threads != 1 else []
    lines += [f"option compiled {arguments.compiled}"] if arguments.compiled else []
    lines += [f"hardware system {platform.platform()}", f"hardware machine {platform.machine()}"]
    lines += [f"hardware cpu {_processor()}", f"hardware cores {os.cpu_count()}"]
    lines = [f"export {manifest.id}", f"backend {arguments.name or name}", *lines]
    return [first_word(escaped(line).encode(errors="replace").decode()) for line in lines]


def _processor() -> str:
    for path, pattern in (("device-tree/model", r"([^\0]+)"), ("cpuinfo", r"model name\s*: (.+)")):
        with suppress(OSError):
            found = re.search(pattern, Path("/proc", path).read_text(errors="replace"))
            if found:
                return found[1]
    return platform.machine()


def _show_progress(done: int, total: int, name: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{done} of {total} cases  {name}"[:80], end="", file=sys.stderr, flush=True)
    elif done and done % max(total // 10, 100) == 0:
        print(f"{done} of {total} cases", file=sys.stderr, flush=True)


def _board_session(case: Case, arguments: argparse.Namespace) -> BoardSession:
    """Its model is empty if the compiler made none."""
    model, feeds = case.load(arguments.export)
    if arguments.compiled:
        path = arguments.export / "cases" / case.name / arguments.compiled
        model = path.read_bytes() if path.exists() else b""
    return BoardSession(model, case.nodes, feeds)


def run_cases(manifest: Manifest, device: Device, journal: Journal, arguments: argparse.Namespace) -> None:
    for case in manifest.cases:
        if case.name in journal.endings:
            continue
        _show_progress(len(journal.endings), len(manifest.cases), case.name)
        sessions = [_board_session(each, arguments) for each in (case, *case.others)]
        device.restart_if_lost()
        journal.write(f"case {case.name}", durable=True)  # so that it is known if the board goes down
        try:
            if not sessions[0].model:
                attempt = Attempt("error", f"{NO_COMPILED_FILE} {arguments.compiled}")
            elif arguments.compiled and case.others:
                attempt = Attempt(
                    "unsupported", "--compiled gives one model, and the case has several sessions"
                )
            else:
                attempt = device.run(sessions, case.steps)
            journal.add(case.name, attempt.claims, attempt.outputs)
        except (KeyboardInterrupt, Unavailable, OSError):
            journal.end(case.name, "interrupted", "")
            raise
        journal.end(case.name, attempt.ending, attempt.message)
    journal.write(durable=True)


def _pair(text: str) -> tuple[str, str]:
    if "=" not in text[1:]:
        raise argparse.ArgumentTypeError(f"write it as KEY=VALUE, not {text!r}")
    key, _, value = text.partition("=")
    return key, value


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    add = parser.add_argument
    add("export", nargs="?", type=Path, default=Path(__file__).parent, help="default: this file's folder")
    add("--delegate", metavar="PATH", type=os.path.abspath, help="the external delegate to test")
    add("--delegate-option", metavar="KEY=VALUE", type=_pair, action="append", default=[], help="repeatable")
    add("--kernels", choices=RESOLVERS, default="optimized", help="without a delegate (default: optimized)")
    add("--interpreter", choices=INTERPRETERS, help="default: the first that is installed")
    add("--threads", metavar="N", type=int, default=1, help="default: 1")
    add("--timeout", metavar="S", type=float, default=60, help="seconds per case (default: 60)")
    add("--compiled", metavar="FILE", help=f"run this file of each case's folder in place of {MODEL}")
    add("--name", help="the backend's name in the results (default: the delegate's file name)")
    add("--outputs", metavar="DIR", type=Path, help="default: outputs, in the export")
    add("--restart", action="store_true", help="replace the run that the outputs' folder holds")
    arguments = parser.parse_args(argv)
    if arguments.threads < 1 or not arguments.timeout > 0:
        parser.error("--threads and --timeout must be above 0")
    if not arguments.delegate and (arguments.delegate_option or arguments.compiled):
        parser.error("--delegate-option and --compiled need --delegate PATH")
    if arguments.delegate and arguments.kernels != "optimized":
        parser.error("--kernels does not go with --delegate")
    if len(dict(arguments.delegate_option)) < len(arguments.delegate_option):
        parser.error("a delegate option is given twice")
    return arguments


def run(arguments: argparse.Namespace) -> str:
    if not hasattr(os, "fork") or sys.byteorder != "little":
        raise UsageError("this needs a little-endian system with fork, such as Linux")
    manifest = read_manifest(arguments.export)
    interpreter, runtime = find_runtime(arguments.interpreter)
    if arguments.compiled and "sources" in manifest.header:
        raise UsageError("the models of this export are compiled already; leave out --compiled")
    folders = [arguments.export / "cases" / case.name for case in manifest.cases]
    if arguments.compiled and not any((folder / arguments.compiled).is_file() for folder in folders):
        raise UsageError(
            f"no case's folder holds a file {arguments.compiled}; "
            "export with --plain, and compile the models first"
        )
    outputs = arguments.outputs or arguments.export / "outputs"
    header = log_header(manifest, interpreter, runtime, arguments)
    options = tuple(arguments.delegate_option)
    setup = Setup(runtime, arguments.kernels, arguments.threads, arguments.delegate, options)
    try:
        with closing(Device(setup, bool(arguments.compiled), arguments.timeout)) as device:
            device.start()  # before an earlier run is replaced
            journal = Journal(outputs, header, manifest, arguments.restart)
            run_cases(manifest, device, journal, arguments)
    finally:
        if sys.stderr.isatty():
            print("\r\033[K", end="", file=sys.stderr, flush=True)
    counts = Counter("ran" if ending == "ok" else ending for ending in journal.endings.values())
    summary = ", ".join(f"{count} {ending}" for ending, count in counts.most_common())
    summary = summary or "no case to run"  # the compiler made no model
    return f"{summary}. Nothing is judged yet: copy {outputs} back, and run tflite-harness judge"


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 if every case has been tried, whatever came of it, and otherwise 2."""
    arguments = parse(argv)
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)
    try:
        print(run(arguments))
        return 0
    except (UsageError, Unavailable) as error:
        cause = str(error)
    except OSError as error:
        cause = f"{error.filename or 'cannot write the outputs'}: {error.strerror}"
    except KeyboardInterrupt:
        cause = "interrupted; the same command carries on"
    print(f"{Path(__file__).name}: {cause}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())

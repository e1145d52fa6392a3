"""The JSON file of a run. docs/results.md describes the format."""

import json
import os
import platform
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import harness
from harness.cases.depth import DEFAULT
from harness.errors import UsageError
from harness.runner.known.staleness import Stale
from harness.runner.result import BackendInfo, Result

SCHEMA = 1


def check_writable(path: Path, what: str = "results") -> None:
    """Called before the run, so that its results are not lost to a typo."""
    if path.is_dir():
        raise UsageError(f"cannot write {what} to {path}: it is a folder")
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {what} to {path}: the folder {path.parent} does not exist")
    if not os.access(path if is_stream(path) else path.parent, os.W_OK):
        raise UsageError(f"cannot write {what} to {path}: permission denied")


def write_results(
    path: Path,
    results: Sequence[Result],
    backends: Iterable[BackendInfo],
    complete: bool = True,
    stale: Iterable[Stale] = (),
    depth: str = DEFAULT,
    seed: int | None = None,
) -> None:
    """The file is replaced whole or not at all."""
    profiles = {result.profile for result in results if result.verdict != "unavailable"}
    infos = sorted(backends, key=lambda info: info.name)
    document = {
        "schema": SCHEMA,
        "complete": complete,
        "depth": depth,
        "seed": seed,
        "versions": {
            "harness": harness.__version__,
            "python": platform.python_version(),
            **{name: version(name) for name in ("ai-edge-litert", "numpy")},
        },
        "hardware": {
            "system": platform.platform(),
            "machine": platform.machine(),
            "cpu": _cpu(),
            "cores": os.cpu_count(),
        },
        "profile": profiles.pop() if len(profiles) == 1 else None,
        "backends": {
            info.name: {key: value for key, value in vars(info).items() if key != "name"} for info in infos
        },
        "stale": [vars(each) for each in stale],
        "results": [
            vars(result) for result in sorted(results, key=lambda result: (result.backend, result.case))
        ],
    }
    text = json.dumps(document, indent=1, allow_nan=False) + "\n"
    if is_stream(path):
        path.write_text(text, encoding="utf-8")
        return
    path = path.resolve()  # through a link, not over it
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/null, which must be written to and not replaced."""
    return path.exists() and not path.is_file()


def _cpu() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text(errors="replace").splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())

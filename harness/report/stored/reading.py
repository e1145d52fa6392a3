"""Opens a file of `run`, `judge`, `sweep`, `compare` or `repro`, or says why it cannot."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import harness
from harness.errors import UsageError
from harness.report.printing import visible
from harness.report.stored import formats
from harness.report.stored.fields import Misfit
from harness.runner.result import BackendInfo, Result

NEWEST_SCHEMA = 1
RESULTS, SWEEP, COMPARISON, REPRODUCER = "results", "sweep", "compare", "repro"
_KINDS = {  # by a key that only it has
    "results": (RESULTS, formats.RESULTS),
    "outside_bound": (SWEEP, formats.SWEEP),
    "faults": (COMPARISON, formats.COMPARISON),
    "result": (REPRODUCER, formats.REPRODUCER),
}
_WANTED = "give a file that --json wrote in run, judge, sweep or compare"


@dataclass(frozen=True, eq=False)
class Stored:
    """All its text is printable, but for the line breaks and tabs of messages, and a backend's flags."""

    name: str
    kind: str
    document: dict[str, Any]
    results: list[Result] = field(default_factory=list)

    def info(self, backend: str) -> BackendInfo:
        return BackendInfo(backend, **self.document.get("backends", {}).get(backend, {}))


def files_in(paths: Iterable[Path]) -> list[Path]:
    """A folder stands for the .json files in and below it."""
    found: list[Path] = []
    for path in paths:
        inside = sorted(each for each in path.rglob("*.json") if each.is_file()) if path.is_dir() else [path]
        if not inside:
            raise UsageError(f"the folder {visible(str(path))} has no .json file")
        found += inside
    return found


def read(path: Path) -> Stored:
    name = visible(str(path))
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
    return parse(content, name)


def parse(content: bytes, name: str) -> Stored:
    try:
        kind, document = _checked(_decoded(content, name), name)
    except RecursionError:
        raise UsageError(f"{name} is damaged: it is nested too deeply") from None
    except Misfit as misfit:
        raise UsageError(f"{name} is damaged: {misfit}") from None
    usual = {"profile": document.get("profile", "")}
    results = [Result(**usual | each).as_counted() for each in document.pop("results", ())]
    return Stored(name, kind, document, results)


def _decoded(content: bytes, name: str) -> Any:
    start = content[:1024].decode(json.detect_encoding(content), "replace").lstrip()
    if not start and len(content) <= 1024:
        raise UsageError(f"{name} is empty")
    try:
        return json.loads(content)
    except ValueError as error:
        if not start.startswith("{"):
            raise UsageError(f"{name} is not JSON; {_WANTED}") from None
        raise UsageError(f"{name} is damaged: {_damage(error)}") from None


def _damage(error: ValueError) -> str:
    if isinstance(error, UnicodeDecodeError):
        return "it is cut short" if error.end == len(error.object) else f"byte {error.start} is not text"
    if not isinstance(error, json.JSONDecodeError):
        return "a number in it is too long"
    if not set(error.doc[error.pos :]) & set("}\n") or error.msg.startswith("Unterminated string"):
        return f"it is cut short in line {error.lineno}"
    return f"{error.msg.removesuffix(' at').lower()} at line {error.lineno}, column {error.colno}"


def _checked(document: Any, name: str) -> tuple[str, dict[str, Any]]:
    schema = document.get("schema") if isinstance(document, dict) else None
    if type(schema) is int and schema > NEWEST_SCHEMA:
        raise UsageError(
            f"{name} has schema {schema}, which is newer than the {NEWEST_SCHEMA} that "
            f"tflite-harness {harness.__version__} reads; upgrade the harness"
        )
    if type(schema) is int and schema > 0:
        for key, (kind, check) in _KINDS.items():
            if key in document:
                return kind, check(document)
        if "benchmarks" in document:
            raise UsageError(f"{name} has the times of bench, which no report shows; {_WANTED}")
    elif schema is not None and "results" in document:
        raise UsageError(f"{name} is damaged: its schema should be 1, but is {schema!a:.40}")
    raise UsageError(f"{name} is not a results file; {_WANTED}")

"""Opens a file of `run`, `judge`, `sweep`, `compare` or `repro`, or says why it cannot."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

import harness
from harness.errors import UsageError
from harness.files import read_whole
from harness.report.printing import visible
from harness.report.stored import schema
from harness.report.stored.cleaning import cleaned
from harness.runner.result import BackendInfo, Result

RESULTS, SWEEP, COMPARISON, REPRODUCER = "results", "sweep", "compare", "repro"
_KINDS = {  # by a key that only it has
    "results": (RESULTS, schema.Run),
    "outside_bound": (SWEEP, schema.Sweep),
    "faults": (COMPARISON, schema.Comparison),
    "result": (REPRODUCER, schema.Reproducer),
}
_WANTED = "give a file that --json wrote in run, judge, sweep or compare"


@dataclass(frozen=True, eq=False)
class Stored:
    """One file. Its text is printable, but for line breaks and tabs in messages, and a backend's flags."""

    name: str
    kind: str
    document: Any  # of the type in schema.py that `kind` stands for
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
    return parse(read_whole(path, name), name)


def parse(content: bytes, name: str) -> Stored:
    try:
        document = _decoded(content, name)
        kind, layout = _kind_of(document, name)
        document = msgspec.convert(cleaned(_with_defaults(document)), layout)
    except RecursionError:
        raise UsageError(f"{name} is damaged: it is nested too deeply") from None
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        words = (f"{place.removesuffix('`')}: " if place else "") + problem[0].lower() + problem[1:]
        raise UsageError(f"{name} is damaged: {words}") from None
    if contradiction := next(_contradictions(document), None):
        raise UsageError(f"{name} is damaged: {contradiction}")
    return Stored(name, kind, document, [result.as_counted() for result in document.pop("results", ())])


def _decoded(content: bytes, name: str) -> Any:
    """The standard decoder finds the encoding, and takes the NaN and lone surrogates that msgspec refuses."""
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise UsageError(f"{name} is empty") from None
        if not error.doc.lstrip().startswith("{"):
            raise UsageError(f"{name} is not JSON; {_WANTED}") from None
        raise UsageError(f"{name} is damaged: {_damage(error)}") from None
    except ValueError as error:
        raise UsageError(f"{name} is not JSON, or is damaged ({error}); {_WANTED}") from None


def _damage(error: json.JSONDecodeError) -> str:
    if not set(error.doc[error.pos :]) & set("}\n") or error.msg.startswith("Unterminated string"):
        return f"it is cut short in line {error.lineno}"
    return f"{error.msg.removesuffix(' at').lower()} at line {error.lineno}, column {error.colno}"


def _kind_of(document: Any, name: str) -> tuple[str, Any]:
    version = document.get("schema") if isinstance(document, dict) else None
    if type(version) is int and version > schema.SCHEMA:
        raise UsageError(
            f"{name} has schema {version}, which is newer than the {schema.SCHEMA} that "
            f"tflite-harness {harness.__version__} reads; upgrade the harness"
        )
    if type(version) is int and version > 0:
        if key := next((key for key in _KINDS if key in document), None):
            return _KINDS[key]
        if "benchmarks" in document:
            raise UsageError(f"{name} has the times of bench, which no report shows; {_WANTED}")
    elif version is not None and "results" in document:
        raise UsageError(f"{name} is damaged: its schema should be 1, but is {version!a:.40}")
    raise UsageError(f"{name} is not a results file; {_WANTED}")


def _with_defaults(document: dict[str, Any]) -> dict[str, Any]:
    """In the file of a run, a null stands for a field's default, and a result's profile is the file's."""
    if not isinstance(results := document.get("results"), list):
        return document
    usual = {"profile": document.get("profile") or ""}
    filled = [usual | _without_nulls(each) if isinstance(each, dict) else each for each in results]
    return _without_nulls(document) | {"results": filled}


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _contradictions(document: dict[str, Any]) -> Iterator[str]:
    """Finds fields that have the right types, but do not fit each other."""
    if (shard := document.get("shard")) and not 1 <= shard["index"] <= shard["count"]:
        yield f"shard cannot be {shard['index']} of {shard['count']}"
    for result in [document["result"]] if "result" in document else document.get("results", ()):
        if result.plot and len(result.plot["x"]) != len(result.plot["shares"]):
            yield f"the plot of {result.case} should have as many items in x as in shares"
        for graph in result.graphs or ():
            places = (at for node in graph["nodes"] for at in (*node["inputs"], *node["outputs"]))
            if any(at >= len(graph["tensors"]) for at in places):
                yield f"a node in the graphs of {result.case} has a tensor that they lack"
        if any(not len(x["shape"]) == len(x["needed"]) == len(x["shown"]) for x in result.inputs or ()):
            yield f"the inputs of {result.case} should have as many items in needed and shown as in shape"
    for key in ("ranges", "bins"):
        for place, each in enumerate(document.get(key, ())):
            if len(each["low"]) != len(each["high"]):
                yield f"{key}[{place}] should have as many items in low as in high"

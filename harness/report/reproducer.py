"""The folder for a bug report. docs/reference/file-formats.md describes its files."""

import io
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.accuracy.expected import Expected, FloatRules
from harness.diagnose.oracle import Evidence
from harness.diagnose.shrink import Shrunk
from harness.diagnose.target import Target
from harness.errors import UsageError
from harness.files import json_bytes, write_whole
from harness.model import Array
from harness.reference.propagation import stored
from harness.report import script
from harness.report.environment import environment
from harness.report.failure import describe_failure
from harness.report.model_text import describe_model, size_of
from harness.report.stored.schema import SCHEMA, Reproducer

_NUMBERED = re.compile(r"(input|expected|accepted|got)_\d+(\.run\d+)?\.npy|model_[B-Z]\.tflite")
_SESSIONS = "\nSession B has `model_B.tflite`, and so on. The files count the runs of all sessions together."


def is_reproducers(name: str) -> bool:
    fixed = ("model.tflite", "repro.py", "README.md", "report.json", script.GUARDS)
    return name in fixed or bool(_NUMBERED.fullmatch(name))


def check_folder(folder: Path, overwrite: bool) -> None:
    """Called before the work."""
    nearest = next(each for each in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise UsageError(f"cannot write to the folder {folder}: {nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write to the folder {folder}: permission denied")
    if not overwrite and folder.is_dir() and any(folder.iterdir()):
        raise UsageError(f"the folder {folder} exists already; name another, or add --force to write into it")


def write_reproducer(folder: Path, shrunk: Shrunk, target: Target, command: str) -> None:
    """Of what the folder holds, it replaces only the files of a reproducer."""
    evidence = shrunk.last
    report: Reproducer = {
        "schema": SCHEMA,
        "command": command,
        **environment([target.handle.info]),
        "result": evidence.result,
        "caveat": shrunk.caveat or None,
    }
    files = {
        **{script.model_file(n): job.model for n, job in enumerate(evidence.prepared.job.sessions)},
        **_arrays(evidence),
        "repro.py": script.script(target, evidence, _as_a_whole(evidence)).encode(),
        **script.helpers(target, evidence),
        "README.md": _readme(shrunk, target, report).encode(errors="backslashreplace"),
        "report.json": json_bytes(report),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            write_whole(folder / name, content)
        for old in folder.iterdir():
            if is_reproducers(old.name) and old.name not in files:
                old.unlink()
    except OSError as error:
        raise UsageError(f"cannot write to the folder {folder}: {error.strerror}") from None


def describe_shrunk(shrunk: Shrunk) -> str:
    before, after = size_of(shrunk.first.built), size_of(shrunk.last.built)
    lines = [describe_failure(shrunk.last.result), "", describe_model(shrunk.last.built), ""]
    if shrunk.last is not shrunk.first:
        lines.append(f"Reduced from {before} to {after}, in {shrunk.attempts:,} attempts.")
    if shrunk.caveat:
        lines.append(f"Note: {shrunk.caveat}.")
    return "\n".join(lines).rstrip()


def _arrays(evidence: Evidence) -> dict[str, bytes]:
    runs, files = evidence.built.all_runs, {}
    for number, run in enumerate(runs):
        kinds = {
            "input": run.inputs,
            "expected": [_rounded(expected) for expected in run.expected],
            "accepted": [_accepted(expected.parts()) for expected in run.expected],
            "got": next(iter(evidence.execution.outputs[number:]), ()),
        }
        suffix = f".run{number + 1}" if len(runs) > 1 else ""
        for kind, arrays in kinds.items():
            for place, array in enumerate(arrays):
                np.save(content := io.BytesIO(), array, allow_pickle=False)
                files[f"{kind}_{place}{suffix}.npy"] = content.getvalue()
    return files


def _rounded(expected: Expected) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(stored(replace(expected, others=())).value).astype(expected.dtype)


def _accepted(expected: Expected) -> Array:
    """The lowest and highest stored values, for each defensible answer."""
    with np.errstate(all="ignore"):
        intervals = [
            stored(replace(expected, interval=interval, others=())) for interval in expected.intervals
        ]
    low, high = (
        np.array([interval.low for interval in intervals]),
        np.array([interval.high for interval in intervals]),
    )
    if isinstance(rules := expected.rules, FloatRules) and rules.may_flush:
        tiny = np.nextafter(rules.format.tiny, 0)  # what may be flushed may be any subnormal
        near = (low <= tiny) & (high >= -tiny)
        low, high = np.where(near, np.fmin(low, -tiny), low), np.where(near, np.fmax(high, tiny), high)
    return np.array([low, high])


def _as_a_whole(evidence: Evidence) -> tuple[Any, ...]:
    """The run, the output and the words for a bias, for noise, or for a zero of the wrong sign."""
    for number, outputs in enumerate(evidence.execution.outputs):
        for place, got in enumerate(outputs):
            comparison = evidence.prepared.compare(number, place, got)
            low, high = _accepted(evidence.built.all_runs[number].expected[place])
            inside = (low <= got) & (got <= high) | np.isnan(low) & np.isnan(got)
            if not comparison.ok and inside.any(axis=0).all():
                return number, place, comparison.bias or "a zero has the wrong sign"
    return ()


def _readme(shrunk: Shrunk, target: Target, report: Reproducer) -> str:
    versions = {**report["versions"], **target.handle.info.versions}
    facts = [f"{name} {version}" for name, version in versions.items()]
    facts += [
        f"{report['hardware']['cpu']}, {report['hardware']['system']}",
        f"found by: {report['command']}",
    ]
    blocks = [
        "# A model that goes wrong",
        _verbatim(describe_shrunk(shrunk)),
        f"To see it, with {script.needs(target, shrunk.last)} installed:",
        _verbatim("python repro.py"),
        "The script runs `model.tflite` on `input_*.npy`. `expected_*.npy` is the right result, rounded to\n"
        "its type. `accepted_*.npy` has the lowest and highest values that are allowed, and `got_*.npy` is\n"
        "what came out." + _SESSIONS * bool(shrunk.last.built.others),
        _verbatim("\n".join(facts)),
    ]
    return "\n\n".join(blocks) + "\n"


def _verbatim(text: str) -> str:
    """An indented block, which no text inside it can end."""
    return "\n".join(f"    {line}".rstrip() for line in text.splitlines())

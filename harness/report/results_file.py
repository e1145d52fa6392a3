"""The JSON file of a run. docs/results.md describes the format."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from harness.cases.depth import DEFAULT
from harness.files import write_json
from harness.report.environment import environment
from harness.runner.known.staleness import Stale
from harness.runner.result import BackendInfo, Result

SCHEMA = 1


def write_results(
    path: Path,
    results: Sequence[Result],
    backends: Iterable[BackendInfo],
    complete: bool = True,
    stale: Iterable[Stale] = (),
    depth: str = DEFAULT,
    seed: int | None = None,
    shard: dict[str, Any] | None = None,
) -> None:
    """The file is replaced whole or not at all."""
    profiles = {result.profile for result in results if result.verdict != "unavailable"}
    document = {
        "schema": SCHEMA,
        "complete": complete,
        "depth": depth,
        "seed": seed,
        "shard": shard,
        "profile": profiles.pop() if len(profiles) == 1 else None,
        **environment(backends),
        "stale": [vars(each) for each in stale],
        "results": [
            vars(result) for result in sorted(results, key=lambda result: (result.backend, result.case))
        ],
    }
    write_json(path, document)

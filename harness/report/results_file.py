"""The JSON file of a run. docs/results.md describes the format."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.cases.depth import DEFAULT
from harness.files import json_bytes, write_whole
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
    elsewhere: Mapping[str, Any] | None = None,
) -> None:
    """The file is replaced whole or not at all. `elsewhere` describes the machines that ran the cases."""
    profiles = {result.profile for result in results if result.verdict != "unavailable"}
    document = {
        "schema": SCHEMA,
        "complete": complete,
        "depth": depth,
        "seed": seed,
        "shard": shard,
        "profile": profiles.pop() if len(profiles) == 1 else None,
        **environment(backends),
        **(elsewhere or {}),
        "stale": [vars(each) for each in stale],
    }
    # A line for each result suits grep, and takes half the space and a fraction of the time of indenting.
    encode = json.JSONEncoder(allow_nan=False).encode
    ordered = sorted(results, key=lambda result: (result.backend, result.case))
    lines = ",".join(f"\n  {encode(vars(result))}" for result in ordered)
    write_whole(
        path, json_bytes(document).removesuffix(b"\n}\n") + f',\n "results": [{lines}\n ]\n}}\n'.encode()
    )

"""The JSON file of a run. docs/reference/file-formats.md describes the format."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import cast

from harness.cases.depth import DEFAULT
from harness.files import json_bytes, write_whole
from harness.report.environment import environment
from harness.report.stored.schema import SCHEMA, Environment, Run, StalePattern
from harness.runner.known.staleness import Stale
from harness.runner.result import BackendInfo, Result
from harness.runner.scope import Scope

_WHOLE_SUITE = Scope(DEFAULT, None)


def write_results(
    path: Path,
    results: Sequence[Result],
    backends: Iterable[BackendInfo],
    complete: bool = True,
    stale: Iterable[Stale] = (),
    scope: Scope = _WHOLE_SUITE,
    elsewhere: Environment | None = None,
) -> None:
    """The file is replaced whole or not at all. `elsewhere` describes the machines that ran the cases."""
    profiles = {result.profile for result in results if result.verdict != "unavailable"}
    document: Run = {
        "schema": SCHEMA,
        "complete": complete,
        "depth": scope.depth,
        "seed": scope.seed,
        "shard": scope.shard,
        "selection": list(scope.selection),
        "profile": profiles.pop() if len(profiles) == 1 else None,
        "bit_exact": next((result.bit_exact for result in results if result.bit_exact), None),
        **environment(backends),
        **(elsewhere or Environment()),
        "stale": [cast(StalePattern, vars(each)) for each in stale],
        "results": [],
    }
    # A line for each result suits grep, and takes half the space and a fraction of the time of indenting.
    encode = json.JSONEncoder(allow_nan=False).encode
    ordered = sorted(results, key=lambda result: (result.backend, result.case))
    lines = ",".join(f"\n  {encode(vars(result))}" for result in ordered)
    write_whole(path, json_bytes(document).removesuffix(b"]\n}\n") + f"{lines}\n ]\n}}\n".encode())

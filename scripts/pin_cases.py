"""Shows that a change leaves every case as it was: python scripts/pin_cases.py FILE [--op OP]...

If FILE does not exist, it gets each case's hash and a digest of its expectation in each profile. If it does,
the cases are compared with it. Expectations round differently on other processors, so use one machine.
"""

import argparse
import hashlib
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from harness.accuracy.profiles import PROFILES, Profile
from harness.cases import Case
from harness.cases.depth import THOROUGH
from harness.cases.suite import all_cases
from harness.errors import LeftOut
from harness.ops import OPERATORS
from harness.runner.judge import prepare


def pin(case: Case, profile: Profile) -> str:
    try:
        prepared, digest = prepare(case, profile), hashlib.sha1(usedforsecurity=False)
    except LeftOut as reason:
        return str(reason)
    digest.update(prepared.built.note.encode())
    for expected in (each for run in prepared.built.all_runs for each in run.expected):
        digest.update(repr((expected.dtype, expected.shape, expected.rules)).encode())
        arrays = [part for window in expected.intervals for part in (window.value, window.low, window.high)]
        for array in [*arrays, *([] if expected.noise is None else [expected.noise])]:
            digest.update(np.ascontiguousarray(array).data)
    return f"{prepared.digest} {digest.hexdigest()[:16]}"


def pins_of(op: str) -> dict[str, list[str]]:
    """The random cases of the thorough depth are pinned by name alone."""
    cases = {case.name: case for case in all_cases([op], THOROUGH)}
    return {
        name: [] if "-seed_" in name else [pin(case, profile) for profile in PROFILES.values()]
        for name, case in cases.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--op", action="append", choices=OPERATORS, metavar="OP", help="repeatable")
    parser.add_argument("-n", type=int, help="processes to use (default: all cores)")
    arguments = parser.parse_args()
    ops = arguments.op or list(OPERATORS)
    with ProcessPoolExecutor(arguments.n) as pool:
        found = dict(zip(ops, pool.map(pins_of, ops), strict=True))
    if not arguments.file.exists():
        arguments.file.write_text(json.dumps(found))
        return 0
    pinned = json.loads(arguments.file.read_text())
    compared = ops if arguments.op else sorted({*pinned, *found})
    old, new = ({n: p for op in compared for n, p in side.get(op, {}).items()} for side in (pinned, found))
    changed = sorted(name for name in {*old, *new} if old.get(name) != new.get(name))
    for name in changed:
        print(name, "is new" if name not in old else "is gone" if name not in new else "has changed")
    print(f"{len(changed)} of {len(old)} cases differ")
    return int(bool(changed))


if __name__ == "__main__":
    sys.exit(main())

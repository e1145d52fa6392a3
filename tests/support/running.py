"""Running cases and commands from tests."""

import os
import subprocess
import sys
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import pytest

import harness
from harness.accuracy.profiles import find_profile
from harness.backends import registry
from harness.cases.suite import named_cases
from harness.runner.handle import BackendHandle
from harness.runner.judge import judge

SUPPORT = Path(__file__).parent
ROOT = SUPPORT.parent.parent
OUTSIDE_DATA = Path(os.environ.get("HARNESS_OUTSIDE_DATA", ROOT.parent / "shared" / "data"))


@cache
def cases_of(op):
    """Leaves out those with large counts, which `test_index_width.py` runs one at a time."""
    return [case for case in named_cases([op]) if not case.has_large_count]


def cases(pattern):
    """The cases whose names match; the pattern starts with a whole operator name."""
    found = [case for case in cases_of(pattern.partition("-")[0]) if fnmatchcase(case.name, pattern)]
    assert found, f"no case matches {pattern}"
    return found


def backend_or_skip(name):
    try:
        return harness.get_backend(name)
    except harness.Unavailable as reason:
        pytest.skip(f"{name} is unavailable: {reason}")


def can_run(name):
    try:
        harness.get_backend(name)
    except harness.Unavailable:
        return False
    return True


def handle(name, **keywords):
    return BackendHandle(registry.find(name), **keywords)


def results(backend, chosen, profile="standard"):
    return [judge(case, backend, find_profile(profile)) for case in chosen]


def not_passed(found):
    return [f"{r.case}: {r.verdict}: {r.message} {r.worst[:1]}" for r in found if r.verdict != "pass"]


def users_environment(path=(), **variables):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
    return environment | {"PYTHONPATH": os.pathsep.join(map(str, [*path, SUPPORT])), **variables}


def python(*arguments, cwd, path=(), timeout=600, **variables):
    """Runs Python as a user would, with `path` in front of what is installed."""
    environment = users_environment(path, **variables)
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=timeout)


def command(*arguments, cwd, **keywords):
    return python("-m", "harness", *arguments, cwd=cwd, **keywords)


def pytest_run(*arguments, cwd, **keywords):
    return python("-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments, cwd=cwd, **keywords)


def advertise(folder, distribution, backends):
    """Makes `folder` look as if a distribution with these entry points were installed in it."""
    info = folder / f"{distribution}-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.0\n")
    lines = [f"{name} = {target}" for name, target in backends.items()]
    (info / "entry_points.txt").write_text("\n".join(["[harness.backends]", *lines, ""]))
    return folder

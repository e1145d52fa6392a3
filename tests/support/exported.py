"""Exporting cases, running them as a board would, and judging them."""

import dataclasses
import subprocess
import sys
from dataclasses import replace

import numpy as np

from harness.accuracy.profiles import STANDARD
from harness.boards.bundle import RUNNER
from harness.boards.exporting import export
from harness.boards.returned import Returned
from harness.runner.scope import Scope


def exported(folder, cases, profile=STANDARD, plain=False):
    export(folder, cases, profile, Scope("default", None), plain=plain)
    return folder


def runner_command(folder, *flags, python=sys.executable):
    return [str(word) for word in (python, "-I", folder / RUNNER.name, *flags)]


def on_board(folder, *flags, status=0, **keywords):
    done = subprocess.run(
        runner_command(folder, *flags, **keywords), capture_output=True, text=True, timeout=300
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


def judged(folder, outputs=None, known=()):
    returned = Returned(folder, outputs or folder / "outputs")
    return [
        returned.judge(case, [each for each in known if each.lists(case.name)]) for case in returned.cases
    ]


def verdicts(folder, outputs=None):
    return [result.verdict for result in judged(folder, outputs)]


def same(a, b):
    if dataclasses.is_dataclass(a):
        return type(a) is type(b) and all(
            same(*(getattr(x, f.name) for x in (a, b))) for f in dataclasses.fields(a)
        )
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, np.ndarray):
        return (a.dtype, a.shape, a.tobytes()) == (b.dtype, b.shape, b.tobytes())
    return a == b


def comparable(results):
    """A backend's own words may differ; those of a failure are the judge's."""
    return [result if result.actual == "fail" else replace(result, message="") for result in results]

"""Runs a case on a backend and gives the verdict."""

import hashlib
import math
from functools import lru_cache, partial
from typing import Any

import numpy as np

from harness.accuracy.compare import Comparison, compare
from harness.accuracy.expected import Expected, QuantizedRules
from harness.accuracy.profiles import Profile, find_profile
from harness.cases import Case, Run, Trial
from harness.model import Array, write_model
from harness.runner.execution import Job
from harness.runner.handle import BackendHandle
from harness.runner.result import Result, Verdict

_WORST_SHOWN = 5
_LARGEST_SHARE = 1e9  # stands for infinity too, which JSON lacks


@lru_cache(maxsize=1)  # the suites give each case to one backend after another
def _prepare(case: Case, profile: Profile) -> tuple[Trial, Job, str]:
    trial = case.build(profile)
    job = Job(
        write_model(trial.graph),
        tuple(range(len(trial.graph.nodes))),
        tuple(run.inputs for run in trial.runs),
        tuple(tuple((output.shape, output.dtype) for output in run.expected) for run in trial.runs),
    )
    digest = hashlib.sha256(job.model)
    for feed in job.feeds:
        for array in feed:
            digest.update(array.tobytes())
    return trial, job, digest.hexdigest()[:16]


def judge(case: Case, backend: BackendHandle, profile: Profile | None = None) -> Result:
    """Without a profile, the backend's own applies."""
    profile = profile or find_profile(backend.info.profile)
    result = partial(Result, case.name, backend.info.name, case.op, case.dtype, profile.name)
    if backend.info.unavailable:
        return result(Verdict.UNAVAILABLE.value, message=backend.info.unavailable)
    trial, job, digest = _prepare(case, profile)
    execution = backend.execute(job)
    used = 0.0
    # Wrong numbers come first: a backend that is wrong and then declines a resize is still wrong.
    for number, (run, outputs) in enumerate(zip(trial.runs, execution.outputs, strict=False), 1):
        for index, (got, expected) in enumerate(zip(outputs, run.expected, strict=True)):
            comparison = compare(got, expected)
            used = max(used, min(comparison.bound_used, _LARGEST_SHARE))
            if not comparison.ok:
                what = comparison.bias or f"{comparison.wrong} of {got.size} elements are outside the bound"
                lines = [f"{what} (output {index}, run {number} of {len(trial.runs)})"]
                lines += [_units(trial, index)] if isinstance(expected.rules, QuantizedRules) else []
                message = "\n".join([*lines, trial.note]).strip()
                return result(Verdict.FAIL.value, digest, message, used, _worst(got, expected, comparison, run))
    if execution.verdict:
        return result(execution.verdict.value, digest, execution.message)
    return result(Verdict.PASS.value, digest, bound_used=used)


def _units(trial: Trial, index: int) -> str:
    graph = trial.graph
    produced = {i for node in graph.nodes for i in node.outputs}
    shown = [t for i, t in enumerate(graph.tensors) if i not in produced or i == graph.outputs[index]]
    parameters = "; ".join(f"{t.name}: scale {t.scale:.9g}, zero point {t.zero_point}" for t in shown)
    return f"values are stored integers ({parameters})"


def _worst(got: Array, expected: Expected, comparison: Comparison, run: Run) -> list[dict[str, Any]]:
    """The elements furthest out; among equals, those with the largest error. One per distinct input."""
    window, shares = expected.window, comparison.shares
    with np.errstate(all="ignore"):
        error = np.nan_to_num(np.abs(got.astype(np.float64) - window.value), nan=np.inf)
    candidates = np.flatnonzero(shares > (1 if comparison.wrong else 0.5))
    order = np.lexsort((-error.ravel()[candidates], -shares.ravel()[candidates]))
    operands = [np.broadcast_to(operand, got.shape) for operand in run.operands]
    elements: dict[str, dict[str, Any]] = {}
    for position in candidates[order[:1000]]:
        at = np.unravel_index(position, got.shape)
        value, inputs = window.value[at], [_plain(operand[at]) for operand in operands]
        edge = window.high[at] if got[at] > value else window.low[at]
        element = {
            "index": [int(i) for i in at],
            "inputs": inputs,
            "expected": _plain(value),
            "got": _plain(got[at]),
            "bound": _plain(abs(edge - value)) if np.isfinite(value) else 0,
        }
        elements.setdefault(str(inputs or position), element)
        if len(elements) == _WORST_SHOWN:
            break
    return list(elements.values())


def _plain(number: np.generic) -> int | float | str:
    value: int | float = number.item()
    return value if math.isfinite(value) else str(value)

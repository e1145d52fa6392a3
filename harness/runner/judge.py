"""Runs a case on a backend and gives the verdict."""

import hashlib
import math
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np

from harness.accuracy.compare import Comparison, compare
from harness.accuracy.expected import Expected, QuantizedRules
from harness.accuracy.profiles import Profile, find_profile
from harness.cases import Case, Run, Trial
from harness.model import Array, write_model
from harness.runner.execution import Job, same_bits
from harness.runner.handle import BackendHandle
from harness.runner.result import Result, Verdict

_WORST_SHOWN = 5
_LARGEST_SHARE = 1e9  # stands for infinity too, which JSON lacks


@dataclass
class _Prepared:
    trial: Trial
    job: Job
    digest: str
    # Backends often agree to the bit, and then one comparison serves them all.
    compared: dict[tuple[int, int], tuple[Array, Comparison]] = field(default_factory=dict)

    def compare(self, run: int, output: int, got: Array) -> Comparison:
        earlier = self.compared.get((run, output))
        if earlier is None or not same_bits([got], [earlier[0]]):
            earlier = self.compared[run, output] = got, compare(got, self.trial.runs[run].expected[output])
        return earlier[1]


@lru_cache(maxsize=1)  # the suites give each case to one backend after another
def _prepare(case: Case, profile: Profile) -> _Prepared:
    trial = case.build(profile)
    job = Job(
        write_model(trial.graph),
        tuple(range(len(trial.graph.nodes))),
        tuple(run.inputs for run in trial.runs),
        tuple(tuple((output.shape, output.dtype) for output in run.expected) for run in trial.runs),
    )
    digest = hashlib.sha1(job.model, usedforsecurity=False)
    for feed in job.feeds:
        for array in feed:
            digest.update(array.tobytes())
    return _Prepared(trial, job, digest.hexdigest()[:16])


def judge(case: Case, backend: BackendHandle, profile: Profile | None = None) -> Result:
    """Without a profile, the backend's own applies."""
    profile = profile or find_profile(backend.info.profile)
    result = partial(Result, case.name, backend.info.name, case.op, case.dtype, profile.name)
    if backend.info.unavailable:
        return result(Verdict.UNAVAILABLE.value, message=backend.info.unavailable)
    prepared = _prepare(case, profile)
    trial, execution = prepared.trial, backend.execute(prepared.job)
    used = 0.0
    # Wrong numbers come first: a backend that is wrong and then declines a resize is still wrong.
    for number, (run, outputs) in enumerate(zip(trial.runs, execution.outputs, strict=False)):
        for index, (got, expected) in enumerate(zip(outputs, run.expected, strict=True)):
            comparison = prepared.compare(number, index, got)
            used = max(used, min(comparison.bound_used, _LARGEST_SHARE))
            if not comparison.ok:
                what = comparison.bias or f"{comparison.wrong} of {got.size} elements are outside the bound"
                lines = [f"{what} (output {index}, run {number + 1} of {len(trial.runs)})"]
                lines += [_units(trial, index)] if isinstance(expected.rules, QuantizedRules) else []
                message = "\n".join([*lines, trial.note]).strip()
                worst = _worst(got, expected, comparison, run)
                return result(Verdict.FAIL.value, prepared.digest, message, used, worst)
    if execution.verdict:
        return result(execution.verdict.value, prepared.digest, execution.message)
    return result(Verdict.PASS.value, prepared.digest, bound_used=used)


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
        at: Any = np.unravel_index(position, got.shape)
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


def _plain(number: Any) -> int | float | str:
    value: int | float = number.item()
    return value if math.isfinite(value) else str(value)

"""Derives what a large case expects from its stored model and inputs, so that an export need not hold it.

Right answers and bounds in float64 take twice the space of the inputs, even compressed, and reading them
takes as long as working them out. The model and the inputs are always stored, so no case is built again.
An export leaves an expectation out only after it has derived it in this way and found every bit the same.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.cases import Run
from harness.model import Array, Graph, read_model
from harness.reference.sessions import expect_runs
from harness.runner.execution import same_bits

FEWEST_ELEMENTS = 1024  # in the outputs of a session. Fewer are quicker to read than to derive


def derived(graph: Graph, runs: Sequence[Run], profile: Profile) -> tuple[Run, ...]:
    """Gives the runs of one session with the reference's expectations. Raises Unsupported or InvalidModel."""
    with np.errstate(all="ignore"):
        found = expect_runs(graph, [run.inputs for run in runs], profile)
    return tuple(replace(run, expected=expected) for run, expected in zip(runs, found, strict=True))


def should_derive(model: bytes, runs: Sequence[Run], profile: Profile) -> bool:
    """Tells whether a session's expectations are large, and are exactly those that `derived` gives.

    They are not where a case knows more than its model says, as about an operator that was lowered.
    """
    if sum(each.interval.value.size for run in runs for each in run.expected) < FEWEST_ELEMENTS:
        return False
    try:
        again = derived(read_model(model), runs, profile)
    except Exception:  # whatever the cause, storing them is right
        return False
    ours, theirs = ([each for run in side for each in run.expected] for side in (runs, again))
    return len(ours) == len(theirs) and all(map(_is_same, ours, theirs))


def _is_same(a: Expected, b: Expected) -> bool:
    return _form(a) == _form(b) and same_bits(_arrays(a), _arrays(b))


def _form(expected: Expected) -> tuple[object, ...]:
    """Gives all but the contents of its arrays."""
    arrays = [(array.dtype, array.shape) for array in _arrays(expected)]
    return expected.dtype, expected.rules, len(expected.others), expected.noise is None, arrays


def _arrays(expected: Expected) -> list[Array]:
    arrays = [array for each in expected.intervals for array in (each.value, each.low, each.high)]
    return list(map(np.asarray, arrays if expected.noise is None else [*arrays, expected.noise]))

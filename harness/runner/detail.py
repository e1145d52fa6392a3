"""What a result records for reports, beyond its verdict.

docs/reference/file-formats.md describes the fields.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from harness.accuracy.expected import Expected, QuantizedRules
from harness.cases import BuiltCase, Run
from harness.model import Array
from harness.model.limits import limits_of
from harness.model.parts import parts
from harness.runner.result import LARGEST_SHARE, Plot

_STRETCHES = 48  # of a plot
_FEWEST_POINTS = 8  # the worst elements say as much as a plot of fewer


def model_facts(built: BuiltCase) -> dict[str, Any]:
    """Passing cases have these too: they are the evidence against a wrong guess at what failures share."""
    ranks, elements = set(), 0
    for run in built.all_runs:
        outputs = [output.shape for output in run.expected]
        shapes = [x.shape for x in (*run.inputs, *run.operands)] or outputs
        ranks.add(max(map(len, shapes), default=0))
        if any(map(math.prod, outputs)):
            elements = max(elements, *map(math.prod, [*shapes, *outputs]))
    return {
        "ranks": sorted(ranks),
        "elements": elements,
        "ops": sorted({node.op for each in built.sessions for node in each.graph.nodes}),
        "broadcast": any(x.shape != run.operands[0].shape for run in built.all_runs for x in run.operands),
    }


def mean_error(outputs: Iterable[tuple[Array, Expected, Array]]) -> float:
    """The mean relative error of all elements. Each output comes with its expectation and its shares.

    An element within its bound counts as 0, and none as more than 1, not even a wrong NaN. So this tells a
    few wrong elements from many, and a last digit from a zero, also where the bound is 0.
    """
    total, count = 0.0, 0
    for got, expected, shares in outputs:
        wrong = shares > 1
        ours, theirs = (parts(x)[wrong].astype(np.float64) for x in (expected.interval.value, got))
        if isinstance(expected.rules, QuantizedRules):
            ours = ours.clip(float(limits_of(got.dtype).min), float(limits_of(got.dtype).max))
        with np.errstate(all="ignore"):
            errors = np.abs(theirs - ours) / np.maximum(np.abs(theirs), np.abs(ours))
        # Two int64 values may be one float64, and the wrong sign of a zero is no difference in value.
        total += np.where(theirs == ours, np.finfo(np.float64).eps, np.fmin(errors, 1)).sum()
        count += shares.size
    return float(_short(total / max(count, 1), 3))


def error_plot(shares: Array, run: Run) -> Plot | None:
    """The worst element of each stretch: along the input if there is just one, and else along the output."""
    flat = shares.ravel()
    if (
        len(run.operands) == 1
        and run.operands[0].dtype.kind != "c"
        and not run.expected[0].interval.is_complex
    ):
        with np.errstate(invalid="ignore"):  # widening a signalling NaN warns
            x = np.broadcast_to(run.operands[0], shares.shape).ravel().astype(np.float64)
        finite = np.flatnonzero(np.isfinite(x))
        stretches = _cut(finite[np.argsort(x[finite], kind="stable")])
        stretches += [np.flatnonzero(special) for special in (x == -np.inf, x == np.inf, np.isnan(x))]
    else:
        x, stretches = None, _cut(np.arange(flat.size))
    worst = [stretch[flat[stretch].argmax()] for stretch in stretches if stretch.size]
    places = [int(at) if x is None else _short(x[at], 7) for at in worst]
    if len(set(places)) < _FEWEST_POINTS:
        return None
    return {
        "against": "index" if x is None else "input",
        "x": places,
        "shares": [_share(flat[at]) for at in worst],
    }


def _cut(positions: Array) -> list[Array]:
    return list(np.array_split(positions, _STRETCHES))


def _share(share: float) -> float:
    """Rounding must not bring it inside the bound."""
    return max(float(_short(min(share, LARGEST_SHARE), 3)), 1.01 if share > 1 else 0)


def _short(value: float, digits: int) -> float | str:
    return float(f"{value:.{digits}g}") if math.isfinite(value) else str(value)

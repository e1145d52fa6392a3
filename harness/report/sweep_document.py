"""A sweep's results as JSON, from which its text and its plot are made too.

docs/reference/file-formats.md has the format.
"""

import math
from typing import Any

import numpy as np

from harness.diagnose.sweep.checker import Plan
from harness.diagnose.sweep.driver import Outcome
from harness.diagnose.sweep.inputs import CELL, GRID, Inputs
from harness.diagnose.sweep.progress import Failure
from harness.diagnose.sweep.spans import Span, readable
from harness.diagnose.sweep.tally import Point, Tally
from harness.diagnose.target import Target
from harness.model import Operation
from harness.report.environment import environment
from harness.report.stored.schema import (
    SCHEMA,
    Sweep,
    SweepBin,
    SweepFailure,
    SweepPoint,
    SweepQuestion,
    SweepRange,
)
from harness.runner.result import Number

_MOST_RERUN = 1 << 22  # inputs, which take a second or so


def question(plan: Plan, target: Target) -> SweepQuestion:
    node, inputs = plan.node, plan.inputs
    return {
        "op": node.op,
        "type": node.type,
        "output_type": node.output.type,
        "options": dict(node.options),
        "quantization": {
            tensor.name: {"scale": tensor.scale, "zero_point": tensor.zero_point}
            for tensor in (*node.inputs, node.output)
            if tensor.quantization
        },
        "backend": target.name,
        "profile": plan.profile.name,
        "range": list(map(_plain, inputs.limits)) if inputs.limits else None,
        "sample": inputs.size if inputs.size < inputs.total else None,
    }


def document_of(plan: Plan, target: Target, outcome: Outcome) -> Sweep:
    inputs, tally = plan.inputs, outcome.tally
    worst = {name: _point(inputs, point) for name, point in tally.worst.items()}
    ranges = [_range(inputs, span) for span in readable(tally.spans)]
    if nans := int(tally.outside[-1]):
        ranges.append(
            {"low": ["nan"], "high": ["nan"], "outside_bound": nans, "inputs": inputs.size - inputs.numbers}
        )
    return {
        "schema": SCHEMA,
        **question(plan, target),
        "verdict": outcome.verdict,
        "inputs": 0 if outcome.stopped else inputs.size,
        "inputs_in_range": inputs.total,
        "outside_bound": tally.wrong,
        "not_judged": inputs.size - tally.judged,
        "stopped": outcome.stopped,
        "unit": "ULP" if plan.node.output.dtype.kind == "f" else "LSB",
        "worst": worst.get("error"),
        "worst_share": worst.get("share"),
        "worst_inside": worst.get("error_inside"),
        "bias": outcome.bias,
        "ranges": ranges,
        "failures": [_failure(inputs, failure) for failure in outcome.failures],
        "command": _command(plan, target, _culprit(inputs, outcome)),
        **environment([target.handle.info]),
        "bins": _bins(inputs, plan.node, tally),
    }


def _plain(number: float) -> Number:
    return (int(number) if isinstance(number, bool) else number) if math.isfinite(number) else str(number)


def _input(inputs: Inputs, index: int) -> list[Number]:
    return list(map(_plain, inputs.one(index)))


def _point(inputs: Inputs, point: Point) -> SweepPoint:
    got, expected, error, share = map(_plain, (point.got, point.expected, point.error, point.share))
    return SweepPoint(
        input=_input(inputs, point.at), got=got, expected=expected, error=error, bound_used=share
    )


def _range(inputs: Inputs, span: Span) -> SweepRange:
    if inputs.pairs:
        a, b = inputs.between(0, inputs.size)
        count = np.count_nonzero((span.first <= a) & (a <= span.last) & (span.low <= b) & (b <= span.high))
        return SweepRange(
            low=[span.first, span.low],
            high=[span.last, span.high],
            outside_bound=span.wrong,
            inputs=int(count),
        )
    low, high = _input(inputs, span.first), _input(inputs, span.last)
    return {"low": low, "high": high, "outside_bound": span.wrong, "inputs": span.size}


def _failure(inputs: Inputs, failure: Failure) -> SweepFailure:
    return {
        "verdict": failure.verdict,
        "first": _input(inputs, failure.first),
        "last": _input(inputs, failure.last),
        "not_judged": failure.lost,
        "narrowed": failure.narrowed,
        "blamed": failure.blamed,
        "message": failure.message,
    }


def _culprit(inputs: Inputs, outcome: Outcome) -> tuple[int, int] | None:
    """Gives the first and the last index of what to try again.

    That is the first input that crashes or hangs, or else the wrong range that holds the worst input.
    """
    if failure := next((each for each in outcome.failures if each.narrowed), None):
        return failure.first, failure.first
    if not outcome.tally.wrong:
        return None
    at, spans = outcome.tally.worst["share"].at, readable(outcome.tally.spans)
    if inputs.pairs or not spans:
        return at, at
    span = next((each for each in spans if each.first <= at <= each.last), spans[0])
    return span.first, span.last


def _command(plan: Plan, target: Target, culprit: tuple[int, int] | None) -> str | None:
    """One that shows a fault quickly. No range holds a NaN, but every sample does, and a range's ends too."""
    node, inputs = plan.node, plan.inputs
    if not culprit:
        return None
    words = ["sweep", node.op, *(["--type", node.type] if node.type != "float32" else [])]
    words += ["--output-type", node.output.type] if node.op in ("CAST", "QUANTIZE") else []
    words += (w for name, value in node.options.items() for w in ("--option", f"{name}={option_text(value)}"))
    for tensor in (*node.inputs, node.output):
        flag = "--output-scale" if tensor is node.output else "--input-scale"
        words += [flag, f"{np.float32(tensor.scale)!s},{tensor.zero_point}"] if tensor.quantization else []
    first, last = culprit
    if first >= inputs.numbers:
        words += ["--sample", str(min(inputs.size, 1 << 16))]
    elif not inputs.pairs:
        ends = (*inputs.one(first), *inputs.one(last))
        words += ["--range", *(str(np.float32(x) if isinstance(x, float) else int(x)) for x in ends)]
        if (last - first) * inputs.total > _MOST_RERUN * inputs.size:
            words += ["--sample", str(_MOST_RERUN)]
    return target.command(*words)


def option_text(value: Any) -> str:
    return (
        str(value).lower()
        if isinstance(value, bool)
        else str(np.float32(value) if isinstance(value, float) else value)
    )


def _bins(inputs: Inputs, node: Operation, tally: Tally) -> list[SweepBin]:
    """Those in which anything was judged."""
    bins = np.flatnonzero(tally.errors >= 0)
    if inputs.pairs:
        lowest = -128 if node.inputs[0].dtype == np.int8 else 0
        low = tuple(cells * CELL + lowest for cells in np.divmod(bins, GRID))
        high = tuple(corner + CELL - 1 for corner in low)
    else:
        is_nan = bins == inputs.bins - 1
        starts = np.where(is_nan, inputs.numbers, bins * inputs.bin_size)
        stops = np.where(is_nan, inputs.size, np.minimum(starts + inputs.bin_size, inputs.numbers))
        low, high = inputs.at(starts), inputs.at(stops - 1)
    return [
        {
            "low": [_plain(x[at].item()) for x in low],
            "high": [_plain(x[at].item()) for x in high],
            "error": _plain(tally.errors[each].item()),
            "bound_used": _plain(tally.shares[each].item()),
            "outside_bound": int(tally.outside[each]),
        }
        for at, each in enumerate(bins)
    ]

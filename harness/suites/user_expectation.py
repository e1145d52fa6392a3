"""A user's lambda as the expectation, within the operator's own bound."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.accuracy.expected import Expected, Interval
from harness.cases import BuiltCase
from harness.errors import UsageError, one_line
from harness.model import Array, Operation
from harness.model.graph import is_quantized
from harness.reference.shared.elementwise import dequantize, in_codes


def judged_by(
    function: Callable[..., Any], built: BuiltCase, node: Operation, feeds: Sequence[Sequence[Array]]
) -> BuiltCase:
    """Returns the case with the lambda's results in place of the record's."""
    runs, disputed = [], 0
    for run, feed in zip(built.runs, feeds, strict=True):
        centred = list(map(_centred_on, _evaluate(function, feed, node, run.expected), run.expected))
        disputed = sum(count for _, count in centred)
        runs.append(replace(run, expected=tuple(expected for expected, _ in centred)))
    note = f"the lambda itself differs from the definition of {node.op} at {disputed} elements"
    return BuiltCase(built.graph, tuple(runs), note if disputed else "")


def _evaluate(
    function: Callable[..., Any], inputs: Sequence[Array], node: Operation, ours: Sequence[Expected]
) -> Iterator[Array]:
    """The lambda's results in the outputs' units. It sees real values in float64, or plain int64."""
    operands = [
        x
        if x.dtype == bool
        else x.astype(np.int64)
        if tensor.type.startswith(("int", "uint"))
        else dequantize(x, tensor)
        for x, tensor in zip(inputs, node.inputs, strict=True)
    ]
    try:
        returned = function(*node.spread(operands))
    except Exception as error:  # any other exception would be taken for the harness's own
        raise UsageError(f"the lambda raised {one_line(error)}") from error
    results = [returned] if len(ours) == 1 else returned
    if not isinstance(results, list | tuple) or len(results) != len(ours):
        raise UsageError(f"the lambda must return {len(ours)} arrays, one for each output")
    for value, output, expected in zip(map(np.asarray, results), node.outputs, ours, strict=True):
        if value.shape != expected.shape or value.dtype.kind not in "fiub":
            raise UsageError(
                f"the lambda must return numbers of shape {expected.shape}, not {value.dtype} {value.shape}"
            )
        if is_quantized(output.type):
            yield in_codes(value.astype(np.float64), output)
        else:
            yield value if value.dtype.kind in "iu" and expected.rules is None else value.astype(np.float64)


def _centred_on(theirs: Array, ours: Expected) -> tuple[Expected, int]:
    """The operator's bound around the lambda's result, and at how many elements the two disagree.

    Where the lambda's result is itself an accepted answer, the record applies whole. So a lambda that is
    off by a rounding, or that picks one of two open results, blames no backend.
    """
    interval = ours.interval
    agree = np.zeros(ours.shape, bool)
    for each in (interval, *ours.others):
        agree = agree | (each.low <= theirs) & (theirs <= each.high)
        agree = agree | np.isclose(theirs, each.value, rtol=1e-12, atol=0, equal_nan=True)
    widths = (
        np.nan_to_num(interval.value - interval.low, posinf=0),
        np.nan_to_num(interval.high - interval.value, posinf=0),
    )
    moved = Interval.around(theirs, widths)

    def merged(own: Interval) -> Interval:
        return Interval(
            np.where(agree, own.value, moved.value),
            np.where(agree, own.low, moved.low),
            np.where(agree, own.high, moved.high),
        )

    return replace(ours, interval=merged(interval), others=tuple(map(merged, ours.others))), int(
        (~agree).sum()
    )

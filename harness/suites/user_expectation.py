"""A user's lambda as the expectation, within the operator's own bound."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.accuracy.expected import Expected, Interval
from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng, Sample, TensorSpec, one_node
from harness.errors import UsageError, one_line
from harness.model import Array, Operation, Tensor
from harness.model.graph import is_quantized
from harness.model.parts import parts
from harness.ops import Operator
from harness.reference.shared.elementwise import dequantize, in_codes
from harness.suites.user_inputs import in_precision


@dataclass(frozen=True, eq=False, kw_only=True)
class UserCase(Case):
    """A case with the lambda's results in place of those of the operator's reference."""

    function: Callable[..., Any]
    node: Operation

    def build(self, profile: Profile) -> BuiltCase:
        built, runs, disputed = super().build(profile), [], 0
        for run in built.runs:
            fed = iter(run.inputs)
            feed = [x.data if self.sample.tensors[x.name].constant else next(fed) for x in self.node.inputs]
            theirs = _evaluate(self.function, list(map(np.asarray, feed)), self.node, run.expected)
            centred = list(map(_centred_on, theirs, run.expected))
            disputed = sum(count for _, count in centred)
            runs.append(replace(run, expected=tuple(expected for expected, _ in centred)))
        note = f"the lambda itself differs from the definition of {self.op} at {disputed} elements"
        return BuiltCase(built.graph, tuple(runs), note if disputed else "")


def user_sample(operator: Operator, node: Operation, kept: Collection[str], lowered: bool) -> Sample:
    """Describes a node whose inputs all hold data. The second run reverses those that are not `kept`.

    Reversing every axis moves the values, and keeps the pairs that broadcasting makes.
    """

    def feeds(_: Sample, __: Rng, profile: Profile) -> list[dict[str, Array]]:
        first = {x.name: in_precision(np.asarray(x.data), profile) for x in node.inputs}
        return [first, {name: x if name in kept else np.flip(x) for name, x in first.items()}]

    def spec(x: Tensor, constant: bool = False) -> TensorSpec:
        return TensorSpec(x.type, (x.shape,), quantization=x.quantization, constant=constant)

    inputs = {
        x.name if x else f"omitted_{place}": spec(x, place in operator.constant_inputs) if x else None
        for place, x in enumerate(node.spread(node.inputs))
    }
    outputs = {y.name: TensorSpec(y.type, quantization=y.quantization) for y in node.outputs}
    return one_node(operator, inputs, node.options, outputs, lowered=lowered, joint_fill=feeds)


def _evaluate(
    function: Callable[..., Any], inputs: Sequence[Array], node: Operation, ours: Sequence[Expected]
) -> Iterator[Array]:
    """The lambda's results in the outputs' units. It sees real values in float64, or plain int64."""
    operands = [
        x
        if x.dtype == bool
        else x.astype(np.complex128)
        if x.dtype.kind == "c"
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
        if value.shape != expected.shape or value.dtype.kind not in "fiub" + expected.dtype.kind:
            raise UsageError(
                f"the lambda must return numbers of shape {expected.shape}, not {value.dtype} {value.shape}"
            )
        if expected.dtype.kind == "c":
            yield value.astype(np.complex128)
        elif is_quantized(output.type):
            yield in_codes(value.astype(np.float64), output)
        else:
            yield value if value.dtype.kind in "iu" and expected.rules is None else value.astype(np.float64)


def _centred_on(theirs: Array, ours: Expected) -> tuple[Expected, int]:
    """The operator's bound around the lambda's result, and at how many elements the two disagree.

    Where the lambda's result is itself an accepted answer, the record applies whole. So a lambda that is
    off by a rounding, or that picks one of two open results, blames no backend.
    """
    interval = ours.interval
    if interval.is_complex:
        expected, disputed = _centred_on(parts(theirs), ours.parts())
        return expected.joined(), disputed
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

"""Says what STABLEHLO_COMPOSITE must give: what its decomposition does, step by step or as one kernel."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from harness.accuracy import Expected, FloatRules, Interval, Profile
from harness.model import Operation
from harness.ops.composite import COMPOSITE, decomposition
from harness.reference.propagation import expect_between, expect_graph_between
from harness.reference.registry import register_reference
from harness.reference.shared.control_flow import at_points

_REGROUPED = 3  # in ULP: DIV's 2.5, and one more product


def composite_between(node: Operation, inputs: Sequence[Interval], profile: Profile) -> tuple[Expected, ...]:
    fed = [x for x, tensor in zip(inputs, node.inputs, strict=True) if tensor.data is None]
    return expect_graph_between(decomposition(node), fed, profile, expect_step=_in_one_kernel)


def _in_one_kernel(step: Operation, operands: Sequence[Interval], profile: Profile) -> tuple[Expected, ...]:
    """A fused kernel may apply factors in another order, and divide where the steps multiply by 1/x.

    The steps' own bounds already cover more digits between them, and any order within a sum.
    """
    outputs = expect_between(step, operands, profile)
    if step.op not in ("MUL", "DIV") or not isinstance(rules := outputs[0].rules, FloatRules):
        return outputs
    (y,) = outputs
    ends = (np.abs(np.nan_to_num(end, posinf=0, neginf=0)) for end in (y.interval.low, y.interval.high))
    below, above = (_REGROUPED * rules.format.eps * end for end in ends)
    return (replace(y, interval=y.interval.widened((below, above))),)


register_reference(COMPOSITE, partial(at_points, composite_between), between=composite_between)

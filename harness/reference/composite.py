"""Says what STABLEHLO_COMPOSITE must give: what its decomposition does, step by step or as one kernel.

STABLEHLO_COMPOSITE has the bound of its decomposition as a graph, in which each float MUL and DIV may be off
by a further 3 ULP. The steps' own bounds already cover a kernel that keeps more digits between them, or sums
in another order. A fused kernel may also apply factors in another order, and divide where the steps multiply
by a reciprocal: that costs DIV's 2.5 ULP and one more product. Kernels that fold the mean into the bias, or
compute attention block by block with the division last, meet this in float32 and in half precision.

The attributes play no part in the bound. If they say something other than the decomposition, a kernel that
follows them fails.
"""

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

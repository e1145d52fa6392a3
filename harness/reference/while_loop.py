"""Says what WHILE must give.

WHILE has the bound of its body as a graph, with each value's interval carried through every trip.
"""

from collections.abc import Sequence
from functools import partial

from harness.accuracy import Expected, Interval, Profile
from harness.model import Operation
from harness.ops.while_loop import WHILE
from harness.reference.propagation import expect_graph_between, handed_on, stored
from harness.reference.registry import register_reference
from harness.reference.shared.control_flow import at_points, holds


def while_between(node: Operation, inputs: Sequence[Interval], profile: Profile) -> tuple[Expected, ...]:
    condition, body = node.subgraphs
    while holds(expect_graph_between(condition, inputs, profile)[0].interval):
        inputs = list(map(stored, expect_graph_between(body, inputs, profile)))
    return tuple(handed_on(*pair, profile) for pair in zip(inputs, node.outputs, strict=True))


register_reference(WHILE, partial(at_points, while_between), between=while_between)

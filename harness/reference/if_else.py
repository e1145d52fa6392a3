"""Says what IF must give.

IF has the bound of the chosen branch as a graph.
"""

from collections.abc import Sequence
from functools import partial

from harness.accuracy import Expected, Interval, Profile
from harness.model import Operation
from harness.ops.if_else import IF
from harness.reference.propagation import expect_graph_between
from harness.reference.registry import register_reference
from harness.reference.shared.control_flow import at_points, holds


def if_between(node: Operation, inputs: Sequence[Interval], profile: Profile) -> tuple[Expected, ...]:
    then, otherwise = node.subgraphs
    return expect_graph_between(then if holds(inputs[0]) else otherwise, inputs[1:], profile)


register_reference(IF, partial(at_points, if_between), between=if_between)

"""Says what STABLEHLO_CASE must give.

STABLEHLO_CASE has the bound of the chosen branch as a graph.
"""

from collections.abc import Sequence
from functools import partial

from harness.accuracy import Expected, Interval, Profile
from harness.model import Operation
from harness.ops.case import CASE
from harness.reference.propagation import expect_graph_between
from harness.reference.registry import register_reference
from harness.reference.shared.control_flow import at_points, certain


def case_between(node: Operation, inputs: Sequence[Interval], profile: Profile) -> tuple[Expected, ...]:
    branch = dict(enumerate(node.subgraphs)).get(certain(inputs[0]), node.subgraphs[-1])
    return expect_graph_between(branch, inputs[1:], profile)


register_reference(CASE, partial(at_points, case_between), between=case_between)

"""Holds the mutants of STABLEHLO_CASE."""

import numpy as np

from mutation.entries import Kind
from mutation.shared.control_flow import control_slip, subgraph_calls
from mutation.shared.operands import kept

_CASE = "STABLEHLO_CASE"


def _chosen(calls, index):
    return calls[index if 0 <= index < len(calls) else -1]


@control_slip(Kind.SPECIAL, _CASE)
def negative_index_is_clamped_to_the_first_branch(node, index, *xs):
    return _chosen(subgraph_calls(node), max(index.item(), 0))(xs)


@control_slip(Kind.INDEX, _CASE)
def branch_index_has_8_bits(node, index, *xs):
    return _chosen(subgraph_calls(node), index.astype(np.int8).item())(xs)


@control_slip(Kind.OPTION, _CASE)
def branches_are_taken_in_the_order_of_the_file(node, index, *xs):
    calls = subgraph_calls(node)
    return _chosen([calls[at] for at in np.argsort(node.options["branch_subgraph_indices"])], index.item())(
        xs
    )


@control_slip(Kind.STATE, _CASE)
def index_is_read_at_the_first_run(node, index, *xs):
    return _chosen(subgraph_calls(node), kept(node).setdefault("index", index.item()))(xs)

"""Holds the mutants of IF."""

import numpy as np

from mutation.entries import Kind
from mutation.shared.control_flow import control_slip, subgraph_calls
from mutation.shared.operands import kept


@control_slip(Kind.SPECIAL, "IF")
def both_branches_are_blended(node, condition, *xs):
    taken, other = (subgraph_calls(node)[pick](xs) for pick in (not condition.item(), condition.item()))
    pairs = zip(taken, other, strict=True)
    return [np.asarray(y + 0 * z) if y.shape == z.shape and y.dtype.kind == "f" else y for y, z in pairs]


@control_slip(Kind.GRAPH, "IF")
def branch_is_chosen_at_the_first_run(node, condition, *xs):
    return subgraph_calls(node)[not kept(node).setdefault("condition", condition.item())](xs)


@control_slip(Kind.GRAPH, "IF")
def branch_is_not_taken_again_after_the_other(node, condition, *xs):
    history = kept(node).setdefault("history", [])
    history.append(condition.item())
    return subgraph_calls(node)[not history[min(len(history), 2) - 1]](xs)


@control_slip(Kind.GRAPH, "IF")
def operand_that_a_branch_passes_on_is_not_copied(node, condition, *xs):
    return [
        np.zeros_like(y) if any(y is x for x in xs) else y
        for y in subgraph_calls(node)[not condition.item()](xs)
    ]

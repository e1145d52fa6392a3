"""Holds the mutants of WHILE."""

import numpy as np

from mutation.entries import Kind
from mutation.shared.control_flow import control_slip, subgraph_calls
from mutation.shared.operands import kept, through


def _loop(node, values, after=lambda old, new: new, limit=20_000):
    (condition, body), values = subgraph_calls(node), list(values)
    for _ in range(limit):
        if not condition(values)[0].item():
            break
        values = after(values, body(values))
    return values


@control_slip(Kind.SHAPE, "WHILE", "int32")
def loop_stops_after_255_turns(node, *xs):
    return _loop(node, xs, limit=255)


@control_slip(Kind.ROUNDING, "WHILE")
def loop_variables_are_halves(node, *xs):
    return _loop(
        node, xs, lambda _, new: [through(y, np.float16) if y.dtype == np.float32 else y for y in new]
    )


@control_slip(Kind.GRAPH, "WHILE", "int32")
def loop_tests_after_the_body(node, *xs):
    return _loop(node, subgraph_calls(node)[1](xs))


@control_slip(Kind.GRAPH, "WHILE", "int32")
def loop_copies_its_variables_back_one_by_one(node, *xs):
    def after(old, new):
        return [next((new[j] for j in range(i) if y is old[j]), y) for i, y in enumerate(new)]

    return _loop(node, xs, after)


@control_slip(Kind.GRAPH, "WHILE", "int32")
def loop_keeps_the_first_runs_count(node, *xs):
    turns = []
    ys = _loop(node, xs, lambda old, new: turns.append(1) or new, kept(node).get("turns", 20_000))
    kept(node).setdefault("turns", len(turns))
    return ys


@control_slip(Kind.STATE, "WHILE")
def a_loop_of_no_turns_returns_the_results_of_the_run_before(node, *operands):
    """The operands are copied to the results when those are allocated, and later only by the body."""
    memory, (condition, body) = kept(node), subgraph_calls(node)
    values, turns = list(operands), 0
    while condition(values)[0].item():
        values, turns = body(values), turns + 1
    last = memory.get("results", [])
    if turns or [each.shape for each in last] != [each.shape for each in values]:
        memory["results"] = [np.array(each) for each in values]
    return [each.copy() for each in memory["results"]]

"""Slips in IF and WHILE."""

import numpy as np

from catalogue.entries import Kind, mutant
from catalogue.operands import kept, through
from harness.backends.control_flow import _with_open_inputs
from harness.backends.cpu_ref import CpuRef


def _slip(kind, op, type_name="float32"):
    """A node's type is its first input's, a condition or a counter, and a case's is that of its data."""

    def add(kernel):
        backend = type(kernel.__name__, (CpuRef,), {"__module__": __name__})
        backend.kernel(op, ("bool", "int32"))(kernel)
        return mutant(kind, op, type_name)(backend)

    return add


def _calls(node):
    if "calls" not in kept(node):
        kept(node)["calls"] = [CpuRef().load_graph(_with_open_inputs(graph)).call for graph in node.subgraphs]
    return kept(node)["calls"]


def _loop(node, values, after=lambda old, new: new, limit=20_000):
    (condition, body), values = _calls(node), list(values)
    for _ in range(limit):
        if not condition(values)[0].item():
            break
        values = after(values, body(values))
    return values


@_slip(Kind.GRAPH, "IF")
def branch_is_chosen_at_the_first_run(node, condition, *xs):
    return _calls(node)[not kept(node).setdefault("condition", condition.item())](xs)


@_slip(Kind.GRAPH, "IF")
def branch_is_not_taken_again_after_the_other(node, condition, *xs):
    history = kept(node).setdefault("history", [])
    history.append(condition.item())
    return _calls(node)[not history[min(len(history), 2) - 1]](xs)


@_slip(Kind.SPECIAL, "IF")
def both_branches_are_blended(node, condition, *xs):
    taken, other = (_calls(node)[pick](xs) for pick in (not condition.item(), condition.item()))
    pairs = zip(taken, other, strict=True)
    return [np.asarray(y + 0 * z) if y.shape == z.shape and y.dtype.kind == "f" else y for y, z in pairs]


@_slip(Kind.GRAPH, "IF")
def operand_that_a_branch_passes_on_is_not_copied(node, condition, *xs):
    return [
        np.zeros_like(y) if any(y is x for x in xs) else y for y in _calls(node)[not condition.item()](xs)
    ]


@_slip(Kind.GRAPH, "WHILE", "int32")
def loop_tests_after_the_body(node, *xs):
    return _loop(node, _calls(node)[1](xs))


@_slip(Kind.SHAPE, "WHILE", "int32")
def loop_stops_after_255_turns(node, *xs):
    return _loop(node, xs, limit=255)


@_slip(Kind.GRAPH, "WHILE", "int32")
def loop_copies_its_variables_back_one_by_one(node, *xs):
    def after(old, new):
        return [next((new[j] for j in range(i) if y is old[j]), y) for i, y in enumerate(new)]

    return _loop(node, xs, after)


@_slip(Kind.GRAPH, "WHILE", "int32")
def loop_keeps_the_first_runs_count(node, *xs):
    turns = []
    ys = _loop(node, xs, lambda old, new: turns.append(1) or new, kept(node).get("turns", 20_000))
    kept(node).setdefault("turns", len(turns))
    return ys


@_slip(Kind.ROUNDING, "WHILE")
def loop_variables_are_halves(node, *xs):
    return _loop(
        node, xs, lambda _, new: [through(y, np.float16) if y.dtype == np.float32 else y for y in new]
    )

"""Lists the places in a case at which a fault could show, with the conditions that hold at each."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from harness.cases import BuiltCase, Case
from harness.cases.built import Run
from harness.cases.tags import Tag
from harness.model import Graph, Node, Operation
from harness.model.graph import OMITTED
from harness.ops.record import operator_of
from ranking import conditions
from ranking.conditions import Condition, Kind


class Family(StrEnum):
    """The sorts of fault, by where they are."""

    KERNEL = "the kernel of one operator and type"
    FAST_PATH = "a special path of that kernel"
    HAZARD = "that kernel, on what a tag names"
    PURPOSE = "that kernel, on what a case was written to show"
    TWINS = "what tells two of its nodes apart"
    NEIGHBOURS = "one operator, by what is around it"
    PAIR = "one operator that feeds another"
    PATTERN = "a short graph, or a block of a real network"
    RUNTIME = "code that all operators share"


class Scope(NamedTuple):
    """The code that a fault is in."""

    family: Family
    subject: str  # an operator, two of them, or a pattern
    type: str


class Site(NamedTuple):
    scope: Scope
    conditions: Sequence[Condition]
    chance: float  # that a fault whose conditions hold here changes the verdict


SURE = 0.95  # even in a plain case of one node, the values may hide a fault
IN_A_GRAPH = 0.5  # the bounds are wider, and a delegate may decline another node
TAGGED = 0.6  # a delegate may decline the case, or be known to fail it for its tag
_GRAPH = re.compile(r"-(block_(?!size|shape)|graph_|generated_)")
_TWINS = re.compile(r"-(twin_nodes|twin_models)-(.+)")
_PROTOCOL = re.compile(r"-(session|twin_nodes|twin_models)-(.+)")
_SHAPE = re.compile(r"(shapes?|images|channels|sizes|height|width|depth|units|batch|rows|columns)_\d")
_PATTERN = re.compile(r"-((?:block|graph)_(?!size|shape)\w+)")


def sites(case: Case, built: BuiltCase) -> Iterator[Site]:
    nodes, chance = dict(_nodes(built)), SURE * _enough_values(built)
    is_graph = len(built.graph.nodes) > 1 and bool(_GRAPH.search(case.name))
    yield from _in_kernels(case, built, nodes.values(), chance, is_graph)
    yield from _in_graph(case, built.graph, nodes, chance) if is_graph else _by_name(case)
    yield from _in_the_runtime(case, built)


def _context(facts: Iterable[tuple[str, object]]) -> list[Condition]:
    return [Condition(Kind.CONTEXT, *fact) for fact in facts]


def _tags(case: Case) -> list[Condition]:
    return _context(("tag", str(tag)) for tag in sorted(case.sample.tags))


def _in_kernels(
    case: Case, built: BuiltCase, nodes: Iterable[Operation], chance: float, is_graph: bool
) -> Iterator[Site]:
    graph, tags = built.graph, case.sample.tags
    chance *= (IN_A_GRAPH if is_graph or len(graph.nodes) > 2 else 1) * (TAGGED if tags else 1)
    for node in nodes:
        fixed = [*conditions.options(node), *conditions.operands(node), *conditions.quantization(node)]
        for run in built.runs[:1] if len(graph.nodes) > 1 else _distinct(built.runs):
            found = fixed + _in_run(node, graph, run)
            if Tag.EMPTY not in tags:
                yield Site(Scope(Family.KERNEL, node.op, node.type), found, chance)
            if tags and node.op == case.op and not is_graph:
                yield Site(Scope(Family.HAZARD, node.op, node.type), found + _tags(case), SURE)


def _by_name(case: Case) -> Iterator[Site]:
    """A name tells what no model shows, such as that the values are ties."""
    words = case.name.split("-")[2:]
    if twins := _TWINS.search(case.name):
        family = Family.TWINS
        found = [Condition(Kind.CONTEXT, "difference", twins[2]), Condition(Kind.OPERAND, "form", twins[1])]
    elif "fast_path" in words:
        family, found = Family.FAST_PATH, _context((word.rpartition("_")[0], word) for word in words)
    else:
        family, found = Family.PURPOSE, _context(("word", word) for word in words if not _SHAPE.match(word))
        if case.sibling or not found:  # the conditions of its kernel tell a row of factors apart
            return
    yield Site(Scope(family, case.op, case.type), found, SURE)


def _in_the_runtime(case: Case, built: BuiltCase) -> Iterator[Site]:
    about = [Condition(Kind.OPERAND, "operator", case.op), Condition(Kind.OPERAND, "type", case.type)]
    about += _tags(case)
    counts = {
        "runs": len(built.runs),
        "sessions": len(built.sessions),
        "threads": built.threads,
        "nodes": len(built.graph.nodes),
        "inputs": len(built.graph.inputs),
        "outputs": len(built.graph.outputs),
    }
    above = _context((name, limit) for name, n in counts.items() for limit in (1, 2, 8, 32) if n > limit)
    yield Site(Scope(Family.RUNTIME, "", ""), about + above, SURE)
    if named := _PROTOCOL.search(case.name):
        found = _context([("subject", named[2]), ("sort", named[2].partition("_of_")[0])])
        yield Site(Scope(Family.RUNTIME, named[1], ""), about + found, SURE)


def _enough_values(built: BuiltCase) -> float:
    """A fault in rounding, or on part of the range, changes only some elements."""
    count = sum(math.prod(y.shape) for run in built.runs for y in run.expected)
    return 0.5 + 0.5 * min(math.log2(count + 1) / 9, 1)


def _nodes(built: BuiltCase) -> Iterator[tuple[int, Operation]]:
    for place, node in enumerate(built.graph.nodes):
        if place not in built.left_out and (operator := operator_of(node)):
            yield place, operator.read(built.graph, node)


def _distinct(runs: Sequence[Run]) -> list[Run]:
    """Gives the first run at each shape."""
    return list({tuple(x.shape for x in run.inputs): run for run in reversed(runs)}.values())[::-1]


def _in_run(node: Operation, graph: Graph, run: Run) -> list[Condition]:
    fed = {graph.tensors[at]: x for at, x in zip(graph.inputs, run.inputs, strict=True)}
    shapes = {graph.tensors[at]: y.shape for at, y in zip(graph.outputs, run.expected, strict=True)}
    shapes |= {tensor: x.shape for tensor, x in fed.items()}
    inputs, outputs = ([shapes.get(x, x.shape) for x in side] for side in (node.inputs, node.outputs))
    known = [fed.get(x, x.data) for x in node.inputs]
    return conditions.shapes(node, inputs, outputs) + conditions.values(node, known)


def _in_graph(case: Case, graph: Graph, nodes: dict[int, Operation], chance: float) -> Iterator[Site]:
    readers: dict[int, list[int]] = defaultdict(list)
    for place, node in enumerate(graph.nodes):
        for tensor in node.inputs:
            readers[tensor].append(place)
    writers = {tensor: place for place, node in enumerate(graph.nodes) for tensor in node.outputs}
    outlines = {place: _outline(node) for place, node in nodes.items()}
    for place, node in nodes.items():
        around = _around(graph, place, readers, writers)
        yield Site(Scope(Family.NEIGHBOURS, node.op, node.type), around + outlines[place], chance)
        for position, tensor in enumerate(graph.nodes[place].inputs):
            if (before := writers.get(tensor)) in nodes:
                between = [("position", position), *_roles(graph, tensor, readers)]
                between += [("first", fact) for fact in _neighbours(graph, graph.nodes[before], writers)]
                between += [
                    ("last", graph.nodes[at].op) for y in graph.nodes[place].outputs for at in readers[y]
                ]
                found = _context(between) + outlines[place]
                found += [each._replace(subject=f"{each.subject} before") for each in outlines[before]]
                yield Site(Scope(Family.PAIR, f"{nodes[before].op} {node.op}", node.type), found, chance)
    if pattern := _PATTERN.search(case.name):
        variant = case.name[pattern.end() + 1 :]
        facts = [("operator", case.op), ("variant", variant), ("sort of variant", variant.partition("_")[0])]
        yield Site(Scope(Family.PATTERN, pattern[1], case.type), _context(facts), chance)


def _outline(node: Operation) -> list[Condition]:
    """The conditions that a graph compiler looks at."""
    shapes = conditions.shapes(node, [x.shape for x in node.inputs], [y.shape for y in node.outputs])
    return [
        *conditions.options(node),
        *conditions.operands(node),
        *conditions.values(node, [x.data for x in node.inputs]),
        *(each for each in conditions.quantization(node) if " and " in each.subject),
        *(each for each in shapes if each.subject.startswith(("broadcast", "rank", "filter"))),
    ]


def _roles(graph: Graph, tensor: int, readers: dict[int, list[int]]) -> list[tuple[str, object]]:
    return [("readers", min(len(readers[tensor]), 2)), ("is an output", tensor in graph.outputs)]


def _neighbours(graph: Graph, node: Node, writers: dict[int, int]) -> list[str]:
    return [graph.nodes[writers[tensor]].op for tensor in node.inputs if tensor in writers]


def _around(
    graph: Graph, place: int, readers: dict[int, list[int]], writers: dict[int, int]
) -> list[Condition]:
    node, facts = graph.nodes[place], list[tuple[str, object]]()
    for position, tensor in enumerate(node.inputs[:2]):
        if tensor != OMITTED:
            source = "node" if tensor in writers else "caller" if tensor in graph.inputs else "constant"
            later = readers[tensor][-1] > place or tensor in graph.outputs
            facts.append((f"input {position}", (source, later, readers[tensor][0] < place)))
    facts += [role for tensor in node.outputs[:1] for role in _roles(graph, tensor, readers)]
    facts.append(("has its like in the graph", sum(other.op == node.op for other in graph.nodes) > 1))
    return _context(facts)

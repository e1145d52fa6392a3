"""Judges the nodes that handle a model's resource variables, apart from those that compute their values.

A fault that shows with one assignment or initializer, while the same read is right with another, is blamed on
that node. One that shows with every one is blamed on the variable's reads, assignments and initializer
together, since nothing tells them apart. One that needs two variables is blamed on their VAR_HANDLE nodes. A
variable that no node reads is not judged.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.diagnose import limits, oracle
from harness.diagnose.compare.findings import Fault
from harness.diagnose.compare.reference import BOUND, narrowed
from harness.diagnose.model_with_inputs import ModelWithInputs, Values, every_node
from harness.diagnose.oracle import Evidence
from harness.diagnose.target import Target
from harness.errors import InvalidInput, InvalidModel, Unsupported
from harness.model import Graph, Node
from harness.model.graph import OMITTED, subgraph_indices
from harness.model.wiring import check_wiring
from harness.ops.variables import has_resource_variables, variable_name
from harness.reference.propagation import intervals_hold
from harness.runner.execution import Execution
from harness.runner.judge import prepare_built
from harness.runner.result import WRONG

_Name = tuple[str, str]
_ROUNDS = 3  # a fault may need more runs than the model gets, so its values come again in other places


def state_nodes(graph: Graph) -> dict[int, set[_Name]]:
    """Finds the nodes that have a handle or reach a variable, each with the names of its variables."""
    found: dict[int, set[_Name]] = {}
    handles: dict[int, set[_Name]] = {}
    for position, node in enumerate(graph.nodes):
        alone = _with_its_subgraphs(graph, node)
        own = [i for i in (*node.inputs, *node.outputs) if i != OMITTED and graph.tensors[i].resource]
        if own or has_resource_variables(alone):
            names = {variable_name(each.options) for each in every_node(alone) if each.op == "VAR_HANDLE"}
            found[position] = names.union(*(handles.get(index, ()) for index in own))
            handles |= {index: found[position] for index in own if index in node.outputs}
    return found


def _with_its_subgraphs(graph: Graph, node: Node) -> Graph:
    return replace(graph, nodes=(node,), called={i: graph.called[i] for i in subgraph_indices(node.options)})


def _initializing_only(cut: ModelWithInputs) -> ModelWithInputs:
    """Takes the variables that no other node has out of the subgraphs of CALL_ONCE."""
    graph, called = cut.graph, dict(cut.graph.called)
    used = set().union(*(own for at, own in state_nodes(graph).items() if graph.nodes[at].op != "CALL_ONCE"))
    for index in (node.options["init_subgraph_index"] for node in graph.nodes if node.op == "CALL_ONCE"):
        names = state_nodes(called[index])
        kept = (n for at, n in enumerate(called[index].nodes) if not names.get(at) or names[at] & used)
        called[index] = replace(called[index], nodes=tuple(kept))
    return cut.with_graph(called=called)


def _expectations(cut: ModelWithInputs, profile: Profile) -> list[tuple[Expected, ...]] | None:
    with suppress(Unsupported, InvalidInput, InvalidModel):
        for graph in cut.graph.subgraphs().values():
            check_wiring(graph)
        if cut.graph.outputs and intervals_hold(cut.graph):
            oracle.computed(cut)  # this checks the nodes against their operators' rules
            return oracle.expectations(cut, profile)
    return None


class Variables:
    """`left` are the nodes that the backend leaves to the runtime in the whole model."""

    def __init__(self, model: ModelWithInputs, target: Target, left: Collection[int], timeout: float) -> None:
        self._model, self._target, self._left = model, target, set(left)
        self._nodes, self._timeout = model.graph.nodes, timeout
        self.names = state_nodes(model.graph)
        self.every_name = sorted(set().union(*self.names.values()))

    def nodes_of(self, names: Collection[_Name]) -> list[int]:
        """Includes the handles of other variables that these nodes need."""
        chosen = {at for at, own in self.names.items() if own.intersection(names)}
        for at in reversed(self.names):
            needed = {index for reader in chosen for index in self._nodes[reader].inputs}
            if needed.intersection(self._nodes[at].outputs) - set(self.results([at])):
                chosen.add(at)
        return sorted(chosen)

    def results(self, nodes: Sequence[int]) -> list[int]:
        """Lists the tensors that the nodes write, but for handles."""
        tensors = self._model.graph.tensors
        return [index for at in nodes for index in self._nodes[at].outputs if not tensors[index].resource]

    def blamable(self, nodes: Collection[int], *spared: str) -> tuple[int, ...]:
        return tuple(sorted(at for at in nodes if at not in self._left and self._nodes[at].op not in spared))

    def expected(self, cut: ModelWithInputs) -> list[tuple[Expected, ...]] | None:
        """Returns None if the harness cannot say what a cut must give. Raises OverLimit."""
        what = "the bound of the nodes that reach its variables"
        return limits.limited(what, self._timeout, _expectations, cut, self._target.profile)

    def examine(self, nodes: Sequence[int], values: Values) -> Evidence | None:
        """Runs these nodes as a model of their own, in the given order."""
        cut = self._model.cut(nodes, values, outputs=self.results(nodes))
        cut = cut if list(nodes) == list(self.names) else _initializing_only(cut)
        feeds = (
            tuple(
                np.roll(x, shift) if x.ndim and self._is_only_stored(cut.graph, i) else x
                for i, x in zip(cut.graph.inputs, feed, strict=True)
            )
            for shift in range(_ROUNDS)
            for feed in cut.feeds
        )
        left = tuple(place for place, at in enumerate(nodes) if at in self._left)
        cut = narrowed(replace(cut, feeds=tuple(feeds), left_out=left), self._target.profile)
        if len(left) == len(nodes) or (expected := self.expected(cut)) is None:
            return None
        prepared = prepare_built(oracle.with_expectations(cut, expected))
        return oracle.examine(prepared, self._target.handle, self._target.profile)

    @staticmethod
    def _is_only_stored(graph: Graph, index: int) -> bool:
        return all(node.op == "ASSIGN_VARIABLE" for node in graph.nodes if index in node.inputs)

    def faults(self, together: Evidence, values: Values) -> list[Fault]:
        """Narrows down a failure of all the state nodes together."""
        found = {}
        for name in self.every_name:
            if evidence := self._wrong(nodes := self.nodes_of([name]), values):
                fault = self._within_one_variable(nodes, evidence, values)
                found[fault.nodes] = fault
        if found:
            return list(found.values())
        names = self.every_name  # each variable is right alone, so the backend takes one for another
        for name in self.every_name:
            others = [each for each in names if each != name]
            if evidence := self._wrong(self.nodes_of(others), values):
                names, together = others, evidence
        nodes = self.nodes_of(names)
        handles = [at for at in nodes if self._nodes[at].op == "VAR_HANDLE"]
        return [Fault(self.blamable(handles) or self.blamable(nodes), together, BOUND)]

    def _within_one_variable(self, nodes: Sequence[int], evidence: Evidence, values: Values) -> Fault:
        """Neither a read nor an assignment shows anything alone. One that passes with some other is right."""
        suspects, cleared = set[int](), set[int]()
        handles = [at for at in nodes if self._nodes[at].op == "VAR_HANDLE"]
        for pair in self._pairs(nodes):
            found = self.examine([*handles, *pair], values)
            if found and found.result.verdict in WRONG:
                suspects.update(pair)
                evidence = found
            elif found and not found.execution.verdict:
                cleared.update(pair)
        blamed = self.blamable(suspects - cleared) or self.blamable(nodes, "VAR_HANDLE")
        return Fault(blamed, evidence, BOUND)

    def _pairs(self, nodes: Sequence[int]) -> Iterator[tuple[int, int]]:
        for writer in (at for at in nodes if self._nodes[at].op in ("CALL_ONCE", "ASSIGN_VARIABLE")):
            yield from ((writer, at) for at in nodes if self._nodes[at].op == "READ_VARIABLE")

    def _wrong(self, nodes: Sequence[int], values: Values) -> Evidence | None:
        evidence = self.examine(nodes, values)
        return evidence if evidence and evidence.result.verdict in WRONG else None

    def in_the_model(self, nodes: Sequence[int], own: Values) -> Evidence | None:
        """Judges what the nodes gave inside the model by the values that the backend itself assigned."""
        target, outputs, evidence = self._target, self.results(nodes), None
        cut = self._model.cut(nodes, own, outputs=outputs)
        execution = Execution([[own[index][run] for index in outputs] for run in range(len(cut.feeds))])
        for stored in (cut, narrowed(cut, target.profile)):  # a variable may have fewer digits than an output
            if (expected := self.expected(stored)) is None:
                return None
            prepared = prepare_built(oracle.with_expectations(stored, expected))
            evidence = oracle.weigh(prepared, execution, target.name, target.profile)
            if evidence.result.verdict not in WRONG:
                break
        return evidence

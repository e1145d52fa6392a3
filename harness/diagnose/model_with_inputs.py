"""A model with the inputs of its runs, and ways to cut and change one."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from harness.cases import BuiltCase
from harness.model import Array, Graph, Node, Tensor, write_model
from harness.model.graph import OMITTED, subgraph_indices
from harness.model.graph import zeros as zeros
from harness.ops import operator_of
from harness.ops.composite import COMPOSITE
from harness.runner.execution import Job

Values: TypeAlias = Mapping[int, Sequence[Array]]  # by tensor: its value in each run


@dataclass(frozen=True, eq=False)
class ModelWithInputs:
    graph: Graph
    feeds: tuple[tuple[Array, ...], ...]  # the inputs of each run of one session
    left_out: tuple[int, ...] = ()  # nodes that may fall back
    model: bytes | None = None  # the file that `graph` was read from

    @classmethod
    def of(cls, built: BuiltCase) -> "ModelWithInputs":
        return cls(built.graph, tuple(run.inputs for run in built.runs), built.left_out, built.model)

    def job(self) -> Job:
        """For a run whose outputs are not known beforehand."""
        nodes = tuple(node for node in range(len(self.graph.nodes)) if node not in self.left_out)
        return Job(self.model or write_model(self.graph), nodes, self.feeds, None, self.left_out)

    def fed(self) -> dict[int, list[Array]]:
        return by_tensor(self.feeds, self.graph.inputs)

    def sources(self) -> dict[int, list[Array]]:
        """The inputs, and the constants with their one value."""
        constants = {i: [each.data] for i, each in enumerate(self.graph.tensors) if each.data is not None}
        return constants | self.fed()

    def with_values(self, values: Values) -> "ModelWithInputs":
        """For some of its `sources`. The shapes of what is computed from them are left as they were."""
        tensors = list(self.graph.tensors)
        for index, (first, *_) in values.items():
            data = None if tensors[index].data is None else first
            tensors[index] = replace(shaped(tensors[index], first), data=data)
        fed = {**self.fed(), **values}
        feeds = tuple(tuple(fed[i][run] for i in self.graph.inputs) for run in range(len(self.feeds)))
        return replace(self.with_graph(tensors=tuple(tensors)), feeds=feeds)

    def with_graph(self, **fields: object) -> "ModelWithInputs":
        return replace(self, graph=replace(self.graph, **fields), model=None)  # type: ignore[arg-type]

    def cut(
        self,
        nodes: Sequence[int],
        values: Values,
        constant: Collection[int] = (),
        outputs: Sequence[int] | None = None,
        resized: bool = False,
    ) -> "ModelWithInputs":
        """These nodes as a model of their own, fed with `values`. Those named in `constant` are built in.

        If `resized`, it declares the shapes that this model does, even where the values have others.
        """
        graph = self.graph
        chosen = [graph.nodes[position] for position in nodes]
        outputs = self.outputs_of(nodes) if outputs is None else outputs
        used = dict.fromkeys([*(i for node in chosen for i in operands(node)), *outputs])
        places = {index: place for place, index in enumerate(used)}
        written = {index for node in chosen for index in node.outputs}
        inputs = [
            i for i in sorted(used, key=self._order) if i in values and i not in written and i not in constant
        ]

        def tensor(index: int) -> Tensor:
            old = graph.tensors[index]
            if index not in values:
                return old
            new = shaped(old, values[index][0])
            if index in constant and index not in written:
                return replace(new, data=values[index][0], signature=None)
            new = old if resized else new
            return replace(new, data=None) if index in inputs else new

        def local(indices: Sequence[int]) -> tuple[int, ...]:
            return tuple(places.get(index, OMITTED) for index in indices)

        part = Graph(
            tuple(map(tensor, used)),
            tuple(
                replace(
                    n, inputs=local(n.inputs), outputs=local(n.outputs), intermediates=local(n.intermediates)
                )
                for n in chosen
            ),
            local(inputs),
            local(outputs),
            {
                i: graph.called[i]
                for node in chosen
                for i in subgraph_indices(node.options)
                if i in graph.called
            },
        )
        feeds = tuple(tuple(values[index][run] for index in inputs) for run in range(len(self.feeds)))
        return ModelWithInputs(
            part, feeds, tuple(at for at, node in enumerate(nodes) if node in self.left_out)
        )

    def outputs_of(self, nodes: Sequence[int]) -> list[int]:
        """What these nodes write for others. An output that nothing reads may be scratch, so it stays in."""
        graph, chosen, readers = self.graph, set(nodes), self._readers
        found: list[int] = []
        for outputs in (graph.nodes[position].outputs for position in nodes):
            live = [index for index in outputs if index in readers or index in graph.outputs] or outputs[:1]
            found += (i for i in live if i in graph.outputs or i not in readers or not readers[i] <= chosen)
        found = [index for index in found if not graph.tensors[index].resource]
        return list(dict.fromkeys([*(index for index in graph.outputs if index in found), *found]))

    @cached_property
    def _readers(self) -> dict[int, set[int]]:
        readers: dict[int, set[int]] = {}
        for position, node in enumerate(self.graph.nodes):
            for index in node.inputs:
                readers.setdefault(index, set()).add(position)
        return readers

    def _order(self, index: int) -> int:
        """The model's own inputs keep their order."""
        inputs = self.graph.inputs
        return inputs.index(index) if index in inputs else len(inputs)


def by_tensor(runs: Sequence[Sequence[Array]], outputs: Sequence[int]) -> dict[int, list[Array]]:
    return {index: [run[place] for run in runs] for place, index in enumerate(outputs)}


def every_tensor(graph: Graph) -> Iterator[Tensor]:
    """Those of its subgraphs too."""
    return (tensor for each in (graph, *graph.subgraphs().values()) for tensor in each.tensors)


def every_node(graph: Graph) -> Iterator[Node]:
    return (node for each in (graph, *graph.subgraphs().values()) for node in each.nodes)


def has_control_flow(graph: Graph) -> bool:
    """Tells whether it has a branch or a loop, which other values could make endless."""
    return any(subgraph_indices(node.options) and node.op != COMPOSITE.name for node in every_node(graph))


def op_and_data(graph: Graph, node: Node) -> tuple[str, Tensor | None]:
    """The operator's name in results, and the tensor whose type counts as the node's."""
    operator = operator_of(node)
    data = [i for i in node.inputs[operator.data_input if operator else 0 :][:1] if i >= 0] or node.outputs
    return operator.name if operator else node.op, graph.tensors[data[0]] if data else None


def operands(node: Node) -> list[int]:
    return [index for index in (*node.inputs, *node.outputs, *node.intermediates) if index != OMITTED]


def shaped(tensor: Tensor, value: Array) -> Tensor:
    signature = tensor.signature
    if signature and len(signature) == value.ndim:
        signature = tuple(-1 if old < 0 else new for old, new in zip(signature, value.shape, strict=True))
    elif signature:
        signature = (-1,) * value.ndim or None
    return replace(tensor, shape=value.shape, signature=signature)


def parameters(graph: Graph) -> set[int]:
    """The tensors whose values say what to do, such as shapes and axes, and are not computed with."""
    return {index for node in graph.nodes for index in _parameters(graph, node)}


def _parameters(graph: Graph, node: Node) -> Iterator[int]:
    if (operator := operator_of(node)) and node.op not in ("WHERE", "UNIQUE"):  # its data sets its shape
        yield from (node.inputs[at] for at in operator.constant_inputs if at < len(node.inputs))
    if operator is COMPOSITE:
        for called in (graph.called[index] for index in subgraph_indices(node.options)):
            inner = parameters(called)
            yield from (
                ours for ours, theirs in zip(node.inputs, called.inputs, strict=False) if theirs in inner
            )


def from_constants(graph: Graph) -> set[int]:
    """The tensors that are computed from constants alone, such as weights behind DEQUANTIZE."""
    known = {i for i, t in enumerate(graph.tensors) if t.data is not None and not t.variable}
    known -= set(graph.inputs)
    derived: set[int] = set()
    for node in graph.nodes:
        if node.op == "VAR_HANDLE":  # what is read through a handle changes
            continue
        if operator_of(node) and all(i == OMITTED or i in known or i in derived for i in node.inputs):
            derived.update(node.outputs)
    return derived

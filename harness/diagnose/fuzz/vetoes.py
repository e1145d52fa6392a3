"""Learns which nodes a backend declines or always gets wrong, so that new graphs are made of the others."""

from collections import Counter
from collections.abc import Hashable, Sequence

from harness.model import Graph, Operation, Tensor, write_model
from harness.ops import operator_of
from harness.ops.builder import GraphBuilder
from harness.runner.execution import Job
from harness.runner.handle import BackendHandle
from harness.runner.result import Verdict

_ENOUGH_DECLINES = (
    24  # kinds of node. After so many, and none taken, the operator counts as declined in a type
)


def kind_of(node: Operation) -> Hashable:
    """Gives what a backend commonly decides by: types, ranks, constants, and roughly the options."""

    def described(tensor: Tensor) -> Hashable:
        per_channel = tensor.quantization is not None and len(tensor.quantization.scales) > 1
        return tensor.type, len(tensor.shape), tensor.data is None, per_channel

    options = tuple(
        value if isinstance(value, str | bool) else value in (0, 1) for value in node.options.values()
    )
    return node.op, tuple(map(described, (*node.inputs, node.outputs[0]))), node.omitted, options


class LearnedVetoes:
    """Asks the backend about each new kind of node, by having it load a model of just that node."""

    def __init__(self, backend: BackendHandle) -> None:
        self._backend = backend
        self._vetoed: dict[Hashable, bool] = {}
        self._taken: set[tuple[str, str]] = set()
        self._declined: Counter[tuple[str, str]] = Counter()
        self._balance: Counter[Hashable] = (
            Counter()
        )  # for each kind: its uses in graphs, less 4 for each bad one

    def operator(self, op: str, type_name: str) -> bool:
        return (op, type_name) not in self._taken and self._declined[op, type_name] >= _ENOUGH_DECLINES

    def nodes(self, nodes: Sequence[Operation]) -> bool:
        node, kinds = nodes[-1], tuple(map(kind_of, nodes))
        if kinds not in self._vetoed:
            self._vetoed[kinds] = self.operator(node.op, node.type) or self._declines(nodes)
        if self._vetoed[kinds]:
            self._declined[node.op, node.type] += 1
        else:
            self._taken.add((node.op, node.type))
        return self._vetoed[kinds] or self._balance[kinds[-1]] < 0

    def _declines(self, nodes: Sequence[Operation]) -> bool:
        builder = GraphBuilder()
        for node in nodes:
            builder.add_operation(node)
        job = Job(write_model(builder.graph(*nodes[-1].outputs)), tuple(range(len(nodes))), (), None)
        return self._backend.execute(job).verdict == Verdict.UNSUPPORTED

    def note(self, graph: Graph, bad: Sequence[int] = ()) -> None:
        """Takes the nodes that were declined in this graph after all, or that fail alone."""
        for position in bad or range(len(graph.nodes)):
            node = graph.nodes[position]
            if operator := operator_of(node):
                self._balance[kind_of(operator.read(graph, node))] += -4 if bad else 1

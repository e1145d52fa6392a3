"""Learns which nodes a backend declines or often gets wrong, so that new graphs are made of the others."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from harness.model import Graph, Operation, Tensor, write_model
from harness.ops import operator_of
from harness.ops.builder import GraphBuilder
from harness.runner.execution import Job
from harness.runner.handle import BackendHandle
from harness.runner.result import Verdict

_ENOUGH_DECLINES = 24  # nodes. After so many, and none taken, the operator counts as declined in a type
# Each trait of a node has a score. It rises with every graph that passes, and a low one vetoes the node.
_PASSED, _TO_BLAME, _SUSPECT, _VETOED = 1.0, -6.0, -1.5, 0.01  # so a vetoed trait is tried now and then
_LOWEST_SCORE = -12.0


def traits_of(node: Operation) -> tuple[Hashable, ...]:
    """Lists what a backend commonly decides by: types, ranks, constants, and roughly the options."""

    def described(tensor: Tensor) -> Hashable:
        per_channel = tensor.quantization is not None and len(tensor.quantization.scales) > 1
        return tensor.type, len(tensor.shape), 0 in tensor.shape, tensor.data is None, per_channel

    options = (
        (name, value if isinstance(value, str | bool) else value in (0, 1))
        for name, value in node.options.items()
    )
    operands = enumerate(map(described, (node.outputs[0], *node.inputs)))
    return tuple((node.op, node.type, each) for each in (node.omitted, *operands, *options))


class LearnedVetoes:
    """Asks the backend about each new kind of node, by having it load a model of just that node.

    What that does not foresee, it learns from the graphs' results.
    """

    def __init__(self, backend: BackendHandle) -> None:
        self._backend = backend
        self._answers: defaultdict[Hashable, Counter[bool]] = defaultdict(Counter)  # whether it declined
        self._taken: set[tuple[str, str]] = set()
        self._declined: Counter[tuple[str, str]] = Counter()
        self._scores: defaultdict[Hashable, float] = defaultdict(float)

    def operator(self, op: str, type_name: str) -> bool:
        return (op, type_name) not in self._taken and self._declined[op, type_name] >= _ENOUGH_DECLINES

    def nodes(self, nodes: Sequence[Operation]) -> bool:
        node, kinds = nodes[-1], tuple(map(traits_of, nodes))
        answers = self._answers[kinds]
        if answers[False] and not answers[True]:
            declined = False
        elif self.operator(node.op, node.type) or (answers[True] > 1 and not answers[False]):
            declined = True
        else:  # the kind is new, or something else decides
            answers[declined := self._declines(nodes)] += 1
        if declined:
            self._declined[node.op, node.type] += 1
            return True
        self._taken.add((node.op, node.type))
        low = [trait for trait in kinds[-1] if self._scores[trait] < _LOWEST_SCORE]
        for trait in low:
            self._scores[trait] += _VETOED
        return bool(low)

    def _declines(self, nodes: Sequence[Operation]) -> bool:
        builder = GraphBuilder()
        for node in nodes:
            builder.add_operation(node)
        job = Job(write_model(builder.graph(*nodes[-1].outputs)), tuple(range(len(nodes))), (), None)
        return self._backend.execute(job).verdict == Verdict.UNSUPPORTED

    def passed(self, graph: Graph) -> None:
        self._score(_kinds(graph, range(len(graph.nodes))), _PASSED)

    def declined(self, graph: Graph, left: Sequence[int]) -> None:
        """`left` has the nodes that the backend did not take, if it says so."""
        kinds = _kinds(graph, left or range(len(graph.nodes)))
        self._score(kinds, _TO_BLAME if left else _SUSPECT)
        for kind in kinds if left else ():
            self._answers[kind,][True] += 1

    def fails_alone(self, graph: Graph) -> None:
        self._score(_kinds(graph, [0]), _TO_BLAME)

    def _score(self, kinds: Iterable[tuple[Hashable, ...]], change: float) -> None:
        for trait in {trait for kind in kinds for trait in kind}:
            self._scores[trait] += change


def _kinds(graph: Graph, positions: Iterable[int]) -> list[tuple[Hashable, ...]]:
    nodes = (graph.nodes[position] for position in positions)
    return [traits_of(operator.read(graph, node)) for node in nodes if (operator := operator_of(node))]

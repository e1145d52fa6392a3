"""Learns which nodes a backend declines or often gets wrong, so that new graphs are made of the others.

The fuzzer learns what the backend declines. It has the backend load a node alone if its operator is new, or
if the node is of a new kind and the backend often declines. Of a declined graph it loads one node after
another, to find the reason. It leaves out the kinds that are declined. It also makes fewer of the nodes
that were declined inside a graph, or that fail alone. A graph with any node left to the runtime is
`unsupported`.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import islice

from harness.model import Graph, Operation, Tensor, write_model
from harness.ops import operator_of
from harness.ops.builder import GraphBuilder
from harness.ops.checks import is_per_channel
from harness.runner.execution import Job
from harness.runner.handle import BackendHandle
from harness.runner.result import Verdict

_ENOUGH_DECLINES = 24  # nodes. After so many, and none taken, the operator counts as declined in a type
_CHOOSY = 0.2  # a backend that declines this share of the probes is asked about every new trait
# Each trait of a node has a score. It rises with every graph that passes, and a low one vetoes the node.
_PASSED, _TO_BLAME, _SUSPECT, _VETOED = 1.0, -6.0, -1.5, 0.01  # so a vetoed trait is tried now and then
_FAILS_ALONE, _LOWEST_SCORE = -7.0, -12.0  # a trait that has never passed is vetoed after two failures


def traits_of(node: Operation) -> tuple[Hashable, ...]:
    """Lists what a backend commonly decides by: types, ranks, constants, wiring, and roughly the options."""

    def described(tensor: Tensor) -> Hashable:
        scales = is_per_channel(tensor), bool(tensor.blocks)
        return tensor.type, len(tensor.shape), 0 in tensor.shape, tensor.data is None, scales

    options = (
        (name, value if isinstance(value, str | bool) else value in (0, 1))
        for name, value in node.options.items()
    )
    operands = enumerate(map(described, (node.outputs[0], *node.inputs)))
    wiring = {
        "same tensor twice": len({x.name for x in node.inputs}) < len(node.inputs),
        "ranks differ": len({len(x.shape) for x in node.inputs}) > 1,
    }
    return tuple((node.op, node.type, each) for each in (node.omitted, *operands, *wiring.items(), *options))


class LearnedVetoes:
    """Asks the backend about a doubtful kind of node, by having it load a model of just that node.

    Loading can be slow, so other nodes are presumed to be taken, until a graph is declined.
    """

    def __init__(self, backend: BackendHandle) -> None:
        self._backend = backend
        self._answers: defaultdict[Hashable, Counter[bool]] = defaultdict(Counter)  # whether it declined
        self._probes: Counter[bool] = Counter()  # the same, for all kinds together
        self._taken: set[tuple[str, str]] = set()
        self._taken_traits: set[Hashable] = set()
        self._declined: Counter[tuple[str, str]] = Counter()
        self._scores: defaultdict[Hashable, float] = defaultdict(float)

    def operator(self, op: str, type_name: str) -> bool:
        return (op, type_name) not in self._taken and self._declined[op, type_name] >= _ENOUGH_DECLINES

    def nodes(self, nodes: Sequence[Operation]) -> bool:
        node, kinds = nodes[-1], _kind(nodes)
        answers = self._answers[kinds]
        if answers[False] and not answers[True]:
            declined = False
        elif self.operator(node.op, node.type) or (answers[True] > 1 and not answers[False]):
            declined = True
        else:  # the kind is new, or something else decides
            declined = (answers[True] > 0 or self._is_doubtful(nodes)) and self._declines(nodes)
        if declined:
            self._declined[node.op, node.type] += 1
            return True
        low = [trait for trait in kinds[-1] if self._scores[trait] < _LOWEST_SCORE]
        for trait in low:
            self._scores[trait] += _VETOED
        return bool(low)

    def _is_doubtful(self, nodes: Sequence[Operation]) -> bool:
        """Tells whether the operator is new in this type, or has a new trait and may well be declined."""
        key = nodes[-1].op, nodes[-1].type
        is_choosy = self._probes[True] > _CHOOSY * self._probes.total()
        is_familiar = all(self._taken_traits.issuperset(traits_of(node)) for node in nodes)
        return key not in self._taken or (not is_familiar and (is_choosy or self._declined[key] > 0))

    def _declines(self, nodes: Sequence[Operation]) -> bool:
        builder = GraphBuilder()
        for node in nodes:
            builder.add_operation(node)
        job = Job(write_model(builder.graph(*nodes[-1].outputs)), tuple(range(len(nodes))), (), None)
        declined = self._backend.execute(job).verdict == Verdict.UNSUPPORTED
        self._answers[_kind(nodes)][declined] += 1
        self._probes[declined] += 1
        if not declined:
            self._took(nodes)
        return declined

    def _took(self, nodes: Sequence[Operation]) -> None:
        self._taken.add((nodes[-1].op, nodes[-1].type))
        self._taken_traits.update(*map(traits_of, nodes))

    def passed(self, graph: Graph) -> None:
        groups = list(_groups(graph, range(len(graph.nodes))))
        for nodes in groups:
            self._answers[_kind(nodes)][False] += 1
            self._took(nodes)
        self._score(groups, _PASSED)

    def declined(self, graph: Graph, left: Sequence[int]) -> None:
        """`left` has the nodes that the backend did not take. If it does not say, it is asked about each."""
        groups = blamed = list(_groups(graph, left or range(len(graph.nodes))))
        if left:
            for nodes in groups:
                self._answers[_kind(nodes)][True] += 1
        else:
            groups.sort(key=lambda nodes: self._answers[_kind(nodes)][False])
            blamed = list(islice(filter(self._declines, groups), 1))
        self._declined.update((nodes[-1].op, nodes[-1].type) for nodes in blamed)
        self._score(blamed or groups, _TO_BLAME if blamed else _SUSPECT)

    def fails_alone(self, graph: Graph) -> None:
        self._score(_groups(graph, [0]), _FAILS_ALONE)

    def _score(self, groups: Iterable[Sequence[Operation]], change: float) -> None:
        for trait in {trait for nodes in groups for trait in traits_of(nodes[-1])}:
            self._scores[trait] += change


def _kind(nodes: Sequence[Operation]) -> tuple[tuple[Hashable, ...], ...]:
    return tuple(map(traits_of, nodes))


def _groups(graph: Graph, positions: Iterable[int]) -> Iterator[list[Operation]]:
    """Yields each of these nodes behind those that unpack its constants, as the generator asks about it."""
    unpacking = {
        node.outputs[0]: node
        for node in graph.nodes
        if node.op == "DEQUANTIZE" and graph.tensors[node.inputs[0]].data is not None
    }
    for node in (graph.nodes[position] for position in positions):
        nodes = [*(unpacking[index] for index in dict.fromkeys(node.inputs) if index in unpacking), node]
        yield [operator.read(graph, each) for each in nodes if (operator := operator_of(each))]

"""IF and WHILE. Their cases are in `harness.ops.control`."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from harness.accuracy.expected import Expected, Window
from harness.accuracy.profiles import Profile
from harness.cases import Case
from harness.errors import InvalidInput, InvalidModel, Unsupported
from harness.model import Array, Graph, Operation, Shape, Tensor
from harness.ops.control import if_cases, while_cases
from harness.ops.propagation import BETWEEN, expect_graph_between, handed_on, stored
from harness.ops.record import Operator, register


def _fits(what: str, theirs: Sequence[Tensor], ours: Sequence[Tensor]) -> None:
    """Values cross into and out of a subgraph as they are stored."""
    if [each.dtype for each in theirs] != [each.dtype for each in ours]:
        found, needed = (", ".join(each.dtype.name for each in side) for side in (theirs, ours))
        raise InvalidModel(f"{what} are ({found}), but must be ({needed})")


def _ends(graph: Graph) -> tuple[list[Tensor], list[Tensor]]:
    return [graph.tensors[i] for i in graph.inputs], [graph.tensors[i] for i in graph.outputs]


class _Control(Operator):
    arity, calls_subgraphs = 2, True

    def validate(self, node: Operation) -> None:
        if len(node.subgraphs) != 2:
            raise InvalidModel("its options name no subgraphs")
        if not node.inputs or not node.outputs or node.omitted:
            raise InvalidModel("needs at least 1 input and 1 output, and none left out")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        raise Unsupported("only running its subgraphs tells the shapes of its outputs")

    def expect(self, node: Operation, inputs: Sequence[Array], profile: Profile) -> tuple[Expected, ...]:
        return self.between(node, list(map(Window.exactly, inputs)), profile)

    @abstractmethod
    def between(self, node: Operation, inputs: Sequence[Window], profile: Profile) -> tuple[Expected, ...]:
        """A condition must come out the same wherever the inputs are in their intervals."""


def _holds(condition: Window) -> bool:
    if not np.array_equal(condition.low, condition.high):
        raise Unsupported("rounding decides its condition, so there is no one right path")
    return bool(condition.value.item())


class If(_Control):
    """The condition, then the inputs of whichever branch it chooses."""

    name = "IF"

    def validate(self, node: Operation) -> None:
        super().validate(node)
        if node.inputs[0].dtype != np.bool_:
            raise InvalidModel(
                f"the condition {node.inputs[0].name!r} is {node.inputs[0].type}; it must be bool"
            )
        for name, branch in zip(("then", "else"), node.subgraphs, strict=True):
            inputs, outputs = _ends(branch)
            _fits(f"the inputs of its {name} branch", inputs, node.inputs[1:])
            _fits(f"the outputs of its {name} branch", outputs, node.outputs)

    def check_values(self, node: Operation, inputs: Sequence[Array]) -> None:
        if inputs[0].size != 1:
            raise InvalidInput(f"the condition has {inputs[0].size} elements; it must have 1")

    def between(self, node: Operation, inputs: Sequence[Window], profile: Profile) -> tuple[Expected, ...]:
        then, otherwise = node.subgraphs
        return expect_graph_between(then if _holds(inputs[0]) else otherwise, inputs[1:], profile)

    def cases(self) -> Iterator[Case]:
        return if_cases.cases()


class While(_Control):
    """Its inputs are the loop's variables. The body may change their shapes."""

    name = "WHILE"

    def validate(self, node: Operation) -> None:
        super().validate(node)
        (tested, verdict), (taken, given) = map(_ends, node.subgraphs)
        _fits("its outputs", node.outputs, node.inputs)
        _fits("the inputs of its condition", tested, node.inputs)
        _fits("the outputs of its condition", verdict, [Tensor("", np.dtype(bool), ())])
        _fits("the inputs of its body", taken, node.inputs)
        _fits("the outputs of its body", given, node.inputs)

    def between(self, node: Operation, inputs: Sequence[Window], profile: Profile) -> tuple[Expected, ...]:
        condition, body = node.subgraphs
        while _holds(expect_graph_between(condition, inputs, profile)[0].window):
            inputs = list(map(stored, expect_graph_between(body, inputs, profile)))
        return tuple(handed_on(*pair, profile) for pair in zip(inputs, node.outputs, strict=True))

    def cases(self) -> Iterator[Case]:
        return while_cases.cases()


IF, WHILE = register(If()), register(While())
BETWEEN.update(IF=IF.between, WHILE=WHILE.between)

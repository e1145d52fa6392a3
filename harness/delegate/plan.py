"""Checks each node of a graph and binds it to a kernel, or declines the graph with every reason."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from harness.delegate.fusion import foldable
from harness.delegate.kernels import Choice, Entry, Kernel
from harness.delegate.step import Device, Step
from harness.errors import InvalidInput, InvalidModel, TooLarge, Unsupported
from harness.model import Graph, Operation, Shape, memory
from harness.model.graph import OMITTED
from harness.ops import OPERATORS, operator_of


def plan(
    graph: Graph,
    entry_for: Callable[[Operation], Entry],
    prepare: Callable[[Entry, Operation], Kernel],
    fusion: bool,
    in_place: bool,
    device: Device,
    fuse_more: Callable[[Graph, list[Step]], list[Step]],
) -> list[Step]:
    planner = _Planner(graph, entry_for, prepare, device)
    for position in range(len(graph.nodes)):
        planner.attempt(position, planner.choose)
    planner.pairs = foldable(graph, planner.choices) if fusion else {}
    for position in planner.choices:
        if position not in planner.fused:
            planner.attempt(position, planner.bind)
    if planner.reasons:
        reasons = [why for _, why in sorted(planner.reasons.items())]
        reasons += _without_kernels(graph, entry_for, "; ".join(reasons))
        raise Unsupported("; ".join(dict.fromkeys(reasons)))
    steps = sorted(planner.steps, key=lambda step: step.nodes)
    return list(_with_lifetimes(graph, fuse_more(graph, steps) if fusion else steps, in_place))


def _without_kernels(graph: Graph, entry_for: Callable[[Operation], Entry], said: str) -> Iterator[str]:
    """The nodes of subgraphs, which nothing has looked at if their caller has no kernel either."""
    for index, called in sorted(graph.subgraphs().items()):
        for node in called.nodes:
            try:
                if (operator := operator_of(node)) is None:
                    raise Unsupported("no kernel")
                operator.validate(operation := operator.read(called, node))
                entry_for(operation)
            except (Unsupported, InvalidModel) as reason:
                if f"{node.label}: {reason}" not in said:
                    yield f"in subgraph {index}, {node.label}: {reason}"


class _Planner:
    def __init__(
        self,
        graph: Graph,
        entry_for: Callable[[Operation], Entry],
        prepare: Callable[[Entry, Operation], Kernel],
        device: Device,
    ) -> None:
        self._entry_for, self._prepare, self._device = entry_for, prepare, device
        # A constant with no elements has no bytes in the file.
        written = {*graph.inputs, *(index for node in graph.nodes for index in node.outputs)}
        self._tensors = [
            replace(each, data=np.empty(each.shape, each.dtype))
            if 0 in each.shape and index not in written and not each.variable
            else replace(each, data=None)
            if each.data is not None and (each.variable or index in graph.inputs)
            else each
            for index, each in enumerate(graph.tensors)
        ]
        self._graph = replace(graph, tensors=tuple(self._tensors))
        # Converters put 1 for a dynamic dimension, and leave a shape empty where they do not know it.
        self._open = {
            index
            for index, each in enumerate(self._tensors)
            if -1 in (each.signature or ())
            or not (each.shape or index in graph.inputs or each.data is not None)
        }
        self._folded_bytes = 0
        self.reasons: dict[int, str] = {}
        self.choices: dict[int, Choice] = {}
        self.pairs: dict[int, int] = {}
        self.fused: set[int] = set()
        self.steps: list[Step] = []

    def attempt(self, position: int, action: Callable[[int], None]) -> None:
        op = self._graph.nodes[position].label
        try:
            action(position)
        except TooLarge:
            raise
        except Unsupported as reason:
            self.reasons[position] = f"{op}: {reason}"
        except InvalidModel as error:
            raise InvalidModel(f"node {position} ({op}): {error}") from None

    def choose(self, position: int) -> None:
        node = self._graph.nodes[position]
        if (operator := operator_of(node)) is None:
            raise Unsupported("no kernel")
        operation = operator.read(self._graph, node)
        operator.validate(operation)
        if operator.uses_variables or operator.awaited(operation):
            self._open.update(node.outputs)
        else:
            self._check_shapes(position, operation)
        choice = Choice(operation, self._entry_for(operation))
        constant = all(tensor.data is not None for tensor in operation.inputs)
        if (
            not constant
            or operator.calls_subgraphs
            or operator.uses_variables
            or not self._fold(position, choice)
        ):
            self.choices[position] = choice

    def _check_shapes(self, position: int, operation: Operation) -> None:
        node = self._graph.nodes[position]
        unsure = any(index in self._open for index in node.inputs)
        try:
            shapes = OPERATORS[operation.op].output_shapes(
                operation, [each.shape for each in operation.inputs]
            )
        except (InvalidModel, Unsupported) as error:
            if not unsure and not (operation.subgraphs and isinstance(error, Unsupported)):
                raise
            self._open.update(node.outputs)  # each run checks the real shapes
            return
        for index, tensor, shape in zip(node.outputs, operation.outputs, shapes, strict=True):
            if unsure or _is_stale(tensor.shape, shape):
                self._open.add(index)
            elif tensor.shape != shape and index not in self._open:
                raise InvalidModel(
                    f"output {tensor.name!r} has shape {list(tensor.shape)}, "
                    f"but the inputs give {list(shape)}"
                )

    def _fold(self, position: int, choice: Choice) -> bool:
        """Runs a node whose inputs are all constants, so that later nodes can prepare with its results."""
        step, device = self._step((position,), choice.operation, choice.entry), self._device
        operands = [device.to_device(each.data) for each in choice.operation.inputs if each.data is not None]
        try:
            with np.errstate(all="ignore"):
                results = tuple(np.array(device.to_host(y), order="C") for y in step.run(operands, device))
        except InvalidInput:
            return False  # a run reports it, if it gets this far
        self._folded_bytes += sum(result.nbytes for result in results)
        memory.check_size("folding the constants", self._folded_bytes, device.memory_limit)
        for index, result in zip(step.outputs, results, strict=True):
            result.flags.writeable = False
            self._tensors[index] = replace(
                self._tensors[index], shape=result.shape, data=result, signature=None
            )
            self._open.discard(index)
        self._graph = replace(self._graph, tensors=tuple(self._tensors))
        self.steps.append(replace(step, results=results))
        return True

    def bind(self, position: int) -> None:
        operation, entry = self.choices[position]
        if (after := self.pairs.get(position)) is not None:
            with suppress(Unsupported):  # it may still take the node alone
                both = replace(operation, fused=self.choices[after].operation)
                self.steps.append(self._step((position, after), both, entry))
                self.fused.add(after)
                return
        self.steps.append(self._step((position,), operation, entry))

    def _step(self, positions: tuple[int, ...], operation: Operation, entry: Entry) -> Step:
        first, last = self._graph.nodes[positions[0]], self._graph.nodes[positions[-1]]
        operator = OPERATORS[operation.op]
        awaited = operator.awaited(operation)
        kernel = partial(self._prepare, entry) if awaited else self._prepare(entry, operation)
        inputs, outputs = tuple(i for i in first.inputs if i != OMITTED), last.outputs[:1] + first.outputs[1:]
        return Step(positions, inputs, outputs, operation, operator, kernel, entry, awaited=awaited)


def _is_stale(declared: Shape, real: Shape) -> bool:
    """TFLite works every shape out anew, so old and edited files get away with a wrong rank or batch."""
    resized = len(declared) == len(real) and all(
        old in (1, new) for old, new in zip(declared, real, strict=True)
    )
    return declared != real and (resized or math.prod(declared) == math.prod(real))


def _with_lifetimes(graph: Graph, steps: list[Step], in_place: bool) -> Iterator[Step]:
    last_reader = {index: step for step in steps for index in step.inputs if index not in graph.outputs}
    given_away = {index for step in steps if step.gives_away for index in step.outputs}
    for step in steps:
        dying = tuple(index for index in dict.fromkeys(step.inputs) if last_reader.get(index) is step)
        reusable = (
            index
            for index in dying
            if index in given_away and graph.tensors[index].dtype == step.operation.outputs[0].dtype
        )
        yield replace(step, dying=dying, reusable=tuple(reusable) if in_place and step.in_place else ())


def describe(graph: Graph, steps: list[Step]) -> str:
    """A line for each step. Names are quoted, so that no name in a model can pass for a step."""

    def names(indices: tuple[int, ...]) -> str:
        return ", ".join(repr(graph.tensors[index].name) for index in indices)

    lines = []
    for step in steps:
        shapes = [graph.tensors[index].shape for index in step.outputs[:1]]
        over = tuple(index for index in step.reusable if graph.tensors[index].shape in shapes)[:1]
        results = f"{names(step.outputs)} = " if step.outputs else ""
        line = f"{'+'.join(map(str, step.nodes))}: {results}{step.ops} ({names(step.inputs)})"
        if over:
            line += f", in place of {names(over)}"
        lines.append(line if step.results is None else f"{line}, at load")
    return "\n".join(lines)

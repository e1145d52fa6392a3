"""The operators that call subgraphs, for any backend made of kernels. Its own kernels run the subgraphs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.delegate import KernelBackend
from harness.delegate.kernels import ANY_TYPE
from harness.errors import InvalidInput, InvalidModel, TooLarge, Unsupported
from harness.model import Graph, Operation
from harness.model.graph import subgraph_indices
from harness.ops.composite import decomposition


def _with_open_inputs(graph: Graph) -> Graph:
    """A subgraph gets whatever shapes its caller has, not those that the file declares."""
    tensors = list(graph.tensors)
    for index in graph.inputs:
        tensors[index] = replace(tensors[index], signature=(-1,) * len(tensors[index].shape) or (-1,))
    return replace(graph, tensors=tuple(tensors))


class Calling:
    """A kernel that holds a session for each of its node's subgraphs."""

    def __init__(self, backend: KernelBackend, node: Operation) -> None:
        self._to_host, self._sessions, reasons = backend.to_host, [], []
        for index, graph in zip(subgraph_indices(node.options), node.subgraphs, strict=True):
            try:
                self._sessions.append(backend.load_graph(_with_open_inputs(graph)))
            except TooLarge:
                raise
            except Unsupported as reason:
                reasons.append(f"in subgraph {index}, {reason}")
            except InvalidModel as error:
                raise InvalidModel(f"subgraph {index}: {error}") from None
        if reasons:
            raise Unsupported("; ".join(reasons))

    def reset(self) -> None:
        for session in self._sessions:
            session.reset()

    def _holds(self, condition: Any) -> bool:
        if condition.size != 1:
            raise InvalidInput(f"a condition has {condition.size} elements; it must have 1")
        return bool(self._to_host(condition).item())


class _If(Calling):
    def __call__(self, condition: Any, *operands: Any) -> list[Any]:
        then, otherwise = self._sessions
        return (then if self._holds(condition) else otherwise).call(operands)


class _Case(Calling):
    def __call__(self, index: Any, *operands: Any) -> list[Any]:
        chosen = int(self._to_host(index).item())
        return self._sessions[chosen if 0 <= chosen < len(self._sessions) else -1].call(operands)


class _While(Calling):
    def __call__(self, *operands: Any) -> list[Any]:
        (condition, body), values = self._sessions, list(operands)
        while self._holds(*condition.call(values)):
            values = body.call(values)
        return values


class Decomposed:
    """Runs a composite. Its constants are built into the decomposition, so kernels prepare them once."""

    def __init__(self, backend: KernelBackend, node: Operation) -> None:
        self._node = node
        try:
            self.session = backend.load_graph(_with_open_inputs(decomposition(node)))
        except TooLarge:
            raise
        except Unsupported as reason:
            raise Unsupported(f"in its decomposition, {reason}") from None
        except InvalidModel as error:
            raise InvalidModel(f"in its decomposition, {error}") from None
        self.reset = self.session.reset

    def fed(self, operands: Sequence[Any]) -> list[Any]:
        """Picks the inputs of `session` from the node's operands."""
        return [x for x, tensor in zip(operands, self._node.inputs, strict=True) if tensor.data is None]

    def __call__(self, *operands: Any) -> list[Any]:
        try:
            return self.session.call(self.fed(operands))
        except InvalidInput as error:
            raise InvalidInput(f"in the decomposition of {self._node.label}, {error}") from None


def add_composites_to(backend: type[KernelBackend]) -> None:
    """These need no value on the host, so they suit a backend that declines branches and loops."""
    backend.prepare("STABLEHLO_COMPOSITE", ANY_TYPE)(Decomposed)


def add_to(backend: type[KernelBackend]) -> None:
    add_composites_to(backend)
    backend.prepare("STABLEHLO_CASE", "int32")(_Case)
    backend.prepare("IF", "bool")(_If)
    backend.prepare("WHILE", (*ANY_TYPE, "resource"))(_While)

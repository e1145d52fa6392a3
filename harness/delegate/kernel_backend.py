"""A backend made of one function per operator."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np

from harness.delegate import kernels
from harness.delegate.backend import Backend
from harness.delegate.kernels import Entry, Kernel, Names
from harness.delegate.plan import plan
from harness.delegate.session import KernelSession
from harness.model import Array, Operation, read_model

_Function = TypeVar("_Function", bound=Callable[..., Any])


class KernelBackend(Backend):
    """The delegate layer reads and checks the model, picks the kernels and runs the graph.

    A subclass inherits its parents' kernels. Where several take a node, the one added last runs it.
    """

    _entries: ClassVar[dict[str, list[Entry]]] = {}

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls._entries = {}

    @classmethod
    def kernel(
        cls, ops: Names, types: Names = "float32", *, where: Mapping[str, Any] | None = None
    ) -> Callable[[_Function], _Function]:
        """Adds `function(node, *inputs) -> output` for these operators and types.

        `where` limits it to some option values: `{"fused_activation_function": ["NONE", "RELU"]}`.
        """

        def add(function: _Function) -> _Function:
            cls.prepare(ops, types, where=where)(lambda _, node: partial(function, node))
            return function

        return add

    @classmethod
    def prepare(
        cls, ops: Names, types: Names = "float32", *, where: Mapping[str, Any] | None = None
    ) -> Callable[[_Function], _Function]:
        """Adds `function(backend, node) -> kernel`, which runs once at load and may raise `Unsupported`."""

        def add(function: _Function) -> _Function:
            for entry in kernels.entries(ops, types, where or {}, function):
                cls._entries.setdefault(entry.op, []).insert(0, entry)
            return function

        return add

    def to_device(self, array: Array) -> Any:
        """Gives kernels an array. Override this and `to_host` if they work in other memory."""
        return array

    def to_host(self, array: Any) -> Array:
        return np.asarray(array)

    def load(self, model: bytes) -> KernelSession:
        graph = read_model(model)
        return KernelSession(graph, plan(graph, self._kernel_for), self.to_device, self.to_host)

    def _kernel_for(self, node: Operation) -> Kernel:
        tables = (vars(owner).get("_entries", {}) for owner in type(self).__mro__)
        candidates = [entry for table in tables for entry in table.get(node.op, ())]
        return kernels.choose(candidates, node).prepare(self, node)

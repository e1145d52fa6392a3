"""A backend made of one function per operator."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np

from harness.delegate import kernels, variables
from harness.delegate.backend import Backend, switch
from harness.delegate.kernels import Entry, Kernel, Names
from harness.delegate.plan import plan
from harness.delegate.session import KernelSession
from harness.delegate.step import Device, Step
from harness.errors import Unsupported
from harness.model import Array, Graph, Operation, Shape, memory, read_model

_Function = TypeVar("_Function", bound=Callable[..., Any])


class KernelBackend(Backend):
    """The delegate layer reads and checks the model, picks the kernels and runs the graph.

    A subclass inherits its parents' kernels. Where several take a node, the one added last runs it.
    """

    _entries: ClassVar[dict[str, list[Entry]]] = {}
    # Options that every such backend has, whatever its constructor takes.
    layer_options: ClassVar[tuple[str, ...]] = ("fusion", "in_place", "memory_limit")
    _with_fusion = _with_in_place = True
    _memory_limit = memory.DEFAULT_LIMIT
    xp: Any = np  # the array namespace of its device, for the kernels that backends share

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls._entries = {}

    @classmethod
    def kernel(
        cls,
        ops: Names,
        types: Names = "float32",
        *,
        where: Mapping[str, Any] | None = None,
        in_place: bool = False,
        fuses: Names = (),
        weight_formats: bool = False,
    ) -> Callable[[_Function], _Function]:
        """Adds `function(node, *inputs) -> output` for these operators and types.

        `where` limits it to some option values: `{"fused_activation_function": ["NONE", "RELU"]}`.
        With `in_place` it also gets `out`: None, or one of its inputs, which it may overwrite and return.
        `fuses` names the activations that it applies to its first output when one is in `node.fused`.
        A kernel with either must not keep what it returns, because the next one may overwrite that.
        Only with `weight_formats` does it get blockwise, int2 and uint4 weights.
        """

        def add(function: _Function) -> _Function:
            add_preparer = cls.prepare(
                ops, types, where=where, in_place=in_place, fuses=fuses, weight_formats=weight_formats
            )
            add_preparer(lambda _, node: partial(function, node))
            return function

        return add

    @classmethod
    def prepare(
        cls,
        ops: Names,
        types: Names = "float32",
        *,
        where: Mapping[str, Any] | None = None,
        in_place: bool = False,
        fuses: Names = (),
        weight_formats: bool = False,
    ) -> Callable[[_Function], _Function]:
        """Adds `function(backend, node) -> kernel`, which runs once at load and may raise `Unsupported`."""

        def add(function: _Function) -> _Function:
            for entry in kernels.entries(
                ops, types, where or {}, function, cls, in_place, fuses, weight_formats
            ):
                cls._entries.setdefault(entry.op, []).insert(0, entry)
            return function

        return add

    def set_layer_options(
        self, fusion: bool = True, in_place: bool = True, memory_limit: int = memory.DEFAULT_LIMIT
    ) -> None:
        self._memory_limit = memory.checked_limit(memory_limit)
        self._with_fusion, self._with_in_place = switch("fusion", fusion), switch("in_place", in_place)

    def to_device(self, array: Array) -> Any:
        """Gives kernels an array. Override this and `to_host` if they work in other memory."""
        return array

    def to_host(self, array: Any) -> Array:
        return np.asarray(array)

    def owns_memory(self, array: Any) -> bool:
        """Whether a kernel's result is writable and no view of another array, so that it can be reused."""
        return isinstance(array, np.ndarray) and array.flags.owndata and array.flags.carray

    def _empty(self, shape: Shape, dtype: Any) -> Any:
        """This and `_copy` are what the shared kernels move data with."""
        return self.xp.empty(shape, dtype)

    def _copy(self, target: Any, source: Any) -> None:
        """Either may be any view. The source has the target's shape, or no axes."""
        target[...] = source

    def load(self, model: bytes) -> KernelSession:
        graph = read_model(model, self._memory_limit)
        for tensor in (graph.tensors[index] for index in (*graph.inputs, *graph.outputs)):
            if tensor.resource:
                raise Unsupported(f"{tensor.foreign}, which an input or an output of the model may not have")
        return self.load_graph(graph)

    def load_graph(self, graph: Graph) -> KernelSession:
        """For a graph from `read_model`, such as one of a node's `subgraphs`."""
        device = Device(self.to_device, self.to_host, self.owns_memory, self._memory_limit)
        with variables.loading():
            options = self._with_fusion, self._with_in_place
            steps = plan(graph, self._entry_for, self._prepared, *options, device, self._fuse_more)
            return self._session(graph, steps, device)

    def _fuse_more(self, graph: Graph, steps: list[Step]) -> list[Step]:
        """Lets a backend merge steps that the delegate layer leaves apart."""
        return steps

    def _session(self, graph: Graph, steps: list[Step], device: Device) -> KernelSession:
        return KernelSession(graph, steps, device)

    @classmethod
    def kernel_entries(cls, op: str) -> list[Entry]:
        """Its own and its parents', in the order in which they are tried."""
        return [entry for owner in cls.__mro__ for entry in vars(owner).get("_entries", {}).get(op, ())]

    def _entry_for(self, node: Operation) -> Entry:
        return kernels.choose(self.kernel_entries(node.op), node)

    def _prepared(self, entry: Entry, node: Operation) -> Kernel:
        return entry.prepare(self, node)

    def _kernel_for(self, node: Operation) -> Kernel:
        """The node's kernel alone, without a graph."""
        entry = self._entry_for(node)
        kernel = self._prepared(entry, node)
        return partial(kernel, out=None) if entry.in_place else kernel

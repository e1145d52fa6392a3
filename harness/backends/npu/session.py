"""Runs a compiled model on the dispatch library's own buffers."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from harness.backends.compiled_model import last_line, new_buffers, read_buffer
from harness.backends.interpreter.streams import native_output
from harness.backends.npu.log import complaints
from harness.delegate.model_io import ModelIO
from harness.errors import DelegateFailed, Unsupported
from harness.model import Array, Graph, Signature

_CPU_REFUSES = re.compile(r"Node number \d+ \((?!DISPATCH_OP|DELEGATE|\w*Dispatch)\w+\) failed to prepare")


class NpuSession:
    """`load` gives the `CompiledModel`. It is called in the first run, which a fallback never gets to."""

    def __init__(
        self,
        load: Callable[[], Any],
        graph: Graph,
        signatures: Sequence[Signature],
        delegated: tuple[int, ...],
    ) -> None:
        self.delegated_nodes = delegated
        self._load: Callable[[], Any] | None = load
        self._compiled: Any = None
        self._sources: Any = None
        self._results: Any = None
        self._graph, self._signatures = graph, signatures
        self._io = ModelIO.of(graph)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        arrays = self._io.static_inputs(inputs)
        try:
            with native_output() as log:
                return self._run(arrays)
        except RuntimeError as error:
            cause = complaints(log.text) or last_line(error)
            if _CPU_REFUSES.search(log.text):
                raise Unsupported(f"the CPU refuses a node that the plugin left to it: {cause}") from None
            raise DelegateFailed(f"the plugin compiled the model, but it failed to run: {cause}") from None

    def close(self) -> None:
        self._sources = self._results = self._compiled = self._load = None

    def _run(self, arrays: Sequence[Array]) -> list[Array]:
        if self._compiled is None:
            self._start()
        for place, array in zip(self._inputs, arrays, strict=True):
            if array.size:
                self._sources[place].write(array.reshape(-1).view(np.uint8))  # as bytes: it has no int16
        self._compiled.run_by_index(self._index, self._sources, self._results)
        return [read_buffer(self._results[place]) for place in self._outputs]

    def _start(self) -> None:
        if not self._load:
            raise ValueError("the session is closed")
        compiled, graph = self._load(), self._graph
        own = next((signature for signature in self._signatures if signature.subgraph == 0), None)
        if self._signatures and not own:
            raise Unsupported("LiteRT runs only signatures, and none is the first subgraph's")
        self._index = compiled.get_signature_index(own.name) if own else 0
        names = compiled.get_signature_by_index(self._index)
        self._inputs = _places(graph, graph.inputs, names["inputs"], own.inputs if own else None)
        self._outputs = _places(graph, graph.outputs, names["outputs"], own.outputs if own else None)
        self._sources, self._results = new_buffers(compiled, self._index)
        self._compiled = compiled


def _places(
    graph: Graph, tensors: Sequence[int], names: Sequence[str], signature: Mapping[str, int] | None
) -> list[int]:
    """The buffers are in the order of `names`: the signature's, or the tensors' own if there is none."""
    indices = signature or {graph.tensors[index].name: index for index in tensors}
    places = {indices.get(name): place for place, name in enumerate(names)}
    if set(places) != set(tensors):
        raise Unsupported("its inputs or outputs share a name, or are not those of its signature")
    return [places[index] for index in tensors]

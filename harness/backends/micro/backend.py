"""The backend TfliteMicro and its sessions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.backends.interpreter.streams import native_output
from harness.backends.micro import arena, log, wrapper
from harness.delegate import Backend
from harness.delegate.model_io import ModelIO
from harness.errors import DeclinedValue, DelegateFailed, TooLarge, Unsupported
from harness.model import Array, Graph, Tensor, read_whole_model
from harness.model.editing import with_inputs
from harness.model.graph import name_of
from harness.model.memory import size_in_bytes
from harness.native.arena import UNWRITTEN


class TfliteMicro(Backend):
    """With `arena_size`, it declines a model that needs a larger arena than so many bytes."""

    name = "TfliteMicro"
    static_shapes = True

    def __init__(self, arena_size: int | None = None) -> None:
        self._arena_size = arena.checked_size(arena_size)
        self._version = wrapper.import_package().__version__

    def versions(self) -> dict[str, str]:
        return {"tflite-micro": self._version}

    def load(self, model: bytes) -> "MicroSession":
        return MicroSession(model, self._arena_size)


class MicroSession:
    def __init__(self, model: bytes, arena_size: int | None) -> None:
        self._subgraphs = read_whole_model(model).subgraphs
        graph = self._subgraphs[0]
        self._io = ModelIO.of(graph)
        filled = _outputs_to_fill(graph)
        self._filled = [graph.tensors[index] for index in filled]
        self._model = with_inputs(model, [*graph.inputs, *filled]) if filled else model
        self.reset()
        _check_types(self._io)
        if arena_size is not None:
            self._check_fit(arena_size)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        arrays = [*self._io.static_inputs(inputs), *map(_unwritten, self._filled)]
        for index, array in enumerate(arrays):
            if array.size:  # the wrapper refuses an empty tensor
                # By its name, since the wrapper knows only one of numpy's two types for 64-bit integers.
                self._interpreter.set_input(array.view(name_of(array.dtype)), index)
        self._invoke()
        return [self._output(index, tensor) for index, tensor in enumerate(self._io.outputs)]

    def reset(self) -> None:
        """Makes a new interpreter. TFLite Micro's own `Reset` would not run CALL_ONCE's subgraph again."""
        self._interpreter: Any = None
        self._interpreter = _interpreter(self._model, self._subgraphs)

    def close(self) -> None:
        self._interpreter = None

    def _check_fit(self, arena_size: int) -> None:
        """The need is measured in an ample arena, because TFLite Micro can crash in one that is too small."""
        with native_output() as output:
            self._interpreter.print_allocations()
        if (used := log.used_bytes(output.text)) > arena_size:
            raise TooLarge(
                f"it needs an arena of {used:,} bytes, and the option arena_size is {arena_size:,}"
            )

    def _invoke(self) -> None:
        with native_output() as output:
            try:
                failed = self._interpreter.invoke() != 0  # the wrapper raises for only one of the statuses
            except RuntimeError:
                failed = True
        if failed and log.is_refusal(output.text):
            # A later run's values may be the first to lead into a branch with that kernel.
            raise (DeclinedValue if self._subgraphs[0].called else Unsupported)(log.reason(output.text))
        if failed:
            raise DelegateFailed(f"invoke failed: {log.reason(output.text)}")

    def _output(self, index: int, tensor: Tensor) -> Array:
        if 0 in tensor.shape:
            return np.empty(tensor.shape, tensor.dtype)
        return np.asarray(self._interpreter.get_output(index))  # it gives a scalar for rank 0


def _interpreter(model: bytes, subgraphs: Sequence[Graph]) -> Any:
    nodes = [node for each in subgraphs for node in each.nodes]
    handles = [node.options for node in nodes if node.op == "VAR_HANDLE"]
    variables = len({(options.get("container"), options.get("shared_name")) for options in handles})
    size = arena.ample_size(subgraphs)
    while size <= arena.LARGEST:
        with native_output() as output:
            interpreter = wrapper.create_interpreter(model, size, variables)
        missing = log.missing_bytes(output.text)
        if missing:
            size += missing + arena.SPARE
        elif interpreter is None:
            raise Unsupported(log.reason(output.text, [node.op for node in nodes]))
        else:
            return interpreter
    raise TooLarge(f"it would get an arena of {size:,} bytes, and TFLite Micro's offsets end at 2 GiB")


def _outputs_to_fill(graph: Graph) -> list[int]:
    """Lists the outputs that become further inputs, which is the wrapper's only way to write to them.

    Only those of the first node do. They live beside the inputs anyway, so the memory is planned as before.
    """
    first = graph.nodes[0].outputs if graph.nodes and graph.inputs else ()
    return [
        index
        for index in first
        if index in graph.outputs and index not in graph.inputs and _can_be_filled(graph.tensors[index])
    ]


def _can_be_filled(tensor: Tensor) -> bool:
    return tensor.data is None and not (tensor.variable or tensor.foreign or tensor.dtype == np.uint16)


def _unwritten(tensor: Tensor) -> Array:
    filling = np.full(size_in_bytes(tensor.shape, tensor.dtype), UNWRITTEN, np.uint8)
    return filling.view(tensor.dtype).reshape(tensor.shape)


def _check_types(io: ModelIO) -> None:
    """Declines what the wrapper cannot hand over, in words that do not blame a kernel."""
    for tensor in (*io.inputs, *io.outputs):
        if tensor.foreign:
            raise Unsupported(f"the Python wrapper of TFLite Micro takes only numbers, and {tensor.foreign}")
    if any(tensor.dtype == np.uint16 for tensor in io.inputs):
        raise Unsupported("the Python wrapper of TFLite Micro cannot set an input of type uint16")

"""LiteRT's GPU accelerator, which runs on WebGPU."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel, Environment, GpuOptions, HardwareAccelerator, Options

from harness.backends.compiled_model import last_line, new_buffers, read_buffer
from harness.backends.interpreter.streams import native_output
from harness.delegate import Backend
from harness.delegate.backend import switch
from harness.delegate.checks import checked_inputs
from harness.errors import Unavailable, Unsupported
from harness.model import Array, Graph, Node, Tensor, read_model, write_model

# In the native log: an error, with the next line if it ends in a colon, or the Vulkan loader's complaint.
_COMPLAINT = re.compile(r"^(?:ERROR: (?:\[.*?\] )?|Warning: (?=.*Vulkan))(.*:\n.*|.*)", re.MULTILINE)
_CLAIMED = "delegate_kernel.cc"  # it logs only once the accelerator has taken nodes


class WebGpu(Backend):
    """Asks for the GPU alone, so LiteRT refuses a model rather than run a node of it on the processor."""

    name = "WebGpu"

    def __init__(self, fp16: bool = False) -> None:
        self.profile = "fp16" if switch("fp16", fp16) else "standard"
        self._options = Options(HardwareAccelerator.GPU, gpu_options=GpuOptions(enforce_f32=not fp16))
        self._environment = Environment.create()
        x, y = (Tensor(name, np.dtype("float32"), (4,)) for name in "xy")
        try:
            with native_output() as log:
                self._compile(write_model(Graph((x, y), (Node("RELU", (0,), (1,)),), (0,), (1,)))).close()
        except RuntimeError:
            raise Unavailable(f"it needs a GPU driver, on Linux one for Vulkan: {_cause(log.text)}") from None
        adapter = re.search("Selected adapter: (.*)", log.text)
        self._adapter = adapter[1] if adapter else "unknown"

    def versions(self) -> dict[str, str]:
        return {"ai-edge-litert": version("ai-edge-litert"), "adapter": self._adapter}

    def load(self, model: bytes) -> "WebGpuSession":
        graph, model = read_model(model), bytes(model)
        try:
            with native_output() as log:
                compiled = self._compile(model)
        except RuntimeError as error:  # it lacks the reason
            declined = "not accelerated" in str(error) or _CLAIMED not in log.text
            raise (Unsupported if declined else RuntimeError)(_cause(log.text) or last_line(error)) from None
        return WebGpuSession(compiled, model, graph)

    def _compile(self, model: bytes) -> Any:
        return CompiledModel.from_buffer(model, environment=self._environment, options=self._options)


class WebGpuSession:
    def __init__(self, compiled: Any, model: bytes, graph: Graph) -> None:
        self._compiled, self._model = compiled, model  # LiteRT reads the bytes in place
        inputs = [graph.tensors[index] for index in graph.inputs]
        self._wanted = [(tensor.name, tensor.dtype) for tensor in inputs]
        self._shapes: list[Any] | None = [tensor.shape for tensor in inputs]
        signature = compiled.get_signature_by_index(0)
        key = signature["key"]
        self._inputs = _places(graph.inputs, signature["inputs"], compiled.get_input_tensor_details(key))
        self._outputs = _places(graph.outputs, signature["outputs"], compiled.get_output_tensor_details(key))
        self._buffers = new_buffers(compiled)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        arrays = checked_inputs(inputs, self._wanted)
        if [array.shape for array in arrays] != self._shapes:
            self._resize([array.shape for array in arrays])
        sources, results = self._buffers
        for place, array in zip(self._inputs, arrays, strict=True):
            sources[place].write(array.reshape(-1).view(np.uint8))  # as bytes, since it has no int16
        self._compiled.run_by_index(0, sources, results)
        return [read_buffer(results[place]) for place in self._outputs]

    def _resize(self, shapes: list[Any]) -> None:
        compiled, self._shapes = self._compiled, None
        try:
            for place, shape in zip(self._inputs, shapes, strict=True):
                compiled.resize_input_tensor(place, shape, strict=False)
            self._buffers = new_buffers(compiled)
        except RuntimeError as error:
            raise Unsupported(f"cannot resize: {last_line(error)}") from None
        if not compiled.is_fully_accelerated():
            raise Unsupported("fell back: after the resize, the GPU does not take every node")
        self._shapes = shapes


def _places(tensors: Sequence[int], names: list[str], details: dict[str, Any]) -> list[int]:
    """The buffers are in the signature's order, which need not be the model's."""
    places = {details[name]["index"]: place for place, name in enumerate(names)}
    if set(tensors) != set(places):
        raise Unsupported("its inputs or outputs share a name, or are not those of its first signature")
    return [places[index] for index in tensors]


def _cause(log: str) -> str:
    return " ".join("; ".join(_COMPLAINT.findall(log)[:2]).split())[:500]

"""OpenVINO's CPU plugin, which reads `.tflite` itself."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness.delegate import Backend
from harness.delegate.backend import thread_count
from harness.delegate.checks import checked_inputs
from harness.errors import Unavailable, Unsupported, one_line
from harness.model import Array, Graph, read_model
from harness.native.arena import UNWRITTEN


def _import_openvino() -> Any:
    """Importing it sends a usage event, unless its telemetry package is missing: then it uses a stub."""
    present = sys.modules.get("openvino_telemetry")
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        import openvino
    except ImportError as error:
        raise Unavailable(f"{one_line(error)}; install tflite-delegate-harness[openvino]") from None
    finally:
        del sys.modules["openvino_telemetry"]
        if present:
            sys.modules["openvino_telemetry"] = present
    return openvino


class OpenVino(Backend):
    name = "OpenVino"

    def __init__(self, threads: int = 1) -> None:
        # Without the hint it computes in bfloat16 or float16 on processors that have them.
        self._config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": thread_count(threads)}
        openvino = _import_openvino()
        self._core, self._version = openvino.Core(), openvino.__version__

    def versions(self) -> dict[str, str]:
        return {
            "openvino": self._version,
            "device": self._core.get_property("CPU", "FULL_DEVICE_NAME").strip(),
        }

    def load(self, model: bytes) -> "OpenVinoSession":
        graph = read_model(model)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.tflite")  # it takes this format only from a file
            path.write_bytes(model)
            try:
                converted = self._core.read_model(path)
            except RuntimeError as error:
                raise Unsupported(_cause(error)) from None
        return OpenVinoSession(self._core, self._config, converted, graph)


class OpenVinoSession:
    def __init__(self, core: Any, config: dict[str, Any], model: Any, graph: Graph) -> None:
        self._core, self._config, self._model = core, config, model
        inputs = [graph.tensors[index] for index in graph.inputs]
        self._wanted = [(tensor.name, tensor.dtype) for tensor in inputs]
        self._inputs = _places([tensor.name for tensor in inputs], model.inputs)
        self._outputs = _places([graph.tensors[index].name for index in graph.outputs], model.outputs)
        self._compile([tensor.shape for tensor in inputs])

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        arrays = checked_inputs(inputs, self._wanted)
        if [array.shape for array in arrays] != self._shapes:
            self._compile([array.shape for array in arrays])
        outputs = self._request.infer(dict(zip(self._inputs, arrays, strict=True)))
        return [np.array(outputs[place]) for place in self._outputs]

    def _compile(self, shapes: list[Any]) -> None:
        self._shapes: list[Any] | None = None
        try:
            self._model.reshape(
                {place: list(shape) for place, shape in zip(self._inputs, shapes, strict=True)}
            )
            self._request = self._core.compile_model(self._model, "CPU", self._config).create_infer_request()
        except RuntimeError as error:
            raise Unsupported(_cause(error)) from None
        for tensor in self._request.output_tensors:  # so that one left unwritten is wrong
            if tensor.byte_size:
                tensor.data.reshape(-1).view(np.uint8).fill(UNWRITTEN)
        self._shapes = shapes


def _places(names: Sequence[str], ports: Sequence[Any]) -> list[int]:
    """OpenVINO need not keep the model's order, so its ports are found by name."""
    places = {name: place for place, port in enumerate(ports) for name in port.get_names()}
    if len(names) == len(ports) == 1:
        return [0]
    if len(set(names)) < len(names) or not places.keys() >= set(names):
        raise Unsupported(f"OpenVINO cannot tell these tensors apart by name: {', '.join(names)}")
    return [places[name] for name in names]


def _cause(error: Exception) -> str:
    """Without the places in its source that it lists first."""
    lines = [line for line in str(error).splitlines() if not line.startswith(("Exception from", "Check '"))]
    return " ".join(" ".join(lines).split())[:500] or one_line(error)

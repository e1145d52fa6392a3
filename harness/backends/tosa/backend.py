"""The backend Tosa, which runs the converted graph on TOSA's reference model."""

import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness.backends.tosa.converter import SPECIFICATION, Converter
from harness.backends.tosa.programs import Program
from harness.delegate import Backend
from harness.delegate.model_io import ModelIO, model_io
from harness.errors import DelegateFailed, Unsupported
from harness.model import Array, Tensor

_GRAPH_ERROR = 2  # the reference model's exit status for an ERROR_IF of the specification
_PLACE_IN_SOURCE = re.compile(r" fails AT \S+ \S+")
# The validator lets a few combinations of types through that came after TOSA 1.0.
_NO_KERNEL = re.compile(r"could not allocate op +(.*? -> \(.*?\))")


class Tosa(Backend):
    name = "Tosa"
    static_shapes = True

    def __init__(self) -> None:
        self._reference_model, self._converter = Program("tosa_reference_model"), Converter()

    def versions(self) -> dict[str, str]:
        return {
            "tosa-converter-for-tflite": self._converter.version,
            "tosa-tools": self._reference_model.version,
            "specification": SPECIFICATION,
        }

    def load(self, model: bytes) -> "TosaSession":
        io = model_io(model)
        return TosaSession(self._reference_model, self._converter.convert(model, io.inputs), io)


class TosaSession:
    """Starts the reference model's program for each run, and keeps the graph's variables in between.

    Its Python module would be quicker, but cannot hand variables from one run to the next.
    """

    def __init__(self, reference_model: Program, graph: bytes, io: ModelIO) -> None:
        from tosa.TosaGraph import TosaGraph

        self._reference_model, self._graph, self._io = reference_model, graph, io
        main = TosaGraph.GetRootAs(graph).Regions(0).Blocks(0)
        tensors = map(main.Tensors, range(main.TensorsLength()))
        names = {
            "ifm": [main.Inputs(i).decode() for i in range(main.InputsLength())],
            "ofm": [main.Outputs(i).decode() for i in range(main.OutputsLength())],
            "variable": [tensor.Name().decode() for tensor in tensors if tensor.Variable()],
        }
        self._files = {kind: [f"{kind}{i}.npy" for i in range(len(each))] for kind, each in names.items()}
        self._description = json.dumps(
            {"tosa_file": "model.tosa"}
            | {f"{kind}_name": each for kind, each in names.items()}
            | {f"{kind}_file": each for kind, each in self._files.items()}
        )
        self._variables: dict[str, bytes] = {}  # by file; empty while they have their initial values

    def reset(self) -> None:
        self._variables = {}

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        arrays = self._io.static_inputs(inputs)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            contents = {"model.tosa": self._graph, "run.json": self._description.encode(), **self._variables}
            for file, content in contents.items():
                (folder / file).write_bytes(content)
            for file, array in zip(self._files["ifm"], arrays, strict=True):
                np.save(folder / file, _as_tosa(array))
            self._evaluate(folder)
            self._variables = {file: (folder / file).read_bytes() for file in self._files["variable"]}
            outputs = [np.load(folder / file) for file in self._files["ofm"]]
        return [_as_tflite(array, tensor) for array, tensor in zip(outputs, self._io.outputs, strict=True)]

    def _evaluate(self, folder: Path) -> None:
        status, output = self._reference_model.run(
            folder,
            "--test_desc=./run.json",
            "--tosa_level=EIGHTK",
            "--terminate_early",  # or it goes on after a failed REQUIRE, even out of bounds
            f"--initialize_variable_tensor_from_numpy={int(bool(self._variables))}",
        )
        cause = _PLACE_IN_SOURCE.sub(":", " ".join(output.split("\n", 2)[:2]))[:400]
        if "REQUIRE() fails" in output:  # when it stops there, its exit status is 0
            raise DelegateFailed(f"TOSA leaves the result unpredictable: {cause}")
        if missing := _NO_KERNEL.search(output):
            raise Unsupported(f"the reference model has no {missing[1]}")
        if status == _GRAPH_ERROR:
            raise DelegateFailed(f"the reference model rejects the TOSA graph: {cause}")
        if status:
            raise DelegateFailed(f"the reference model exits with status {status}: {cause}")
        if not all((folder / file).exists() for file in (*self._files["ofm"], *self._files["variable"])):
            raise DelegateFailed(f"the reference model does not write its results: {cause}")


def _as_tosa(array: Array) -> Array:
    """TOSA's integers have no sign, and the converter makes a complex number a last axis of two floats."""
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], -1)
    return array.view(f"i{array.itemsize}") if array.dtype.kind == "u" else array


def _as_tflite(array: Array, tensor: Tensor) -> Array:
    """Undoes `_as_tosa`. An array of any other type is left for the comparison to reject."""
    if tensor.dtype == np.complex64 and array.dtype == np.float32 and array.shape[-1:] == (2,):
        return array.view(np.complex64)[..., 0]
    if tensor.dtype.kind == "u" and array.dtype == f"i{tensor.dtype.itemsize}":
        return array.view(tensor.dtype)
    return array

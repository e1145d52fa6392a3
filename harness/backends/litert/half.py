"""XNNPACK in half precision, which only LiteRT's `CompiledModel` can ask for."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as fb
from ai_edge_litert.compiled_model import CompiledModel, CpuOptions, Environment, HardwareAccelerator, Options
from ai_edge_litert.tensor_buffer import TensorBuffer

from harness.backends.compiled_model import last_line, new_buffers, read_buffer
from harness.backends.interpreter.delegated import delegate_failure
from harness.backends.interpreter.driver import REFUSALS, Arrays, Shapes, Timed
from harness.backends.interpreter.engine import Engine
from harness.backends.interpreter.stopwatch import Stopwatch
from harness.backends.litert.session import Loaded
from harness.errors import DeclinedValue, DelegateFailed, Unavailable, Unsupported, WrongOutput
from harness.model import Array, Graph, Node, Tensor, write_model
from harness.native.arena import UNWRITTEN
from harness.native.buffer import GuardedBuffer
from harness.native.guards import describe

_SIGNED_8, _UNSIGNED_8, _FORCE_FP16 = 1, 2, 4  # XNNPACK's flags
_NO_BUFFER = (
    "Failed to register output tensor buffer"  # the runtime's words for an output that it sizes itself
)
_DYNAMIC_OUTPUTS = "in half precision, a model that falls back in part needs outputs of fixed shapes"


class HalfEngine:
    """`CompiledModel` does not tell which nodes are delegated, so `single` sees each model first.

    That is XNNPACK in single precision, which takes the same nodes. `CompiledModel` raises if XNNPACK fails.
    """

    def __init__(self, single: Engine, threads: int) -> None:
        self._single, self.versions = single, single.versions
        self._environment = Environment.create()
        cpu = CpuOptions(num_threads=threads, xnnpack_flags=_SIGNED_8 | _UNSIGNED_8 | _FORCE_FP16)
        self._options = Options(hardware_accelerators=HardwareAccelerator.CPU, cpu_options=cpu)
        self._check_precision()

    def load(self, model: bytes) -> Loaded:
        single = self._single.load(model)
        if len(single.delegated or ()) < fb.Model.GetRootAs(model).Subgraphs(0).OperatorsLength():
            return _PartlyDelegated(single, partial(self._compile, model, single))
        single.close()
        return self._compile(model, single)

    def _compile(self, model: bytes, single: Loaded) -> "_Compiled":
        try:
            compiled = CompiledModel.from_buffer(model, environment=self._environment, options=self._options)
        except REFUSALS as error:
            raise delegate_failure(last_line(error)) from None
        return _Compiled(compiled, model, single)

    def _check_precision(self) -> None:
        x, y = (Tensor(name, np.dtype("float32"), (1,)) for name in "xy")
        model = write_model(Graph((x, y), (Node("ADD", (0, 0), (1,)),), (0,), (1,)))
        try:
            (twice,) = self.load(model).run([np.array([1 + 2**-12], np.float32)])
        except (Unsupported, RuntimeError) as error:
            raise Unavailable(f"XNNPACK has no half precision on this processor: {error}") from None
        if twice != 2:
            raise Unavailable("this build of XNNPACK ignores the request for half precision")


class _PartlyDelegated:
    """A model with nodes that fall back. `CompiledModel` would not say if an error came from one of those.

    So each run is first made in single precision, where that is known. It also shows the outputs' shapes.
    """

    def __init__(self, single: Loaded, compile_model: Callable[[], "_Compiled"]) -> None:
        self._single, self._compile = single, compile_model
        self.inputs, self.delegated = single.inputs, single.delegated

    @cached_property
    def _half(self) -> "_Compiled":
        """The suites run few such models, so none is compiled before it runs."""
        return self._compile()

    def run(self, arrays: Arrays) -> list[Array]:
        shapes = [y.shape for y in self._single.run(arrays)]
        if shapes != self._half.output_shapes(arrays):
            raise DeclinedValue(_DYNAMIC_OUTPUTS)
        try:
            return self._half.run(arrays)
        except DelegateFailed as error:
            if _NO_BUFFER in str(error):
                raise DeclinedValue(_DYNAMIC_OUTPUTS) from None
            raise

    def timed(self, arrays: Arrays, stopwatch: Stopwatch, bare: bool) -> Timed:
        return self._half.timed(arrays, stopwatch, bare)

    def reset(self) -> None:
        """Only a new `CompiledModel` has fresh variables."""
        self._single.reset()
        self._close_half()

    def close(self) -> None:
        self._single.close()
        self._close_half()

    def _close_half(self) -> None:
        if half := vars(self).pop("_half", None):
            half.close()


class _Output:
    """Host memory between guard bytes, to take the place of a buffer that the runtime made for an output.

    An input cannot have such memory: it is flat, and the runtime would take that for a resize.
    """

    def __init__(self, name: str, runtimes: Any) -> None:
        details = runtimes.get_tensor_details()
        dtype, shape = np.dtype(details["dtype"]), details["shape"]
        self.name, self.memory = name, GuardedBuffer(math.prod(shape) * dtype.itemsize)
        flat = np.frombuffer(self.memory.view, np.uint8)
        flat.fill(UNWRITTEN)
        self.array, self.buffer = flat.view(dtype).reshape(shape), TensorBuffer.create_from_host_memory(flat)


class _Compiled:
    def __init__(self, compiled: Any, model: bytes, single: Loaded) -> None:
        self._compiled, self._model = compiled, model  # it reads the model's bytes in place
        self.inputs, self.delegated = single.inputs, single.delegated
        self._input_places, self._output_places = _places(compiled, fb.Model.GetRootAs(model))
        main = fb.Model.GetRootAs(model).Subgraphs(0)
        fed = [main.Inputs(i) for i in range(main.InputsLength())]
        tensors = (fb.TensorT.InitFromObj(main.Tensors(index)) for index in fed)
        self._shapes = [tuple(() if tensor.shape is None else tensor.shape) for tensor in tensors]
        self._names: dict[int, str] = {}  # of the outputs that nodes write, by their places
        self._passed_on: dict[int, int] = {}  # for each other output, the place of the input that it is
        for number, place in enumerate(self._output_places):
            if (index := main.Outputs(number)) in fed:
                self._passed_on[place] = self._input_places[fed.index(index)]
            else:
                self._names[place] = (main.Tensors(index).Name() or b"").decode(errors="replace")
        self._buffers: tuple[Any, Any] | None = None
        self._outputs: dict[int, _Output] = {}
        self._runs = 0
        nodes = [main.Operators(i) for i in range(main.OperatorsLength())]
        left = [node for at, node in enumerate(nodes) if at not in (single.delegated or ())]
        # The runtime counts a composite as its own even if the delegate has all of its decomposition.
        composite = fb.BuiltinOptions2.StableHLOCompositeOptions
        self._is_whole = not left and all(node.BuiltinOptions2Type() != composite for node in nodes)
        runtimes = {node.Outputs(i) for node in left for i in range(node.OutputsLength())}
        self._guarded = {
            p for number, p in enumerate(self._output_places) if main.Outputs(number) not in runtimes
        }
        self._require_whole()

    def run(self, arrays: Arrays) -> list[Array]:
        self._prepare(arrays)
        self._runs += 1
        for place, output in self._outputs.items():
            output.memory.set_guards(True, place, self._runs)
        _, results = self.timed(arrays, Stopwatch(), bare=False)
        for place, output in self._outputs.items():
            if place in self._guarded and (overrun := output.memory.overrun()):
                raise WrongOutput(describe(overrun, "output", output.name, output.memory.size))
        return results

    def timed(self, arrays: Arrays, stopwatch: Stopwatch, bare: bool) -> Timed:
        inputs, outputs = self._prepare(arrays)
        invoke = partial(self._compiled.run_by_index, 0, inputs, outputs)
        try:
            if bare:
                self._write(inputs, arrays)
                return stopwatch(invoke)[0], self._read(outputs)

            def run() -> list[Array]:
                self._write(inputs, arrays)
                invoke()
                return self._read(outputs)

            return stopwatch(run)
        except REFUSALS as error:
            raise delegate_failure(last_line(error)) from None

    def output_shapes(self, arrays: Arrays) -> Shapes:
        """Returns the shapes of the buffers that the outputs get for these inputs."""
        _, outputs = self._prepare(arrays)
        return [
            self._outputs[place].array.shape if place in self._outputs else read_buffer(outputs[place]).shape
            for place in self._output_places
        ]

    def _prepare(self, arrays: Arrays) -> tuple[Any, Any]:
        """Returns the buffers for the inputs and for the outputs."""
        self._resize([array.shape for array in arrays])
        try:
            self._buffers = self._buffers or self._new_buffers()
            self._require_whole()
        except REFUSALS as error:
            raise delegate_failure(last_line(error)) from None
        return self._buffers

    def _new_buffers(self) -> tuple[Any, Any]:
        inputs, outputs = new_buffers(self._compiled)
        self._outputs = {place: _Output(name, outputs[place]) for place, name in self._names.items()}
        for place, output in self._outputs.items():
            outputs[place] = output.buffer
        # Given two buffers for one tensor, the runtime would hand the delegate the one without the input.
        for place, source in self._passed_on.items():
            outputs[place] = inputs[source]
        return inputs, outputs

    def _write(self, buffers: Any, arrays: Arrays) -> None:
        for place, array in zip(self._input_places, arrays, strict=True):
            buffers[place].write(array.reshape(-1).view(np.uint8))  # as bytes, since it has no int16

    def _read(self, buffers: Any) -> list[Array]:
        return [
            self._outputs[place].array.copy() if place in self._outputs else read_buffer(buffers[place])
            for place in self._output_places
        ]

    def reset(self) -> None:
        """XNNPACK takes no node with a variable tensor."""

    def close(self) -> None:
        self._compiled.close()

    def _resize(self, shapes: Shapes) -> None:
        for number, shape in enumerate(shapes):
            if shape != self._shapes[number]:
                self._buffers = None
                try:  # this only notes the shape; the delegate learns of it with the new buffers
                    self._compiled.resize_input_tensor(self._input_places[number], shape, strict=False)
                except REFUSALS as error:
                    raise Unsupported(f"cannot resize: {last_line(error)}") from None
                self._shapes[number] = shape

    def _require_whole(self) -> None:
        if self._is_whole and not self._compiled.is_fully_accelerated():
            raise Unsupported("fell back: in half precision the delegate does not take every node")


def _places(compiled: Any, root: Any) -> tuple[list[int], list[int]]:
    """Where the model's inputs and outputs stand among the buffers, which are in the signature's order."""
    main = root.Subgraphs(0)
    inputs = [main.Inputs(i) for i in range(main.InputsLength())]
    outputs = [main.Outputs(i) for i in range(main.OutputsLength())]
    if not root.SignatureDefsLength():
        # Of a tensor that is listed twice, only the last buffer is written.
        last = {index: place for place, index in enumerate(outputs)}
        return list(range(len(inputs))), [last[index] for index in outputs]
    signature, names = fb.SignatureDefT.InitFromObj(root.SignatureDefs(0)), compiled.get_signature_by_index(0)
    places = [
        {entry.tensorIndex: names[side].index(entry.name.decode()) for entry in entries or ()}
        for side, entries in (("inputs", signature.inputs), ("outputs", signature.outputs))
    ]
    if signature.subgraphIndex or [set(inputs), set(outputs)] != [set(side) for side in places]:
        raise Unsupported("the model's first signature is not that of its main subgraph")
    return [places[0][index] for index in inputs], [places[1][index] for index in outputs]

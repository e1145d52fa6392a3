"""The backend, its options, and the check that they work together before any case is blamed."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from ai_edge_litert.tensor_buffer import TensorBuffer

from harness.backends.compiled_model import last_line
from harness.backends.interpreter.streams import native_output
from harness.backends.npu import libraries, log
from harness.backends.npu.claims import delegated_nodes, not_claimed
from harness.backends.npu.compilers import Compilation, Runtime, compile_ahead
from harness.backends.npu.session import NpuSession
from harness.backends.npu.vendors import INTEL, choose_target
from harness.delegate import Backend
from harness.errors import (
    BackendCrashed,
    DelegateFailed,
    OnlyCompiled,
    Unavailable,
    Unsupported,
    UsageError,
    cause_in,
    resolve_name,
)
from harness.model import Graph, Node, Quantization, Tensor, read_model, write_model
from harness.model.reader import read_signatures

JIT, AOT, COMPILE_ONLY = MODES = ("jit", "aot", "compile_only")


class LiteRtNpu(Backend):
    name = "LiteRtNpu"
    static_shapes = True  # a plugin compiles for the shapes in the file

    def __init__(
        self,
        vendor: str = "",
        device: str = "",
        mode: str = JIT,
        plugin_dir: str = "",
        dispatch_dir: str = "",
        soc: str = "",
        settings: str = "",
    ) -> None:
        self._mode = resolve_name("mode", str(mode), MODES)
        found, self._plugin = libraries.find_plugin(str(vendor), str(plugin_dir))
        self._target = choose_target(found, str(device), str(soc), str(settings))
        self.profile = self._target.profile
        self._openvino = libraries.openvino_folder() if found is INTEL else None
        if found is INTEL and self._target.device == "cpu" and self.profile != "bf16":
            libraries.limit_openvino_to_avx2()
        if soc and self._mode == JIT:
            raise UsageError("the option soc needs mode=aot or compile_only; jit compiles for this machine")
        if self._mode != COMPILE_ONLY:
            options = self._target.python_options(every_setting=self._mode == JIT)
            dispatch = libraries.find_dispatch(found, str(dispatch_dir))
            if self._openvino:
                libraries.load_openvino(self._openvino)
            self._runtime = Runtime(self._plugin, dispatch, options)
        self._sdk = "unknown"
        if problem := self._problem():
            raise (UsageError if plugin_dir or dispatch_dir or soc or settings else Unavailable)(problem)

    def versions(self) -> dict[str, str]:
        soc = {} if self._mode == JIT else {"soc": self._target.soc}
        return {
            "ai-edge-litert": version("ai-edge-litert"),
            "target": str(self._target),
            **soc,
            "sdk": self._sdk,
        }

    def load(self, model: bytes) -> NpuSession:
        graph, model = read_model(model), bytes(model)
        if self._mode != COMPILE_ONLY:
            _refuse_dynamic_shapes(graph)
        compilation = self._compile(model)
        delegated = delegated_nodes(model, graph, compilation)
        if self._mode != COMPILE_ONLY:
            return NpuSession(self._loader(model, compilation), graph, read_signatures(model), delegated)
        if len(delegated) < len(graph.nodes):
            raise not_claimed(graph, delegated)
        raise OnlyCompiled(f"compiled for {self._target}, and not run")

    def _compile(self, model: bytes) -> Compilation:
        if self._mode == JIT:
            compilation = self._runtime.compile(model)
            partitions = sum(each.partitions for each in log.partitioned(compilation.log).values())
            # LiteRT's Python sets Intel's device for the first partition only. The others go to the NPU.
            if partitions < 2 or self._target.vendor is not INTEL or self._target.device == "npu":
                return compilation
        return compile_ahead(model, self._plugin, self._target, self._openvino)

    def _loader(self, model: bytes, compilation: Compilation) -> Callable[[], Any]:
        """The function that it returns holds on to the bytes that LiteRT reads in place."""
        if compilation.loaded:
            return partial(lambda _model: compilation.loaded, model)
        assert compilation.model
        return partial(self._runtime.load, compilation.model, with_cpu=not compilation.is_whole)

    def _problem(self) -> str:
        """Says why no model can work. One of two plain models must work, unless the plugin declines both."""
        problems = []
        for graph in (_plain_add("float32"), _plain_add("int8")):
            model = write_model(graph)
            try:
                compilation = self._compile(model)
                if problem := self._plugin_problem(compilation.log):
                    return problem
                if not compilation.model and not compilation.loaded:  # even one that declines writes a model
                    raise DelegateFailed(log.complaints(compilation.log, 1) or compilation.error)
                self._sdk = log.sdk_version(compilation.log)
                self._try(graph, model, compilation)
            except Unsupported:
                continue
            except (DelegateFailed, BackendCrashed) as error:
                problems.append(cause_in(str(error)))
            else:
                return ""
        if not problems:
            return ""
        without_npu = self._target.vendor is INTEL and self._target.device != "cpu"
        hint = "; device=cpu needs no Intel hardware" if without_npu else ""
        return f"{self._target} does not work on a plain ADD: {problems[0].rstrip('.')}{hint}"

    def _plugin_problem(self, text: str) -> str:
        vendor, manufacturer = self._target.vendor, log.manufacturer(text)
        if cause := log.load_failure(text):
            hint = f"; {libraries.INSTALL_INTEL}" if "libopenvino" in cause else ""
            return f"LiteRT {version('ai-edge-litert')} cannot load {self._plugin}: {cause}{hint}"
        # Only LiteRT's tool asks for a manufacturer, so without it a new vendor may go by any name.
        if manufacturer not in (None, vendor.manufacturer) and (vendor.prefix or self._mode != JIT):
            return f"{self._plugin} is not the plugin of {vendor.name}; use vendor={manufacturer}"
        return ""

    def _try(self, graph: Graph, model: bytes, compilation: Compilation) -> None:
        delegated = delegated_nodes(model, graph, compilation)
        if self._mode == COMPILE_ONLY:
            return
        load = self._loader(model, compilation)
        arrays = [np.zeros(tensor.shape, tensor.dtype) for tensor in graph.tensors]
        if self._target.vendor is INTEL:
            # Its dispatch library makes buffers for the NPU until a first run has told it the device.
            try:
                with native_output() as output:
                    *inputs, result = map(TensorBuffer.create_from_host_memory, arrays)
                    load().run_by_index(0, inputs, [result])
            except RuntimeError as error:
                raise DelegateFailed(log.complaints(output.text) or last_line(error)) from None
        else:
            NpuSession(load, graph, (), delegated).run(arrays[:2])


def _plain_add(dtype: str) -> Graph:
    """Its tensors are flat, since LiteRT gives no other shape to a buffer in host memory."""
    quantization = Quantization.per_tensor(0.5) if dtype == "int8" else None
    tensors = tuple(Tensor(name, np.dtype(dtype), (128,), quantization) for name in "aby")
    add = Node("ADD", (0, 1), (2,), {"fused_activation_function": "NONE"}, version=2 if quantization else 1)
    return Graph(tensors, (add,), (0, 1), (2,))


def _refuse_dynamic_shapes(graph: Graph) -> None:
    """LiteRT writes 1 for every dynamic dimension of a compiled model, and no resize reaches its outputs."""
    for tensor in graph.tensors:
        for wanted, size in zip(tensor.signature or (), tensor.shape, strict=False):
            if wanted < 0 and size != 1:
                raise Unsupported(
                    f"its shapes are static, and {tensor.name!r} has a dynamic dimension of {size}"
                )

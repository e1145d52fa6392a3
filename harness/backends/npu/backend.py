"""The backend: it compiles a model, and says whether the plugin declined it, failed, or took which nodes."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from ai_edge_litert.tensor_buffer import TensorBuffer

from harness.backends.compiled_model import last_line
from harness.backends.interpreter.streams import native_output
from harness.backends.npu import libraries
from harness.backends.npu.claims import delegated_nodes
from harness.backends.npu.compilers import Compilation, Runtime, compile_ahead
from harness.backends.npu.log import complaints, device_name, partitioned, sdk_version
from harness.backends.npu.session import NpuSession
from harness.backends.npu.vendors import INTEL, choose_target
from harness.delegate import Backend
from harness.errors import (
    DelegateFailed,
    InvalidModel,
    OnlyCompiled,
    Unavailable,
    Unsupported,
    UsageError,
    resolve_name,
)
from harness.model import Graph, Node, Tensor, read_model, write_model
from harness.model.reader import read_signatures


class LiteRtNpu(Backend):
    name = "LiteRtNpu"
    static_shapes = True  # a plugin compiles for the shapes in the file

    def __init__(
        self,
        vendor: str = "",
        device: str = "",
        compile: str = "at_load",
        plugin_dir: str = "",
        dispatch_dir: str = "",
        soc: str = "",
        settings: str = "",
    ) -> None:
        self._mode = resolve_name("value of compile", str(compile), ("at_load", "ahead", "only"))
        found, self._plugin = libraries.find_plugin(str(vendor), str(plugin_dir))
        self._target = choose_target(found, str(device), str(soc), str(settings))
        self.profile = self._target.profile
        self._openvino = libraries.openvino_folder() if found is INTEL else None
        if self._mode != "only":
            options = self._target.python_options(every_setting=self._mode == "at_load")
            self._dispatch = libraries.find_dispatch(found, str(dispatch_dir))
            if self._openvino:
                libraries.load_openvino(self._openvino)
            with native_output():
                self._runtime = Runtime(self._plugin, self._dispatch, options)
        self._log = self._probe()

    def versions(self) -> dict[str, str]:
        return {"ai-edge-litert": version("ai-edge-litert"), "sdk": sdk_version(self._log)}

    def load(self, model: bytes) -> NpuSession:
        graph, model = read_model(model), bytes(model)
        if self._mode != "only":
            _refuse_dynamic_shapes(graph)
        compilation = self._compile(model)
        delegated = _delegated(graph, compilation)
        if self._mode == "only":
            if left := sorted({node.label for at, node in enumerate(graph.nodes) if at not in delegated}):
                raise Unsupported(f"the plugin does not claim {', '.join(left)}")
            raise OnlyCompiled(f"compiled for {self._target.vendor.name} {self._target.device}, and not run")
        return NpuSession(self._loader(graph, model, compilation), graph, read_signatures(model), delegated)

    def _compile(self, model: bytes) -> Compilation:
        if self._mode == "at_load":
            compilation = self._runtime.compile(model)
            partitions = sum(each.partitions for each in partitioned(compilation.log).values())
            # LiteRT's Python sets Intel's device for the first partition only. The others would go to the NPU.
            if partitions < 2 or self._target.vendor is not INTEL or self._target.device == "npu":
                return compilation
        return compile_ahead(model, self._plugin, self._target, self._openvino)

    def _loader(self, graph: Graph, model: bytes, compilation: Compilation) -> Callable[[], Any]:
        if compilation.loaded:
            return lambda _kept=model: compilation.loaded
        whole = all(each.claimed == each.nodes for each in partitioned(compilation.log).values())
        assert compilation.model
        return partial(self._runtime.load, compilation.model, with_cpu=not whole)

    def _probe(self) -> str:
        x, y = (Tensor(name, np.dtype("float32"), (4,)) for name in "xy")
        graph = Graph((x, y), (Node("RELU", (0,), (1,)),), (0,), (1,))
        model = write_model(graph)
        compilation = self._compile(model)
        if self._mode != "only":
            with native_output():
                buffers = [[TensorBuffer.create_from_host_memory(np.zeros(4, np.float32))] for _ in "xy"]
                self._loader(graph, model, compilation)().run_by_index(0, *buffers)
        return compilation.log


def _delegated(graph: Graph, compilation: Compilation) -> tuple[int, ...]:
    """Raises Unsupported if the plugin claimed nothing, and DelegateFailed if it claimed and then failed."""
    counts, cause = partitioned(compilation.log), complaints(compilation.log)
    first = counts.get(0)
    if not first:
        raise Unsupported(f"nothing was claimed: {cause or compilation.error}")
    if not first.claimed:
        raise Unsupported(f"the plugin does not claim {', '.join(sorted({n.label for n in graph.nodes}))}")
    whole = all(each.claimed == each.nodes for each in counts.values())
    if compilation.loaded and whole:
        return tuple(range(len(graph.nodes)))
    if not compilation.model or (whole and compilation.error):
        claim = f"{first.claimed} of {first.nodes} nodes"
        raise DelegateFailed(f"the plugin claimed {claim}, and then failed: {cause or compilation.error}")
    try:
        compiled = read_model(compilation.model, keep_foreign=True)
    except InvalidModel as error:
        raise DelegateFailed(f"LiteRT wrote a compiled model that is not valid: {error}") from None
    return delegated_nodes(graph, compiled, first.nodes - first.claimed)


def _refuse_dynamic_shapes(graph: Graph) -> None:
    """LiteRT writes 1 for every dynamic dimension of a compiled model, whatever size the file gave it."""
    for tensor in graph.tensors:
        if any(
            wanted < 0 and size != 1
            for wanted, size in zip(tensor.signature or (), tensor.shape, strict=False)
        ):
            raise Unsupported(
                f"its shapes are static, and tensor {tensor.name!r} has a dynamic dimension that is not 1"
            )

"""The two ways to apply a compiler plugin: inside LiteRT as a model loads, or ahead of time with its tool."""

import math
import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ai_edge_litert.compiled_model import CompiledModel, Environment
from ai_edge_litert.options import CpuKernelMode, HardwareAccelerator, Options

from harness.backends.compiled_model import last_line
from harness.backends.interpreter.streams import native_output
from harness.backends.npu.libraries import WHEEL
from harness.backends.npu.log import partitioned
from harness.backends.npu.vendors import Target
from harness.errors import BackendCrashed, Unavailable
from harness.process.program import run_program

_TOOL = WHEEL / "tools" / "apply_plugin_main"
_SHOWN_LINES = 6


@dataclass(frozen=True)
class Compilation:
    log: str
    model: bytes | None = None  # in which the claimed nodes have become calls of the dispatch library
    loaded: Any = None  # a `CompiledModel` that runs on the NPU alone
    error: str = ""

    @property
    def is_whole(self) -> bool:
        """Tells whether the plugin claimed every node of every subgraph that it answered for."""
        return all(each.claimed == each.nodes for each in partitioned(self.log).values())


@cache
def _environment(plugin_dir: Path, dispatch_dir: Path) -> tuple[Any, Path]:
    """Returns it with its cache folder, which exists only during a compilation. Only a crash leaves it.

    It lasts as long as the process: LiteRT aborts if the garbage collector frees it before its models.
    """
    with tempfile.TemporaryDirectory(prefix="harness-npu-") as folder, native_output():
        environment = Environment.create(
            compiler_plugin_path=str(plugin_dir),
            dispatch_library_path=str(dispatch_dir),
            compiler_cache_dir=folder,
        )
    return environment, Path(folder)


class Runtime:
    """Holds a LiteRT environment with the vendor's two libraries."""

    def __init__(self, plugin: Path, dispatch: Path, vendor_options: dict[str, Any]) -> None:
        self._vendor_options = vendor_options
        self._environment, self._cache = _environment(plugin.parent, dispatch.parent)

    def compile(self, model: bytes) -> Compilation:
        """Asks for the NPU alone, since with the CPU beside it LiteRT hides a plugin that fails.

        LiteRT's cache is the only place where it shows the compiled model. Nothing in it is reused.
        """
        loaded, problem = None, ""
        self._cache.mkdir(mode=0o700)
        try:
            with native_output() as log:
                loaded = self.load(model, with_cpu=False)
        except RuntimeError as error:
            problem = last_line(error)
        finally:
            cached = [path.read_bytes() for path in self._cache.rglob("*.tflite")]
            shutil.rmtree(self._cache)
        return Compilation(log.text, cached[0] if len(cached) == 1 else None, loaded, problem)

    def load(self, model: bytes, with_cpu: bool) -> Any:
        """LiteRT reads the bytes in place, so the caller keeps them."""
        options = Options(HardwareAccelerator.NPU, **self._vendor_options)
        if with_cpu:
            options.hardware_accelerators |= HardwareAccelerator.CPU
            options.cpu_options.kernel_mode = CpuKernelMode.REFERENCE
        return CompiledModel.from_buffer(model, environment=self._environment, options=options)


def compile_ahead(model: bytes, plugin: Path, target: Target, libraries: Path | None) -> Compilation:
    """`libraries` is a folder of libraries that the plugin needs. Raises BackendCrashed if the tool dies."""
    with tempfile.TemporaryDirectory(prefix="harness-npu-") as folder:
        source, result = Path(folder, "model.tflite"), Path(folder, "compiled.tflite")
        source.write_bytes(model)
        search_path = filter(None, [str(libraries or ""), os.environ.get("LD_LIBRARY_PATH")])
        environment = os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(search_path), "TMPDIR": folder}
        paths = [f"--libs={plugin.parent}", f"--model={source}", f"--o={result}"]
        words = [str(_TOOL), "--cmd=apply", *paths, *target.flags()]
        try:  # the worker that this runs in has the time limit
            status, how, log = run_program(words, math.inf, environment=environment)
        except (FileNotFoundError, PermissionError) as error:
            raise Unavailable(f"cannot start LiteRT's {_TOOL}: {error.strerror}") from None
        if status and status < 0:
            shown = "\n".join(log.splitlines()[-_SHOWN_LINES:])
            raise BackendCrashed(f"the compiler crashed: {how}; its output was:\n{shown}")
        if status or not result.exists():
            return Compilation(log, error=f"the compiler failed: {how}")
        return Compilation(log, result.read_bytes())

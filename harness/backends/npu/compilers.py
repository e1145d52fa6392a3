"""The two ways to apply a compiler plugin: inside LiteRT as a model loads, or ahead of time with its tool."""

import os
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ai_edge_litert.compiled_model import CompiledModel, Environment
from ai_edge_litert.options import CpuKernelMode, HardwareAccelerator, Options

from harness.backends.compiled_model import last_line
from harness.backends.interpreter.streams import native_output
from harness.backends.npu.libraries import WHEEL
from harness.backends.npu.vendors import Target
from harness.errors import BackendCrashed, Unavailable

_TOOL = WHEEL / "tools" / "apply_plugin_main"


@dataclass(frozen=True)
class Compilation:
    log: str
    model: bytes | None = None  # in which the claimed nodes have become calls of the dispatch library
    loaded: Any = None  # a `CompiledModel` that runs on the NPU alone
    error: str = ""


class Runtime:
    """Holds a LiteRT environment with the vendor's two libraries."""

    def __init__(self, plugin: Path, dispatch: Path, vendor_options: dict[str, Any]) -> None:
        self._vendor_options = vendor_options
        self._cache = tempfile.TemporaryDirectory(prefix="harness-npu-")
        self._environment = Environment.create(
            compiler_plugin_path=str(plugin.parent),
            dispatch_library_path=str(dispatch.parent),
            compiler_cache_dir=self._cache.name,
        )

    def compile(self, model: bytes) -> Compilation:
        """Asks for the NPU alone, since with the CPU beside it LiteRT hides a plugin that fails.

        LiteRT's cache is how we get to see the compiled model. It is emptied, so that nothing is reused.
        """
        loaded, problem = None, ""
        try:
            with native_output() as log:
                loaded = self.load(model, with_cpu=False)
        except RuntimeError as error:
            problem = last_line(error)
        cached = [path.read_bytes() for path in Path(self._cache.name).rglob("*.tflite")]
        for folder in Path(self._cache.name).iterdir():
            shutil.rmtree(folder)
        return Compilation(log.text, cached[0] if len(cached) == 1 else None, loaded, problem)

    def load(self, model: bytes, with_cpu: bool) -> Any:
        """LiteRT reads the bytes in place, so the caller keeps them."""
        options = Options(HardwareAccelerator.NPU, **self._vendor_options)
        if with_cpu:
            options.hardware_accelerators |= HardwareAccelerator.CPU
            options.cpu_options.kernel_mode = CpuKernelMode.REFERENCE
        return CompiledModel.from_buffer(model, environment=self._environment, options=options)


def compile_ahead(model: bytes, plugin: Path, target: Target, libraries: Path | None) -> Compilation:
    """`libraries` is a folder of libraries that the plugin needs."""
    with tempfile.TemporaryDirectory(prefix="harness-npu-") as folder:
        source, result = Path(folder, "model.tflite"), Path(folder, "compiled.tflite")
        source.write_bytes(model)
        Path(folder, "plugin").symlink_to(plugin.parent)  # --libs would split a name at its commas
        search_path = filter(None, [os.environ.get("LD_LIBRARY_PATH"), libraries and str(libraries)])
        environment = os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(search_path), "TMPDIR": folder}
        flags = [
            "--cmd=apply",
            f"--libs={folder}/plugin",
            f"--model={source}",
            f"--o={result}",
            *target.flags(),
        ]
        try:
            with native_output() as log:
                status = subprocess.call([_TOOL, *flags], stdin=subprocess.DEVNULL, env=environment)
        except (FileNotFoundError, PermissionError) as error:
            raise Unavailable(f"cannot run LiteRT's {_TOOL}: {error.strerror}") from None
        if status < 0:
            last_lines = "\n".join(log.text.splitlines()[-6:])
            name = signal.strsignal(-status)
            raise BackendCrashed(
                f"the compiler died of signal {-status} ({name}); its output was:\n{last_lines}"
            )
        if status or not result.exists() or not result.stat().st_size:
            return Compilation(log.text, error=f"{_TOOL.name} exited with status {status}")
        return Compilation(log.text, result.read_bytes())

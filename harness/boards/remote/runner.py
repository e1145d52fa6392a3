"""Chooses the runner for a device, the files that go with it, and its command line."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from harness.boards.bundle import RUNNER
from harness.boards.remote.toolchain import is_like_this_machine, runner_built_for, system_of
from harness.boards.remote.workspace import EXPORT, DeviceFacts
from harness.boards.run_on_board import INTERPRETERS
from harness.errors import UsageError, resolve_name
from harness.runner import values

LIBRARY, _GPU_LIBRARY = "libLiteRt.so", "libLiteRtWebGpuAccelerator.so"
_KERNELS = {"litertcpu": "optimized", "litertref": "reference", "xnnpack": "xnnpack"}
_RESERVED = {
    "timeout": "use --timeout",
    "compiled": "use --compile",
    "restart": "use --restart",
    "outputs": "name a folder in --device",
}


@dataclass(frozen=True)
class Runner:
    command: tuple[str, ...]  # for the folder that holds the files
    files: tuple[Path, ...]  # and folders

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for path in self.files for file in _files_in(path))

    def digests(self) -> dict[str, str]:
        """Returns a hash of each file and folder, by its name."""
        return {path.name: _digest(path) for path in self.files}


class RunnerChoice:
    """Checks what the user `given` says of the runner, before the device is asked for anything."""

    def __init__(self, given: Mapping[str, Any], timeout: float) -> None:
        self._program = _existing(given["runner"]) if "runner" in given else None
        if self._program and not self._program.is_file():
            raise UsageError(f"--runner names a program, and {given['runner']} is a folder")
        self._files = [_existing(name) for name in given.get("send", ())]
        self._options = [("timeout", repr(timeout).removesuffix(".0"))]
        for text in given.get("runner-option", ()):
            key, value = values.key_and_text(text.lstrip("-"), "a runner option")
            if key in _RESERVED:
                raise UsageError(f"the harness sets the runner's option {key}; {_RESERVED[key]}")
            self._options.append((key, value))
        self._has_delegate = "delegate" in given
        self._in_python = self._has_delegate or "interpreter" in given
        self._add_delegate(given)
        self._add_backend(given.get("backend", ()))
        _check_names([*self._files, *([self._program] if self._program else [])])

    def _add_backend(self, names: Sequence[str]) -> None:
        if not names:
            return
        if len(names) > 1 or self._has_delegate or "kernels" in dict(self._options):
            raise UsageError("a run with --device takes one backend; start another run for the next")
        if names[0].casefold() not in _KERNELS:
            raise UsageError(
                f"with --device, --backend is LiteRtCpu, LiteRtRef or Xnnpack, not {names[0]!r}; "
                "for a GPU or an NPU pass --runner-option accelerator=gpu or accelerator=npu"
            )
        self._options.append(("kernels", _KERNELS[names[0].casefold()]))

    def _add_delegate(self, given: Mapping[str, Any]) -> None:
        delegates = given.get("delegate", ())
        if len(delegates) > 1:
            raise UsageError("a run takes one --delegate; start another run for the next")
        if "delegate-option" in given and not delegates:
            raise UsageError("--delegate-option needs --delegate PATH")
        for path in map(_existing, delegates):
            self._files.append(path)
            self._options.append(("delegate", f"./{path.name}"))
        self._options += (("delegate-option", text) for text in given.get("delegate-option", ()))
        if "interpreter" in given:
            name = resolve_name("interpreter for a device", given["interpreter"], INTERPRETERS)
            self._options.append(("interpreter", name))

    def runner_for(self, device: DeviceFacts) -> Runner:
        """Builds the runner in C, unless the user has named another, or asked for what needs Python's."""
        files, options, program = list(self._files), list(self._options), self._program
        if not (program or self._in_python):
            files += self._wheels_libraries(device)
            program = runner_built_for(device)
        if (
            LIBRARY in (path.name for path in files)
            and not self._in_python
            and "library" not in dict(options)
        ):
            options.append(("library", f"./{LIBRARY}"))
        start = [f"./{program.name}"] if program else ["python3", f"{EXPORT}/{RUNNER.name}"]
        # argparse would take a value that starts with a dash for an option.
        pairs = ([f"--{key}={value}"] if value[:1] == "-" else [f"--{key}", value] for key, value in options)
        files = list(dict.fromkeys([*([program] if program else []), *files]))
        _check_names(files)
        return Runner((*start, *(word for pair in pairs for word in pair), EXPORT), tuple(files))

    def _wheels_libraries(self, device: DeviceFacts) -> list[Path]:
        """Returns those of the LiteRT that is installed here, unless the user has named another."""
        options, sent = dict(self._options), {path.name for path in self._files}
        if LIBRARY in sent or "library" in options:
            return []
        spec = find_spec("ai_edge_litert")
        folder = Path(spec.origin).parent if spec and spec.origin else Path()
        if not (is_like_this_machine(device) and (folder / LIBRARY).is_file()):
            raise UsageError(
                f"there is no {LIBRARY} here for {system_of(device)}; pass --send PATH/{LIBRARY}, "
                "or --runner-option library=PATH if the device has one"
            )
        names = [LIBRARY, *([_GPU_LIBRARY] if options.get("accelerator") == "gpu" else [])]
        return [folder / name for name in names if name not in sent and (folder / name).is_file()]


def _existing(name: str) -> Path:
    path = Path(os.path.abspath(values.path_in(Path(), name)))  # noqa: PTH100 - a link keeps its own name
    try:
        for file in _files_in(path):
            if not file.is_file() and file.exists():
                raise UsageError(f"cannot send {file}: it is not a plain file")
            file.open("rb").close()
    except OSError as error:
        raise UsageError(f"cannot send {error.filename}: {error.strerror}") from None
    return path


def _check_names(paths: Sequence[Path]) -> None:
    seen: dict[str, Path] = {}
    for path in paths:
        if seen.setdefault(path.name, path) != path:
            raise UsageError(f"{seen[path.name]} and {path} would have the same name on the device")


def _files_in(path: Path) -> list[Path]:
    """Links are followed, as they are when the folder is sent."""
    return [file for each in sorted(path.iterdir()) for file in _files_in(each)] if path.is_dir() else [path]


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    for file in _files_in(path):
        with file.open("rb") as content:
            digest.update(bytes(file.relative_to(path)) + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()[:16]

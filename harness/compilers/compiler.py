"""Runs the user's compiler on a model, and finds out from the result which nodes the accelerator gets."""

import errno
import os
import re
import shlex
import shutil
import sysconfig
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.compilers.outline import Outline
from harness.compilers.presets import ANY_COMPILER, FOLDER, MODEL, OUTPUT, PRESETS
from harness.errors import (
    BackendCrashed,
    BackendTimedOut,
    CompilerFailed,
    InvalidModel,
    Unavailable,
    Unsupported,
    UsageError,
)
from harness.model import Graph, Node, Quantization, Tensor, write_model
from harness.model.graph import CUSTOM
from harness.process.program import Finished, run_program

COMMAND_KEY = "compile-command"  # among the options that results record; no backend has such a keyword
_START_SECONDS = 120  # a first start can be slow, whatever a case may take
_SHOWN_LINES = 12
_PLACEHOLDER = re.compile("|".join(map(re.escape, (MODEL, OUTPUT, FOLDER))))


@dataclass(frozen=True)
class CompiledModel:
    content: bytes  # its inputs and outputs are those of the source, in the same order
    nodes: tuple[int, ...]  # those that the compiler made for the accelerator
    left: tuple[int, ...]  # the nodes of the source that remain for the processor


class Compiler:
    """`command` is a preset's program with further arguments, or any program with placeholders.

    It is split as a shell would, but no shell runs it. Raises UsageError if it cannot be a compiler's.
    """

    def __init__(self, command: str, timeout: float, folder: Path | None = None) -> None:
        self.command, self._timeout, self._folder = command, timeout, folder
        try:
            program, *arguments = shlex.split(command) or [""]
        except ValueError as error:
            raise UsageError(f"cannot read --compile {command!r}: {str(error).lower()}") from None
        self.name = Path(program).name
        self._program = _executable(program, folder)
        self._preset = preset = PRESETS.get(self.name, ANY_COMPILER)
        if not _PLACEHOLDER.search(command):
            if taken := [word for word in arguments if word.partition("=")[0] in preset.reserved]:
                raise UsageError(
                    f"--compile chooses the folder for {self.name}'s output; leave out {taken[0]}"
                )
            arguments += preset.arguments
        used = set(_PLACEHOLDER.findall(" ".join(arguments)))
        if MODEL not in used or used == {MODEL}:
            raise UsageError(
                f"--compile must be {' or '.join(PRESETS)} with its options, or a command with {MODEL} "
                f"and with {OUTPUT} or {FOLDER}; not {command!r}"
            )
        self._arguments = arguments

    def check(self) -> dict[str, str]:
        """Tries a plain model, so that a slip in the command is blamed on no case. Returns its version."""
        patience = max(self._timeout, _START_SECONDS)
        try:
            self._compile(_plain_model(), (0,), patience)
        except Unsupported:
            pass
        except (CompilerFailed, BackendCrashed, Unavailable) as error:
            first, *said = str(error).replace("; its output was:", "").splitlines()
            cause = ": ".join([first, *said[-1:]])
            raise UsageError(
                f"--compile {self.command!r} does not work on a plain int8 ADD: {cause}"
            ) from None
        if not self._preset.version_flag:
            return {}
        output = run_program([self._program, self._preset.version_flag], patience, self._folder).output
        version = re.search(r"\d+(\.\w+)+", output)
        return {self.name: version[0]} if version else {}

    def compile(self, model: bytes, under_test: Collection[int]) -> CompiledModel:
        """Raises Unsupported if the compiler refuses, or leaves a node under test for the processor.

        Raises BackendCrashed, BackendTimedOut or CompilerFailed if the compiler crashes, hangs or fails.
        """
        return self._compile(model, under_test, self._timeout)

    def _compile(self, model: bytes, under_test: Collection[int], timeout: float) -> CompiledModel:
        content, output = self._run(model, timeout)
        try:
            compiled = Outline(content)
        except InvalidModel as error:
            raise _failure(CompilerFailed, f"wrote a file that is no model: {error}", output) from None
        source = Outline(model)
        nodes = self._accelerated(source, compiled)
        free = {node: number for number, node in enumerate(source.nodes) if number not in under_test}
        left = [node for number, node in enumerate(compiled.nodes) if number not in nodes]
        if kept := [node for node in left if node not in free]:
            reason = " ".join(self._preset.reason(output, kept[0]).split()) or "it gives no reason"
            raise Unsupported(f"fell back: {self.name} leaves {kept[0].op} for the processor: {reason}")
        if not nodes:
            raise Unsupported(f"fell back: {self.name} makes no node for the accelerator")
        return CompiledModel(compiled.in_order_of(source), nodes, tuple(free[node] for node in left))

    def _accelerated(self, source: Outline, compiled: Outline) -> tuple[int, ...]:
        new = {node.op for node in compiled.nodes} - {node.op for node in source.nodes}
        own = {self._preset.node} if self._preset.node else {op for op in new if op.startswith(CUSTOM)}
        return tuple(number for number, node in enumerate(compiled.nodes) if node.op in own)

    def _run(self, model: bytes, timeout: float) -> tuple[bytes, str]:
        """Returns the file that the compiler wrote, and what it printed."""
        with tempfile.TemporaryDirectory(prefix="harness-compile-", ignore_cleanup_errors=True) as name:
            folder = Path(name, "out")
            paths = {MODEL: Path(name, "model.tflite"), FOLDER: folder, OUTPUT: folder / "compiled.tflite"}
            folder.mkdir()
            paths[MODEL].write_bytes(model)
            words = [_PLACEHOLDER.sub(lambda found: str(paths[found[0]]), word) for word in self._arguments]
            try:
                finished = run_program([self._program, *words], timeout, self._folder)
            except OSError as error:
                raise Unavailable(f"cannot start {self._program}: {error.strerror}") from None
            output = finished.output.replace(f"{name}{os.sep}", "")  # so that a message is the same each time
            written = [path for path in folder.glob("*.tflite") if path.is_file()]
            if finished.status == 0 and len(written) == 1:
                return written[0].read_bytes(), output
        raise self._ending(finished._replace(output=output), len(written))

    def _ending(self, finished: Finished, files: int) -> Exception:
        """Says why a run of the compiler gave no model."""
        status, how, output = finished
        if (full := os.strerror(errno.ENOSPC)) in output:  # that is not the compiler's fault
            return OSError(errno.ENOSPC, full)
        if status is None:
            return _failure(BackendTimedOut, f"hung: {how}", output)
        if status < 0 or 128 < status <= 128 + 31:  # a wrapper's shell adds 128 to the signal's number
            return _failure(BackendCrashed, f"crashed: {how}", output)
        for pattern, kind in self._preset.endings:
            if found := re.search(pattern, output, re.MULTILINE):
                if kind is Unsupported:
                    return Unsupported(f"{self.name} refuses the model: {found[0].strip()}")
                return _failure(kind, f"crashed: {_cause(output, found)}", output)
        if status:
            return _failure(CompilerFailed, f"failed: {how}", output)
        return _failure(
            CompilerFailed, f"wrote {files or 'no'} .tflite files, and exited with status 0", output
        )


def _cause(output: str, found: re.Match[str]) -> str:
    """Returns the line that was found, or the exception if that line starts a traceback."""
    first, *rest = output[output.rfind("\n", 0, found.start()) + 1 :].splitlines()
    if first.startswith("Traceback"):
        return next((line for line in rest if line[:1].strip()), first)
    return first


def _failure(kind: type[Exception], what: str, output: str) -> Exception:
    shown = "\n".join([line[:300] for line in output.splitlines() if line.strip()][-_SHOWN_LINES:])
    return kind(f"the compiler {what}" + (f"; its output was:\n{shown}" if shown else ""))


def _executable(program: str, folder: Path | None) -> str:
    path = os.path.expanduser(program)  # noqa: PTH111 - leaves an unknown ~name as it is
    found = shutil.which(str((folder or Path.cwd()) / path) if os.sep in path else path)
    if not found and program == "vela":  # the extra's, in an environment that is not active
        found = shutil.which(program, path=sysconfig.get_path("scripts"))
    if not found:
        way_out = '; pip install "tflite-delegate-harness[vela]"' if program == "vela" else ""
        raise UsageError(f"--compile: there is no program {program!r} that can be run{way_out}")
    return str(Path(found).absolute())


def _plain_model() -> bytes:
    scale = Quantization.per_tensor(0.5)
    tensors = tuple(Tensor(name, np.dtype("int8"), (1, 4, 4, 8), scale) for name in "aby")
    add = Node("ADD", (0, 1), (2,), {"fused_activation_function": "NONE"}, version=2)
    return write_model(Graph(tensors, (add,), (0, 1), (2,)))

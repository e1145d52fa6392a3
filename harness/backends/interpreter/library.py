"""A delegate's shared library, classic or of the stable ABI: loading it, and making delegates with it."""

from __future__ import annotations

import ctypes
import os
import re
import struct
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from harness.backends.interpreter.entry_points import entry_of
from harness.backends.interpreter.streams import native_output
from harness.errors import UsageError
from harness.native import structs

_MACHINES = {3: "x86", 8: "MIPS", 21: "POWER", 40: "Arm", 62: "x86-64", 183: "AArch64", 243: "RISC-V"}


class Library:
    """Raises UsageError unless the file loads, and makes a delegate with these options."""

    def __init__(self, path: str, options: Sequence[tuple[str, str]]) -> None:
        try:
            self._entry = entry_of(_open(Path(path)), path, options)
        except UsageError as cause:
            raise UsageError(f"cannot load the delegate {path!r}: {cause}") from None
        self.versions, self.destroy, self.errno = self._entry.versions, self._entry.destroy, self._entry.errno
        if not self._try():
            reason = self._reason() or self._printed() or "it gives no reason"
            given = " ".join(repr(f"{key}={value}") for key, value in options)
            problem = f"rejects {given}" if options else "does not start"
            raise UsageError(f"the delegate {path!r} {problem}: {reason}")

    def new_delegate(self) -> NativeDelegate:
        """Makes a delegate. Each interpreter needs its own, because many keep the state of their graph."""
        delegate = self._try()
        if delegate:
            return delegate
        raise RuntimeError(
            f"making a delegate worked at first, but now fails: {self._reason() or 'no reason given'}"
        )

    def _try(self) -> NativeDelegate | None:
        pointer = self._entry.create()
        return NativeDelegate(self, pointer) if pointer else None

    def _reason(self) -> str:
        return " ".join(b" ".join(self._entry.said).decode(errors="replace").split())

    def _printed(self) -> str:
        """Many delegates print their complaint and do not report it. This tries again, to catch it."""
        with native_output() as output:
            self._try()
        return " ".join(output.text[-300:].split())


class NativeDelegate:
    """One delegate that a library has made. It is destroyed with this object."""

    def __init__(self, library: Library, pointer: int) -> None:
        self._library, self.pointer = library, pointer
        self.errno: Callable[[], int] = partial(library.errno, pointer)  # of its last failure, or 0

    def __del__(self) -> None:
        self._library.destroy(self.pointer)

    @property
    def flags(self) -> int:
        flags: int = structs.Delegate.from_address(structs.builder_of(self.pointer) or self.pointer).flags
        return flags


def _open(path: Path) -> ctypes.CDLL:
    try:
        _check_file(path)
    except OSError as error:
        raise UsageError(str(error.strerror).lower()) from None
    # As TFLite's loader of stable delegates does, so that a library can find the files beside it.
    os.putenv("TFLITE_STABLE_DELEGATE_LIBRARY_PATH", str(path.absolute().parent))
    try:
        return ctypes.CDLL(str(path.absolute()))
    except OSError as error:
        cause = " ".join(str(error).replace(f"{path.absolute()}: ", "", 1).split())
        missing = re.match(r"(.+): cannot open shared object file", cause)
        if missing:
            cause = f"it needs {missing[1]}, which was not found; add its folder to LD_LIBRARY_PATH"
        elif re.search(r"undefined symbol: TfLite", cause):
            cause += (
                "; the runtime does not export TFLite's C API, so link that into the delegate,"
                " or name a library with it in LD_PRELOAD"
            )
        raise UsageError(cause) from None


def _check_file(path: Path) -> None:
    """The loader calls a library for another processor missing, and dies of one that is cut short."""
    header = _header(path)
    if sys.platform != "linux":
        return
    if len(header) < 64 or not header.startswith(b"\x7fELF"):
        raise UsageError("it is not a shared library for Linux")
    theirs, ours = _architecture(header), _architecture(_header(Path(sys.executable)))
    if theirs != ours:
        raise UsageError(f"it is built for another architecture: {theirs}, where this Python is {ours}")
    (sections,) = (
        struct.unpack_from("Q", header, 40) if header[4] == 2 else struct.unpack_from("I", header, 32)
    )
    if sections > path.stat().st_size:
        raise UsageError("the file is truncated")


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64)


def _architecture(header: bytes) -> str:
    machine = int.from_bytes(header[18:20], "little" if header[5] == 1 else "big")
    return f"{32 * header[4]}-bit {_MACHINES.get(machine, f'machine {machine}')}"

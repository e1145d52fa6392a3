"""Reads the files that a user names, and writes files whole or not at all."""

import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

from harness.errors import UsageError


def read_whole(path: Path, name: str = "") -> bytes:
    """Raises UsageError, which calls the file by `name` if that is given."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {name or path}: {error.strerror}") from None


def opener(path: Path) -> Callable[[], BinaryIO]:
    """Returns a function that opens a large file again and again. A pipe is read once, and kept."""
    content = None if os.path.isfile(path) else read_whole(path)  # noqa: PTH113 - never raises

    def opened() -> BinaryIO:
        try:
            return path.open("rb") if content is None else io.BytesIO(content)
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None

    return opened


def cache_folder(name: str) -> Path:
    """Returns the folder of this name among the user's caches. It may not exist yet."""
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 - needs no home
    return Path(base) / "tflite-harness" / name


def check_writable(path: Path, what: str = "results") -> None:
    """Called before the work, so that its results are not lost to a typo."""
    if path.is_dir():
        raise UsageError(f"cannot write {what} to {path}: it is a folder")
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {what} to {path}: the folder {path.parent} does not exist")
    if not os.access(path if is_stream(path) else path.parent, os.W_OK):
        raise UsageError(f"cannot write {what} to {path}: permission denied")


@contextmanager
def writing(path: Path | str, what: str = "") -> Iterator[None]:
    """Turns a full disk, or the like, into a message."""
    try:
        yield
    except OSError as error:
        target = f"{what} to {path}" if what else path
        raise UsageError(f"cannot write {target}: {error.strerror or error}") from None


def is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/null, which must be written to and not replaced."""
    return path.exists() and not path.is_file()


def write_whole(path: Path, content: bytes) -> None:
    if is_stream(path):
        path.write_bytes(content)
        return
    path = path.resolve()  # through a link, not over it
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_new(path: Path, content: bytes) -> None:
    """Raises FileExistsError rather than replace a file."""
    if is_stream(path):
        path.write_bytes(content)
        return
    path.touch(exist_ok=False)  # takes the name
    try:
        write_whole(path, content)
    except BaseException:
        path.unlink()
        raise


def json_bytes(document: Any) -> bytes:
    """Encodes a document. A dataclass in it becomes an object with its fields."""
    return (json.dumps(document, indent=1, allow_nan=False, default=asdict) + "\n").encode()


def write_json(path: Path, document: Any) -> None:
    write_whole(path, json_bytes(document))

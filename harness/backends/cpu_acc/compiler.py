"""Compiles a loop for one signature, with a disk cache that is safe to share."""

import gc
import hashlib
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.ccallback import CFunc
from numba.extending import register_jitable

from harness.backends.cpu_acc import words
from harness.backends.cpu_acc.launch import Loop
from harness.backends.cpu_acc.words import source, target

__all__ = ["Loop", "compile_loop", "compile_shared", "source", "target"]

_FOLDER = Path(__file__).parent


@cache
def _text_and_imports(file: Path) -> tuple[str, list[Path]]:
    text = file.read_text(encoding="utf-8") if file.is_file() else ""
    statements = re.findall(rf"from {__package__}(\.\w+| import \([^)]*| import .*)", text)
    return text, [_FOLDER / f"{word}.py" for word in re.findall(r"\w+", " ".join(statements))]


@cache
def _sources_digest(files: frozenset[Path]) -> str:
    """Of these files, and of all in this package that they import, directly or not."""
    texts, pending = {}, list(files)
    while pending:
        if (file := pending.pop()) not in texts:
            texts[file], imported = _text_and_imports(file)
            pending += imported
    return hashlib.sha256("".join(sorted(texts.values())).encode()).hexdigest()


def _functions_in(function: Callable[..., Any]) -> list[Callable[..., Any]]:
    """It, and those that it closes over. An intrinsic names those that it calls in `made_of`."""
    held = (cell.cell_contents for cell in function.__closure__ or ())
    parts = (part for each in held for part in getattr(each, "made_of", [each]) if inspect.isfunction(part))
    return [function, *(inner for part in parts for inner in _functions_in(part))]


# The two ways into a loop. Each loop gets a copy of one, in which these two names are its own.
# An exception makes a C function of numba's return 0.
_body: Any
_arguments: Any


def _enter(at: int, start: int, stop: int) -> int:
    _body(*_arguments(at))  # noqa: F821
    return 1


def _enter_range(at: int, start: int, stop: int) -> int:
    _body(start, stop, *_arguments(at))  # noqa: F821
    return 1


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The garbage collector would take a third of the time that numba needs."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _compiled(way_in: Any, loop: Callable[..., None], name: str, parameters: tuple[Any, ...]) -> Loop:
    """numba names cache files after the function. One name per signature keeps processes that compile at
    once from writing each other's files. The digest is there because numba notices an edit to the entry's
    own file only, not to the functions that it inlines.
    """
    functions = _functions_in(loop)
    files = frozenset(Path(each.__code__.co_filename) for each in (way_in, *functions))
    identity = _sources_digest(files), [each.__name__ for each in functions], parameters
    unique = f"{name}_{hashlib.sha256(repr(identity).encode()).hexdigest()[:12]}"
    loop.__qualname__ = f"{unique}_body"
    names = {
        "__name__": __name__,
        "_body": register_jitable(error_model="numpy", forceinline=True)(loop),
        "_arguments": words.unpacker(parameters),
    }
    entry = FunctionType(way_in.__code__, names)
    entry.__qualname__ = unique
    compiled = CFunc(entry, ((numba.int64,) * 3, numba.int64), {}, {"error_model": "numpy"})
    with suppress(RuntimeError):  # no folder is writable, so every process compiles for itself
        compiled.enable_caching()
    with _without_collecting():
        compiled.compile()
    return Loop(compiled, parameters)


def compile_loop(loop: Callable[..., None], name: str, *parameters: Any) -> Loop:
    """`name` must tell this loop from all others with its signature."""
    return _compiled(_enter, loop, name, parameters)


def compile_shared(loop: Callable[..., None], name: str, *parameters: Any) -> Loop:
    """For `CpuAcc.share`. Before these parameters the loop takes the start and the stop of a range."""
    return _compiled(_enter_range, loop, name, parameters)

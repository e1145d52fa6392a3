"""Compiles a loop for one signature, with a disk cache that is safe to share."""

import hashlib
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba import types

Loop = Callable[..., None]


def source(dtype: np.dtype[Any], ndim: int = 1) -> Any:
    """The type of an array that a loop only reads. Writable arrays fit it too."""
    return types.Array(numba.from_dtype(dtype), ndim, "C", readonly=True)


def target(dtype: np.dtype[Any], ndim: int = 1) -> Any:
    return types.Array(numba.from_dtype(dtype), ndim, "C")


@cache
def _sources_digest(files: frozenset[Path]) -> str:
    """Of these files, and of all in this package that they import, directly or not."""
    folder, texts, pending = Path(__file__).parent, {}, list(files)
    while pending:
        if (file := pending.pop()) not in texts and file.is_file():
            texts[file] = file.read_text(encoding="utf-8")
            statements = re.findall(rf"from {__package__}(\.\w+| import \([^)]*| import .*)", texts[file])
            pending += (folder / f"{word}.py" for word in re.findall(r"\w+", " ".join(statements)))
    return hashlib.sha256("".join(sorted(texts.values())).encode()).hexdigest()


def _functions_in(function: Callable[..., Any]) -> list[Callable[..., Any]]:
    """It, and those that it closes over."""
    held = (cell.cell_contents for cell in function.__closure__ or ())
    return [function, *(inner for each in held if inspect.isfunction(each) for inner in _functions_in(each))]


def compile_loop(loop: Loop, name: str, *parameters: Any) -> Loop:
    """`name` must tell this loop from all others with its signature.

    numba names cache files after the function. One name per signature keeps processes that compile at
    once from writing each other's files. The digest is there because numba notices an edit to the loop's
    own file only, not to the functions that it inlines.
    """
    files = frozenset(Path(each.__code__.co_filename) for each in _functions_in(loop))
    digest = hashlib.sha256(f"{_sources_digest(files)}{parameters}".encode()).hexdigest()
    loop.__qualname__ = f"{name}_{digest[:12]}"
    compiled = numba.njit(nogil=True, error_model="numpy")(loop)
    with suppress(RuntimeError):  # no folder is writable, so every process compiles for itself
        compiled.enable_caching()
    compiled.compile(types.void(*parameters))
    compiled.disable_compile()
    return cast(Loop, compiled)

"""Compiles a loop for one signature, with a disk cache that is safe to share."""

import hashlib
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


def target(dtype: np.dtype[Any]) -> Any:
    return types.Array(numba.from_dtype(dtype), 1, "C")


@cache
def _sources_digest() -> str:
    files = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def compile_loop(loop: Loop, name: str, *parameters: Any) -> Loop:
    """`name` must tell this loop from all others with its signature.

    numba names cache files after the function. One name per signature keeps processes that compile at
    once from writing each other's files. The digest is there because numba notices an edit to the loop's
    own file only, not to the functions that it inlines.
    """
    digest = hashlib.sha256(f"{_sources_digest()}{parameters}".encode()).hexdigest()
    loop.__qualname__ = f"{name}_{digest[:12]}"
    compiled = numba.njit(nogil=True, error_model="numpy")(loop)
    with suppress(RuntimeError):  # no folder is writable, so every process compiles for itself
        compiled.enable_caching()
    compiled.compile(types.void(*parameters))
    compiled.disable_compile()
    return cast(Loop, compiled)

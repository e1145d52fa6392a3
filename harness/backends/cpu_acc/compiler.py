"""Compiles a loop for one signature, with a disk cache that is safe to share."""

import hashlib
from collections.abc import Callable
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
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def compile_loop(loop: Loop, name: str, *parameters: Any) -> Loop:
    """`name` must tell this loop and signature from all others.

    numba names cache files after the function. One name per signature keeps processes that compile at
    once from writing each other's files. The digest is there because numba notices an edit to the loop's
    own file only, not to the functions that it inlines.
    """
    loop.__qualname__ = f"{name}_{_sources_digest()}"
    compiled = numba.njit(nogil=True, error_model="numpy")(loop)
    try:
        compiled.enable_caching()
    except RuntimeError:
        pass  # no folder is writable, so every process compiles for itself
    compiled.compile(types.void(*parameters))
    compiled.disable_compile()
    return cast(Loop, compiled)

"""Chooses the build of TFLite whose rounding CpuRef follows. docs/bit-exact.md describes the three."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

LITERT, DOUBLE, SINGLE = "litert", "double", "single"
ROUNDINGS = (LITERT, DOUBLE, SINGLE)

_ROUNDING = ContextVar("rounding", default=LITERT)


def rounding() -> str:
    return _ROUNDING.get()


@contextmanager
def rounded_as(name: str) -> Iterator[None]:
    """Stands for TFLite's compile-time switch. A CpuRef session must be both loaded and run inside it."""
    token = _ROUNDING.set(name)
    try:
        yield
    finally:
        _ROUNDING.reset(token)

"""Chooses the build of TFLite whose rounding CpuRef follows. docs/bit-exact.md describes the three."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

LITERT, DOUBLE, SINGLE = "litert", "double", "single"
ROUNDINGS = (LITERT, DOUBLE, SINGLE)

# Releases differ in which kernels divide their scales in float32. LiteRT 2.4.1 gives the results of float64
# on all cases; the two lists are from earlier sources of LiteRT and of TFLite Micro.
_IN_BOTH = ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "LEAKY_RELU", "ABS", "DIV", "SVDF")
IN_FLOAT32 = ((*_IN_BOTH, "MUL", "PRELU"), (*_IN_BOTH, "SUB"))


class Build(NamedTuple):
    rounding: str
    in_float32: tuple[str, ...] = ()  # none, or one of `IN_FLOAT32`


_USUAL = Build(LITERT)
_BUILD = ContextVar("build", default=_USUAL)


def followed_build() -> Build:
    return _BUILD.get()


def rounding() -> str:
    return _BUILD.get().rounding


@contextmanager
def rounded_as(build: Build) -> Iterator[None]:
    """Stands for TFLite's compile-time switch. A CpuRef session must be both loaded and run inside it."""
    token = _BUILD.set(build)
    try:
        yield
    finally:
        _BUILD.reset(token)


def ratio(op: str, above: Sequence[float], below: Sequence[float]) -> float:
    """The product of some scales over that of others. Near a tie, even its last bit shows in a result."""
    if op not in _BUILD.get().in_float32:
        return math.prod(above) / math.prod(below)
    with np.errstate(all="ignore"):
        return float(np.prod(above, dtype=np.float32) / np.prod(below, dtype=np.float32))

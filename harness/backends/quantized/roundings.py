"""Chooses the build of TFLite whose rounding CpuRef follows. docs/qualifying.md describes the three.

Whether an operator depends on the build:

- Convolutions, FULLY_CONNECTED, BATCH_MATMUL: Yes, but not with 64-bit sums, which always round once, nor
  uint8 DEPTHWISE_CONV_2D, which always rounds twice.
- ADD, SUB, MUL, DIV, SQUARED_DIFFERENCE, PRELU, comparisons, MEAN, SUM, QUANTIZE of integers: Yes, but not
  where int16 ADD and SUB only shift.
- The RELUs, LEAKY_RELU, ABS, 8-bit RSQRT, int16 SOFTMAX, L2_NORMALIZATION, SVDF, the full LSTMs: Yes.
- int8 and int16 RESIZE_BILINEAR: Yes: single rounding takes a tie up, and not away from zero.
- Pools, tables, HARD_SWISH, data movement and the rest: No.

For `double` and `single`, CpuRef first has to give LiteRT's own bits on that very case. Only then is it run
with the other rounding. Releases of TFLite also differ in whether a few kernels, such as MUL's and
LEAKY_RELU's, divide their scales in float32 or in float64, which shows near a tie. So in these two modes a
case may equal any one of three builds: all in float64, as LiteRT 2.4.1 computes, or as the sources of
LiteRT or of TFLite Micro had it in August 2026.

`single` was compared with those sources of TFLite Micro, compiled with `TFLITE_SINGLE_ROUNDING`. Of 225
int8 and int16 cases, 222 were equal, and 81 of those differ from the default mode. The other three hold an
int16 RSQRT, which TFLite Micro computes in another way in both builds. It has no uint8 kernels, so for
those `single` rests on LiteRT's source alone. The project's tests do not make that build.
"""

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

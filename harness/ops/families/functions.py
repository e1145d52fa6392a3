"""Elementary functions of one input."""

import numpy as np

from harness.accuracy import bounds
from harness.accuracy.table_bounds import interpolated
from harness.ops.elementwise import types, unary
from harness.ops.elementwise.sampling import Sampling

_NOT_NEGATIVE = (lambda x: x >= 0, "the input must not be negative")
QUARTER_TURNS = tuple(np.arange(-80, 81) * np.pi / 2)

ABS = unary(
    "ABS", np.abs, bounds.EXACT, types=types(qint8=2, qint16=3, int16=4, int32=5), edges=(0,), turns=(0,)
)
NEG = unary(
    "NEG",
    np.negative,
    bounds.EXACT,
    types=types(int8=1, int16=1, int32=1, int64=1),
    sampling=Sampling(rare=("int64",)),
)
CEIL = unary("CEIL", np.ceil, bounds.EXACT)
FLOOR = unary("FLOOR", np.floor, bounds.EXACT)
ROUND = unary("ROUND", np.rint, bounds.EXACT)  # TFLite specifies ties to even
SIGN = unary(
    "SIGN",
    np.sign,
    bounds.EXACT,
    types=types(int32=2, float64=1),
    sampling=Sampling(rare=("float64",)),
    edges=(0,),
    also=lambda site: (np.isnan(site.x), 0),  # for NaN, TensorFlow gives NaN and TFLite's kernel 0
    signed_zero=False,
)
SQUARE = unary("SQUARE", lambda x: x * x, bounds.ROUNDED, turns=(0,))
SQRT = unary(
    "SQRT", np.sqrt, bounds.SQRT, types=types(qint8=2, qint16=2), positive=True, requires=_NOT_NEGATIVE
)
RSQRT = unary(
    "RSQRT",
    lambda x: 1 / np.sqrt(x),
    bounds.RSQRT,
    types=types(qint8=2, qint16=3),
    positive=True,
    requires=_NOT_NEGATIVE,
    int16_bound=interpolated,
)
EXP = unary("EXP", np.exp, bounds.EXP, types=types(qint8=2, qint16=2), int16_bound=interpolated)
LOG = unary(
    "LOG",
    np.log,
    bounds.LOG,
    types=types(qint8=2, qint16=2),
    edges=(1,),
    positive=True,
    int16_bound=interpolated,
)
SIN = unary("SIN", np.sin, bounds.SINUSOID, types=types(float16=2), edges=QUARTER_TURNS)
COS = unary("COS", np.cos, bounds.SINUSOID, types=types(float16=2), edges=QUARTER_TURNS)

"""Comparisons and logical operators."""

from functools import partial

import numpy as np

from harness.backends.gpu_acc.backend import define
from harness.backends.quantized.comparison import scales
from harness.delegate.kernels import FLOATS, QUANTIZED

_define = partial(define, results=("bool",), unit="predicates")
_SCALES = ("Scales", lambda node: np.array(scales(node), np.float64))
_SIGNS = {
    "LESS": "<",
    "LESS_EQUAL": "<=",
    "GREATER": ">",
    "GREATER_EQUAL": ">=",
    "EQUAL": "==",
    "NOT_EQUAL": "!=",
}

for _op, _sign in _SIGNS.items():
    _define(_op, f"a {_sign} b", (*FLOATS, "int16", "int32", "int64"))
    _define(_op, f"quantized_gap(a, b, k) {_sign} 0", QUANTIZED, constants=_SCALES, packed=False)

_define("EQUAL", "a == b", ("bool", "uint8"))
_define("NOT_EQUAL", "a != b", ("bool",))
_define("LOGICAL_AND", "a && b", ("bool",))
_define("LOGICAL_OR", "a || b", ("bool",))
_define("LOGICAL_NOT", "!x", ("bool",))

"""Diagonals, distinct values and levels."""

import numpy as np
from models import f32
from single_nodes import described, raw_model

from harness.model import Graph, Node, write_model
from litert_faults.conversions import fault
from litert_faults.fault import Fault

_CODES, _MATRIX, _WITH_NAN = np.int8([1, 2]), np.int8([[1, 5], [5, 2]]), f32(1, np.nan)
_UNIQUE = Graph(
    tuple(map(described, (_WITH_NAN, _WITH_NAN, np.int32([0, 1])))),
    (Node("UNIQUE", (0,), (1, 2)),),
    (0,),
    (1, 2),
)

FAULTS = [
    Fault(
        "MATRIX_DIAG ignores the zero point",
        "MATRIX_DIAG",
        [_CODES],
        _MATRIX,
        model=raw_model("MATRIX_DIAG", [described(_CODES, 1, 5)], described(_MATRIX, 1, 5)),
    ),
    Fault("UNIQUE takes NaN for another value", "UNIQUE", [_WITH_NAN], _WITH_NAN, model=write_model(_UNIQUE)),
    fault("FAKE_QUANT loses NaN", "FAKE_QUANT", [f32(np.nan)], f32(np.nan), min=0, max=6, num_bits=8),
]

DECLINED = {"FAKE_QUANT-*-narrow_range": "narrow_range FakeQuant is not currently supported"}

"""StableHLO's operators, REDUCE_WINDOW and DILATE."""

from dataclasses import replace

import numpy as np
from models import f32
from stablehlo_models import ELEMENTS, arrays_among, stablehlo_model

from litert_faults.fault import Fault, WrongShape

ZERO = np.zeros((), np.float32)


def fault(title, op, operands, right, kind=Fault, error="", **options):
    model = stablehlo_model(op, *operands, shape=np.shape(right) if kind is Fault else right, **options)
    return kind(title, op, arrays_among(operands), right, model=model, error=error)


FAULTS = [
    Fault("StableHLO's maximum and minimum drop NaN", "STABLEHLO_MAXIMUM", [f32(1), f32(np.nan)], np.nan),
    fault(
        "An AND over a window of integers is logical",
        "STABLEHLO_REDUCE_WINDOW",
        [np.int32([6, 3]), np.array(-1, np.int32)],
        [2],
        function="ALL",
        window_dimensions=(2,),
    ),
    fault(
        "A padded window fails on an empty input",
        "STABLEHLO_REDUCE_WINDOW",
        [np.zeros((0, 1), np.float32), ZERO],
        (0, 2),
        WrongShape,
        "gives an empty tensor",
        function="ADD",
        window_dimensions=(1, 1),
        padding=(0, 0, 1, 0),
    ),
    fault(
        "An empty STABLEHLO_PAD loses its shape",
        "STABLEHLO_PAD",
        [np.ones((2, 1), np.float32), ZERO],
        (2, 0),
        WrongShape,
        edge_padding_low=(0, -1),
        edge_padding_high=(0, 0),
        interior_padding=(0, 0),
    ),
    fault(
        "DILATE crashes on an empty input",
        "DILATE",
        [np.ones((0, 2), np.float32), [1, 2], ZERO],
        (0, 3),
        WrongShape,
        "SIGSEGV",
    ),
    replace(
        fault(
            "An implicit index vector has no length",
            "STABLEHLO_SCATTER",
            [f32(1, 2), np.array(1, np.int32), np.array(7, np.float32)],
            [1, 7],
            function="UPDATE",
            **{**ELEMENTS, "index_vector_dim": 0},
        ),
        may_hang=True,
    ),
]
DECLINED = {
    "*REDUCE_WINDOW-float16-*": "unsupported kernel data type",
    "REDUCE_WINDOW-*-fed_positions": "IsConstantTensor",
}

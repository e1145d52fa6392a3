"""Operators that move data."""

from dataclasses import replace

import numpy as np
from layout_models import counted, layout_model
from models import f32

from litert_faults.fault import Fault


def moving(title, op, operands, right, error="", **options):
    model = layout_model(op, *operands, outputs=[np.shape(right)], **options)
    return Fault(
        title, op, [x for x in operands if isinstance(x, np.ndarray)], right, model=model, error=error
    )


SEVEN = counted(*[1] * 7)

FAULTS = [
    replace(moving("TRANSPOSE loses a scalar", "TRANSPOSE", [np.array(7, np.float32), []], 7), may_hang=True),
    moving("REVERSE_V2 without axes crashes", "REVERSE_V2", [f32(1, 2), []], [1, 2], "SIGSEGV"),
    moving(
        "An ellipsis always takes an axis",
        "STRIDED_SLICE",
        [f32(1, 2, 3), [0, 1], [0, 3], [1, 1]],
        [2, 3],
        ellipsis_mask=1,
    ),
    moving(
        "STRIDED_SLICE with `offset` takes `end` for the length",
        "STRIDED_SLICE",
        [f32(1, 2, 3), [1], [3], [1]],
        [2, 3],
        offset=True,
    ),
    moving(
        "CONCATENATION ignores its activation",
        "CONCATENATION",
        [f32(-1), f32(2)],
        [0, 2],
        fused_activation_function="RELU",
    ),
    moving("CONCATENATION and SPLIT fail at rank 7", "CONCATENATION", [SEVEN, SEVEN], np.ones((2, *[1] * 6))),
    moving("SLICE fails on a scalar", "SLICE", [np.array(7, np.float32), [], []], 7),
    moving(
        "Moving blocks fails on an empty image",
        "DEPTH_TO_SPACE",
        [counted(1, 0, 1, 4)],
        np.ones((1, 0, 2, 1)),
        block_size=2,
    ),
]
DECLINED = {
    "CONCATENATION-*-fused_*": "activation != kTfLiteActNone",
    "REVERSE_V2-*-apart-*": "Non-contiguous",
    "UNPACK-*-empty-*": "NumElements(input) > 0",
}

"""RFFT2D and non-maximum suppression."""

import numpy as np
from models import f32
from samples import built_from

from harness.accuracy.profiles import STRICT
from harness.model import write_model
from litert_faults.fault import Fault


def fault(title, op, right, fed, **constants):
    outputs = ["y"] if op == "RFFT2D" else ["indices", "count"]
    graph = built_from(op, fed | constants, STRICT, constant=constants, outputs=outputs).graph
    return Fault(title, op, list(fed.values()), right, model=write_model(graph))


FAULTS = [
    fault(
        "RFFT2D of width 1 is wrong", "RFFT2D", [[3], [-1]], {"x": f32([1], [2])}, lengths=np.int32([2, 1])
    ),
    fault(
        "A box without area is selected again and again",
        "NON_MAX_SUPPRESSION_V4",
        [0, 1],
        {"boxes": f32([0, 0, 0, 1], [2, 2, 3, 3]), "scores": f32(2, 1)},
        most=np.int32(2),
        iou_threshold=np.float32(0.5),
        score_threshold=np.float32(0),
    ),
]

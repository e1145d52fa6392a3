"""Defines the custom operator TFLite_Detection_PostProcess: types, valid nodes and output shapes.

It ends SSD detectors, and first decodes the boxes from anchors. A score may equal its threshold. LiteRT has
this operator, so it has no lowered form.

- If a box has one score more than `num_classes`, the first is the background's and is skipped.
- The outputs have `max_detections` times `max_classes_per_detection` rows.
- With `use_regular_nms`, each class is suppressed on its own, and keeps up to `detections_per_class` boxes.
  Otherwise a box competes with its best score, and gets a row for each of its best
  `max_classes_per_detection` classes.
- `y_scale`, `x_scale`, `h_scale` and `w_scale` divide the first four numbers of a box's encoding.

Other attributes, such as `_output_quantized`, are ignored.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.errors import InvalidInput, InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.attributes import LenientAttributes, flag, real, whole
from harness.ops.record import Operator, register
from harness.ops.shared.indexing import stored_as

SCALES = ("y_scale", "x_scale", "h_scale", "w_scale")  # they divide the four numbers of an encoding


class DetectionPostProcess(Operator):
    """Ends an SSD detector: it decodes boxes from their anchors, and applies non-maximum suppression.

    The inputs are encodings, class scores and anchors. The outputs are boxes, classes, scores and a count.
    LiteRT's own resolver has this operator, so it needs no lowering.
    """

    name, arity, types = "TFLite_Detection_PostProcess", 3, ("float32", "quint8")
    attributes = LenientAttributes(
        max_detections=whole(10),
        max_classes_per_detection=whole(1),
        detections_per_class=whole(100)._replace(optional=True),
        use_regular_nms=flag(False)._replace(optional=True),
        nms_score_threshold=real(0),
        nms_iou_threshold=real(0.5, 0, 1),
        num_classes=whole(1),
        y_scale=real(10),
        x_scale=real(10),
        h_scale=real(5),
        w_scale=real(5),
    )

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 3, 4)
        encodings, scores, anchors = node.inputs
        for tensor in (encodings, scores):
            checks.defined_for(tensor, self.types)
        checks.one_type([encodings, anchors])
        checks.per_tensor(node.inputs)
        for tensor in node.outputs:
            stored_as(tensor, ["float32"])
        counts = ["max_detections", "max_classes_per_detection", "num_classes"]
        counts += ["detections_per_class"] * node.options["use_regular_nms"]
        for name in (*counts, "nms_iou_threshold", *SCALES):
            if node.options[name] <= 0:
                raise InvalidModel(f"the attribute {name} is {node.options[name]}; it must be above 0")

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        (encodings, scores, anchors), classes = shapes, node.options["num_classes"]
        rows = (1, *anchors[:1])
        if anchors[1:] != (4,) or encodings[:-1] != rows or encodings[-1] < 4 or scores[:-1] != rows:
            raise InvalidModel(
                "encodings, scores and anchors must be [1, n, 4 or more], [1, n, classes] and [n, 4], "
                f"not {list(encodings)}, {list(scores)} and {list(anchors)}"
            )
        if scores[-1] - classes not in (0, 1):
            raise InvalidModel(
                f"num_classes is {classes}, but a box has {scores[-1]} scores; "
                "it needs one for each class, and may have one for the background before them"
            )
        most = node.options["max_detections"] * node.options["max_classes_per_detection"]
        return (1, most, 4), (1, most), (1, most), (1,)

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        if (inputs[2][:, 2:] < node.inputs[2].zero_point).any():
            raise InvalidInput("an anchor has a negative height or width")

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        return (np.dtype(np.float32),) * 4


DETECTION_POST_PROCESS = register(DetectionPostProcess())

"""Defines NON_MAX_SUPPRESSION_V4 and NON_MAX_SUPPRESSION_V5: types, valid nodes and output shapes.

A box is any two opposite corners, and a score must be above its threshold. In V5 with a sigma above 0, an IoU
below the threshold also multiplies the score by exp(-IoU²/(2·sigma)).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.errors import InvalidInput, InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import Operator, register
from harness.ops.shared.indexing import has_rank, stored_as


@dataclass(eq=False)
class NonMaxSuppression(Operator):
    """Selects boxes by falling score, and drops those that overlap a selected one too much.

    The inputs are boxes, scores, max_output_size, iou_threshold, score_threshold and, if it is `soft`, sigma.
    The outputs are the selected indices, their scores if it is `soft`, and their count.
    """

    name: str
    soft: bool  # with a sigma above 0, a smaller overlap lowers a box's score
    types, constant_inputs = ("float32",), (2,)

    def __post_init__(self) -> None:
        self.arity = 5 + self.soft

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, self.arity, 2 + self.soft)
        checks.defined_for(node.inputs[0], self.types)
        for place, tensor in enumerate(node.inputs):
            stored_as(tensor, ["int32" if place in self.constant_inputs else "float32"])
        for tensor, dtype in zip(node.outputs, self.output_dtypes(node), strict=True):
            stored_as(tensor, [dtype.name])

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        boxes, scores, *scalars = shapes
        if len(scores) != 1 or boxes != (*scores, 4):
            raise InvalidModel(
                f"boxes and scores must be [n, 4] and [n], not {list(boxes)} and {list(scores)}"
            )
        for tensor, shape in zip(node.inputs[2:], scalars, strict=True):
            has_rank(tensor, shape, 0, 0)
        (most,) = checks.constant_values(node.inputs[2])
        if most < 0:
            raise InvalidModel(f"max_output_size is {most}; it must not be negative")
        return (*[(most,)] * (1 + self.soft), ())

    def check_values(self, node: Operation, inputs: Sequence[Any]) -> None:
        if self.soft and inputs[5] < 0:
            raise InvalidInput(f"sigma is {float(inputs[5]):g}; it must not be negative")

    def output_dtypes(self, node: Operation) -> tuple[np.dtype[Any], ...]:
        return tuple(map(np.dtype, ("int32", *["float32"] * self.soft, "int32")))


NON_MAX_SUPPRESSION_V4 = register(NonMaxSuppression("NON_MAX_SUPPRESSION_V4", soft=False))
NON_MAX_SUPPRESSION_V5 = register(NonMaxSuppression("NON_MAX_SUPPRESSION_V5", soft=True))

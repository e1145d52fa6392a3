"""Defines WHILE: types, valid nodes and output shapes.

Subgraphs may change the shapes of what they are given. A loop that never ends is stopped only by `--timeout`.
"""

import numpy as np

from harness.model import Operation, Tensor
from harness.ops.record import register
from harness.ops.shared.control_flow import ControlFlow, check_dtypes, inputs_and_outputs


class While(ControlFlow):
    """Its inputs are the loop's variables. The body may change their shapes."""

    name = "WHILE"

    def validate(self, node: Operation) -> None:
        super().validate(node)
        (tested, verdict), (taken, given) = map(inputs_and_outputs, node.subgraphs)
        check_dtypes("its outputs", node.outputs, node.inputs)
        check_dtypes("the inputs of its condition", tested, node.inputs)
        check_dtypes("the outputs of its condition", verdict, [Tensor("", np.dtype(bool), ())])
        check_dtypes("the inputs of its body", taken, node.inputs)
        check_dtypes("the outputs of its body", given, node.inputs)


WHILE = register(While())

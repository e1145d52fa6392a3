"""Defines IF: types, valid nodes and output shapes."""

from collections.abc import Sequence

import numpy as np

from harness.errors import InvalidInput, InvalidModel
from harness.model import Array, Operation
from harness.ops.record import register
from harness.ops.shared.control_flow import ControlFlow, check_dtypes, inputs_and_outputs


class If(ControlFlow):
    """The condition, then the inputs of whichever branch it chooses."""

    name = "IF"

    def validate(self, node: Operation) -> None:
        super().validate(node)
        if node.inputs[0].dtype != np.bool_:
            raise InvalidModel(
                f"the condition {node.inputs[0].name!r} is {node.inputs[0].type}; it must be bool"
            )
        for name, branch in zip(("then", "else"), node.subgraphs, strict=True):
            inputs, outputs = inputs_and_outputs(branch)
            check_dtypes(f"the inputs of its {name} branch", inputs, node.inputs[1:])
            check_dtypes(f"the outputs of its {name} branch", outputs, node.outputs)

    def check_values(self, node: Operation, inputs: Sequence[Array]) -> None:
        if inputs[0].size != 1:
            raise InvalidInput(f"the condition has {inputs[0].size} elements; it must have 1")


IF = register(If())

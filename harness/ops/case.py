"""Defines STABLEHLO_CASE: types, valid nodes and output shapes.

An index that is out of range chooses the last branch. LiteRT takes every subgraph of the file for a branch,
and can crash if one is not, so no case has another subgraph beside the branches.
"""

from collections.abc import Sequence

import numpy as np

from harness.errors import InvalidInput, InvalidModel
from harness.model import Array, Operation
from harness.ops.record import register
from harness.ops.shared.control_flow import ControlFlow, check_dtypes, inputs_and_outputs


class Case(ControlFlow):
    """The index of a branch, then that branch's inputs. An index out of range chooses the last branch."""

    name = "STABLEHLO_CASE"

    def validate(self, node: Operation) -> None:
        super().validate(node)
        if node.inputs[0].dtype != np.int32:
            raise InvalidModel(
                f"the index {node.inputs[0].name!r} is {node.inputs[0].type}; it must be int32"
            )
        for number, branch in enumerate(node.subgraphs):
            inputs, outputs = inputs_and_outputs(branch)
            check_dtypes(f"the inputs of its branch {number}", inputs, node.inputs[1:])
            check_dtypes(f"the outputs of its branch {number}", outputs, node.outputs)

    def check_values(self, node: Operation, inputs: Sequence[Array]) -> None:
        if inputs[0].size != 1:
            raise InvalidInput(f"the index has {inputs[0].size} elements; it must have 1")


CASE = register(Case())

"""Models of one of StableHLO's operators, which need not be valid."""

import numpy as np
from models import tensor

from harness import cases
from harness.cases.shared.bodies import body
from harness.model import Graph, Node, write_model

BODY_OPTIONS = {
    "STABLEHLO_SCATTER": "update_computation_subgraph_index",
    "STABLEHLO_REDUCE_WINDOW": "body_subgraph_index",
}
# Each index is one number, which names an element of a vector.
ELEMENTS = {"inserted_window_dims": (0,), "scatter_dims_to_operand_dims": (0,), "index_vector_dim": 1}


def stablehlo_model(op, *operands, shape=(), function=None, **options):
    """An array is an input, and a list a constant of sizes. `function` is a body, or the name of one."""
    sizes = "int32" if op == "DILATE" else "int64"
    inputs = [
        tensor(f"in{i}", np.shape(x), sizes, data=np.array(x, sizes))
        if isinstance(x, list)
        else tensor(f"in{i}", x.shape, x.dtype)
        for i, x in enumerate(operands)
    ]
    if isinstance(function, str):
        function = body(function, cases.tensor(inputs[0].type))
    options = {**options, BODY_OPTIONS[op]: 1} if function else options
    node = Node(op, tuple(range(len(inputs))), (len(inputs),), options)
    fed = tuple(i for i, each in enumerate(inputs) if each.data is None)
    tensors = (*inputs, tensor("out", shape, inputs[0].dtype))
    return write_model(Graph(tensors, (node,), fed, node.outputs, {1: function} if function else {}))


def arrays_among(operands):
    return [x for x in operands if not isinstance(x, list)]

"""Defines FULLY_CONNECTED and BATCH_MATMUL: types, valid nodes and output shapes.

FULLY_CONNECTED takes any rank, and dense or sparse weights. Quantized weights are int8, int4 or int2, also
blockwise with a float32 input and int16 with a qint16 input. A quint8 input has uint8 weights, and may give
qint16. `SHUFFLED4x16INT8` is declined, because its second output is scratch memory, and so is `quant_spec`.
LiteRT declines float16, and a fused TANH on floats.

BATCH_MATMUL takes rank 2 and up. Its quantized right operand is int8, or int16 with a qint16 input. With a
qint8 input the result may be int32.
"""

import math

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops.checks import broadcast
from harness.ops.record import ParallelAxes, broadcast_axes, register, same_axes
from harness.ops.shared.products import (
    FLOAT_WEIGHTS,
    NARROW_WEIGHTS,
    USUAL_TYPES,
    SumOfProducts,
    misfit,
    with_channels,
)


def fully_connected(node: Operation, x: Shape, weights: Shape) -> Shape:
    if len(weights) != 2:
        raise InvalidModel(f"the weights {list(weights)} must have rank 2")
    units, depth = weights
    if node.options["keep_num_dims"] or not depth:
        if x[-1:] != (depth,):
            raise misfit(x, weights, "their last dimensions differ")
        return (*x[:-1], units) if node.options["keep_num_dims"] else (math.prod(x[:-1]), units)
    if math.prod(x) % depth:
        raise misfit(x, weights, f"the input does not divide into rows of {depth}")
    return math.prod(x) // depth, units


def batch_matmul(node: Operation, x: Shape, weights: Shape) -> Shape:
    if min(len(x), len(weights)) < 2:
        raise InvalidModel(f"the inputs {list(x)} and {list(weights)} must both have a rank of at least 2")
    rows, depth = (x[-1], x[-2]) if node.options["adj_x"] else x[-2:]
    other_depth, columns = (weights[-1], weights[-2]) if node.options["adj_y"] else weights[-2:]
    if depth != other_depth:
        raise InvalidModel(
            f"the shapes {list(x)} and {list(weights)} do not multiply: {depth} is not {other_depth}"
        )
    return (*broadcast([x[:-2], weights[:-2]]), rows, columns)


def _fully_connected_axes(node: Operation) -> ParallelAxes:
    x, y = node.inputs[0].shape, node.output.shape
    if node.options["keep_num_dims"]:
        return with_channels(node, same_axes(range(len(y) - 1)))
    rows_on_one_axis = y[0] == math.prod(x[:-1]) and y[0] in x[:-1]
    return with_channels(node, {0: {0: x.index(y[0])}} if rows_on_one_axis else {})


def _batch_matmul_axes(node: Operation) -> ParallelAxes:
    (x, weights), y = (each.shape for each in node.inputs), node.output.shape
    return {
        **broadcast_axes([x[:-2], weights[:-2]], y[:-2]),
        len(y) - 2: {0: len(x) - 2 + node.options["adj_x"]},
        len(y) - 1: {1: len(weights) - 1 - node.options["adj_y"]},
    }


FULLY_CONNECTED = register(
    SumOfProducts(
        "FULLY_CONNECTED",
        {
            **USUAL_TYPES,
            "float32": (*USUAL_TYPES["float32"], "qint2", "quint4"),
            "qint8": (*NARROW_WEIGHTS, "qint2"),
            "qint16": (*NARROW_WEIGHTS, "qint2", "qint16"),
        },
        fully_connected,
        ("Dense", "Linear"),
        parallel=_fully_connected_axes,
        weights_input=1,
    )
)
BATCH_MATMUL = register(
    SumOfProducts(
        "BATCH_MATMUL",
        {
            **FLOAT_WEIGHTS,
            "float32": ("float32", "qint8"),
            "int8": ("int8",),
            "qint8": ("qint8",),
            "qint16": ("qint8", "qint16"),
        },
        batch_matmul,
        ("MatMul",),
        arity=2,
        optional_inputs=(),
        parallel=_batch_matmul_axes,
    )
)

"""Faults that need several nodes, or a node that a delegate splits into several."""

import numpy as np
from models import f32, tensor
from pooling_models import image, window

from harness.model import write_model
from harness.ops.builder import GraphBuilder
from litert_faults.fault import Fault, WrongShape

i8, f16 = np.int8, np.float16


def like(x, constant=False):
    return tensor("t", x.shape, x.dtype, (1, 0) if x.dtype == i8 else None, data=x if constant else None)


def fault(title, nodes, inputs, right, kind=Fault):
    """`nodes` gets a builder and a tensor for each input, and returns the output."""
    tensors = [like(x) for x in inputs]
    builder = GraphBuilder(tensors)
    return kind(title, "", inputs, right, model=write_model(builder.graph(nodes(builder, *tensors))))


def in_place_behind_a_view(builder, x):
    ten = builder.constant([10], np.float32)
    p = builder.call("ADD", builder.call("ABS", x), ten)
    view = builder.call("RESHAPE", p, builder.constant([2], np.int32))
    return builder.call("SUB", builder.call("ADD", view, ten), p)


def maximum_of_zeros(builder, x, w):
    zeros = builder.call("MUL", x, builder.constant(0, np.float32))
    return builder.call("MAXIMUM", zeros, w)


def clamped_sum(builder, x):
    one = i8([[1]])
    return builder.call("ADD", x, like(one, constant=True), into=like(one), fused_activation_function="RELU")


def scaled_sum(builder, x):
    total = builder.call("SUM", x, builder.constant([0], np.int32))
    return builder.call("MUL", total, builder.constant(2, f16))


def pool_behind_clamps(builder, x):
    clamped = builder.call("RELU", builder.call("RELU", x))
    return builder.call("MAX_POOL_2D", clamped, **window((1, 1)))


def weights_as_a_factor(builder, x):
    weights = like(SQUARE, constant=True)
    y = builder.call("FULLY_CONNECTED", x, weights, into=like(SQUARE))
    return builder.call("MUL", y, weights, into=like(SQUARE))


SQUARE = i8([[1, 2], [3, 4]])
FAULTS = [
    fault(
        "Work in place behind RESHAPE overwrites its source", in_place_behind_a_view, [f32(1, 2)], [10, 10]
    ),
    fault("MAXIMUM of a product with 0 loses its shape", maximum_of_zeros, [f32(1, 2), f32(3)], [3, 3]),
    fault("An int8 lookup table loses a constant's rank", clamped_sum, [i8([1])], [1, 1], WrongShape),
    fault("A half-precision SUM times a constant is 0", scaled_sum, [f16([1, 3])], 8),
    fault("A 1x1 pool behind two clamps writes nothing", pool_behind_clamps, [image([2, 3])], image([2, 3])),
    fault("Shared int8 weights fail the delegate", weights_as_a_factor, [SQUARE], [[5, 22], [33, 100]]),
]

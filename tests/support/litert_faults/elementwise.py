"""Comparisons, and functions of two inputs."""

import numpy as np
from models import f32, tensor

from harness.model import write_model
from harness.ops.builder import GraphBuilder
from litert_faults.fault import Fault, scales

i8, i16 = np.int8, np.int16


def comparison(title, op, a, b, right, each_scale=(None, None)):
    operands = [
        tensor(name, x.shape, x.dtype, scale and (scale, 0))
        for name, x, scale in zip("ab", (a, b), each_scale, strict=True)
    ]
    builder, y = GraphBuilder(), tensor("y", a.shape, bool)
    builder.add(op, operands, y)
    return Fault(title, op, [a, b], right, model=write_model(builder.graph(y)))


FAULTS = [
    comparison("Quantized comparisons resolve only 1/256", "LESS", i8([0]), i8([1]), 1, (0.001, 0.001)),
    comparison("Quantized comparisons fail at scales above 1", "LESS", i8([1]), i8([2]), 1, (2, 2)),
    comparison("int16 is ordered without its scales", "LESS", i16([2]), i16([1]), 1, (0.125, 0.5)),
    # With both answers, so that whatever is in the output's memory is wrong.
    comparison(
        "NOT_EQUAL on plain int16 writes nothing",
        "NOT_EQUAL",
        i16([0, 1, 1] * 9),
        i16([0] * 27),
        [0, 1, 1] * 9,
    ),
    comparison("EQUAL on plain uint8 aborts", "EQUAL", np.uint8([1]), np.uint8([1]), 1),
    Fault(
        "FLOOR_MOD of the lowest integer by -1 traps",
        "FLOOR_MOD",
        [np.int32([-(2**31)]), np.int32([-1])],
        0,
        error="SIGFPE",
    ),
    Fault(
        "SQUARED_DIFFERENCE aborts on a very fine output",
        "SQUARED_DIFFERENCE",
        [i8([1]), i8([0])],
        127,
        scales(1, 1, 2.0**-12),
    ),
    Fault(
        "An unsigned limit of -1 wraps",
        "MUL",
        [np.uint32([0]), np.uint32([0])],
        0,
        {"fused_activation_function": "RELU_N1_TO_1"},
    ),
    Fault("Arithmetic clamps infinities", "ADD_N", [f32(np.inf), f32(1)], np.inf),
    Fault("Rescaling overflows 32 bits", "PRELU", [i8([-128]), i8([127])], -128, scales(1, 1, 2.0**-20)),
]

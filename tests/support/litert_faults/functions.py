"""Functions, arithmetic and quantizing."""

import numpy as np
from models import f32, tensor

from harness.model import Graph, Node, write_model
from litert_faults.fault import Fault, scales

i8, i16, f16 = np.int8, np.int16, np.float16
FINE = 2.0**-20


def conversion(op, source, target):
    inputs = (0,) if source.data is None else ()
    return write_model(Graph((source, target), (Node(op, (0,), (1,), version=2),), inputs, (1,)))


def quantize(length, zero_point=0):
    return conversion("QUANTIZE", tensor("x", (length,)), tensor("y", (length,), "int8", (1, zero_point)))


DEQUANTIZE_A_CONSTANT = conversion(
    "DEQUANTIZE", tensor("x", (1,), "int8", (1, 0), data=i8([1])), tensor("y", (1,))
)

FAULTS = [
    Fault("Arithmetic clamps infinities", "DIV", [f32(1), f32(0)], np.inf),
    Fault("Fused TANH is ignored", "ADD", [f32(1), f32(1)], 0.9640276, {"fused_activation_function": "TANH"}),
    Fault("LOGISTIC is exp below -9", "LOGISTIC", [f32(-9.011045)], 1.22039295e-4),
    Fault("HARD_SWISH overflows on the way", "HARD_SWISH", [f32(1e38)], 1e38),
    Fault("Quantized SQRT truncates", "SQRT", [i8([8])], 3, scales(1, 1)),
    Fault("Quantized DIV shifts too far", "DIV", [i8([1]), i8([127])], 0, scales(1, 1, 1)),
    Fault("Rescaling overflows 32 bits", "RELU", [i16([4096])], 32767, scales(1, FINE)),
    Fault("ADD aborts on a very fine output", "ADD", [i8([1]), i8([0])], 127, scales(1, 1, 1.9e-6)),
    Fault(
        "int16 ADD by shifts aborts on a broadcast",
        "ADD",
        [i16([[1], [1]]), i16([1, 1])],
        2,
        scales(1, 1, 1, pot_scale_int16=True),
    ),
    Fault("RSQRT and HARD_SWISH shift too far", "RSQRT", [i8([100])], 0, scales(2.0**-4, 2.0**16)),
    Fault("The int16 EXP table overflows", "EXP", [i16([30000])], 32767, scales(0.01, 1)),
    Fault(
        "A steep int16 table wraps",
        "GELU",
        [i16([100])],
        32767,
        scales(2.0**-12, 2.0**-22),
        slack=8000,  # what interpolating across the end of the range costs anyone
    ),
    Fault("A float becomes an int32 before it is clamped", "QUANTIZE", [f32(3e9)], 127, model=quantize(1, 1)),
    Fault("Vector code wraps at 16 bits", "ADD", [i8([127] * 16)] * 2, 127, scales(1, 1, 2.0**-8)),
    Fault(
        "int16 TANH and LOGISTIC are coarse",
        "TANH",
        [i16([10406])],
        32363,
        scales(2.0**-12, 2.0**-15),
        slack=2,
    ),
    Fault("QUANTIZE rounds ties in two ways", "QUANTIZE", [f32(*[2.5] * 9)], 3, model=quantize(9)),
    Fault("EXP loses NaN", "EXP", [f32(np.nan)], np.nan),
    Fault("EXP overflows early", "EXP", [f32(88.5)], 2.723088e38),
    Fault("SIN and COS leave their range", "COS", [f32(1e10)], 0.87311965),
    Fault("LOG is coarse near 1", "LOG", [f32(1.001)], 9.9954696e-4),
    Fault("LOG fails at the top of the range", "LOG", [f32(3e38)], 88.596848),
    Fault("LOG is finite for NaN and inf", "LOG", [f16([np.inf])], np.inf),
    Fault("LOGISTIC of a large input is NaN", "LOGISTIC", [f32(1e30)], 1),
    Fault("RSQRT of zero is NaN", "RSQRT", [f32(0)], np.inf),
    Fault("Roots of huge inputs are 1.5 times too large", "SQRT", [f32(1e38)], 1e19),
    Fault("Roots of huge inputs are 1.5 times too large", "RSQRT", [f16([16496])], 0.0077859, slack=1e-5),
    Fault("DEQUANTIZE of a constant fails as an output", "DEQUANTIZE", [], 1, model=DEQUANTIZE_A_CONSTANT),
    Fault("Half-precision clamps lose NaN", "RELU", [f16([np.nan])], np.nan),
    Fault("Half-precision GELU's gate never closes", "GELU", [f16([-1000])], 0, {"approximate": True}),
]

DECLINED = {"*-custom-*": "", "*float16*": "", "*HARD_SWISH*": "multiplier_exponent"}

"""Where LiteRT's reference kernels are wrong. docs/litert.md explains each."""

from dataclasses import dataclass, field

import numpy as np
from models import f32

i8, i16 = np.int8, np.int16
FINE = 2.0**-20


@dataclass(frozen=True)
class Fault:
    title: str
    cases: str  # a regular expression for the names of the cases that it can fail
    op: str
    inputs: list
    right: float
    keywords: dict = field(default_factory=dict)
    slack: float = 0


def scales(*each, **options):
    return {"quantization": [(scale, 0) for scale in each], **options}


FAULTS = [
    Fault(
        "Arithmetic clamps infinities",
        r"(ADD|SUB|MUL|DIV)-float\d+-(fused_RELU-)?(inf|overflow|domain)(-broadcast_.|-constant_b)?",
        "DIV",
        [f32(1), f32(0)],
        np.inf,
    ),
    Fault(
        "Fused TANH is ignored",
        r"(ADD|SUB|MUL|DIV)-float\d+-fused_TANH-.*",
        "ADD",
        [f32(1), f32(1)],
        0.9640276,
        {"fused_activation_function": "TANH"},
    ),
    Fault(
        "LOGISTIC is exp below -9",
        "LOGISTIC-float32-(values|edges)",
        "LOGISTIC",
        [f32(-9.011045)],
        1.22039295e-4,
    ),
    Fault("HARD_SWISH overflows on the way", "HARD_SWISH-float32-huge", "HARD_SWISH", [f32(1e38)], 1e38),
    Fault("Quantized SQRT truncates", r"SQRT-qint\d+-.*", "SQRT", [i8([8])], 3, scales(1, 1)),
    Fault(
        "Quantized DIV shifts too far", r"DIV-qu?int\d+-.*", "DIV", [i8([1]), i8([127])], 0, scales(1, 1, 1)
    ),
    Fault(
        "Rescaling overflows 32 bits",
        r"(RELU6?|LEAKY_RELU|ABS|SUB|MUL)-qu?int\d+-(alpha_.*-)?finest_output",
        "RELU",
        [i16([4096])],
        32767,
        scales(1, FINE),
    ),
    Fault(
        "ADD aborts on a very fine output",
        r"ADD-qu?int\d+-finest_output",
        "ADD",
        [i8([1]), i8([0])],
        127,
        scales(1, 1, 1.9e-6),
    ),
    Fault(
        "int16 ADD by shifts aborts on a broadcast",
        "ADD-qint16-pot_scale_int16-shapes_.*",
        "ADD",
        [i16([[1], [1]]), i16([1, 1])],
        2,
        scales(1, 1, 1, pot_scale_int16=True),
    ),
    Fault(
        "RSQRT and HARD_SWISH shift too far",
        r"(RSQRT|HARD_SWISH)-qu?int8-coarsest_output",
        "RSQRT",
        [i8([100])],
        0,
        scales(2.0**-4, 2.0**16),
    ),
    Fault(
        "The int16 EXP table overflows",
        "EXP-qint16-wide_input",
        "EXP",
        [i16([30000])],
        32767,
        scales(0.01, 1),
    ),
    Fault(
        "A steep int16 table wraps",
        r"(GELU|LOG)-qint16-(approximate-)?(zoomed|finest_output)",
        "GELU",
        [i16([100])],
        32767,
        scales(2.0**-12, 2.0**-22),
        slack=8000,  # what interpolating across the end of the range costs anyone
    ),
]

"""Lists the cases of SVDF."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.cases import Case, Draw, Sample, Tag, cases_for, sampler
from harness.cases.extras import NAN
from harness.cases.pairwise import Factors
from harness.cases.quantization import Range, covering
from harness.cases.shared import recurrent
from harness.cases.shared.recurrent import Layer, Variants, layer_cases, matrix, positive
from harness.cases.tags import UNUSUAL_ENCODING
from harness.model import Array, Quantization, Shape
from harness.ops.record import Operator
from harness.ops.svdf import SVDF

_OPERANDS = ("x", "feature_weights", "time_weights", "bias", "state")
_ACTIVATIONS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1", "TANH")
_SHAPES: Factors = {
    "shape": ((1, 16), (3, 7), (2, 33)),
    "rank": (1, 2, 3),
    "memory": (1, 3, 8),
    "bias": (True, False),
}


@dataclass(frozen=True)
class _Svdf(Layer):
    shape: Shape = (4, 7)
    units: int = 11
    rank: int = 2
    memory: int = 3
    bias: bool = True
    fused: str = "NONE"
    state_range: float = 6
    output_range: Range = (0, 3)
    time_top: int = 512  # as converters do, 16-bit time weights leave room for the sum
    overflow: bool = False  # half of the sums cross an end of int32, and both ends are in the output's range
    narrow_state: Range | None = None  # set for a state and time weights of 8 bits

    def sample(self) -> Sample:
        (batch, features), filters = self.shape, self.units * self.rank
        time_type, top = ("qint16", self.time_top) if self.integer else (self.weights_type, 127)
        total = 6 if self.fused == "RELU6" else 1.5
        step = Quantization.per_tensor(self.state_range / 32767)
        if self.narrow_state:
            time_type, top, step = "qint8", 127, covering(self.narrow_state, np.dtype(np.int8))
        tensors = {
            "x": self.x([self.shape] * (self.memory + 2)),
            "feature_weights": matrix(self.weights_type, (filters, features), 2),
            "time_weights": matrix(time_type, (filters, self.memory), total, top),
            "state": self.declared(time_type, (batch, filters * self.memory), step, variable=True),
        }
        y = self.declared("qint8", (batch, self.units), covering(self.output_range, np.dtype(np.int8)))
        if self.bias:
            tensors["bias"] = self.bias_for("time_weights", self.units, 1, step.scale)
        if self.overflow:
            tensors["bias"] = replace(tensors["bias"], fill=_near_the_ends)
            y = replace(y, quantization=_beyond_the_ends)
        options = {
            "rank": self.rank,
            "fused_activation_function": "RELU" if self.integer else self.fused,
            "asymmetric_quantize_inputs": self.asymmetric,
        }
        sample = self.model(tensors, _OPERANDS, options, {"y": y})
        if self.narrow_state:
            return replace(sample, unusual=UNUSUAL_ENCODING + "an SVDF with TFLite Micro's int8 state")
        return sample


def _near_the_ends(draw: Draw) -> Array:
    return draw.rng.choice([-1, 1], draw.shape) * draw.rng.randint(2**31 - 2**20, 2**31, draw.shape, np.int64)


def _beyond_the_ends(draw: Draw) -> Quantization:
    return Quantization.per_tensor(draw.scales["bias"].scale * 2**31 / 200, -128)


@sampler(
    SVDF, recurrent.TYPES, {**_SHAPES, "units": (3, 11, 16), "fused": _ACTIVATIONS, **recurrent.ROUNDING}
)
def svdf(op: Operator, type_name: str, **row: Any) -> Sample:
    return _Svdf(op, type_name, **row).sample()


@cases_for(SVDF)
def cases(op: Operator) -> Iterator[Case]:
    large: Variants = {
        "large_layer": {"shape": (2, 131), "units": 67, "rank": 1},
        "wide_layer": {"shape": (1, 261), "units": 131, "memory": 2},
        "whole_blocks": {"shape": (4, 64), "units": 16, "rank": 4, "memory": 4},
        "many_sequences": {"shape": (35, 2), "units": 3, "rank": 9, "memory": 2},
        "memory_35": {"shape": (2, 3), "units": 35, "rank": 1, "memory": 35},
    }
    common: Variants = {
        "values": {},
        "fed_weights": {"fed_weights": True},
        "graph_two_nodes": {"twice": True},
        "long_memory": {"memory": 19, "shape": (1, 5), "units": 5},
        "empty_batch": {"shape": (0, 7)},
        **large,
    }
    halves = {"whole_blocks": large["whole_blocks"], "fused_RELU6-no_bias": {"fused": "RELU6", "bias": False}}
    hazards = recurrent.HAZARDS | {"fused_RELU-nan": {"special": NAN, "fused": "RELU"}}
    yield from layer_cases(_Svdf(op, "float32"), common | hazards, {"fused": _ACTIVATIONS, **_SHAPES})
    yield from layer_cases(_Svdf(op, "float16"), {"values": {}, "fused_TANH": {"fused": "TANH"}} | halves)
    fills: Variants = {
        "zero": recurrent.ZERO_ROWS,
        "uneven_rows": {"fill": recurrent.uneven_rows},
        "two_levels": {"fill": recurrent.two_levels},
    }
    rows = {name: each | {"memory": 1, "rank": 1} for name, each in fills.items()}
    rows |= {f"asymmetric_{name}": each | {"asymmetric": True} for name, each in rows.items()}
    rows["small"] = {**recurrent.SMALL, "bias": False}
    rows |= {f"fused_{name}": {"fused": name} for name in _ACTIVATIONS[2:]}
    # Here a symmetric step is twice as coarse, and few terms let that show.
    rows["asymmetric_positive"] = rows["asymmetric_two_levels"] | {"fill": positive, "shape": (16, 2)}
    factors: Factors = {"asymmetric": (False, True), "fused": ("NONE", "RELU"), **_SHAPES}
    yield from layer_cases(_Svdf(op, "float32", dynamic_range=True), rows | large, factors)
    parameters: Variants = {
        "saturating_state": {"state_range": 1.1},
        "coarse_state": {"state_range": 90},
        "fine_output": {"output_range": (0, 0.2)},
        "coarse_output": {"output_range": (0, 30)},
        "zero_point_inside": {"output_range": (-2, 4)},
        "overflow": {"overflow": True, "tags": (Tag.OVERFLOW,)},
        "large_time_weights": {"time_top": 32767, "rank": 1, "memory": 8, "state_range": 12},
        **recurrent.ZERO_POINTS,
    }
    yield from layer_cases(_Svdf(op, "qint8"), common | parameters, _SHAPES)
    narrow: Variants = {
        **{name: common[name] for name in ("values", "long_memory", "whole_blocks", "wide_layer")},
        "symmetric": {"narrow_state": (-4.03, 4)},
        "saturating_symmetric": {"narrow_state": (-1.008, 1)},
        "saturating": {"narrow_state": (-0.7, 1.3)},
        "memory_1": {"rank": 1, "memory": 1, "shape": (16, 7)},
    }
    narrow = {f"int8_state-{name}": row for name, row in narrow.items()}
    usual = _Svdf(op, "qint8", x_range=(-1.1, 1.3), narrow_state=(-3.2, 4.4), output_range=(0, 5))
    yield from layer_cases(usual, narrow)

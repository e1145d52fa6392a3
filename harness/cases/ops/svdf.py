"""Lists the cases of SVDF."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.pairwise import Factors, Row
from harness.cases.quantization import covering
from harness.cases.registry import cases_for
from harness.cases.shared.recurrent import Layer, LayerSampler, build_layers, form_cases
from harness.model import Quantization, Shape, Tensor
from harness.ops.record import Operator
from harness.ops.svdf import SVDF

_ACTIVATIONS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1", "TANH")
_SHAPES = {"shape": ((1, 16), (3, 7), (2, 33)), "rank": (1, 2, 3), "memory": (1, 3, 8), "bias": (True, False)}


@dataclass(frozen=True)
class _Form:
    type: str
    shape: Shape = (4, 7)
    units: int = 11
    rank: int = 2
    memory: int = 3
    bias: bool = True
    fused: str = "NONE"
    dynamic_range: bool = False
    asymmetric: bool = False
    fed_weights: bool = False
    values: str = ""
    nodes: int = 1
    state_range: float = 6
    output_range: tuple[float, float] = (0, 3)
    time_top: int = 512
    overflow: bool = False


def _layer(form: _Form, rng: Rng, profile: Profile) -> Layer:
    runs, filters, batch = form.memory + 2, form.units * form.rank, form.shape[0]
    source = LayerSampler(rng, profile, form.type, runs, form.fed_weights)
    integer, bytes_type = source.integer, "qint8" * (source.integer or form.dynamic_range)
    x = source.x([form.shape] * runs, form.values)
    feature = source.matrix("feature_weights", (filters, form.shape[1]), 2, bytes_type)
    # As converters do, 16-bit time weights leave room for the sum.
    time_type, top = ("qint16", form.time_top) if integer else (bytes_type, 127)
    time = source.matrix(
        "time_weights", (filters, form.memory), 6 if form.fused == "RELU6" else 1.5, time_type, top
    )
    step = Quantization.per_tensor(form.state_range / 32767)
    state = source.state("state", (batch, filters * form.memory), "qint16", step)
    bias = source.vector("bias", form.units, 1, "qint32" * integer, step.scale * time.scale)
    y = Tensor("y", x.dtype, (batch, form.units), covering(form.output_range, x.dtype) if integer else None)
    if form.overflow:  # half of the sums cross an end of int32, and both ends are in the output's range
        ends = rng.choice([-1, 1], form.units) * rng.randint(2**31 - 2**20, 2**31, form.units, np.int64)
        bias = replace(bias, data=ends.astype(np.int32))
        y = replace(y, quantization=Quantization.per_tensor(bias.scale * 2**31 / 200, -128))
    options = {
        "rank": form.rank,
        "fused_activation_function": "RELU" if integer else form.fused,
        "asymmetric_quantize_inputs": form.asymmetric,
    }
    return Layer("SVDF", [x, feature, time, bias if form.bias else None, state], [y], options, source.feeds)


def _build(base: _Form, row: Row, rng: Rng, profile: Profile) -> BuiltCase:
    form = replace(base, **row)
    return build_layers([_layer(form, rng, profile) for _ in range(form.nodes)], profile)


def _cases(base: _Form, singles: dict[str, dict[str, Any]], factors: Factors | None = None) -> Iterator[Case]:
    return form_cases("SVDF", base.type, base.dynamic_range, partial(_build, base), singles, factors)


@cases_for(SVDF)
def cases(_: Operator) -> Iterator[Case]:
    large: dict[str, dict[str, Any]] = {
        "large_layer": {"shape": (2, 131), "units": 67, "rank": 1},
        "wide_layer": {"shape": (1, 261), "units": 131, "memory": 2},
        "whole_blocks": {"shape": (4, 64), "units": 16, "rank": 4, "memory": 4},
        "many_sequences": {"shape": (35, 2), "units": 3, "rank": 9, "memory": 2},
        "memory_35": {"shape": (2, 3), "units": 35, "rank": 1, "memory": 35},
    }
    common: dict[str, dict[str, Any]] = {
        "values": {},
        "fed_weights": {"fed_weights": True},
        "graph_two_nodes": {"nodes": 2},
        "long_memory": {"memory": 19, "shape": (1, 5), "units": 5},
        "empty_batch": {"shape": (0, 7)},
        **large,
    }
    hazards = {name: {"values": name} for name in ("nan", "inf", "large", "zero")}
    halves = {"whole_blocks": large["whole_blocks"], "fused_RELU6-no_bias": {"fused": "RELU6", "bias": False}}
    hazards["fused_RELU-nan"] = {"values": "nan", "fused": "RELU"}
    yield from _cases(_Form("float32"), common | hazards, {"fused": _ACTIVATIONS, **_SHAPES})
    yield from _cases(_Form("float16"), {"values": {}, "fused_TANH": {"fused": "TANH"}} | halves)
    rows: dict[str, dict[str, Any]] = {
        "asymmetric_" * asymmetric + name: {"values": name, "asymmetric": asymmetric, "memory": 1, "rank": 1}
        for name in ("zero", "uneven_rows", "two_levels")
        for asymmetric in (False, True)
    }
    rows["small"] = {"values": "small", "bias": False}
    rows |= {f"fused_{name}": {"fused": name} for name in _ACTIVATIONS[2:]}
    # Here a symmetric step is twice as coarse, and few terms let that show.
    rows["asymmetric_positive"] = {**rows["asymmetric_zero"], "values": "positive", "shape": (16, 2)}
    factors: Factors = {"asymmetric": (False, True), "fused": ("NONE", "RELU"), **_SHAPES}
    yield from _cases(_Form("float32", dynamic_range=True), rows | large, factors)
    parameters: dict[str, dict[str, Any]] = {
        "saturating_state": {"state_range": 1.1},
        "coarse_state": {"state_range": 90},
        "fine_output": {"output_range": (0, 0.2)},
        "coarse_output": {"output_range": (0, 30)},
        "zero_point_inside": {"output_range": (-2, 4)},
        "overflow": {"overflow": True},
        "large_time_weights": {"time_top": 32767, "rank": 1, "memory": 8, "state_range": 12},
        **{name: {"values": name} for name in ("lowest_zero_point", "highest_zero_point")},
    }
    yield from _cases(_Form("qint8"), common | parameters, _SHAPES)

"""Lists the cases of LSTM and its two sequence forms. Few steps and weak feedback keep bounds tight."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.cases import Case, Draw, Sample, Tag, TensorSpec, cases_for, sampler
from harness.cases.extras import NAN
from harness.cases.pairwise import Factors
from harness.cases.quantization import Range, covering
from harness.cases.shared import bidirectional, recurrent
from harness.cases.shared.bidirectional import BothWays
from harness.cases.shared.recurrent import Layer, Variants, layer_cases, matrix, positive, vector
from harness.cases.tags import UNUSUAL_ENCODING
from harness.model import Array, Options, Quantization, Shape
from harness.ops.lstm import BIDIRECTIONAL_SEQUENCE_LSTM, LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM
from harness.ops.record import Operator

_GATES = ("input", "forget", "cell", "output")
_OPERANDS = (
    "x",
    *(f"{source}_to_{gate}" for source in ("input", "recurrent") for gate in _GATES),
    *(f"cell_to_{gate}" for gate in _GATES if gate != "cell"),
    *(f"{gate}_bias" for gate in _GATES),
    *("projection", "projection_bias", "output_state", "cell_state"),
    *(f"{gate}_norm" for gate in _GATES),
)


@dataclass(frozen=True)
class _Lstm(Layer):
    batch: int = 3
    features: int = 7
    cells: int = 9
    steps: tuple[int, ...] = (2, 2)  # in each run; LSTM takes a run for each step
    time_major: bool = False
    cifg: bool = False  # the input gate is 1 - the forget gate
    peephole: bool = False
    projection: str | None = None  # "plain", "biased" or "clipped", which has a bias too
    layer_norm: bool = False
    cell_clip: float = 0  # in units of 0.375
    fused: str = "TANH"
    diagonal: bool = False
    inputs: int = 24
    units: int = 0  # set if a projection is not to narrow the output
    stray_clip: bool = False  # proj_clip without a projection
    flat_state: bool = False
    cell_exponent: int = -12
    output_range: Range | None = None
    gain: float = 1  # of the input weights
    unit: Callable[[Draw], float] = lambda _: 1  # the size of x, which those weights make up for
    loud_gate: str = ""  # the other gates get next to no feedback, and so add little to the bound
    norm_gain: float = 1
    cell_bias: float = 1  # the largest of the cell gate
    feedback: float = 1.3  # what a row of the recurrent weights adds up to

    def sample(self) -> Sample:
        narrowed = self.projection and not self.diagonal
        units = self.units or (self.cells * 2 // 3 + 1 if narrowed else self.cells)
        # TFLite's integer clip needs a zero point of 0, which must not keep the other cases from judging it.
        span = self.output_range or ((-0.8, 0.795) if self.projection == "clipped" else (-0.65, 0.9))
        output = covering(span, np.dtype(np.int8))
        hidden = Quantization.per_tensor(1 / 120, 6) if self.projection else output
        tensors = {"x": (x := self._x())}
        for gate in _GATES[1:] if self.cifg else _GATES:
            tensors |= self._gate(gate, units)
        if self.projection:
            tensors["projection"] = matrix(self.weights_type, (units, self.cells), 1.2)
        if self.projection in ("biased", "clipped"):
            tensors["projection_bias"] = self.bias_for("projection", units, 0.2, hidden.scale)
        for name, size, type_name, parameters in (
            ("output_state", units, "qint8", output),
            ("cell_state", self.cells, "qint16", Quantization.per_tensor(2.0**self.cell_exponent)),
        ):
            shape = (self.batch * size,) if self.flat_state else (self.batch, size)
            tensors[name] = self.declared(type_name, shape, parameters, variable=True)
        signature = x.signature and (*x.signature[:-1], units)
        y = self.declared("qint8", (*x.shape[:-1], units), output, signature=signature)
        intermediates = self._intermediates(hidden) if self.integer else {}
        sample = self.model(tensors, _OPERANDS[: self.inputs], self._options(), {"y": y}, **intermediates)
        if self.flat_state and self.op is not LSTM:
            return replace(sample, unusual=UNUSUAL_ENCODING + "an LSTM whose state is a flat vector")
        return sample

    def _x(self) -> TensorSpec:
        return self.sequences(
            self.batch, self.features, self.steps, None if self.op is LSTM else self.time_major
        )

    def _options(self) -> Options:
        options = {
            "fused_activation_function": self.fused,
            "cell_clip": self.cell_clip * 0.375,
            "proj_clip": 0.1875 if self.projection == "clipped" or self.stray_clip else 0.0,
            "asymmetric_quantize_inputs": self.asymmetric,
        }
        if self.op is LSTM:
            return options
        return options | {"time_major": self.time_major, "diagonal_recurrent_tensors": self.diagonal}

    def _gate(self, gate: str, units: int) -> dict[str, TensorSpec]:
        # RELU6 needs values above 6. An unbounded output needs weaker feedback.
        level = (15 if self.fused == "RELU6" else self.cell_bias) if gate == "cell" else 1
        feedback = self.feedback * {"NONE": 0.5, "RELU": 0.5, "RELU6": 0.25}.get(self.fused, 1)
        feedback /= 1 if self.loud_gate in ("", gate) else 32
        cells, weights, norm, bias = self.cells, f"input_to_{gate}", f"{gate}_norm", f"{gate}_bias"
        narrow, wide = self.weights_type, "qint16" if self.integer else self.type
        tensors = {weights: matrix(narrow, (cells, self.features), 2 * self.gain, unit=self.unit)}
        dense = matrix(narrow, (cells, units), feedback)
        tensors[f"recurrent_to_{gate}"] = vector(self.type, cells, feedback) if self.diagonal else dense
        if self.peephole and gate != "cell":
            tensors[f"cell_to_{gate}"] = vector(wide if self.integer else narrow, cells, feedback)
        if not self.layer_norm:
            return tensors | {bias: self.bias_for(weights, cells, level)}
        tensors[norm] = vector(wide, cells, (0.8, 0.9, 0.6, 0.7)[_GATES.index(gate)] * self.norm_gain)
        return tensors | {bias: self.bias_for(norm, cells, level, 1 / 1024)}

    def _intermediates(self, hidden: Quantization) -> dict[str, TensorSpec]:
        """Only layer normalization reads the gates' scales. Without it, converters leave them as floats."""
        gates = {
            f"{gate}_gate": self.declared("qint16", (0,), Quantization.per_tensor((7 + 2 * index) / 32767))
            if self.layer_norm
            else TensorSpec("float32", ((0,),))
            for index, gate in enumerate(_GATES)
        }
        return gates | {"hidden": self.declared("qint8", (0,), hidden)}


@dataclass(frozen=True)
class _BasicLstm(_Lstm):
    """The quantized form has fixed parameters, but for its weights."""

    fed_state: bool = False

    def sample(self) -> Sample:
        batch, cells, depth = self.batch, self.cells, self.features + self.cells
        y = self.declared("quint8", (batch, cells), Quantization.per_tensor(2**-7, 128))
        cell = self.declared("qint16", (batch, cells), Quantization.per_tensor(2**-11))
        tensors = {
            "x": replace(self._x(), quantization=y.quantization),
            "last_y": self._state(y, 0.99),
            "weights": matrix(self.type, (4 * cells, depth), 3, top=100, zero_point=113),
            "bias": self.bias_for("weights", 4 * cells, 1),
            "last_cell": self._state(cell, 3),
        }
        # The last two outputs are the kernel's scratch.
        gates = self.declared("qint16", (batch, 4 * cells), Quantization.per_tensor(2**-12))
        outputs = {"y": y, "cell": cell, "joined": replace(y, shapes=((batch, depth),)), "gates": gates}
        sample = self.model(tensors, tuple(tensors), {**self._options(), "kernel_type": "BASIC"}, outputs)
        return replace(sample, outputs=("y", "cell"))

    def _state(self, like: TensorSpec, reach: float) -> TensorSpec:
        def fill(draw: Draw) -> Array:
            x, parameters = draw.rng.uniform(-reach, reach, draw.shape), draw.quantization
            return x / parameters.scale + parameters.zero_point if parameters else x.astype(np.float16)

        return replace(like, fill=fill, variable=not self.fed_state)


@dataclass(frozen=True)
class _BidirectionalLstm(BothWays, _Lstm):
    wider: int = 0  # LiteRT refuses any other

    def one_way(self, wider: int) -> Sample:
        return _Lstm.sample(replace(self, op=UNIDIRECTIONAL_SEQUENCE_LSTM, cells=self.cells + wider))


_EITHER = (False, True)
_FACTORS: Factors = {
    "batch": (1, 3),
    "cells": (16, 9),
    "cifg": _EITHER,
    "peephole": _EITHER,
    "projection": (None, "plain", "clipped"),
    "layer_norm": _EITHER,
    "cell_clip": _EITHER,
}
_FEATURES: Variants = {
    "values": {},
    **{name: {name: True} for name in ("cifg", "peephole", "layer_norm", "cell_clip")},
    "projection_biased": {"projection": "biased"},
    "large_layer": {"batch": 2, "features": 67, "cells": 37},
}
_SHORT: dict[str, Any] = {"steps": (1, 1)}
# With only two steps the state may weigh much more, so that a fault in any gate's feedback shows in 8 bits.
_TWO_STEPS = {**_SHORT, "batch": 8, "feedback": 4, "peephole": True}
_STRONG: Variants = {
    "strong_feedback": {**_TWO_STEPS, "peephole": False},
    "strong_feedback-peephole": _TWO_STEPS,
    "strong_feedback-peephole-layer_norm": {**_TWO_STEPS, "layer_norm": True, "norm_gain": 3},
}
# The projection keeps the width, because TFLite's integer peepholes need that.
_EVERYTHING = {**_SHORT, "peephole": True, "layer_norm": True, "projection": "biased"}
_SIZES: Variants = {
    "wide_layer": {**_SHORT, "batch": 5, "features": 133, "cells": 131},
    "wide_layer-every_feature": {**_EVERYTHING, "batch": 2, "features": 33, "cells": 70, "units": 70},
    "whole_blocks": {**_SHORT, "batch": 4, "features": 64, "cells": 32, "cifg": True, "peephole": True},
    "many_sequences": {**_SHORT, "batch": 35, "features": 2, "cells": 4},
    # Dynamic range rounds no row of one value, so there the bound is that of floats.
    "one_cell": {"features": 1, "cells": 1, "peephole": True, "projection": "biased"},
}
_CONTEXT: Variants = {
    "20_inputs": {"inputs": 20},
    "empty_batch": {"batch": 0},
    "graph_two_nodes": {"twice": True, **_SHORT},
}
_FLOAT: Variants = {
    **{f"fused_{name}": {"fused": name} for name in ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")},
    **recurrent.HAZARDS,
    "nan_in_the_state": {"special": NAN, "steps": (1, 1, 1)},
    "saturating_gates": {"gain": 8, "batch": 8},
    "fused_RELU-cell_clip": {"fused": "RELU", "cell_clip": 4, "cell_bias": 4},
    "large_cell": {"fused": "RELU", "cell_bias": 300, "feedback": 0.004, "tags": (Tag.LARGE,)},
    "layer_norm-zero": {**recurrent.ZERO_ROWS, "layer_norm": True},
    "fed_weights": {"fed_weights": True, "peephole": True, "projection": "biased"},
    "projection_wider": {"projection": "biased", "units": 13},
    "proj_clip_without_projection": {"stray_clip": True},
    "flat_state": {"flat_state": True},
}
_DYNAMIC_RANGE: Variants = {
    "values": {},
    "asymmetric": {"asymmetric": True},
    "zero": recurrent.ZERO_ROWS,
    "uneven_rows": {"fill": recurrent.uneven_rows, "asymmetric": True},
    "two_levels": {"fill": recurrent.two_levels, **_SHORT},
    "two_levels-asymmetric": {"fill": recurrent.two_levels, **_SHORT, "asymmetric": True},
    # On inputs of one sign, symmetric steps are twice as coarse. That shows where one input decides a gate.
    "asymmetric_positive": {**_SHORT, "fill": positive, "asymmetric": True, "features": 2, "batch": 64},
    "fused_RELU": {"fused": "RELU"},
    "small": {**recurrent.SMALL, "unit": recurrent.small_unit, **_SHORT},
}
_INTEGER: Variants = {
    "saturating_cell": {"cell_exponent": -15, "steps": (3, 3)},
    "coarse_cell": {"cell_exponent": -9},
    "saturating_gates": {"gain": 5},
    "lowest_zero_point": {**recurrent.ZERO_POINTS["lowest_zero_point"], **_SHORT},
    "highest_zero_point": {
        **_TWO_STEPS,
        **recurrent.ZERO_POINTS["highest_zero_point"],
        "output_range": (-0.9, 0.6),
    },
    "cell_clip_beyond_the_range": {"cell_exponent": -15, "cell_clip": 6},
    "fed_weights": {"fed_weights": True, **_SHORT},
    **{
        f"layer_norm-{gate}_feedback": _STRONG["strong_feedback-peephole-layer_norm"] | {"loud_gate": gate}
        for gate in ("input", "forget")
    },
    **{f"cell_bits_{bits}": {"cell_exponent": -bits, "peephole": True} for bits in (11, 14)},
    "saturating_output": {"output_range": (-0.2, 0.3)},
    "proj_clip_with_zero_point": {"projection": "clipped", "output_range": (-0.65, 0.9)},
    # Beside this output's step the errors before it are small, so that a bias in its rounding shows.
    "coarse_output": {**_SHORT, "batch": 16, "cells": 16, "output_range": (-3, 4)},
}
_SEQUENCE = recurrent.SEQUENCES | {"35_steps": recurrent.SEQUENCES["35_steps"] | {"cells": 4}}
_DIAGONAL: Variants = {
    "diagonal": {"diagonal": True},
    "diagonal-cifg-time_major": {"diagonal": True, "cifg": True, "time_major": True},
    "diagonal-peephole": {"diagonal": True, "peephole": True},
}
_BASIC: Variants = {
    "basic-fed_state": {"fed_state": True},
    "basic-fed_state-large_layer": {"fed_state": True, "steps": (2,), **_FEATURES["large_layer"]},
    "basic-fed_state-wide_layer": {"fed_state": True, **_SIZES["wide_layer"]},
    "basic-fed_state-batch_1": {"fed_state": True, "batch": 1, "cells": 16},
}


_DRAWN = {name: values for name, values in _FACTORS.items() if name != "batch"} | recurrent.ROUNDING
_BOTH_WAYS: Factors = {
    **{name: values for name, values in _FACTORS.items() if name not in ("batch", "cells", "layer_norm")},
    "time_major": _EITHER,
    **bidirectional.FACTORS,
}


@sampler(
    BIDIRECTIONAL_SEQUENCE_LSTM,
    ["float32"],
    {"shape": ((1, 3, 16), (3, 2, 7)), **_BOTH_WAYS, **recurrent.ROUNDING},
)
@sampler(LSTM, recurrent.TYPES, {"shape": ((1, 16), (3, 7)), **_DRAWN})
@sampler(
    UNIDIRECTIONAL_SEQUENCE_LSTM,
    recurrent.TYPES,
    {"shape": ((1, 3, 16), (3, 2, 7)), "time_major": _EITHER, **_DRAWN},
)
def lstm(op: Operator, type_name: str, shape: Shape, **row: Any) -> Sample:
    batch, *steps = reversed(shape[:-1]) if row.get("time_major") else shape[:-1]
    runs = (*steps, *steps) or (2,)
    layer = _BidirectionalLstm if op is BIDIRECTIONAL_SEQUENCE_LSTM else _Lstm
    return layer(op, type_name, batch=batch, features=shape[-1], steps=runs, **row).sample()


@cases_for(LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM)
def cases(op: Operator) -> Iterator[Case]:
    factors, floats = _FACTORS, _FLOAT
    common, dynamic = _FEATURES | _STRONG | _CONTEXT | _SIZES, _DYNAMIC_RANGE | _STRONG | _SIZES
    if op is not LSTM:
        factors, common, floats = {**factors, "time_major": _EITHER}, common | _SEQUENCE, floats | _DIAGONAL
        dynamic |= {name: (common | floats)[name] for name in ("diagonal", "resize", "long_sequence")}
    chosen = "values", "strong_feedback-peephole", "whole_blocks", "one_cell", "layer_norm", "cell_clip"
    halves = {name: common[name] for name in (*chosen, "time_major") if name in common}
    yield from layer_cases(_Lstm(op, "float32"), common | floats, factors)
    yield from layer_cases(_Lstm(op, "float16"), halves | {"projection_clipped": {"projection": "clipped"}})
    yield from layer_cases(
        _Lstm(op, "float32", dynamic_range=True), dynamic, {"asymmetric": _EITHER, **factors}
    )
    yield from layer_cases(_Lstm(op, "qint8"), common | _INTEGER, factors)
    if op is LSTM:
        kept: Variants = {"basic": {}, "basic-fed_weights": {"fed_weights": True}}
        yield from layer_cases(_BasicLstm(op, "float32"), _BASIC | kept)
        yield from layer_cases(_BasicLstm(op, "float16"), {"basic": {}})
        # TFLite starts a uint8 variable at the code 0 and not at a real zero, so here the state is fed.
        yield from layer_cases(_BasicLstm(op, "quint8"), _BASIC)


@cases_for(BIDIRECTIONAL_SEQUENCE_LSTM)
def bidirectional_cases(op: Operator) -> Iterator[Case]:
    """The one-way cases cover the cell, so these have only what kernels do differently in two directions."""
    every = _FEATURES | _STRONG | _CONTEXT | _SIZES | _SEQUENCE | _FLOAT
    common = "values", "strong_feedback-peephole", "whole_blocks", "time_major-square", "resize"
    floats = "projection_biased", "wide_layer", "long_sequence", "empty_batch", "fed_weights", "fused_RELU"
    variants = {name: every[name] for name in common} | bidirectional.VARIANTS
    usual = _BidirectionalLstm(op, "float32")
    yield from layer_cases(
        usual, variants | {name: every[name] for name in floats} | recurrent.HAZARDS, _BOTH_WAYS
    )
    variants |= {name: _DYNAMIC_RANGE[name] for name in ("zero", "asymmetric_positive")}
    yield from layer_cases(
        replace(usual, dynamic_range=True), variants, {"asymmetric": _EITHER, **_BOTH_WAYS}
    )

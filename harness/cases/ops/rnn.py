"""Lists the cases of RNN and its two sequence forms. Few steps and weak feedback keep bounds tight."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from harness.cases import Case, Sample, TensorSpec, cases_for, sampler
from harness.cases.extras import NAN
from harness.cases.pairwise import Factors
from harness.cases.shared import bidirectional, recurrent
from harness.cases.shared.bidirectional import BothWays
from harness.cases.shared.recurrent import Layer, Variants, layer_cases, matrix, positive, vector
from harness.model import Shape
from harness.ops.record import Operator
from harness.ops.rnn import BIDIRECTIONAL_SEQUENCE_RNN, RNN, UNIDIRECTIONAL_SEQUENCE_RNN

_ACTIVATIONS = ("TANH", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")
_EITHER = (False, True)


@dataclass(frozen=True)
class _Rnn(Layer):
    batch: int = 3
    features: int = 7
    units: int = 9
    steps: tuple[int, ...] = (2, 2)  # in each run; RNN takes a run for each step
    time_major: bool = False
    fused: str = "TANH"
    feedback: float = 0.7  # what a row of the recurrent weights adds up to

    def sample(self) -> Sample:
        x = self.sequences(self.batch, self.features, self.steps, None if self.op is RNN else self.time_major)
        tensors = {
            "x": x,
            "weights": matrix(
                self.weights_type, (self.units, self.features), 6 if self.fused in ("RELU", "RELU6") else 1.5
            ),
            "recurrent_weights": matrix(self.weights_type, (self.units, self.units), self.feedback),
            "bias": vector(self.type, self.units, 0.6),
            "state": TensorSpec(self.type, ((self.batch, self.units),), variable=True),
        }
        options = {"fused_activation_function": self.fused, "asymmetric_quantize_inputs": self.asymmetric}
        options |= {} if self.op is RNN else {"time_major": self.time_major}
        signature = x.signature and (*x.signature[:-1], self.units)
        y = TensorSpec(self.type, ((*x.shape[:-1], self.units),), signature=signature)
        return self.model(tensors, tuple(tensors), options, {"y": y})


@dataclass(frozen=True)
class _BidirectionalRnn(BothWays, _Rnn):
    def one_way(self, wider: int) -> Sample:
        return _Rnn.sample(replace(self, op=UNIDIRECTIONAL_SEQUENCE_RNN, units=self.units + wider))


def _usual(op: Operator, **fields: Any) -> _Rnn:
    return (_BidirectionalRnn if op is BIDIRECTIONAL_SEQUENCE_RNN else _Rnn)(op, "float32", **fields)


_DRAWN = {"units": (3, 9, 16), "fused": _ACTIVATIONS, **recurrent.ROUNDING}
_DRAWN_SEQUENCE = {"shape": ((1, 3, 16), (3, 2, 7)), "time_major": _EITHER, **_DRAWN}


@sampler(RNN, ["float32"], {"shape": ((1, 16), (3, 7)), **_DRAWN})
@sampler(UNIDIRECTIONAL_SEQUENCE_RNN, ["float32"], _DRAWN_SEQUENCE)
@sampler(BIDIRECTIONAL_SEQUENCE_RNN, ["float32"], {**_DRAWN_SEQUENCE, **bidirectional.FACTORS})
def rnn(op: Operator, type_name: str, shape: Shape, **row: Any) -> Sample:
    batch, *steps = reversed(shape[:-1]) if row.get("time_major") else shape[:-1]
    return _usual(op, batch=batch, features=shape[-1], steps=(*steps, *steps) or (2,), **row).sample()


_SHORT: dict[str, Any] = {"steps": (1, 1)}
_SIZES: Variants = {
    "values": {},
    "wide_layer": {**_SHORT, "batch": 5, "features": 133, "units": 131},
    "whole_blocks": {**_SHORT, "batch": 4, "features": 64, "units": 32},
    "many_sequences": {**_SHORT, "batch": 35, "features": 2, "units": 4},
    "one_unit": {"features": 1, "units": 1},
}
_FLOAT: Variants = {
    **recurrent.HAZARDS,
    "nan_in_the_state": {"special": NAN, "steps": (1, 1, 1)},
    "fed_weights": {"fed_weights": True},
    "empty_batch": {"batch": 0},
}
_DYNAMIC_RANGE: Variants = {
    "zero": recurrent.ZERO_ROWS,
    "uneven_rows": {"fill": recurrent.uneven_rows, "asymmetric": True},
    "two_levels": {"fill": recurrent.two_levels, **_SHORT},
    # On inputs of one sign, symmetric steps are twice as coarse.
    "asymmetric_positive": {**_SHORT, "fill": positive, "asymmetric": True, "features": 2, "batch": 64},
}


@cases_for(RNN, UNIDIRECTIONAL_SEQUENCE_RNN, BIDIRECTIONAL_SEQUENCE_RNN)
def cases(op: Operator) -> Iterator[Case]:
    factors: Factors = {"fused": _ACTIVATIONS, "batch": (1, 3)}
    common, floats = _SIZES, _FLOAT
    if op is not RNN:
        factors, common = {**factors, "time_major": _EITHER}, common | recurrent.SEQUENCES
    if op is BIDIRECTIONAL_SEQUENCE_RNN:
        factors, common = {**factors, **bidirectional.FACTORS}, common | bidirectional.VARIANTS
    else:
        floats = floats | {"graph_two_nodes": {"twice": True}}
    yield from layer_cases(_usual(op), common | floats, factors)
    factors = {**factors, "fused": ("TANH", "RELU"), "asymmetric": _EITHER}
    yield from layer_cases(_usual(op, dynamic_range=True), common | _DYNAMIC_RANGE, factors)

"""Lists the cases of LSTM and UNIDIRECTIONAL_SEQUENCE_LSTM."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Case, Rng
from harness.cases.pairwise import Factors, Row
from harness.cases.registry import cases_for
from harness.cases.shared.lstm_layers import Form, layer
from harness.cases.shared.recurrent import build_layers, form_cases
from harness.ops.lstm import LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM
from harness.ops.record import Operator

_Topics: TypeAlias = dict[str, dict[str, Any]]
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
_FEATURES: _Topics = {
    "values": {},
    **{name: {name: True} for name in ("cifg", "peephole", "layer_norm", "cell_clip")},
    "projection_biased": {"projection": "biased"},
    "large_layer": {"batch": 2, "features": 67, "cells": 37},
}
# With only two steps the state may weigh much more, so that a fault in any gate's feedback shows in 8 bits.
_TWO_STEPS = {"steps": (1, 1), "batch": 8, "feedback": 4, "peephole": True}
_STRONG: _Topics = {
    "strong_feedback": {**_TWO_STEPS, "peephole": False},
    "strong_feedback-peephole": _TWO_STEPS,
    "strong_feedback-peephole-layer_norm": {**_TWO_STEPS, "layer_norm": True, "norm_gain": 3},
}
# The projection keeps the width, because TFLite's integer peepholes need that.
_EVERYTHING = {"steps": (1, 1), "peephole": True, "layer_norm": True, "projection": "biased"}
_SIZES: _Topics = {
    "wide_layer": {"steps": (1, 1), "batch": 5, "features": 133, "cells": 131},
    "wide_layer-every_feature": {**_EVERYTHING, "batch": 2, "features": 33, "cells": 70, "units": 70},
    "whole_blocks": {
        "steps": (1, 1),
        "batch": 4,
        "features": 64,
        "cells": 32,
        "cifg": True,
        "peephole": True,
    },
    "many_sequences": {"steps": (1, 1), "batch": 35, "features": 2, "cells": 4},
    # Dynamic range rounds no row of one value, so there the bound is that of floats.
    "one_cell": {"features": 1, "cells": 1, "peephole": True, "projection": "biased"},
}
_CONTEXT: _Topics = {
    "20_inputs": {"inputs": 20},
    "empty_batch": {"batch": 0},
    "graph_two_nodes": {"nodes": 2, "steps": (1, 1)},
}
_FLOAT: _Topics = {
    **{f"fused_{name}": {"fused": name} for name in ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")},
    **{name: {"values": name} for name in ("nan", "inf", "large", "zero")},
    "nan_in_the_state": {"values": "nan", "steps": (1, 1, 1)},
    "saturating_gates": {"gain": 8, "batch": 8},
    "fused_RELU-cell_clip": {"fused": "RELU", "cell_clip": 4, "cell_bias": 4},
    "large_cell": {"fused": "RELU", "cell_bias": 300, "feedback": 0.004},
    "layer_norm-zero": {"values": "zero", "layer_norm": True},
    "fed_weights": {"fed_weights": True, "peephole": True, "projection": "biased"},
    "projection_wider": {"projection": "biased", "units": 13},
    "proj_clip_without_projection": {"stray_clip": True},
    "flat_state": {"flat_state": True},
}
_DYNAMIC_RANGE: _Topics = {
    "values": {},
    "asymmetric": {"asymmetric": True},
    "zero": {"values": "zero"},
    "uneven_rows": {"values": "uneven_rows", "asymmetric": True},
    "two_levels": {"values": "two_levels", "steps": (1, 1)},
    "two_levels-asymmetric": {"values": "two_levels", "steps": (1, 1), "asymmetric": True},
    # On inputs of one sign, symmetric steps are twice as coarse. That shows where one input decides a gate.
    "asymmetric_positive": {
        "values": "positive",
        "asymmetric": True,
        "steps": (1, 1),
        "features": 2,
        "batch": 64,
    },
    "fused_RELU": {"fused": "RELU"},
    "small": {"values": "small", "steps": (1, 1)},
}
_INTEGER: _Topics = {
    "saturating_cell": {"cell_exponent": -15, "steps": (3, 3)},
    "coarse_cell": {"cell_exponent": -9},
    "saturating_gates": {"gain": 5},
    "lowest_zero_point": {"values": "lowest_zero_point", "steps": (1, 1)},
    "highest_zero_point": {**_TWO_STEPS, "values": "highest_zero_point", "output_range": (-0.9, 0.6)},
    "cell_clip_beyond_the_range": {"cell_exponent": -15, "cell_clip": 6},
    "fed_weights": {"fed_weights": True, "steps": (1, 1)},
    **{
        f"layer_norm-{gate}_feedback": _STRONG["strong_feedback-peephole-layer_norm"] | {"loud_gate": gate}
        for gate in ("input", "forget")
    },
    **{f"cell_bits_{bits}": {"cell_exponent": -bits, "peephole": True} for bits in (11, 14)},
    "saturating_output": {"output_range": (-0.2, 0.3)},
    "proj_clip_with_zero_point": {"projection": "clipped", "output_range": (-0.65, 0.9)},
    # Beside this output's step the errors before it are small, so that a bias in its rounding shows.
    "coarse_output": {"steps": (1, 1), "batch": 16, "cells": 16, "output_range": (-3, 4)},
}
_SEQUENCE: _Topics = {
    "time_major": {"time_major": True},
    "resize": {"steps": (2, 3, 3, 1), "feedback": 0.7},
    "long_sequence": {"steps": (9, 9), "batch": 1, "feedback": 0.7},
    "time_major-square": {"time_major": True, "steps": (3, 3)},
}
_LONG: _Topics = {"35_steps": {"steps": (35, 35), "batch": 2, "features": 3, "cells": 4, "feedback": 0.2}}
_DIAGONAL: _Topics = {"diagonal": {"diagonal": True}}
_BASIC: _Topics = {
    "basic-fed_state": {"fed_state": True},
    "basic-fed_state-large_layer": {"fed_state": True, "steps": (2,), **_FEATURES["large_layer"]},
    "basic-fed_state-wide_layer": {"fed_state": True, **_SIZES["wide_layer"]},
    "basic-fed_state-batch_1": {"fed_state": True, "batch": 1, "cells": 16},
}


def _build(base: Form, row: Row, rng: Rng, profile: Profile) -> BuiltCase:
    form = replace(base, **row)
    return build_layers([layer(form, rng, profile) for _ in range(form.nodes)], profile)


def _cases(base: Form, singles: _Topics, factors: Factors | None = None) -> Iterator[Case]:
    return form_cases(base.op, base.type, base.dynamic_range, partial(_build, base), singles, factors)


@cases_for(LSTM, UNIDIRECTIONAL_SEQUENCE_LSTM)
def cases(record: Operator) -> Iterator[Case]:
    op = record.name
    factors, common, floats, dynamic = (
        dict(_FACTORS),
        _FEATURES | _STRONG | _CONTEXT | _SIZES,
        _FLOAT,
        _DYNAMIC_RANGE | _STRONG | _SIZES,
    )
    if op != "LSTM":
        factors["time_major"], common = _EITHER, common | _SEQUENCE | _LONG
        floats = (
            floats
            | _DIAGONAL
            | {
                "diagonal-cifg-time_major": {"diagonal": True, "cifg": True, "time_major": True},
                "diagonal-peephole": {"diagonal": True, "peephole": True},
            }
        )
        dynamic = dynamic | _DIAGONAL | {name: _SEQUENCE[name] for name in ("resize", "long_sequence")}
    yield from _cases(Form(op, "float32"), common | floats, factors)
    halves = (
        "values",
        "strong_feedback-peephole",
        "whole_blocks",
        "one_cell",
        "layer_norm",
        "cell_clip",
        "time_major",
    )
    clipped: _Topics = {"projection_clipped": {"projection": "clipped"}}
    yield from _cases(
        Form(op, "float16"), {name: common[name] for name in halves if name in common} | clipped
    )
    yield from _cases(Form(op, "float32", dynamic_range=True), dynamic, {"asymmetric": _EITHER, **factors})
    yield from _cases(Form(op, "qint8"), common | _INTEGER, factors)
    if op == "LSTM":
        kept: _Topics = {"basic": {}, "basic-fed_weights": {"fed_weights": True}}
        yield from _cases(Form(op, "float32", basic=True), _BASIC | kept)
        yield from _cases(Form(op, "float16", basic=True), {"basic": {}})
        # TFLite starts a uint8 variable at the code 0 and not at a real zero, so here the state is fed.
        yield from _cases(Form(op, "quint8", basic=True), _BASIC)

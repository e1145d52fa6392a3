"""LSTM nodes for cases. Few steps and weak feedback keep the bound tight."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Rng
from harness.cases.quantization import covering
from harness.cases.shared.recurrent import Layer, LayerSampler
from harness.model import Quantization, Shape, Tensor

_GATES = ("input", "forget", "cell", "output")
_INT8 = np.dtype(np.int8)


@dataclass(frozen=True)
class Form:
    op: str
    type: str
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
    dynamic_range: bool = False
    asymmetric: bool = False
    fed_weights: bool = False
    values: str = ""
    nodes: int = 1
    units: int = 0  # set if a projection is not to narrow the output
    stray_clip: bool = False  # proj_clip without a projection
    flat_state: bool = False
    cell_exponent: int = -12
    output_range: tuple[float, float] | None = None
    gain: float = 1  # of the input weights
    loud_gate: str = ""  # the other gates get next to no feedback, and so add little to the bound
    norm_gain: float = 1
    cell_bias: float = 1  # the largest of the cell gate
    feedback: float = 1.3  # what a row of the recurrent weights adds up to
    basic: bool = False
    fed_state: bool = False


def _x_shapes(form: Form) -> list[Shape]:
    if form.op == "LSTM":
        return [(form.batch, form.features)] * sum(form.steps)
    leading = ((steps, form.batch) if form.time_major else (form.batch, steps) for steps in form.steps)
    return [(*each, form.features) for each in leading]


def _options(form: Form) -> dict[str, Any]:
    options = {
        "fused_activation_function": form.fused,
        "cell_clip": form.cell_clip * 0.375,
        "proj_clip": (form.projection == "clipped" or form.stray_clip) * 0.1875,
        "asymmetric_quantize_inputs": form.asymmetric,
    }
    if form.op == "LSTM":
        return options | {"kernel_type": "BASIC" if form.basic else "FULL"}
    return options | {"time_major": form.time_major, "diagonal_recurrent_tensors": form.diagonal}


def _gate(form: Form, source: LayerSampler, gate: str, x: Tensor, units: int) -> list[Tensor | None]:
    """Its input weights, recurrent weights, peephole, bias and layer norm coefficients."""
    if gate == "input" and form.cifg:
        return [None] * 5
    cells, integer = form.cells, source.integer
    bytes_type = "qint8" * (integer or form.dynamic_range)
    # RELU6 needs values above 6. An unbounded output needs weaker feedback.
    level = (15 if form.fused == "RELU6" else form.cell_bias) if gate == "cell" else 1
    feedback = form.feedback * {"NONE": 0.5, "RELU": 0.5, "RELU6": 0.25}.get(form.fused, 1)
    feedback /= 1 if form.loud_gate in ("", gate) else 32
    gain = form.gain / source.small if form.values == "small" else form.gain
    weights = source.matrix(f"input_to_{gate}", (cells, form.features), 2 * gain, bytes_type)
    if form.diagonal:
        recurrent = source.vector(f"recurrent_to_{gate}", cells, feedback)
    else:
        recurrent = source.matrix(f"recurrent_to_{gate}", (cells, units), feedback, bytes_type)
    peephole = norm = None
    if form.peephole and gate != "cell":
        peephole = source.vector(f"cell_to_{gate}", cells, feedback, "qint16" if integer else bytes_type)
    if form.layer_norm:
        norm = source.vector(
            f"{gate}_norm", cells, source.rng.uniform(0.6, 0.9) * form.norm_gain, "qint16" * integer
        )
    step = norm.scale / 1024 if norm else x.scale * weights.scale
    return [
        weights,
        recurrent,
        peephole,
        source.vector(f"{gate}_bias", cells, level, "qint32" * integer, step),
        norm,
    ]


def layer(form: Form, rng: Rng, profile: Profile) -> Layer:
    shapes = _x_shapes(form)
    source = LayerSampler(rng, profile, form.type, len(shapes), form.fed_weights)
    x, integer = source.x(shapes, form.values), source.integer
    if form.basic:
        return _basic_layer(form, source, x)
    units = form.units or (form.cells * 2 // 3 + 1 if form.projection and not form.diagonal else form.cells)
    gates = (_gate(form, source, gate, x, units) for gate in _GATES)
    weights, recurrent, peepholes, biases, norms = zip(*gates, strict=True)
    # TFLite's integer clip needs a zero point of 0, which must not keep the other cases from judging it.
    output_range = form.output_range or ((-0.8, 0.795) if form.projection == "clipped" else (-0.65, 0.9))
    output = hidden = covering(output_range, _INT8)
    projection: list[Tensor | None] = [None, None]
    if form.projection:
        hidden, bytes_type = Quantization.per_tensor(1 / 120, 6), "qint8" * (integer or form.dynamic_range)
        projection[0] = matrix = source.matrix("projection", (units, form.cells), 1.2, bytes_type)
        if form.projection != "plain":
            step = hidden.scale * matrix.scale
            projection[1] = source.vector("projection_bias", units, 0.2, "qint32" * integer, step)
    state = [
        source.state(
            name, (form.batch * size,) if form.flat_state else (form.batch, size), type_name, parameters
        )
        for name, size, type_name, parameters in (
            ("output_state", units, "qint8", output),
            ("cell_state", form.cells, "qint16", Quantization.per_tensor(2.0**form.cell_exponent)),
        )
    ]
    inputs = [x, *weights, *recurrent, *peepholes[:2], peepholes[3], *biases, *projection, *state, *norms]
    signature = x.signature and (*x.signature[:-1], units)
    y = Tensor("y", x.dtype, (*x.shape[:-1], units), output if integer else None, signature=signature)
    intermediates = _intermediates(form, hidden) if integer else []
    return Layer(form.op, inputs[: form.inputs], [y], _options(form), source.feeds, intermediates)


def _intermediates(form: Form, hidden: Quantization) -> list[Tensor]:
    """Only layer normalization reads the scales of the gates. Without it, converters leave them as floats."""
    gates = [
        Tensor(f"{gate}_gate", np.dtype(np.int16), (0,), Quantization.per_tensor((7 + 2 * index) / 32767))
        if form.layer_norm
        else Tensor(f"{gate}_gate", np.dtype(np.float32), (0,))
        for index, gate in enumerate(_GATES)
    ]
    return [*gates, Tensor("hidden", _INT8, (0,), hidden)]


def _basic_layer(form: Form, source: LayerSampler, x: Tensor) -> Layer:
    """The quantized form has fixed parameters, but for its weights."""
    shape, depth, integer = (form.batch, form.cells), form.features + form.cells, source.integer
    weights = source.matrix("weights", (4 * form.cells, depth), 3, "qint8" * integer, top=100)
    bias = source.vector("bias", 4 * form.cells, 1, "qint32" * integer, weights.scale / 128)
    h = source.state("last_y", shape, "quint8", Quantization.per_tensor(2**-7, 128))
    c = source.state("last_cell", shape, "qint16", Quantization.per_tensor(2**-11))
    feeds, runs = source.feeds, len(source.feeds[x])
    gates = replace(c, name="gates", shape=(form.batch, 4 * form.cells), variable=False)
    if integer:
        codes = (np.asarray(weights.data, np.int16) + 113).astype(np.uint8)
        weights = Tensor(
            "weights", codes.dtype, codes.shape, Quantization.per_tensor(weights.scale, 113), codes
        )
        values, x = feeds.pop(x), replace(x, quantization=h.quantization)
        feeds[x], gates = values, replace(gates, quantization=Quantization.per_tensor(2**-12))
    y, cell = replace(h, name="y", variable=False), replace(c, name="cell", variable=False)
    if form.fed_state:
        h, c = replace(h, variable=False), replace(c, variable=False)
        for state, reach in ((h, 0.99), (c, 3)):
            drawn = source.rng.uniform(-reach, reach, (runs, *shape))
            stored = np.rint(drawn / state.scale) + state.zero_point if integer else drawn.astype(np.float16)
            feeds[state] = list(stored.astype(state.dtype))
    outputs = [y, cell, replace(y, name="joined", shape=(form.batch, depth)), gates]
    return Layer(form.op, [x, h, weights, bias, c], outputs, _options(form), feeds)

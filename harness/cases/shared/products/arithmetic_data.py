"""Integer operands that are built for one step of the arithmetic: a type's ends, a shift, a rounding.

They need a layer without padding. Values are given less their zero points.
"""

import math
from functools import partial

import numpy as np

from harness.cases import Draw, Fill, seeded
from harness.cases.shared.products.layer import Data, Layer, Operands, Storage
from harness.cases.shared.products.quantized_data import REACH, stored_scales
from harness.cases.tags import BEYOND_THE_SPECIFICATION
from harness.model import Array, Quantization
from harness.model.graph import dtype_of
from harness.model.limits import limits_of

# With the input's scale just above a power of two, this makes a product that rounds up to one.
_ABOVE_1, _BELOW_1 = 1 + 2.0**-23, 1 - 2.0**-23
MULTIPLIERS = {
    "multiplier_5": 5.3,
    "multiplier_below_1": _BELOW_1,
    "multiplier_0.7": 0.71,
    "multiplier_0.0000002": 1.9e-7,
}


def _zero(type_name: str, above_lowest: int) -> int:
    return 0 if type_name == "qint16" else int(limits_of(dtype_of(type_name)).min) + above_lowest


def _operands(
    layer: Layer, storage: Storage, x: Fill, rows: Fill, bias: Fill, multipliers: Array | float
) -> Operands:
    """`rows` draws the weights with a row for each channel."""
    factors = np.resize(multipliers, layer.channels if storage.per_channel else 1)
    source = Quantization.per_tensor((_ABOVE_1 if _BELOW_1 in factors else 1) / 16, _zero(storage.type, 102))
    weights = stored_scales(factors / 8, storage.weights_zero_point, layer.axis if storage.per_channel else 0)
    scales = {
        "x": source,
        "weights": weights,
        "bias": stored_scales(source.scale * np.array(weights.scales)),
        "y": Quantization.per_tensor(1 / 128, _zero(storage.type, 131)),
    }

    def weight_codes(draw: Draw) -> Array:
        values = layer.from_channels(rows(draw.of_shape((layer.channels, layer.depth))))
        return values + float(storage.weights_zero_point)  # as floats, so that they saturate

    return Operands(lambda draw: x(draw) + float(source.zero_point), weight_codes, bias, scales)


def _within(reach: int) -> Fill:
    return lambda draw: draw.rng.randint(-reach, reach + 1, draw.shape, np.int64)


def _among(*values: int) -> Fill:
    return lambda draw: draw.rng.choice(values, draw.shape)


def _ends(type_name: str, zero: int) -> tuple[int, int]:
    limits = limits_of(dtype_of(type_name))
    low, high = (-8, 7) if type_name == "qint4" else (int(limits.min), int(limits.max))
    return low - zero, high - zero


def _top(storage: Storage) -> int:
    """Gives a result that every output holds, in steps."""
    return 30000 if storage.type == "qint16" else 110


def _has_symmetric_weights(layer: Layer, storage: Storage) -> bool:
    """TFLite's specification then leaves out their lowest code."""
    return layer.op.name != "BATCH_MATMUL" and storage.type != "quint8"


def _extremes(layer: Layer, storage: Storage) -> Operands:
    """The largest products stand side by side: they overflow instructions that add pairs in a narrow type."""
    x_ends = _ends(storage.type, _zero(storage.type, 102))
    low, high = _ends(storage.weights_type, storage.weights_zero_point)
    rows = _among(low + 1 if _has_symmetric_weights(layer, storage) else low, high)
    multiplier = _top(storage) / (2.5 * x_ends[1] * high * math.sqrt(layer.terms))
    return _operands(layer, storage, _among(*x_ends), rows, _within(999), multiplier)


def _input_ends(layer: Layer, storage: Storage) -> Operands:
    """Inputs lie at the ends of their type, under weights that add up to 0, so that a single step shows."""
    low, high = _ends(storage.type, _zero(storage.type, 102))

    def x(draw: Draw) -> Array:
        inwards = draw.rng.randint(4, size=draw.size)
        return np.where(np.arange(draw.size) < draw.size // 2, low + inwards, high - inwards)

    def rows(draw: Draw) -> Array:
        half = _within(3)(draw.of_shape((layer.channels, layer.depth // 2)))
        return np.concatenate([half, -half], 1)

    return _operands(layer, storage, x, rows, _within(9), 1.37)


def _weight_ends(layer: Layer, storage: Storage) -> Operands:
    """Weights lie at the ends of their type, on so few and small inputs that a single step shows."""
    low, high = _ends(storage.weights_type, storage.weights_zero_point)

    def x(draw: Draw) -> Array:
        return _within(2)(draw) * (draw.rng.rand(*draw.shape) < 3 / layer.terms)

    multiplier = min(_top(storage) / (1.7 * high), 1.37)
    operands = _operands(layer, storage, x, _among(low, low + 1, high), _within(9), multiplier)
    if _has_symmetric_weights(layer, storage) and storage.weights_type == "qint8":
        return operands._replace(unusual=BEYOND_THE_SPECIFICATION + "int8 weights of -128")
    return operands


def _rounding(remainder: int, layer: Layer, storage: Storage) -> Operands:
    """Each exact result lies 3/13 of a step from an integer, as near to a tie as the check of bias looks.

    That check measures each sign apart. Only the last channel is positive, so a scalar tail is seen alone.
    """
    signs, biased = np.where(np.arange(layer.channels) < layer.channels - 1, -1, 1), layer.bias == "given"

    def x(draw: Draw) -> Array:
        values = 13 * draw.rng.randint(12, size=draw.shape)
        if not biased:
            values[..., -1] = remainder
        return values

    def rows(draw: Draw) -> Array:
        values = signs[:, None] * draw.rng.randint(1, 3, draw.shape)
        if not biased:
            values[:, -1] = 1
        return values

    return _operands(layer, storage, x, rows, lambda draw: np.full(draw.shape, remainder), 1 / 13)


def _scaled(multipliers: Array | float, layer: Layer, storage: Storage) -> Operands:
    """The products are as large as the largest multiplier allows. The bias covers the rest of the range."""
    product = _top(storage) / np.max(multipliers) / math.sqrt(layer.terms)
    reach = int(np.clip(math.sqrt(product), 1, REACH.get(storage.weights, 127)))
    x_reach = int(np.clip(product / reach, 2, 32767 if storage.type == "qint16" else 153))
    bias_reach = np.minimum(
        _top(storage) / 2 / np.asarray(multipliers), 2.0 ** (30 if storage.bias == "int32" else 44)
    )

    def bias(draw: Draw) -> Array:
        return draw.rng.uniform(0.5, 1, draw.shape) * draw.rng.choice([-1, 1], draw.shape) * bias_reach

    return _operands(layer, storage, _within(x_reach), _within(reach), bias, multipliers)


def _every_shift(layer: Layer, storage: Storage) -> Operands:
    """Gives a channel each shift that TFLite's multipliers have, from 3 to the left to 31 to the right."""
    fractions = seeded(f"multipliers of {layer.op.name} {storage.type}").uniform(0.5, 1, layer.channels)
    fractions[3::8] = _BELOW_1
    return _scaled(np.ldexp(fractions, 3 - np.arange(layer.channels, dtype=np.int32) % 35), layer, storage)


ARITHMETIC_DATA: dict[str, Data] = {
    "extremes": _extremes,
    "input_ends": _input_ends,
    "weight_ends": _weight_ends,
    "round_down": partial(_rounding, 3),
    "round_up": partial(_rounding, -3),
    "every_shift": _every_shift,
    **{label: partial(_scaled, multiplier) for label, multiplier in MULTIPLIERS.items()},
}

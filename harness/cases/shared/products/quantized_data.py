"""Operands for nodes with quantized weights. Their parameters are the same on every processor."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from harness.cases import Draw, Fill, Rng, Tag, floats
from harness.cases.quantization import Range, covering, past_the_limits, rescaled, usual_parameters
from harness.cases.sample import Parameters
from harness.cases.shared.products import float_data
from harness.cases.shared.products.layer import Data, Layer, Operands, Storage
from harness.model import Array, Quantization
from harness.model.graph import dtype_of
from harness.model.limits import limits_of, limits_of_type
from harness.ops.shared.product_operands import CONVOLUTIONS

REACH = {"qint2": 2, "qint4": 7, "qint16": 32767}  # of the weights; 127 for the others
_CHANNEL_FACTORS = (1.0, 0.31, 1.7, 0.55, 0.13, 0.77, 1.3)


def stored_scales(scales: Array, zero_point: int = 0, axis: int = 0) -> Quantization:
    return Quantization(tuple(scales.astype(np.float32).tolist()), (zero_point,) * scales.size, axis)


@cache
def _codes(low: int = -(1 << 15), high: int = 1 << 15) -> Fill:
    def fill(draw: Draw) -> Array:
        limits = limits_of_type(draw.type)
        return np.asarray(
            draw.rng.randint(max(low, limits.min), min(high, limits.max) + 1, draw.shape, np.int64)
        )

    return fill


def _spread(rng: Rng, count: int) -> Array:
    return np.resize(rng.permutation(_CHANNEL_FACTORS), count) if count > 1 else np.ones(1)


class _Weights(NamedTuple):
    codes: Fill
    parameters: Callable[[Draw], Quantization]


def _weights(
    layer: Layer,
    storage: Storage,
    factors: Callable[[Rng, int], Array] = _spread,
    unit: float = 0,
    reach: int = 0,
) -> _Weights:
    """Their scales are `factors` times `unit`. By default a result spreads about as far as an input."""
    zero, usual = storage.weights_zero_point, REACH.get(storage.weights, 127)
    count, unit = layer.channels if storage.per_channel else 1, unit or math.sqrt(3 / layer.terms) / usual
    reach = reach or (
        255 if zero or storage.weights_type == "quint8" else usual
    )  # asymmetric ones fill the type

    def parameters(draw: Draw) -> Quantization:
        gain = float_data.thinning_gain(layer, storage, draw) if storage.type == "float32" else 0
        return stored_scales(
            factors(draw.rng, count) * unit * (gain or 1), zero, layer.axis if count > 1 else 0
        )

    return _Weights(_codes() if storage.block else _codes(zero - reach, zero + reach), parameters)


def _emphasized(layer: Layer, storage: Storage) -> _Weights:
    zero, gain = storage.weights_zero_point, math.sqrt(float_data.emphasis_period(layer))
    codes, scales = _weights(
        layer, storage, lambda rng, count: _spread(rng, count) * gain * rng.uniform(0.6, 1)
    )
    return _Weights(lambda draw: np.rint((codes(draw) - zero) * float_data.emphasis(layer)) + zero, scales)


def _one_term(layer: Layer, storage: Storage) -> _Weights:
    """With these the worst case of quantizing an input is reached."""
    codes, scales = _weights(layer, storage)
    return _Weights(lambda draw: codes(draw) * float_data.one_term(layer, draw.rng), scales)


def _dynamic(
    layer: Layer,
    storage: Storage,
    change: Callable[[Array, Draw], Array] = lambda rows, _: rows,
    weights: Callable[[Layer, Storage], _Weights] = _weights,
    tags: tuple[Tag, ...] = (),
) -> Operands:
    """Each image or row has a range of its own, and every other one has one sign, as after a RELU."""

    def x(draw: Draw) -> Array:
        rng, turned = draw.rng, layer.options.get("adj_x")
        values = floats.typical(rng, draw.shape, draw.format)
        values = np.swapaxes(values, -1, -2) if turned else values
        length = math.prod(draw.shape[1:]) if layer.op.name in CONVOLUTIONS else layer.terms
        rows, one_sign = values.reshape(-1, length).copy(), slice(rng.randint(2), None, 2)
        rows[one_sign] = abs(rows[one_sign])
        rows *= np.resize(rng.permutation([1, 1 / 8, 1 / 2]), (len(rows), 1))
        values = change(rows, draw).reshape(values.shape)
        return np.swapaxes(values, -1, -2) if turned else values

    codes, parameters = weights(layer, storage)
    bias = float_data.typical(float_data.small if Tag.TINY in tags else 0.5)
    return Operands(x, codes, bias, {"weights": parameters}, tags)


def _without_a_range(rows: Array, draw: Draw) -> Array:
    first = draw.rng.randint(2)
    rows[first::2], rows[1 - first] = 0, rows[1 - first, 0]
    return rows


def _two_levels(rows: Array, draw: Draw) -> Array:
    """Every grid holds these, so only float rounding is left in the bound."""
    return (draw.rng.rand(*rows.shape) < 0.7) * (draw.rng.uniform(2, 8, 1) * draw.rng.choice([-1, 1]))


def _set_by_an_end(rows: Array, draw: Draw) -> Array:
    """Rows have either sign, and in some the first or the last value sets the range."""
    rows *= draw.rng.choice([-1, 1], (len(rows), 1))
    rows[draw.rng.randint(2) :: 2, -draw.rng.randint(2)] = 12 * draw.rng.choice([-1, 1])
    return rows


DYNAMIC_DATA: dict[str, Data] = {
    "values": _dynamic,
    "long": _dynamic,
    "positive": partial(_dynamic, change=lambda rows, _: abs(rows)),
    "zeros": partial(_dynamic, change=_without_a_range, tags=(Tag.ZERO,)),
    "two_levels": partial(_dynamic, change=_two_levels),
    "small_x": partial(_dynamic, change=lambda rows, draw: rows * float_data.small(draw), tags=(Tag.TINY,)),
    "large_x": partial(_dynamic, change=lambda rows, draw: rows / float_data.small(draw), tags=(Tag.LARGE,)),
    "varied": partial(_dynamic, change=_set_by_an_end, weights=_emphasized),
    "one_term": partial(_dynamic, change=_set_by_an_end, weights=_one_term),
}


def _sum_scales(draw: Draw) -> Array:
    return draw.scales["x"].scale * np.array(draw.scales["weights"].scales)


def _quantized(
    layer: Layer,
    storage: Storage,
    x: Parameters = None,
    y: Parameters = None,
    weights: _Weights | None = None,
    codes: Fill | None = None,
    bias_reach: Callable[[Draw], float] = lambda _: 3,
) -> Operands:
    def bias(draw: Draw) -> Array:
        return draw.rng.uniform(-bias_reach(draw), bias_reach(draw), layer.channels) / _sum_scales(draw)

    weights = weights or _weights(layer, storage)
    scales: dict[str, Parameters] = {
        "x": x or usual_parameters(storage.type),
        "weights": weights.parameters,
        "bias": lambda draw: stored_scales(_sum_scales(draw)),
        "y": y or _usual_output(storage),
    }
    return Operands(codes or _codes(), weights.codes, bias, {} if storage.type == "int8" else scales)


def _usual_output(storage: Storage) -> Quantization:
    return past_the_limits(dtype_of(storage.output or storage.type))


def _output_times(factor: float) -> Data:
    return lambda layer, storage: _quantized(layer, storage, y=rescaled(_usual_output(storage), factor))


def _ranges(x: Range, y: Range) -> Data:
    return lambda layer, s: _quantized(layer, s, covering(x, dtype_of(s.type)), covering(y, dtype_of(s.type)))


def _zero_points(span: Range, layer: Layer, storage: Storage, same: bool = False) -> Operands:
    """The output has the `same` zero point as the input, or else the one at the other end."""
    x, limits = covering(span, dtype_of(storage.type)), limits_of(dtype_of(storage.type))
    zero = x.zero_point if same else limits.min + limits.max - x.zero_point
    return _quantized(layer, storage, x, replace(_usual_output(storage), zero_points=(zero,)))


def _small_sums(
    multiplier: float, factors: Callable[[Rng, int], Array], layer: Layer, storage: Storage
) -> Operands:
    """Sets the multiplier from a sum to the output's steps."""
    x = Quantization.per_tensor(1 / 16, usual_parameters(storage.type).zero_point)
    y = Quantization.per_tensor(1 / 256 / multiplier, _usual_output(storage).zero_point)
    weights, codes = _weights(layer, storage, factors, 1 / 16, 3), _codes(x.zero_point - 5, x.zero_point + 5)
    return _quantized(layer, storage, x, y, weights, codes, lambda _: 30 * y.scale)


def _powers_of_two(rng: Rng, count: int) -> Array:
    return np.ldexp(0.5, np.frexp(_spread(rng, count))[1])


def _long(layer: Layer, storage: Storage) -> Operands:
    """All terms of a sum have one sign, so it gets large."""
    x, reach = covering((0, 7.9), dtype_of(storage.type)), REACH.get(storage.weights, 127)

    def one_signed(draw: Draw) -> Array:
        sizes = draw.rng.randint(reach // 2, reach + 1, draw.shape)
        return np.asarray(sizes * layer.signs + storage.weights_zero_point, np.float64)

    weights = _weights(layer, storage, unit=1 / layer.terms / reach)._replace(codes=one_signed)
    lowest = 64 if storage.type == "int8" else x.zero_point  # a plain int8 has no zero point
    return _quantized(layer, storage, x, weights=weights, codes=_codes(lowest))


def _varied(layer: Layer, storage: Storage) -> Operands:
    def drawn(below: Range, above: Range) -> Parameters:
        return lambda draw: covering((-draw.rng.uniform(*below), draw.rng.uniform(*above)), draw.dtype)

    return _quantized(
        layer, storage, drawn((2, 8), (2, 8)), drawn((5, 14), (7, 14)), _emphasized(layer, storage)
    )


def _similar_scales(layer: Layer, storage: Storage) -> Operands:
    """A test of a few of the scales, or a loose one, takes them for one. Results reach 255 steps."""
    weights = _weights(
        layer, storage, lambda rng, count: np.array([1, 1, *rng.uniform(1.005, 1.009, count - 3), 1])
    )
    return _quantized(layer, storage, y=covering((0, 9), dtype_of(storage.type)), weights=weights)


def _wide_bias(layer: Layer, storage: Storage) -> Operands:
    """The bias goes beyond 32 bits, and so is the larger part of each result."""

    def reach(draw: Draw) -> float:
        return 2.0**35 * _sum_scales(draw).min()

    return _quantized(
        layer, storage, y=lambda draw: Quantization.per_tensor(reach(draw) / 30000), bias_reach=reach
    )


QUANTIZED_DATA: dict[str, Data] = {
    "values": _quantized,
    "calibrated": _quantized,
    "varied": _varied,
    "long": _long,
    "saturating": _output_times(0.29),
    "coarse_output": _output_times(9.3),
    "finest_output": _output_times(2.0**-20),
    "coarsest_output": _output_times(2.0**20),
    "ties": partial(_small_sums, 0.25, _powers_of_two),
    "fine_output": partial(_small_sums, 1.37, _spread),
    "lowest_zero_point": partial(_zero_points, (0, 7.9)),
    "highest_zero_point": partial(_zero_points, (-7.9, 0)),
    "middle_zero_point": partial(_zero_points, (-6.4, 6.35), same=True),  # kernels then leave terms out
    "positive_ranges": _ranges((0, 6), (0, 6.9)),  # as between the layers of a network with RELU6
    "same_parameters": _ranges((-7.9, 5.3), (-7.9, 5.3)),  # with a zero point above the middle
    "similar_scales": _similar_scales,
    "wide_bias": _wide_bias,
    "pruned": partial(float_data.pruned, _quantized),
}

"""Operands for nodes with float weights. Results spread over about ±10, across every activation's bends."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from harness.accuracy.formats import BFLOAT16, FloatFormat
from harness.cases import Draw, Fill, Rng, Tag, floats
from harness.cases.block_boundaries import kept_terms, swallows_terms
from harness.cases.extras import INF, NAN, Special
from harness.cases.fills import ends_and, planted, times
from harness.cases.shared.products.layer import Data, Layer, Operands, Storage
from harness.model import Array
from harness.model.graph import dtype_of

_TYPICAL = 3.8  # the root mean square of `floats.typical`
_Gain = float | Callable[[Draw], Array | float]


def typical(gain: _Gain, positive: bool = False) -> Fill:
    return times(lambda draw: floats.typical(draw.rng, draw.shape, draw.format, positive), gain)


def emphasis_period(layer: Layer) -> int:
    return 1 if layer.op.name == "DEPTHWISE_CONV_2D" else max(min(layer.channels, layer.terms // 32), 1)


def emphasis(layer: Layer) -> Array:
    """Gives factors of at most 1 for the weights. In a long sum a lost term would not show.

    So the channels share the terms out, and each weighs its own much more than the rest.
    """
    places = np.add.outer(np.arange(layer.channels), np.arange(layer.depth))
    return layer.from_channels(np.where(places % emphasis_period(layer), 1 / 32, 1))


def one_term(layer: Layer, rng: Rng) -> Array:
    """Marks one weight of each channel. The bound of a sum is tightest where one term is all of it."""
    return layer.from_channels(np.arange(layer.depth) == rng.randint(layer.depth, size=(layer.channels, 1)))


def far_from_one(fmt: FloatFormat) -> float:
    """Gives a power of two by which operands and their products may grow or shrink, and stay ordinary."""
    return 2.0 ** int(-math.log2(fmt.tiny) / 3)


def small(draw: Draw) -> float:
    return 1 / far_from_one(draw.format)


def pruned(data: Data, layer: Layer, storage: Storage) -> Operands:
    """Adds real zeros, which kernels skip: half of all values, a stretch of x, a channel and a bias."""
    full, channel = data(layer, storage), np.arange(layer.channels)

    def cleared(fill: Fill, draw: Draw, also: Array) -> Array:
        zero = draw.quantization.zero_points[0] if draw.quantization else 0
        return np.where(also | (draw.rng.rand(*draw.shape) < 0.5), zero, fill(draw))

    def x(draw: Draw) -> Array:
        ninth = np.arange(draw.size).reshape(draw.shape) * 9 // draw.size
        values = cleared(full.x, draw, ninth // 3 == 1)
        # The code 0 is no real zero, and must not be skipped.
        return np.where(ninth == 7, 0, values) if draw.quantization else values

    def weights(draw: Draw) -> Array:
        return cleared(full.weights, draw, layer.from_channels(np.repeat(channel % 8 == 1, layer.depth)))

    return full._replace(x=x, weights=weights, bias=lambda draw: full.bias(draw) * (channel % 3 > 0))


def thinning_gain(layer: Layer, storage: Storage, draw: Draw) -> int:
    """Says how much the weights of `thinned` grow, so that the bias does not dwarf their sum, or gives 0."""
    fmt = draw.profile.precision(dtype_of(storage.type))
    kept = 32 if fmt == BFLOAT16 else 128  # terms, roughly
    return 1 << (layer.depth // kept).bit_length() // 2 if swallows_terms(layer.terms, fmt) else 0


def thinned(layer: Layer, storage: Storage, weights: Fill) -> Fill:
    """Clears most weights of a sum so long that its bound would exceed it, which does not count zeros.

    A channel keeps those at block boundaries and some more. Codes stay as they are, and their scales grow.
    """

    def fill(draw: Draw) -> Array:
        if not (gain := thinning_gain(layer, storage, draw)):
            return weights(draw)
        kept = layer.from_channels(kept_terms(draw, layer.channels, layer.depth))
        return np.where(kept, weights(draw).reshape(draw.shape) * (gain if draw.dtype.kind == "f" else 1), 0)

    return fill


def _values(layer: Layer, _: Storage, weights: _Gain = 1) -> Operands:
    unit = 1 / (_TYPICAL * math.sqrt(layer.terms))
    return Operands(typical(1), times(typical(unit), weights), typical(0.5))


def _one_signed(x: _Gain, weights: float, *tags: Tag) -> Data:
    """Where all terms of a sum have one sign, no order of summation overflows before the result does."""
    return lambda layer, _: Operands(
        typical(x, True),
        typical(lambda _: weights / layer.terms * layer.signs, True),
        typical(0.5, True),
        {},
        tags,
    )


def _with_element(fill: Fill, place: int, value: Callable[[FloatFormat], float]) -> Fill:
    return lambda draw: np.where(
        np.arange(draw.size) == place % draw.size, value(draw.format), fill(draw).ravel()
    )


def _subnormal(*_: object) -> Operands:
    """The products are normal, so a flushed input shows. One input is too, or flushing would give zeros."""
    x = _with_element(typical(lambda draw: draw.format.tiny / 16), 0, lambda fmt: 1024 * fmt.tiny)
    return Operands(x, typical(512), typical(0), tags=(Tag.SUBNORMAL,))


def _small_x(layer: Layer, storage: Storage) -> Operands:
    """Beside one ordinary input the others must still count."""
    x = _with_element(typical(small), -1, lambda _: 1)
    return _values(layer, storage)._replace(x=x, bias=typical(small), tags=(Tag.TINY,))


def _one_term(layer: Layer, _: Storage) -> Operands:
    return Operands(typical(1), typical(lambda draw: one_term(layer, draw.rng) / _TYPICAL), typical(1 / 16))


def _varied(layer: Layer, storage: Storage) -> Operands:
    return _values(layer, storage, lambda _: emphasis(layer) * math.sqrt(emphasis_period(layer)))


def _uneven_channels(layer: Layer, storage: Storage) -> Operands:
    def gains(draw: Draw) -> Array:
        shuffled = np.linspace(-1, 1, layer.channels)[np.argsort(np.arange(layer.channels) * 0.618 % 1)]
        return np.ldexp(1.0, (shuffled * math.log2(far_from_one(draw.format))).astype(np.int32))

    values = _values(layer, storage, lambda draw: gains(draw).reshape(layer.signs.shape))
    return values._replace(bias=typical(gains), tags=(Tag.TINY, Tag.LARGE))


def _with_special(special: Special, name: str, layer: Layer, storage: Storage) -> Operands:
    """They stand at both ends and at few other places, so that most results stay ordinary."""
    fields = _values(layer, storage)._asdict()
    fields[name] = planted(fields[name], special.values, ends_and(0 if name == "bias" else 2))
    return Operands(**fields)._replace(tags=(special.tag,))


def _pruned_with_nan(layer: Layer, storage: Storage) -> Operands:
    def places(draw: Draw) -> Sequence[int]:
        """Some start a row, where a kernel that reads past the row before meets them."""
        return [*ends_and(2)(draw), *range(2 * draw.shape[-1], draw.size, 7 * draw.shape[-1])]

    values = pruned(_values, layer, storage)
    return values._replace(x=planted(values.x, NAN.values, places), tags=(Tag.NAN,))


FLOAT_DATA: dict[str, Data] = {
    "values": _values,
    "varied": _varied,
    "one_term": _one_term,
    "long": _one_signed(1, 4),
    "large": _one_signed(128, 64, Tag.LARGE),  # sums on both sides of 65504, of values that halves hold
    "huge": _one_signed(lambda draw: draw.format.max / 16, 1 / 8, Tag.HUGE),  # up to half the largest number
    "overflow": _one_signed(lambda draw: draw.format.max / 16, 2, Tag.OVERFLOW),
    "subnormal": _subnormal,
    "small_x": _small_x,
    "uneven_channels": _uneven_channels,
    "pruned": partial(pruned, _values),
    "pruned-nan_x": _pruned_with_nan,
    **{
        f"{special.tag}_{name}": partial(_with_special, special, name)
        for special in (NAN, INF)
        for name in ("x", "weights", "bias")
    },
}

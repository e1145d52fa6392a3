"""Each kind of layer with each neighbour that delegates fold into it: a pad, a scale, a shift, a clamp."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, TypeAlias

from harness.cases.graphs.net import Net
from harness.cases.graphs.patterns import BOTH, FLOAT, PLAIN, Pattern
from harness.model import Quantization, Tensor
from harness.ops.record import FUSED

_Layer: TypeAlias = Callable[..., Tensor]  # (net, x, **options)
_IMAGE = (2, 7, 6, 3)
_AROUND = (0, 0), (1, 1), (1, 1), (0, 0)  # as SAME, but not with stride 2 on an even length


def _binary(op: str, g: Net, x: Tensor, fused: str = "NONE") -> Tensor:
    options: dict[str, Any] = {FUSED: fused}
    return g.op(op, x, g.input(*x.shape), **options)


_CONVOLUTIONS: dict[str, _Layer] = {
    "CONV_2D": lambda g, x, **options: g.conv(x, 6, **options),
    "DEPTHWISE_CONV_2D": lambda g, x, **options: g.depthwise(x, multiplier=2, **options),
}
_POOLS: dict[str, _Layer] = {
    "MAX_POOL_2D": lambda g, x, **options: g.pool("MAX_POOL_2D", x, **options),
    "AVERAGE_POOL_2D": lambda g, x, **options: g.pool("AVERAGE_POOL_2D", x, **options),
}
_WEIGHTED = {**_CONVOLUTIONS, "FULLY_CONNECTED": lambda g, x, **options: g.dense(x, 6, **options)}
_BINARY: dict[str, _Layer] = {op: partial(_binary, op) for op in ("ADD", "SUB", "MUL")}

_PADS: dict[str, Callable[[Net, Tensor], Tensor]] = {
    "even_PAD": lambda g, x: g.op("PAD", x, g.integers(*_AROUND)),
    "PADV2": lambda g, x: g.op("PADV2", x, g.integers(*_AROUND), g.scalar(1.5, x)),
    "MIRROR_PAD": lambda g, x: g.op("MIRROR_PAD", x, g.integers(*_AROUND), mode="REFLECT"),
    "PAD_of_channels": lambda g, x: g.pad(x, (1, 1), (1, 1), (2, 1)),
}


def _padded(pad: str, layer: _Layer, stride: int, g: Net, x: Tensor) -> Tensor:
    return layer(g, _PADS[pad](g, x), padding="VALID", stride=stride)


def _pads() -> Iterator[Pattern]:
    for op, layer in (_CONVOLUTIONS | _POOLS).items():
        for pad, stride in [("even_PAD", 2), *((pad, 1) for pad in _PADS)]:
            build, types = (
                partial(_padded, pad, layer, stride),
                BOTH if pad in ("even_PAD", "PADV2") else FLOAT,
            )
            yield Pattern(op, f"stride_{stride}_after_{pad}", build, _IMAGE, types, PLAIN)
    for op, layer in _CONVOLUTIONS.items():
        build = partial(_padded, "even_PAD", partial(layer, dilation=2), 1)
        yield Pattern(op, "dilated_after_PAD", build, _IMAGE, FLOAT, PLAIN)


# The layer's own activation, the next operator, its constant's shape and place, and its activation. The
# result has 6 channels, and a width of 6.
_AFTER: dict[str, tuple[str, str, tuple[int, ...], int, str]] = {
    "then_MUL": ("NONE", "MUL", (6,), 1, "RELU6"),
    "then_scalar_MUL": ("NONE", "MUL", (), 0, "NONE"),
    "then_MUL_by_column": ("NONE", "MUL", (6, 1), 1, "NONE"),
    "then_ADD_and_RELU": ("NONE", "ADD", (6,), 0, "RELU"),
    "then_ADD_by_column": ("NONE", "ADD", (6, 1), 1, "NONE"),
    "then_SUB": ("NONE", "SUB", (1, 1, 1, 6), 1, "NONE"),
    "subtracted": ("NONE", "SUB", (6,), 0, "NONE"),
    "fused_RELU_then_MUL": ("RELU", "MUL", (6,), 1, "NONE"),
    "fused_RELU_then_ADD": ("RELU", "ADD", (6,), 1, "NONE"),
}


def _followed(layer: _Layer, label: str, g: Net, x: Tensor) -> Tensor:
    own, op, shape, place, fused = _AFTER[label]
    operands = [layer(g, x, fused=own)]
    operands.insert(place, g.values(*shape))
    options: dict[str, Any] = {FUSED: fused}
    return g.op(op, *operands, **options)


def _scaled_first(layer: _Layer, g: Net, x: Tensor) -> Tensor:
    return layer(g, g.op("ADD", g.op("MUL", x, g.values(3)), g.values(3)))


def _divided(layer: _Layer, g: Net, x: Tensor) -> Tensor:
    return g.op("DIV", layer(g, x), g.constant([0.75, -3, 1.5, 6, -0.375, 2.5]))


def _residual(layer: _Layer, g: Net, x: Tensor) -> Tensor:
    return g.op("ADD", y := layer(g, x, fused="RELU"), g.input(*y.shape))


def _with_a_scalar(layer: _Layer, op: str, g: Net, x: Tensor) -> Tensor:
    return g.op(op, layer(g, x), g.constant(0.5))


def _pooled_last(layer: _Layer, g: Net, x: Tensor, clamped: bool = True) -> Tensor:
    scaled = g.op("MUL", x, g.constant([-1.5, 0.75, -0.25]))
    return layer(g, g.op("RELU", scaled) if clamped else scaled)


def _scales_and_shifts() -> Iterator[Pattern]:
    shape = (1, 3, 6, 3)
    for op, layer in _WEIGHTED.items():
        for label in _AFTER:
            forms = ("", "tapped", "branched") if label in ("then_MUL", "then_ADD_and_RELU") else PLAIN
            yield Pattern(op, label, partial(_followed, layer, label), shape, FLOAT, forms)
        yield Pattern(op, "after_MUL_and_ADD", partial(_scaled_first, layer), shape, FLOAT, PLAIN)
        yield Pattern(op, "then_DIV", partial(_divided, layer), shape, FLOAT, PLAIN)
        for then in ("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM"):
            build = partial(_with_a_scalar, layer, then)
            yield Pattern(op, f"then_{then}_with_a_scalar", build, shape, FLOAT, ("twin_models",))
        yield Pattern(op, "fused_RELU_then_residual", partial(_residual, layer), shape, BOTH, PLAIN)
    for op, layer in _POOLS.items():  # a function may move behind a pool only if they commute
        yield Pattern(op, "after_MUL_and_RELU", partial(_pooled_last, layer), shape, FLOAT, PLAIN)
        yield Pattern(op, "after_MUL", partial(_pooled_last, layer, clamped=False), shape, FLOAT, PLAIN)


def _clamped(layer: _Layer, own: str, clamp: str, g: Net, x: Tensor) -> Tensor:
    return g.op(clamp, layer(g, x, fused=own))


def _rescaled(layer: _Layer, g: Net, x: Tensor) -> Tensor:
    return g.converted("RELU", layer(g, x), "int8", Quantization.per_tensor(3 / 255, -128))


def _clamps() -> Iterator[Pattern]:
    for op, layer in (_WEIGHTED | _POOLS | _BINARY).items():
        shared, twice = (
            partial(_clamped, layer, "NONE", "RELU_N1_TO_1"),
            partial(_clamped, layer, "RELU", "RELU_N1_TO_1"),
        )
        yield Pattern(op, "clamped", shared, (1, 4, 5, 3), BOTH, ("tapped", "branched"))
        yield Pattern(op, "clamped_twice", twice, (2, 4, 5, 3), FLOAT, PLAIN)
    for op, layer in _WEIGHTED.items():
        yield Pattern(
            op, "then_RELU_with_its_own_scale", partial(_rescaled, layer), _IMAGE, ("qint8",), PLAIN
        )


# A pointwise layer is cheaper on the smaller side of these, but its activation may not commute with them.
_RESAMPLERS: dict[str, _Layer] = {
    "RESIZE_BILINEAR": lambda g, x: g.op("RESIZE_BILINEAR", x, g.integers(8, 6), half_pixel_centers=True),
    "RESIZE_NEAREST_NEIGHBOR": lambda g, x: g.op("RESIZE_NEAREST_NEIGHBOR", x, g.integers(8, 6)),
    "MEAN": lambda g, x: g.op("MEAN", x, g.integers(1, 2), keep_dims=True),
    **{op: partial(pool, size=2, stride=2) for op, pool in _POOLS.items()},
}
_POINTWISE: dict[str, _Layer] = {
    "CONV_2D": lambda g, x: g.conv(x, 4, 1),
    "CONV_2D_with_RELU": lambda g, x: g.conv(x, 4, 1, fused="RELU"),
    "HARD_SWISH": lambda g, x: g.op("HARD_SWISH", x),
}


def _in_turn(first: _Layer, second: _Layer, g: Net, x: Tensor) -> Tensor:
    return second(g, first(g, x))


def _resampled() -> Iterator[Pattern]:
    for (op, resample), (name, layer) in product(_RESAMPLERS.items(), _POINTWISE.items()):
        for word, order in (("then", (resample, layer)), ("after", (layer, resample))):
            yield Pattern(
                op, f"{word}_pointwise_{name}", partial(_in_turn, *order), (2, 4, 3, 6), BOTH, PLAIN
            )


# The paddings and the crops of one axis of length 8, for three taps that are 2 apart.
_BORDERS = {
    "same": ((2, 2), (0, 0)),
    "causal": ((4, 0), (0, 0)),
    "padded_behind": ((0, 4), (0, 0)),
    "valid": ((0, 0), (0, 0)),
    "cropped_in_front": ((2, 4), (2, 0)),
}


def _through_the_batch(layer: _Layer, border: str, g: Net, x: Tensor) -> Tensor:
    """TensorFlow spells a dilation so. The height is padded as SAME would do it."""
    block = g.integers(2, 2)
    paddings, crops = (g.integers(*each) for each in zip(_BORDERS["same"], _BORDERS[border], strict=True))
    spread = g.op("SPACE_TO_BATCH_ND", x, block, paddings)
    return g.op("BATCH_TO_SPACE_ND", layer(g, spread, padding="VALID"), block, crops)


def _dilations() -> Iterator[Pattern]:
    for (op, layer), border in product(_CONVOLUTIONS.items(), _BORDERS):
        build = partial(_through_the_batch, layer, border)
        yield Pattern(op, f"through_the_batch_{border}", build, (1, 8, 8, 3), BOTH, PLAIN)


def _alone() -> Iterator[Pattern]:
    """What a layer works out from the image's size must not outlive it."""
    for op, layer in (_CONVOLUTIONS | _POOLS).items():
        yield Pattern(op, "stride_2", partial(layer, stride=2), _IMAGE, BOTH, ("turned",))


PATTERNS = (*_pads(), *_scales_and_shifts(), *_clamps(), *_resampled(), *_dilations(), *_alone())

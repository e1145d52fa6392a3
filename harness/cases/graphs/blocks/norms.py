"""The normalizations that TFLite has no operator for, as converters spell them."""

import numpy as np

from harness.cases import Draw
from harness.cases.graphs.blocks.block import Block, BlockNet, Size, activations, is_coarse
from harness.model import Array, Tensor

_EPSILON = 1e-5


def _partly_faint(g: BlockNet, *shape: int, axis: int, factor: float = _EPSILON**0.5) -> Tensor:
    """Half of this input is so small that epsilon matters, unless the format is too coarse for that."""

    def fill(draw: Draw) -> Array:
        x = activations(draw)
        np.moveaxis(x, axis, 0)[: shape[axis] // 2] *= 1 if is_coarse(draw) else factor
        return x

    return g.fed(*shape, fill=fill)


def _tokens(g: BlockNet, s: Size, factor: float = _EPSILON**0.5) -> Tensor:
    return _partly_faint(g, s.batch, s.tokens, s.width, axis=1, factor=factor)


def _image(g: BlockNet, s: Size) -> Tensor:
    return _partly_faint(g, s.batch, s.side, s.side, s.channels, axis=3)


def _affine(g: BlockNet, x: Tensor) -> Tensor:
    return g.add(g.mul(x, g.values(x.shape[-1])), g.values(x.shape[-1]))


def _from_moments(g: BlockNet, x: Tensor, *axes: int) -> Tensor:
    """TensorFlow folds the mean into the offset."""
    mean = g.reduced("MEAN", x, *axes)
    variance = g.reduced("MEAN", g.op("SQUARED_DIFFERENCE", x, mean), *axes)
    gain = g.mul(g.op("RSQRT", g.add(variance, _EPSILON)), g.values(x.shape[-1]))
    return g.add(g.mul(x, gain), g.op("SUB", g.values(x.shape[-1]), g.mul(mean, gain)))


def _by_its_root_mean_square(g: BlockNet, x: Tensor, *axes: int) -> Tensor:
    return g.mul(x, g.op("RSQRT", g.add(g.reduced("MEAN", g.mul(x, x), *axes), _EPSILON)))


def _standardized(g: BlockNet, x: Tensor, *axes: int) -> Tensor:
    """PyTorch subtracts the mean first."""
    return _by_its_root_mean_square(g, g.op("SUB", x, g.reduced("MEAN", x, *axes)), *axes)


def _layer_norm_by_division(g: BlockNet, s: Size) -> Tensor:
    x = _tokens(g, s)
    centred = g.op("SUB", x, g.reduced("MEAN", x, -1))
    variance = g.reduced("MEAN", g.op("SQUARE", centred), -1)
    return _affine(g, g.op("DIV", centred, g.op("SQRT", g.add(variance, _EPSILON))))


def _rms_norm_by_powers(g: BlockNet, s: Size) -> Tensor:
    x = _tokens(g, s)
    mean = g.mul(g.reduced("SUM", g.op("POW", x, 2.0), 2), 1 / s.width)
    return g.mul(g.values(s.width), g.mul(x, g.op("POW", g.add(mean, _EPSILON), -0.5)))


def _group_norm(g: BlockNet, s: Size) -> Tensor:
    x = _image(g, s)
    groups = g.reshaped(x, s.batch, -1, max(2, s.channels // 4), min(4, s.channels // 2))
    return _affine(g, g.reshaped(_standardized(g, groups, 1, 3), *x.shape))


def _l2_norm(g: BlockNet, s: Size) -> Tensor:
    x = _tokens(g, s, 2e-8)
    return g.mul(x, g.op("RSQRT", g.op("MAXIMUM", g.reduced("SUM", g.mul(x, x), 2), 1e-12)))


def _l2_norm_by_division(g: BlockNet, s: Size) -> Tensor:
    x = _tokens(g, s, 1e-6)
    return g.op("DIV", x, g.add(g.op("SQRT", g.reduced("SUM", g.op("SQUARE", x), -1)), _EPSILON))


BLOCKS = (
    Block("MEAN", "layer_norm_moments", lambda g, s: _from_moments(g, _tokens(g, s), 2)),
    Block("MEAN", "layer_norm", lambda g, s: _affine(g, _standardized(g, _tokens(g, s), 2))),
    Block("MEAN", "layer_norm_divided", _layer_norm_by_division),
    Block(
        "MEAN",
        "rms_norm",
        lambda g, s: g.mul(_by_its_root_mean_square(g, _tokens(g, s), 2), g.values(s.width)),
    ),
    Block("SUM", "rms_norm_powers", _rms_norm_by_powers),
    Block("MEAN", "group_norm", _group_norm),
    Block("MEAN", "instance_norm", lambda g, s: _from_moments(g, _image(g, s), 1, 2), near_misses=False),
    Block("SUM", "l2_norm", _l2_norm, no_effect=("clamped_MUL_4",)),
    Block("SUM", "l2_norm_divided", _l2_norm_by_division, no_effect=("clamped_DIV_4",)),
)

"""Activations that converters spell in several nodes, and the MLPs of transformers."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from harness.cases.graphs.blocks.block import Block, BlockNet, Size, layer_inputs
from harness.model import Tensor
from harness.ops.record import FUSED

_ROOT, _CUBIC = math.sqrt(2 / math.pi), 0.044715
_RELU6: dict[str, Any] = {FUSED: "RELU6"}


def _wide(g: BlockNet, s: Size) -> Tensor:
    """Its values reach past the bends of these functions, at -3 and 3."""
    return g.fed(s.batch, s.tokens, s.width, fill=lambda draw: draw.rng.uniform(-4, 4, draw.shape))


def _gelu_by_a_power(g: BlockNet, s: Size) -> Tensor:
    x = _wide(g, s)
    inner = g.mul(g.add(x, g.mul(g.op("POW", x, 3.0), _CUBIC)), _ROOT)
    return g.mul(g.mul(x, 0.5), g.add(g.op("TANH", inner), 1.0))


def _gelu_by_products(g: BlockNet, s: Size) -> Tensor:
    x = _wide(g, s)
    inner = g.mul(g.mul(x, _ROOT), g.add(g.mul(g.mul(x, x), _CUBIC), 1.0))
    return g.mul(x, g.mul(g.add(g.op("TANH", inner), 1.0), 0.5))


def _gelu_by_a_sigmoid(g: BlockNet, s: Size) -> Tensor:
    x = _wide(g, s)
    return g.mul(x, g.op("LOGISTIC", g.mul(x, 1.702)))


def hard_sigmoid(g: BlockNet, x: Tensor) -> Tensor:
    return g.mul(g.add(x, 3.0, **_RELU6), 1 / 6)


def _hard_swish(g: BlockNet, s: Size) -> Tensor:
    x = _wide(g, s)
    return g.mul(x, hard_sigmoid(g, x))


def _hard_swish_by_limits(g: BlockNet, s: Size) -> Tensor:
    x = _wide(g, s)
    return g.op("DIV", g.mul(x, g.op("MINIMUM", g.op("MAXIMUM", g.add(x, 3.0), 0.0), 6.0)), 6.0)


def _leaky_relu(g: BlockNet, s: Size, slope: float = 0.3) -> Tensor:
    x = _wide(g, s)
    return g.op("MAXIMUM", x, g.mul(x, slope))


def _leaky_relu_by_halves(g: BlockNet, s: Size) -> Tensor:
    x = _wide(g, s)
    return g.add(g.op("RELU", x), g.mul(g.op("MINIMUM", x, 0.0), 0.3))


def _softmax(g: BlockNet, s: Size) -> Tensor:
    x = g.fed(s.batch, s.tokens, s.tokens)
    terms = g.op("EXP", g.op("SUB", x, g.reduced("REDUCE_MAX", x, 2)))
    return g.op("DIV", terms, g.reduced("SUM", terms, 2))


def _mlp(g: BlockNet, s: Size, expansion: int = 2) -> Tensor:
    x = g.fed(s.batch, s.tokens, s.width, fill=layer_inputs)
    return g.add(x, g.dense(g.op("GELU", g.dense(x, expansion * s.width)), s.width))


def _layer_scale(g: BlockNet, s: Size) -> Tensor:
    """Each channel of a branch has a factor, which a delegate may fold into the layer's weights."""
    x = g.fed(s.batch, s.tokens, s.width, fill=layer_inputs)
    return g.add(x, g.mul(g.dense(x, s.width), g.values(s.width)))


def _swiglu(layer: Callable[[BlockNet, Tensor, int], Tensor], g: BlockNet, s: Size) -> Tensor:
    x = g.fed(s.batch * s.tokens, s.width, fill=layer_inputs)
    gate, up = (layer(g, x, 2 * s.width) for _ in range(2))
    return layer(g, g.mul(g.mul(gate, g.op("LOGISTIC", gate)), up), s.width)


def _geglu(g: BlockNet, s: Size) -> Tensor:
    """One layer gives both the gate and what it scales."""
    gate, up = g.split(g.linear(g.fed(s.batch, s.tokens, s.width, fill=layer_inputs), 2 * s.width), 2)
    return g.linear(g.mul(g.op("GELU", gate, approximate=True), up), s.width)


BLOCKS = (
    Block("TANH", "gelu_power", _gelu_by_a_power),
    Block("TANH", "gelu_products", _gelu_by_products, no_effect=("clamped_MUL_2", "clamped_MUL_7")),
    Block("LOGISTIC", "gelu_sigmoid", _gelu_by_a_sigmoid),
    Block("MUL", "hard_swish", _hard_swish, no_effect=("clamped_MUL_1",)),
    Block("MUL", "hard_swish_limits", _hard_swish_by_limits),
    Block("MAXIMUM", "leaky_relu", _leaky_relu),
    # With a slope above 1, the maximum scales the positive side.
    Block("MAXIMUM", "leaky_relu_steep", partial(_leaky_relu, slope=1.5), plain_only=True),
    Block("MINIMUM", "leaky_relu_halves", _leaky_relu_by_halves),
    Block("EXP", "softmax", _softmax, no_effect=("rewired_REDUCE_MAX_0", "clamped_DIV_4")),
    Block("FULLY_CONNECTED", "mlp", _mlp, fewer_bits=True),
    Block("FULLY_CONNECTED", "mlp_times_4", partial(_mlp, expansion=4), plain_only=True),
    Block("FULLY_CONNECTED", "layer_scale", _layer_scale, large=True),
    Block("FULLY_CONNECTED", "swiglu", partial(_swiglu, BlockNet.linear), fewer_bits=True),
    Block("FULLY_CONNECTED", "swiglu_biased", partial(_swiglu, BlockNet.dense), plain_only=True),
    Block("BATCH_MATMUL", "swiglu_products", partial(_swiglu, BlockNet.product), fewer_bits=True),
    Block("FULLY_CONNECTED", "geglu", _geglu),
)

"""Elementwise operators of ONNX, WebNN and Paddle that TFLite has no builtin for."""

import numpy as np

from harness.accuracy import bounds, custom_bounds
from harness.model import Array, Operation
from harness.ops.attributes import Attributes, real
from harness.ops.builder import GraphBuilder
from harness.ops.elementwise import activation, binary, unary
from harness.ops.elementwise.definition import Lowering
from harness.ops.elementwise.sampling import Sampling
from harness.ops.families.functions import QUARTER_TURNS

_SELU_DETAILS = {
    "attributes": Attributes(alpha=real(1.67326319217681884765625), gamma=real(1.05070102214813232421875)),
    "parameters": ("alpha", "gamma"),
    # With a negative alpha, max(0, x) + min(0, alpha * (exp(x) - 1)) is wrong.
    "variants": ({}, {"alpha": 0.4}, {"gamma": 3}, {"alpha": -1.3}),
    # The first has the defaults of ONNX's opset 1, which differ in the fifth digit.
    "sampling": Sampling(
        options=({"alpha": 1.6732, "gamma": 1.0507}, {"alpha": 1, "gamma": -0.7}, {"alpha": 0})
    ),
    "signed_zero": False,
    "why_these_types": "ONNX defines it for floats only",
}


# SELU and its gradient do without GREATER and SELECT, which many delegates decline. The converter's SELU has
# them, and has cases of its own.


def _lower_selu(builder: GraphBuilder, node: Operation) -> None:
    (x,), call, alpha, gamma = node.inputs, builder.call, node.options["alpha"], node.options["gamma"]
    positive = call("RELU", x)
    negative = call("ELU", call("SUB", x, positive))
    above = call("MUL", positive, builder.constant(gamma, x.dtype))
    call("ADD", above, call("MUL", negative, builder.constant(alpha * gamma, x.dtype)), into=node.output)


SELU = activation(
    "SELU",
    lambda x, alpha, gamma: gamma * np.where(x > 0, x, alpha * np.expm1(x)),
    custom_bounds.SELU,
    edges=(0,),
    turns=(0,),  # with a negative alpha
    lowering=Lowering(_lower_selu),
    **_SELU_DETAILS,
)


def _selu_grad(gradient: Array, x: Array, alpha: float, gamma: float) -> Array:
    # The slope is never 0 at a finite x, but float64 would underflow. At 0 it is TensorFlow's.
    decay = np.where(np.isneginf(x), 0, np.exp(np.maximum(x, -600)))
    return gradient * (gamma * np.where(x >= 0, 1, alpha * decay))


def _other_slope(site: bounds.Site) -> tuple[Array, Array]:
    """For what no bound reaches. A NaN x is not below 0, so TensorFlow gives it the slope gamma. An infinite
    gradient may meet the other slope at the kink, or a slope that has rounded to 0."""
    (gradient, x), alpha, gamma = site.operands, site.options["alpha"], site.options["gamma"]
    at_kink = custom_bounds.at_the_kink(x, site.format)
    slope = np.select([np.isnan(x), at_kink & (x < 0), at_kink], [gamma, gamma, alpha * gamma], 0)
    return np.isnan(x) | np.isinf(gradient) & (x < site.format.tiny), gradient * slope


def _lower_selu_grad(builder: GraphBuilder, node: Operation) -> None:
    (gradient, x), call, alpha, gamma = (
        node.inputs,
        builder.call,
        node.options["alpha"],
        node.options["gamma"],
    )
    negative = call("NEG", call("RELU", call("NEG", x)))
    step = call("FLOOR", call("RELU_N1_TO_1", negative))  # -1 below 0, and else 0
    change = call("MUL", step, builder.constant(gamma - alpha * gamma, x.dtype))
    factor = call("ADD", change, builder.constant(gamma, x.dtype))
    call("MUL", call("MUL", gradient, factor), call("EXP", negative), into=node.output)


SELU_GRAD = binary(
    "SELU_GRAD",
    _selu_grad,
    custom_bounds.SELU_GRAD,
    broadcasts=False,
    also=_other_slope,
    huge_alone=True,  # (gradient * alpha * gamma) * exp(x) overflows on the way
    lowering=Lowering(_lower_selu_grad),
    **_SELU_DETAILS,
)


def _lower_tan(builder: GraphBuilder, node: Operation) -> None:
    builder.call(
        "DIV", builder.call("SIN", *node.inputs), builder.call("COS", *node.inputs), into=node.output
    )


TAN = unary(
    "TAN",
    np.tan,
    custom_bounds.TAN,
    edges=QUARTER_TURNS,
    landmarks=(177.5,),  # so near a pole that the result overflows half precision
    attributes=Attributes(),
    # Away from the poles, by enough that the cosine keeps three bits.
    lowering=Lowering(
        _lower_tan, lambda x, fmt: np.abs(np.cos(x)) > 8 * custom_bounds.cosine_error(x, fmt.eps)
    ),
)


def _lower_softsign(builder: GraphBuilder, node: Operation) -> None:
    (x,), call = node.inputs, builder.call
    call("DIV", x, call("ADD", call("ABS", x), builder.constant(1, x.dtype)), into=node.output)


SOFTSIGN = activation(
    "SOFTSIGN",
    lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + np.abs(x))),
    custom_bounds.SOFTSIGN,
    edges=(0,),
    # x * (1 / (1 + |x|)) with the reciprocal flushed, which is NaN at infinity, as inf / inf is.
    also=lambda site: (bounds.reciprocal_is_subnormal(custom_bounds.as_quotient(site)), site.x * 0),
    attributes=Attributes(),
    lowering=Lowering(_lower_softsign),
)


def _lower_identity(builder: GraphBuilder, node: Operation) -> None:
    (x,) = node.inputs
    builder.call("RESHAPE", x, builder.constant(x.shape, np.int32), into=node.output)


IDENTITY = activation(
    "IDENTITY",
    lambda x: x,
    bounds.EXACT,
    aliases=("NONE", ""),
    attributes=Attributes(),
    lowering=Lowering(_lower_identity, resizable=False),
)

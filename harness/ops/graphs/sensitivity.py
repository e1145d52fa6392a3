"""How far the errors in an operator's inputs can move its result, where it is not monotonic in them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy.expected import Expected, Window
from harness.accuracy.profiles import Profile
from harness.model import Array, Operation, Tensor
from harness.ops.elementwise.definition import FUSED
from harness.ops.propagation import BETWEEN
from harness.ops.record import OPERATORS
from harness.ops.results import real


def _radius(window: Window, tensor: Tensor) -> Array:
    value = real(window.value, tensor)
    if window.low is window.high:  # an exact infinity too
        return np.zeros(value.shape)
    return np.maximum(real(window.high, tensor) - value, value - real(window.low, tensor))


def _widened(
    node: Operation, operands: Sequence[Window], profile: Profile, by: Array
) -> tuple[Expected, ...]:
    """A fused activation has a slope of at most 1, so the width holds behind it too."""
    (centre,) = OPERATORS[node.op].expect(node, [operand.value for operand in operands], profile)
    return (replace(centre, window=centre.window.widened(by / node.output.scale)),)


def _products(node: Operation, operands: Sequence[Window], profile: Profile) -> tuple[Expected, ...]:
    """x w + b moves by at most dx |w| + (|x| + dx) dw + db, which the operator itself adds up."""
    as_floats = replace(
        node,
        inputs=tuple(Tensor(each.name, np.dtype(np.float32), each.shape) for each in node.inputs),
        outputs=(Tensor("", np.dtype(np.float32), node.output.shape),),
        options={**node.options, FUSED: "NONE"},
    )
    x, w, *_ = (
        np.abs(real(operand.value, tensor)) for operand, tensor in zip(operands, node.inputs, strict=True)
    )
    dx, dw, *db = map(_radius, operands, node.inputs)
    terms = [
        each
        for each in ([dx, w, *db], [x + dx, dw, *db])
        if any(map(np.any, db)) or (each[0].any() and each[1].any())
    ]
    moved = sum(OPERATORS[node.op].expect(as_floats, each, profile)[0].window.high for each in terms)
    return _widened(node, operands, profile, np.asarray(moved))


def _softmax(node: Operation, operands: Sequence[Window], profile: Profile) -> tuple[Expected, ...]:
    """At worst one input rises as far as it may and all others in its row fall."""
    radius = _radius(operands[0], node.inputs[0])
    growth = np.expm1(abs(node.options["beta"]) * (radius + radius.max(-1, keepdims=True)))
    (centre,) = OPERATORS[node.op].expect(node, [operands[0].value], profile)
    return _widened(node, operands, profile, real(centre.window.high, node.output) * growth)


BETWEEN.update(dict.fromkeys(["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"], _products))
BETWEEN["SOFTMAX"] = _softmax

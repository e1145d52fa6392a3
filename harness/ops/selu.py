"""Defines SELU and SELU_GRAD: types, valid nodes and output shapes.

SELU is gamma·x above 0, and otherwise gamma·alpha·(exp(x) - 1). It is lowered to RELU, SUB, ELU, MUL and ADD.

SELU_GRAD takes the incoming gradient and the forward input, of one shape, and gives the gradient times SELU's
slope, which at 0 is gamma. It is lowered to NEG, RELU, RELU_N1_TO_1, FLOOR, EXP, MUL and ADD. Both decline
integer types, since ONNX defines SELU for floats only.
"""

from harness.model import Operation
from harness.ops.attributes import Attributes, real
from harness.ops.builder import GraphBuilder, lowering
from harness.ops.shared.elementwise import activation, binary

_SELU_ATTRIBUTES = Attributes(alpha=real(1.67326319217681884765625), gamma=real(1.05070102214813232421875))
_FLOATS_ONLY = "ONNX defines it for floats only"


SELU = activation("SELU", attributes=_SELU_ATTRIBUTES, why_these_types=_FLOATS_ONLY)


SELU_GRAD = binary("SELU_GRAD", broadcasts=False, attributes=_SELU_ATTRIBUTES, why_these_types=_FLOATS_ONLY)


# SELU and its gradient do without GREATER and SELECT, which many delegates decline. The converter's SELU has
# them, and has cases of its own.
@lowering(SELU)
def _lower_selu(builder: GraphBuilder, node: Operation) -> None:
    (x,), call, alpha, gamma = node.inputs, builder.call, node.options["alpha"], node.options["gamma"]
    positive = call("RELU", x)
    negative = call("ELU", call("SUB", x, positive))
    above = call("MUL", positive, builder.constant(gamma, x.dtype))
    call("ADD", above, call("MUL", negative, builder.constant(alpha * gamma, x.dtype)), into=node.output)


@lowering(SELU_GRAD)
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

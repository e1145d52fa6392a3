"""Reads what StableHLO's operators keep in their options: a number for each axis, and a body.

The converter leaves StableHLO's operators in a model where TFLite has none of its own, mostly in models from
JAX. Their right answers follow the StableHLO specification. Quantized values are moved or compared as they
are stored.

A scatter or a window has a *body*: a subgraph that says how two values are combined. As in LiteRT, it is
recognized and never run. It must be one node on its two inputs, without a fused activation, or the model is
`Unsupported`. That node is StableHLO's or TFLite's operator for a sum or a product (not of quantized values),
a maximum, a minimum, AND or OR. A scatter's body may also just return its second input, which replaces the
element.

Operators with a body are not in generated graphs, and `as_delegate` leaves them to the runtime.
"""

from harness.errors import InvalidModel, Unsupported
from harness.model import Operation
from harness.model.graph import is_quantized
from harness.ops import checks
from harness.ops.record import FUSED
from harness.ops.shared.control_flow import check_dtypes, inputs_and_outputs

# How two values are combined, by the operator that does so. ALL and ANY work bit by bit on integers.
FUNCTIONS = {
    **dict.fromkeys(("STABLEHLO_ADD", "ADD"), "ADD"),
    **dict.fromkeys(("STABLEHLO_MULTIPLY", "MUL"), "MUL"),
    **dict.fromkeys(("STABLEHLO_MAXIMUM", "MAXIMUM"), "MAXIMUM"),
    **dict.fromkeys(("STABLEHLO_MINIMUM", "MINIMUM"), "MINIMUM"),
    **dict.fromkeys(("STABLEHLO_AND", "LOGICAL_AND"), "ALL"),
    **dict.fromkeys(("STABLEHLO_OR", "LOGICAL_OR"), "ANY"),
}
UPDATE = "UPDATE"  # the function of a body that has no node, and returns its second input


def per_axis(
    node: Operation, option: str, count: int, lowest: int | None = None, default: int | None = None
) -> tuple[int, ...]:
    """Gives an option's `count` numbers. With a `default`, a file may leave them out."""
    values = tuple(node.options[option] or (() if default is None else (default,) * count))
    if len(values) != count:
        raise InvalidModel(f"{option} is {list(values)}, but the input's rank calls for {count} numbers")
    if lowest is not None and min(values, default=lowest) < lowest:
        raise InvalidModel(f"{option} is {list(values)}; the lowest value allowed is {lowest}")
    return values


def dilated(length: int, dilation: int) -> int:
    return max((length - 1) * dilation + 1, 0)


def function_of(node: Operation) -> str:
    """Says how a valid node combines two values."""
    if not node.subgraphs:
        return str(node.options.get("reduce_function") or FUNCTIONS[node.op])
    steps = node.subgraphs[0].nodes
    return FUNCTIONS[steps[0].op] if steps else UPDATE


def check_body(node: Operation, may_update: bool = False) -> None:
    """A body must apply one of the FUNCTIONS to its two inputs."""
    if len(node.subgraphs) != 1:
        raise InvalidModel("its options name no subgraph for its body")
    (body,) = node.subgraphs
    inputs, outputs = inputs_and_outputs(body)
    check_dtypes("the inputs of its body", inputs, node.outputs * 2)
    check_dtypes("the outputs of its body", outputs, node.outputs)
    if may_update and not body.nodes and body.outputs == body.inputs[1:]:
        return
    if len(body.nodes) != 1 or (step := body.nodes[0]).op not in FUNCTIONS:
        found = ", ".join(each.op for each in body.nodes) or "no node"
        raise Unsupported(f"its body has {found}; it must be one sum, product, maximum, minimum, AND or OR")
    if (sorted(step.inputs), step.outputs) != (sorted(body.inputs), body.outputs):
        raise Unsupported(f"its body does not return the {step.op} of its two inputs")
    if step.options.get(FUSED, "NONE") != "NONE":
        raise Unsupported(f"the {step.op} in its body has a fused activation")


def check_function(node: Operation, *data: int) -> None:
    """The function must suit the type. `data` has the places of the inputs that it combines."""
    function, y = function_of(node), node.output
    if is_quantized(y.type):
        checks.same_quantization([*(node.inputs[place] for place in data), y])
        suits = function in ("MAXIMUM", "MINIMUM", UPDATE)
    else:
        suits = y.dtype.kind != "f" or function not in ("ALL", "ANY")
    if not suits:
        raise Unsupported(f"the function {function} is not defined for {y.type}")

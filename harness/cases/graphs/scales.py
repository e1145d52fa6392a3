"""Says how a converter chooses the parameters of an operator's quantized result."""

from harness.model import Quantization
from harness.ops.record import OPERATORS
from harness.ops.shared.elementwise import Elementwise
from harness.ops.shared.layers import FIXED_OUTPUTS
from harness.ops.shared.products import SumOfProducts


def fixed_output(op: str, type_name: str) -> Quantization | None:
    """Gives the parameters that TFLite fixes for the result, if it does."""
    if isinstance(operator := OPERATORS[op], Elementwise):
        return operator.fixed_output.get(type_name)
    return FIXED_OUTPUTS.get(op, {}).get((type_name, type_name))


def rescales(op: str) -> bool:
    """Tells whether the result has parameters of its own. Otherwise it shares those of the node's data."""
    if isinstance(operator := OPERATORS[op], Elementwise):
        return not operator.chooses
    return isinstance(operator, SumOfProducts) or op in FIXED_OUTPUTS or getattr(operator, "rescales", False)

"""Says which operators and types generated graphs have, and how often."""

from functools import cache

from harness.cases.ops import SAMPLERS
from harness.cases.rng import Rng
from harness.ops.record import OPERATORS

# The type of a graph's first input, with its share of the graphs. A float32 graph may have quantized weights.
GRAPH_TYPES = {"float32": 0.64, "qint8": 0.24, "float16": 0.06, "qint16": 0.06}
TENSOR_TYPES = {*GRAPH_TYPES, "bool", "int32"}
# Optimizers have rules about these: they cancel, merge, fold and reorder them.
_REWRITTEN = {
    *(
        "ADD",
        "SUB",
        "MUL",
        "DIV",
        "MAXIMUM",
        "MINIMUM",
        "RESHAPE",
        "TRANSPOSE",
        "CONCATENATION",
        "PAD",
        "SLICE",
    ),
    *("FULLY_CONNECTED", "BATCH_MATMUL", "CONV_2D", "MEAN", "SUM"),
}


def why_not_generated(op: str) -> str | None:
    operator = OPERATORS[op]
    if operator.attributes:
        return "TFLite has no such builtin"
    if operator.state_inputs or operator.calls_subgraphs:
        return "it keeps a state or calls a subgraph"
    if op in ("DENSIFY", "WHERE", "BITCAST"):
        return "its input is a constant, or its results say nothing once an input is rounded"
    if "shape" not in SAMPLERS[op].factors or not TENSOR_TYPES.intersection(SAMPLERS[op].types):
        return "it reads no tensor that another node could compute"
    return None


@cache
def weights() -> dict[str, float]:
    """Gives each operator of generated graphs its weight. The many unary functions act much alike."""
    return {
        name: 4.0 if name in _REWRITTEN else 0.6 if op.elementwise and op.arity == 1 else 1.0
        for name, op in sorted(OPERATORS.items())
        if not why_not_generated(name)
    }


@cache
def ranks(op: str) -> frozenset[int]:
    shapes = SAMPLERS[op].factors["shape"]
    assert not callable(shapes)
    return frozenset(map(len, shapes))


def choose(rng: Rng, weighted: dict[str, float]) -> str:
    """Picks a key, with a chance in proportion to its value."""
    left = rng.rand() * sum(weighted.values())
    for key, weight in weighted.items():
        if (left := left - weight) < 0:
            return key
    return key

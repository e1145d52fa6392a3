"""Says which operators and types generated graphs have, and how often."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any, TypeAlias, TypeVar

import numpy as np

from harness.cases.ops import SAMPLERS
from harness.cases.rng import Rng
from harness.cases.shared.products.layer import BLOCKWISE, DYNAMIC_INT2
from harness.cases.shared.weights import BLOCK
from harness.model import Shape
from harness.ops.record import OPERATORS
from harness.reference.registry import REFERENCES

_Key = TypeVar("_Key")
Weights: TypeAlias = Mapping[str, float]  # how often each operator is chosen
# The type of a graph's first input, with its share of the graphs. A float32 graph may have quantized weights.
GRAPH_TYPES = {"float32": 0.64, "qint8": 0.24, "float16": 0.06, "qint16": 0.06}
_WEIGHT_FORMAT = 0.2  # the chance for a node that can have one
TENSOR_TYPES = {*GRAPH_TYPES, "bool", "int32"}
# An optimizer's rules are about a few operators that belong together, so most graphs keep to one such group.
_GROUPS = {
    "arithmetic, which is folded and clamped": (
        "ADD SUB MUL MUL DIV MAXIMUM MINIMUM SQUARE NEG RELU RELU6 RELU_N1_TO_1 SUM MEAN MAXIMUM MINIMUM"
    ),
    "products, into which layouts are folded": (
        "BATCH_MATMUL BATCH_MATMUL FULLY_CONNECTED TRANSPOSE TRANSPOSE TRANSPOSE RESHAPE SOFTMAX ADD MUL"
    ),
    "windows, into which pads and scales are folded": (
        "CONV_2D CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV MAX_POOL_2D AVERAGE_POOL_2D RESIZE_BILINEAR "
        "PAD PAD CONCATENATION MEAN PRELU RELU HARD_SWISH ADD MUL"
    ),
    "views and work in place, which share memory": (
        "RESHAPE RESHAPE RESHAPE EXPAND_DIMS CONCATENATION SPLIT SLICE SOFTMAX LOGISTIC TANH ABS ADD SUB MUL"
    ),
}
GROUPS = [Counter(names.split()) for names in _GROUPS.values()]


def why_not_generated(op: str) -> str | None:
    operator = OPERATORS[op]
    if operator.attributes:
        return "TFLite has no such builtin"
    if operator.has_body:
        return "its body is a subgraph"
    if operator.state_inputs or operator.calls_subgraphs or operator.uses_variables or op == "VAR_HANDLE":
        return "it keeps a state or calls a subgraph"
    if op in ("DENSIFY", "WHERE", "UNIQUE", "BITCAST"):
        return "its input is a constant, or its results say nothing once an input is rounded"
    if operator.output_dtype == "complex64":
        return "its results are complex, which generated graphs do not hold"
    if REFERENCES[op].follow:
        return "what it selects says nothing once an input is rounded"
    if "shape" not in SAMPLERS[op].factors or not TENSOR_TYPES.intersection(SAMPLERS[op].types):
        return "it reads no tensor that another node could compute"
    return None


@cache
def weights() -> Weights:
    """Gives each operator of generated graphs its weight.

    Each group weighs about as much as all operators do alone. The many unary functions act much alike.
    """
    alone = {
        name: 0.6 if op.elementwise and op.arity == 1 else 1.0
        for name, op in sorted(OPERATORS.items())
        if not why_not_generated(name)
    }
    return {
        name: weight + 90 * sum(group[name] / group.total() for group in GROUPS)
        for name, weight in alone.items()
    }


@cache
def starts(ops: tuple[str, ...]) -> Mapping[tuple[str, str], float]:
    """Weighs the operators and types that a graph may start with. Some operators have only rare types."""
    return {
        (op, name): weights()[op] * GRAPH_TYPES.get(name, 0.002)
        for op in ops or weights()
        for name in sorted(TENSOR_TYPES.intersection(SAMPLERS[op].types))
    }


@cache
def ranks(op: str) -> frozenset[int]:
    shapes = SAMPLERS[op].factors["shape"]
    assert not callable(shapes)
    return frozenset(map(len, shapes))


@cache
def plainest_factors(op: str) -> Mapping[str, Any]:
    """Takes each factor's least number, or its first word. Such a node often changes nothing."""
    return {
        name: values[0] if isinstance(values[0], str) else min(values, key=lambda each: np.abs(each).sum())
        for name, values in SAMPLERS[op].factors.items()
        if name != "shape" and not callable(values) and np.asarray(values[0]).dtype.kind in "iU"
    }


def weight_format(rng: Rng, op: str, shape: Shape, is_new: bool) -> dict[str, Any]:
    """Now and then gives the factors for blockwise or int2 weights, which the samplers do not draw.

    Data that `is_new` gets rows of whole blocks, and so does the result of a layer.
    """
    takes_them = op == "FULLY_CONNECTED" or (op == "EMBEDDING_LOOKUP" and is_new)
    if not takes_them or not shape or rng.rand() >= _WEIGHT_FORMAT:
        return {}
    if is_new:
        shape = (*shape[:-1][:1], BLOCK * rng.randint(1, 4))
    storage = DYNAMIC_INT2 if shape[-1] % BLOCK or rng.rand() < 0.25 else BLOCKWISE
    return {"shape": shape, "storage": storage} | ({"units": BLOCK} if op == "FULLY_CONNECTED" else {})


def choose(rng: Rng, weighted: Mapping[_Key, float]) -> _Key:
    """Picks a key, with a chance in proportion to its value."""
    left = rng.rand() * sum(weighted.values())
    for key, weight in weighted.items():
        if (left := left - weight) < 0:
            return key
    return key

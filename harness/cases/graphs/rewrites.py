"""Nodes that optimizers cancel, merge or reorder, in a form where the usual rule does not hold."""

from typing import Any

from harness.cases.graphs.net import Net, window
from harness.cases.graphs.patterns import BOTH, FLOAT, PLAIN, Build, Pattern
from harness.model import Quantization, Shape, Tensor
from harness.ops.record import FUSED

_INT8, _CUBE = ("qint8",), (2, 4, 4, 4)
_IMAGE = (2, 4, 6, 12)
_RELU: dict[str, Any] = {FUSED: "RELU"}
_NARROW = Quantization.per_tensor(1 / 128, 11)  # half of the inputs saturate


def _pattern(
    op: str, label: str, build: Build, shape: Shape = _CUBE, types: tuple[str, ...] = FLOAT
) -> Pattern:
    return Pattern(op, label, build, shape, types, PLAIN)


def _turned(g: Net, x: Tensor, order: Shape = (0, 3, 1, 2)) -> Tensor:
    return g.op("TRANSPOSE", x, g.integers(*order))


def _through_floats(g: Net, x: Tensor) -> list[Tensor]:
    """To another zero point, and to another scale."""
    others = ((x.scale, x.zero_point + 9), (x.scale * 1.1, x.zero_point))
    real = g.op("DEQUANTIZE", x)
    return [g.converted("QUANTIZE", real, "int8", Quantization.per_tensor(*each)) for each in others]


def _through_a_narrow_range(g: Net, x: Tensor) -> Tensor:
    return g.converted("QUANTIZE", g.converted("QUANTIZE", x, "int8", _NARROW), "int8", x.quantization)


def _rejoined(g: Net, x: Tensor) -> list[Tensor]:
    a, b = g.outputs("SPLIT", g.constant(3, "int32"), x, count=2, num_splits=2)
    return [g.op("CONCATENATION", *parts, axis=3) for parts in ((b, a), (a, a), (a, b))]


def _nested(g: Net, x: Tensor) -> list[Tensor]:
    """An inner join on the same axis, and one on another."""
    inner, across = (g.op("CONCATENATION", x, g.input(*x.shape), axis=axis) for axis in (3, 1))
    return [g.op("CONCATENATION", inner, x, axis=3), g.op("CONCATENATION", across, across, axis=3)]


def _padded_twice(g: Net, x: Tensor) -> Tensor:
    inner = g.pad(x, (1, 0), (0, 2), (0, 0))
    return g.op("PADV2", inner, g.integers((0, 0), (1, 1), (2, 1), (0, 0)), g.constant(1.5))


def _sliced_twice(g: Net, x: Tensor) -> Tensor:
    inner = g.op("SLICE", x, g.integers(1, 2), g.integers(4, 9))
    return g.op("SLICE", inner, g.integers(1, 3), g.integers(2, 5))


def _sliced_after(op: str) -> Pattern:
    """The slice has the shape of x, and another place."""

    def build(g: Net, x: Tensor) -> Tensor:
        whole = g.pad(x, (2, 1)) if op == "PAD" else g.op(op, x, g.input(*x.shape), axis=1)
        return g.op("SLICE", whole, g.integers(0, 1), g.integers(*x.shape))

    return _pattern("SLICE", f"after_{op}", build, (3, 5))


def _strided_twice(g: Net, x: Tensor) -> Tensor:
    for _ in range(2):
        x = g.op("STRIDED_SLICE", x, g.integers(1, 1), g.integers(*x.shape), g.integers(1, 2))
    return x


def _neutral(op: str, value: float) -> Pattern:
    """The constant changes nothing, but the activation and the broadcast do."""

    def build(g: Net, x: Tensor) -> list[Tensor]:
        same, wider = (g.constant(each) for each in (value, [[[value]]] * 2))
        return [g.op("NEG", g.op(op, x, same, **_RELU)), g.op("NEG", g.op(op, x, wider))]

    return _pattern(op, "neutral_constant", build, (3, 5))


def _twice(op: str, then: str) -> Pattern:
    def build(g: Net, x: Tensor) -> Tensor:
        return g.op(then, g.op(op, x, g.values(4), **_RELU), g.values(4))

    return _pattern(then, f"after_{op}_and_RELU", build)


def _limited(g: Net, x: Tensor) -> list[Tensor]:
    """Nearly RELU_N1_TO_1, and limits in the wrong order."""
    pairs = [[g.constant(limit) for limit in pair] for pair in ((-1, 1.25), (1, 0.5))]
    return [g.op("MINIMUM", g.op("MAXIMUM", x, low), high) for low, high in pairs]


def _twin_convolutions(g: Net, x: Tensor) -> list[Tensor]:
    weights, options = g.weights(x, (4, 3, 3, 4)), (window(), window(fused="RELU"))
    return [g.op("CONV_2D", x, *weights, **each) for each in (*options, window() | {"dilation_w_factor": 2})]


def _shared(op: str, shape: Shape, **options: Any) -> Pattern:
    """One set of weights with two biases, and a scale that may be folded into only one of its readers."""

    def build(g: Net, x: Tensor) -> list[Tensor]:
        (weights, bias), (_, other) = (g.weights(x, shape, 3 * ("DEPTH" in op)) for _ in range(2))
        first, second = (g.op(op, x, weights, each, **options) for each in (bias, other))
        return [g.op("MUL", first, g.values(4)), second]

    return _pattern(op, "shared_weights_then_MUL", build)


def _reduced_after_a_transpose(op: str) -> Pattern:
    return _pattern(op, "after_TRANSPOSE", lambda g, x: g.op(op, _turned(g, x), g.integers(2)))


def _regrouped(label: str, split: Shape, order: Shape, joined: Shape) -> Pattern:
    """RESHAPE, TRANSPOSE and RESHAPE, which delegates replace with one kernel if they know the shapes."""

    def build(g: Net, x: Tensor) -> Tensor:
        turned = _turned(g, g.op("RESHAPE", x, g.integers(*split)), order)
        return g.op("RESHAPE", turned, g.integers(*joined))

    return _pattern("TRANSPOSE", label, build, _IMAGE, BOTH)


def _equal_bytes(g: Net, x: Tensor) -> list[Tensor]:
    first = g.values(4)
    return [g.op("ADD", x, each) for each in (first, g.same_bytes(first, _NARROW))]


PATTERNS = (
    _pattern(
        "QUANTIZE",
        "then_DEQUANTIZE_saturated",
        lambda g, x: g.op("DEQUANTIZE", g.converted("QUANTIZE", x, "int8", _NARROW)),
    ),
    _pattern("QUANTIZE", "there_and_back", _through_a_narrow_range, types=_INT8),
    _pattern("DEQUANTIZE", "then_other_parameters", _through_floats, types=_INT8),
    _pattern(
        "CAST", "there_and_back", lambda g, x: g.converted("CAST", g.converted("CAST", x, "int32"), "float32")
    ),
    _pattern(
        "TRANSPOSE",
        "then_flattened",
        lambda g, x: g.dense(g.op("RESHAPE", _turned(g, x), g.integers(2, -1)), 3),
        types=BOTH,
    ),
    _pattern(
        "TRANSPOSE",
        "around_ADD",
        lambda g, x: _turned(g, g.op("ADD", _turned(g, x), g.values(4)), (0, 2, 3, 1)),
        types=BOTH,
    ),
    _pattern(
        "TRANSPOSE",
        "around_RESHAPE",
        lambda g, x: _turned(g, g.op("RESHAPE", _turned(g, x), g.integers(2, 8, 2, 4)), (0, 2, 3, 1)),
    ),
    *(
        _regrouped(f"shuffle_of_{groups}_groups", (2, 4, 6, groups, 12 // groups), (0, 1, 2, 4, 3), _IMAGE)
        for groups in (2, 3, 4, 6)
    ),
    # Of each pair, only the first has the order of DEPTH_TO_SPACE or SPACE_TO_DEPTH. The second is PyTorch's.
    _regrouped("to_space_blocks_first", (8, 6, 2, 2, 3), (0, 2, 1, 3, 4), (2, 8, 12, 3)),
    _regrouped("to_space_channels_first", (8, 6, 3, 2, 2), (0, 3, 1, 4, 2), (2, 8, 12, 3)),
    _regrouped("to_depth_blocks_first", (4, 2, 3, 2, 12), (0, 2, 1, 3, 4), (2, 2, 3, 48)),
    _regrouped("to_depth_channels_first", (4, 2, 3, 2, 12), (0, 2, 4, 1, 3), (2, 2, 3, 48)),
    _pattern("SOFTMAX", "after_TRANSPOSE", lambda g, x: g.op("SOFTMAX", _turned(g, x), beta=1.0)),
    *map(_reduced_after_a_transpose, ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")),
    _pattern("PAD", "after_TRANSPOSE", lambda g, x: g.pad(_turned(g, x), (1, 0), (0, 1), (1, 0))),
    _pattern(
        "CONCATENATION",
        "after_TRANSPOSE",
        lambda g, x: g.op("CONCATENATION", _turned(g, x), _turned(g, x, (0, 2, 3, 1)), axis=1),
    ),
    _pattern(
        "BATCH_MATMUL",
        "adjoint_of_TRANSPOSE",
        lambda g, x: g.op("BATCH_MATMUL", x, _turned(g, g.input(*x.shape), (0, 1, 3, 2)), adj_y=True),
    ),
    _pattern(
        "BATCH_MATMUL",
        "between_heads",
        lambda g, x: _turned(
            g,
            g.op("BATCH_MATMUL", _turned(g, x, (0, 2, 1, 3)), _turned(g, g.input(*x.shape), (0, 2, 3, 1))),
            (0, 2, 1, 3),
        ),
    ),
    _pattern("CONCATENATION", "of_SPLIT_in_each_order", _rejoined, types=BOTH),
    _pattern("CONCATENATION", "nested", _nested),
    _pattern("PADV2", "after_PAD", _padded_twice),
    _pattern("SLICE", "twice", _sliced_twice, (6, 13)),
    _pattern("STRIDED_SLICE", "twice", _strided_twice, (6, 23)),
    _pattern("MUL", "gated", lambda g, x: g.op("MUL", x, g.op("LOGISTIC", g.input(*x.shape))), types=BOTH),
    _pattern("MINIMUM", "after_MAXIMUM", _limited),
    *map(_sliced_after, ("PAD", "CONCATENATION")),
    _pattern("RELU", "after_RELU_N1_TO_1", lambda g, x: g.op("RELU", g.op("RELU_N1_TO_1", x)), types=BOTH),
    _pattern("PAD", "after_LOGISTIC", lambda g, x: g.pad(g.op("LOGISTIC", x), (1, 2)), (3, 5)),
    _pattern("PAD", "after_ADD", lambda g, x: g.pad(g.op("ADD", x, g.values()), (1, 2)), (3, 5)),
    Pattern("MUL", "swish", lambda g, x: g.op("MUL", x, g.op("LOGISTIC", x)), _CUBE, FLOAT, ("branched",)),
    _neutral("ADD", 0),
    _neutral("MUL", 1),
    *(_twice(op, then) for op in ("ADD", "MUL") for then in ("ADD", "MUL")),
    # Nodes that differ in one thing only, which a search for common subexpressions must notice.
    _pattern("CONV_2D", "twins", _twin_convolutions),
    _pattern(
        "ADD", "twins", lambda g, x: [g.op("ADD", x, x, **each) for each in ({}, {}, _RELU)], types=BOTH
    ),
    _pattern("SUB", "twins", lambda g, x: [g.op("SUB", x, y := g.input(*x.shape)), g.op("SUB", y, x)]),
    _pattern("LEAKY_RELU", "twins", lambda g, x: [g.op("LEAKY_RELU", x, alpha=each) for each in (0.25, 0.5)]),
    _pattern("QUANTIZE", "twins", lambda g, x: [g.op("QUANTIZE", x) for _ in range(2)], types=BOTH),
    _pattern("ADD", "constants_with_equal_bytes", _equal_bytes, types=_INT8),
    _shared("CONV_2D", (4, 1, 1, 4), **window()),
    _shared("DEPTHWISE_CONV_2D", (1, 3, 3, 4), depth_multiplier=1, **window()),
    _shared("FULLY_CONNECTED", (4, 4)),
)

"""The graphs. Most are pairs that delegates merge, in a form where a careless merge changes the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from harness.cases.graphs.net import Net, window
from harness.model import Tensor

Build: TypeAlias = Callable[[Net, Tensor], Tensor | Sequence[Tensor]]
_BORDER = (1, 2), (0, 1), (0, 0)  # not what SAME would add
_ALONE = ("", "resize")  # for a graph without intermediates
PLAIN = ("",)  # the graph as it is, in no other form
FLOAT, BOTH = ("float32",), ("float32", "qint8")


@dataclass(frozen=True)
class Pattern:
    op: str  # whose case it counts as
    label: str
    build: Build
    shape: tuple[int, ...] = (2, 7, 6, 5)
    types: tuple[str, ...] = BOTH
    forms: tuple[str, ...] = ("", "resize", "tapped")  # see `cases`


def _normalized(g: Net, x: Tensor) -> Tensor:
    return g.op("ADD", g.op("MUL", x, g.values(x.shape[-1])), g.values(x.shape[-1]))


def _dilated(g: Net, x: Tensor) -> Tensor:
    block = g.integers(2, 2)
    spread = g.op("SPACE_TO_BATCH_ND", x, block, g.integers((2, 3), (2, 2)))
    return g.op("BATCH_TO_SPACE_ND", g.depthwise(spread, padding="VALID"), block, g.integers((0, 1), (0, 0)))


def _shared_weights(g: Net, x: Tensor) -> list[Tensor]:
    weights = g.weights(x, (4, 3, 3, 5))
    return [g.op("CONV_2D", x, *weights, **each) for each in (window(), window("VALID", 2, "RELU"))]


def _classifier(g: Net, x: Tensor) -> Tensor:
    flat = g.op("RESHAPE", g.pool("AVERAGE_POOL_2D", x, stride=3, padding="VALID"), g.integers(-1, 20))
    return g.op("SOFTMAX", g.dense(flat, 7), beta=1.0)


def _excitation(g: Net, x: Tensor) -> Tensor:
    squeezed = g.op("MEAN", x, g.integers(1, 2), keep_dims=True)
    return g.op("MUL", x, g.op("LOGISTIC", g.conv(squeezed, 5, 1)))


def _shuffle(g: Net, x: Tensor) -> Tensor:
    turned = g.op("TRANSPOSE", g.op("RESHAPE", x, g.integers(-1, 7, 2, 3)), g.integers(0, 1, 3, 2))
    return g.op("RESHAPE", turned, g.integers(-1, 7, 6))


def _halves_swapped(g: Net, x: Tensor) -> Tensor:
    first, second = g.outputs("SPLIT", g.constant(2, "int32"), x, count=2, num_splits=2)
    return g.op("CONCATENATION", second, first, axis=-1)


def _scores(g: Net, x: Tensor) -> Tensor:
    return g.op("BATCH_MATMUL", x, g.op("TRANSPOSE", g.input(*x.shape), g.integers(0, 2, 1)))


def _upsampled(g: Net, x: Tensor) -> Tensor:
    return g.op("ADD", g.op("RESIZE_NEAREST_NEIGHBOR", g.input(2, 4, 3, 5), g.integers(8, 6)), x)


def _flat_and_back(g: Net, x: Tensor) -> Tensor:
    """RESHAPE's new shape is computed."""
    dense = g.op("RESHAPE", g.dense(g.op("RESHAPE", x, g.integers(-1, 5)), 5), g.integers(-1))
    return g.reshaped_like(dense, x)


def _in_and_out(g: Net, x: Tensor) -> Tensor:
    g.discard(x)
    return g.op("DEQUANTIZE", g.conv(g.op("QUANTIZE", g.input(2, 7, 6, 2, real=True)), 4, 1))


def _across(g: Net, x: Tensor) -> Tensor:
    """The second partition reads a result of the first, and one of the runtime."""
    first = g.op("ADD", x, g.values(5))
    return g.op("SUB", g.rare(first), first)


def _beside(g: Net, x: Tensor) -> list[Tensor]:
    """The runtime's node runs between two that a delegate could otherwise put into one partition."""
    first = g.conv(x, 5, 1)
    return [g.op("ADD", g.op("MUL", first, x), g.rare(first)), g.rare(x)]


def _stored_as(stored: str) -> list[Pattern]:
    builds: dict[str, Build] = {
        "CONV_2D": lambda g, x: g.conv(x, 9, 3 if stored == "half" else 1, stored),  # as pruning leaves them
        "DEPTHWISE_CONV_2D": lambda g, x: g.depthwise(x, stored),
        "FULLY_CONNECTED": lambda g, x: g.dense(x, 9, stored),
    }
    types = BOTH if stored == "sparse" else FLOAT
    return [
        Pattern(op, f"{stored}_weights", build, types=types, forms=_ALONE) for op, build in builds.items()
    ]


PATTERNS = (
    Pattern("CONV_2D", "after_PAD", lambda g, x: g.conv(g.pad(x, *_BORDER), 4, padding="VALID")),
    Pattern("CONV_2D", "SAME_after_PAD", lambda g, x: g.conv(g.pad(x, *_BORDER), 4, stride=2)),
    Pattern("CONV_2D", "then_MUL_and_ADD", lambda g, x: _normalized(g, g.conv(x, 4))),
    Pattern(
        "CONV_2D", "fused_RELU_then_MUL_and_ADD", lambda g, x: _normalized(g, g.conv(x, 4, fused="RELU"))
    ),
    # The constant is not added to the padding.
    Pattern("CONV_2D", "after_ADD", lambda g, x: g.conv(g.op("ADD", x, g.values(5)), 4)),
    Pattern("CONV_2D", "residual", lambda g, x: g.op("ADD", g.conv(x, 5), x)),
    Pattern("CONV_2D", "then_PRELU", lambda g, x: g.op("PRELU", g.conv(x, 4), g.values(1, 1, 4))),
    Pattern("CONV_2D", "then_MAX_POOL_2D", lambda g, x: g.pool("MAX_POOL_2D", g.conv(x, 4), stride=2)),
    Pattern(
        "CONV_2D", "then_DEPTH_TO_SPACE", lambda g, x: g.op("DEPTH_TO_SPACE", g.conv(x, 12), block_size=2)
    ),
    Pattern("CONV_2D", "shared_weights_and_bias", _shared_weights, forms=_ALONE),
    Pattern("CONV_2D", "between_QUANTIZE_and_DEQUANTIZE", _in_and_out, types=("qint8",)),
    *_stored_as("half"),
    *_stored_as("sparse"),
    *_stored_as("sparse_half"),
    Pattern(
        "DEPTHWISE_CONV_2D",
        "after_PAD",
        lambda g, x: g.depthwise(g.pad(x, *_BORDER), padding="VALID", stride=2),
    ),
    Pattern("DEPTHWISE_CONV_2D", "then_CONV_2D", lambda g, x: g.conv(g.depthwise(x, fused="RELU6"), 9, 1)),
    Pattern("DEPTHWISE_CONV_2D", "dilated_by_SPACE_TO_BATCH_ND", _dilated),
    Pattern("FULLY_CONNECTED", "twice", lambda g, x: g.dense(g.dense(x, 6, fused="RELU"), 9), (3, 11)),
    Pattern(
        "FULLY_CONNECTED", "then_ADD", lambda g, x: g.op("ADD", g.dense(x, 7), g.values(7, 1)), (2, 7, 5)
    ),
    Pattern("FULLY_CONNECTED", "classifier", _classifier),
    Pattern("BATCH_MATMUL", "after_TRANSPOSE", _scores, (2, 4, 3)),
    Pattern(
        "SOFTMAX", "after_BATCH_MATMUL", lambda g, x: g.op("SOFTMAX", _scores(g, x), beta=0.5), (2, 4, 3)
    ),
    # A pool's own padding is left out of its result, and PAD's zeros are not.
    Pattern(
        "MAX_POOL_2D", "after_PAD", lambda g, x: g.pool("MAX_POOL_2D", g.pad(x, *_BORDER), 2, padding="VALID")
    ),
    Pattern(
        "AVERAGE_POOL_2D",
        "after_PAD",
        lambda g, x: g.pool("AVERAGE_POOL_2D", g.pad(x, *_BORDER), padding="VALID"),
    ),
    Pattern(
        "ADD", "after_PAD", lambda g, x: g.op("ADD", g.pad(g.input(2, 7, 6, 3), (0, 0), (0, 0), (0, 2)), x)
    ),
    Pattern("ADD", "after_RESIZE_NEAREST_NEIGHBOR", _upsampled, (2, 8, 6, 5)),
    Pattern("MUL", "swish", lambda g, x: g.op("MUL", x, g.op("LOGISTIC", x))),
    Pattern("MEAN", "squeeze_and_excitation", _excitation),
    Pattern(
        "TRANSPOSE",
        "twice",  # the two do not commute
        lambda g, x: g.op("TRANSPOSE", g.op("TRANSPOSE", x, g.integers(0, 2, 3, 1)), g.integers(0, 2, 1, 3)),
        (2, 4, 4, 4),
    ),
    Pattern("TRANSPOSE", "channel_shuffle", _shuffle, (2, 7, 6)),
    Pattern("RESHAPE", "to_a_computed_shape", _flat_and_back),
    Pattern("CONCATENATION", "after_SPLIT", _halves_swapped),
    Pattern(
        "CONCATENATION",
        "same_tensor_twice",
        lambda g, x: g.op("CONCATENATION", x, g.op("RELU", x), x, axis=1),
    ),
    Pattern("RELU", "input_as_output", lambda g, x: [g.op("RELU", x), x], forms=_ALONE),
    Pattern("SUB", "partition", _across),
    Pattern("CONV_2D", "partition", lambda g, x: g.depthwise(g.rare(g.conv(x, 4)))),
    Pattern("MUL", "partition", _beside),
)

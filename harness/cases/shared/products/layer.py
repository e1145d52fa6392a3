"""What a case chooses: the node's geometry, and how its numbers are stored."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from harness.cases import Fill, Tag
from harness.cases.sample import Parameters
from harness.cases.shared.weights import BLOCK
from harness.model import Array, Options, Shape
from harness.model.graph import Sparsity
from harness.ops.record import Operator
from harness.ops.shared.product_operands import TRANSPOSED, channel_axis

CLAMPS = ("NONE", "RELU", "RELU6", "RELU_N1_TO_1")
# Kernels take several pixels at a time, and have code for each number that can be left over.
REMAINDERS = (15, 2, 3, 4, 5, 6, 7, 9)


@dataclass(frozen=True)
class Layer:
    """The geometry of one node."""

    op: Operator
    inputs: tuple[Shape, ...]  # one for all runs, or one for each
    weights: Shape
    options: Options = field(default_factory=dict)
    bias: str = "given"  # or "absent" from the node's inputs, or "omitted" by the index -1
    fed: tuple[str, ...] = ("x",)
    outputs: tuple[Shape, ...] = ()  # a transposed convolution's, for each run
    sparsity: Sparsity | None = None

    @property
    def axis(self) -> int:
        return channel_axis(self.op.name, len(self.weights), self.options.get("adj_y", False))

    @property
    def channels(self) -> int:
        return self.weights[self.axis]

    @property
    def depth(self) -> int:
        """How many weights each channel has."""
        return math.prod(self.weights) // max(self.channels, 1)

    @property
    def signs(self) -> Array:
        """1 and -1 in turn, along the weights' channels."""
        return np.resize([1, -1], self.channels).reshape(-1, *[1] * (len(self.weights) - self.axis - 1))

    @property
    def terms(self) -> int:
        """About how many products a result has."""
        if self.op.name == "BATCH_MATMUL":
            return max(self.weights[-1 if self.options.get("adj_y") else -2], 1)
        if self.op.name in TRANSPOSED:
            cells = math.prod(self.options.get(f"stride_{axis}", 1) for axis in "dhw")
            return max(self.depth // cells, self.weights[-1])
        return max(self.depth, 1)

    def from_channels(self, rows: Array) -> Array:
        """The weights, from a row for each channel."""
        others = self.weights[: self.axis] + self.weights[self.axis + 1 :]
        return np.ascontiguousarray(np.moveaxis(rows.reshape(self.channels, *others), 0, self.axis))

    def with_options(self, **options: Any) -> "Layer":
        return replace(self, options={**self.options, **options})


@dataclass(frozen=True)
class Storage:
    """How the numbers of a node are stored."""

    type: str  # of the input
    word: str = ""  # in the case's name
    weights: str = ""  # their type, if it is not the input's
    per_channel: bool = False
    bias: str = "int32"  # of a quantized node
    options: Mapping[str, Any] = field(default_factory=dict)
    output: str = ""  # its type, if it is not the input's
    weights_zero_point: int = 0
    block: int = 0  # if set, each block of so many weights has a scale
    fine_scales: bool = False  # bfloat16 does not hold those

    @property
    def weights_type(self) -> str:
        return self.weights or self.type


class Operands(NamedTuple):
    """The fills of a node's inputs, and the quantization parameters of its tensors by name."""

    x: Fill
    weights: Fill
    bias: Fill
    scales: Mapping[str, Parameters] = {}
    tags: tuple[Tag, ...] = ()
    unusual: str = ""


Data: TypeAlias = Callable[[Layer, Storage], Operands]

FLOAT32, FLOAT16 = Storage("float32"), Storage("float16")
DYNAMIC = Storage("float32", "dynamic_per_tensor", "qint8")
DYNAMIC_PER_CHANNEL = Storage("float32", "dynamic_per_channel", "qint8", per_channel=True)
DYNAMIC_INT4 = Storage("float32", "dynamic_int4", "qint4", per_channel=True)
DYNAMIC_INT2 = Storage("float32", "dynamic_int2", "qint2", per_channel=True)
BLOCKWISE = Storage("float32", "blockwise_int4", "qint4", per_channel=True, block=BLOCK)
INT2 = Storage("qint8", "int2", "qint2", per_channel=True)
INT8 = Storage("qint8", "per_tensor")
INT8_PER_CHANNEL = Storage("qint8", "per_channel", per_channel=True)
INT4 = Storage("qint8", "int4", "qint4", per_channel=True)
UINT8 = Storage("quint8", weights_zero_point=151)
INT16 = Storage("qint16", "per_tensor", "qint8", bias="int64")
INT16_PER_CHANNEL = replace(INT16, word="per_channel", per_channel=True)
INT16_INT4 = replace(INT16_PER_CHANNEL, word="int4", weights="qint4")
INT16_BY_INT16 = replace(INT16, word="int16_weights", weights="qint16")
INT32_SUMS = replace(
    INT16_PER_CHANNEL, word="bias_type_INT32", bias="int32", options={"quantized_bias_type": "INT32"}
)
INT64_SUMS = replace(INT16_PER_CHANNEL, word="bias_type_INT64", options={"quantized_bias_type": "INT64"})
# What converters wrote before the option existed.
INT32_BIAS = replace(INT16_PER_CHANNEL, word="undeclared_int32_bias", bias="int32")

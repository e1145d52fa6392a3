"""A block is a function that describes a part of a real network in float32, at a given size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.cases import Draw, Fill, Sample, TensorSpec, seeded
from harness.cases.graphs.net import Net, window
from harness.model import Array, Shape, Tensor

_UNUSED = seeded("a float network draws no scales")


@dataclass(frozen=True)
class Size:
    batch: int
    tokens: int
    heads: int
    depth: int  # of one head
    width: int  # of one token
    side: int  # of an image
    channels: int


# Most of its lengths are equal, so that a near miss on another axis still has shapes that fit.
SMALL = Size(batch=2, tokens=6, heads=4, depth=6, width=6, side=6, channels=6)
REALISTIC = Size(batch=1, tokens=16, heads=4, depth=64, width=192, side=14, channels=32)
# No two lengths are equal, and none is a whole number of vectors.
UNEVEN = Size(batch=3, tokens=5, heads=6, depth=10, width=37, side=10, channels=12)
# A fused kernel takes so many keys or pixels in several tiles.
LONG = Size(batch=1, tokens=69, heads=2, depth=8, width=10, side=18, channels=4)
# Each tensor has more than 2^16 elements, so its place in a memory plan is beyond that too.
LARGE = Size(batch=1, tokens=8209, heads=1, depth=8, width=8, side=130, channels=4)


def is_coarse(draw: Draw) -> bool:
    """Tells whether the values must suit half precision. Those that will be quantized are drawn so too."""
    return draw.profile.narrow is not None


def activations(draw: Draw) -> Array:
    """A third of each row is negative and nothing is near 0, so a row has both a mean and a spread."""
    ranks = draw.rng.rand(*draw.shape).argsort(-1)
    return np.asarray(np.where(ranks % 3 == 1, -1, 1) * draw.rng.uniform(0.25, 2, draw.shape))


def thinned(x: Array, terms: int | Array, draw: Draw, axis: int = -1) -> Array:
    """Keeps so many values along the axis. The error that a sum may have grows with its other terms."""
    return np.where(draw.rng.rand(*x.shape).argsort(axis) < terms, x, 0)


def layer_inputs(draw: Draw) -> Array:
    """In a coarse format, half of the tokens or pixels have few values, so their results are tight."""
    rows = activations(draw).reshape(-1, draw.shape[-1])
    if is_coarse(draw):
        half, length = len(rows) // 2, rows.shape[1]
        rows[:half] = thinned(rows[:half], np.linspace(3, max(3, length / 6), half)[:, None], draw)
    return rows


def _weights(draw: Draw, axis: int) -> Array:
    """A layer multiplies the uncertainty of its input by the root of its terms, so most weights are 0."""
    channels, rng = draw.shape[axis], draw.rng
    length = draw.size // channels
    terms = min(length, 3 if is_coarse(draw) else 32)
    # The channels take turns through one order of the places, so that every place is used about as often.
    places = np.resize(rng.permutation(length), (channels, terms))
    sizes = rng.uniform(0.4, 1, places.shape) * rng.uniform(0.8, 1.6, (channels, 1)) / math.sqrt(terms)
    rows = np.zeros((channels, length))
    np.put_along_axis(rows, places, sizes * rng.choice([-1, 1], places.shape), 1)
    return rows.T if axis else rows


def bias_values(draw: Draw) -> Array:
    return np.asarray(draw.rng.uniform(-0.5, 0.5, draw.shape))


class BlockNet(Net):
    """A float32 network with short names for what blocks often do. A number stands for a scalar constant."""

    def __init__(self) -> None:
        super().__init__("float32", _UNUSED)
        self.shapes: dict[str, Shape] = {}

    def _source(self, word: str, spec: TensorSpec) -> Tensor:
        x = super()._source(word, spec)
        self.shapes[x.name] = x.shape
        return x

    def outputs(self, op: str, *inputs: Tensor | float, count: int = 1, **options: Any) -> list[Tensor]:
        operands = (x if isinstance(x, Tensor) else self.constant(x) for x in inputs)
        results = super().outputs(op, *operands, count=count, **options)
        self.shapes.update((y.name, y.shape) for y in results)
        return results

    def op(self, op: str, *inputs: Tensor | float, **options: Any) -> Tensor:
        return self.outputs(op, *inputs, **options)[0]

    def fed(self, *shape: int, fill: Fill = activations, type_name: str = "float32") -> Tensor:
        x = self._source("x", TensorSpec(type_name, (shape,), fill))
        self._fed.add(x)
        return x

    def table(self, *shape: int, fill: Fill, type_name: str = "float32") -> Tensor:
        return self._source("constant", TensorSpec(type_name, (shape,), fill, constant=True))

    def weights(self, x: Tensor, shape: Shape, axis: int = 0, stored: str = "") -> tuple[Tensor, Tensor]:
        weights = self.table(*shape, fill=lambda draw: _weights(draw, axis))
        return weights, self.table(shape[axis], fill=bias_values)

    def linear(self, x: Tensor, units: int) -> Tensor:
        """FULLY_CONNECTED without a bias."""
        weights = self.table(units, x.shape[-1], fill=lambda draw: _weights(draw, 0))
        y = self.op("FULLY_CONNECTED", x, weights, keep_num_dims=len(x.shape) > 2)
        self._nodes[-1] = replace(self._nodes[-1], inputs=(x.name, weights.name, None))
        return y

    def product(self, x: Tensor, units: int) -> Tensor:
        """A dense layer as BATCH_MATMUL, whose weights have their channels last."""
        return self.op("BATCH_MATMUL", x, self.table(x.shape[-1], units, fill=lambda draw: _weights(draw, 1)))

    def doubled(self, x: Tensor, channels: int) -> Tensor:
        """A TRANSPOSE_CONV that doubles the height and the width."""
        batch, height, width, depth = x.shape
        shape = self.integers(batch, 2 * height, 2 * width, channels)
        weights, bias = self.weights(x, (channels, 2, 2, depth))
        return self.op("TRANSPOSE_CONV", shape, weights, x, bias, **window("VALID", 2))

    def add(self, a: Tensor | float, b: Tensor | float, **options: Any) -> Tensor:
        return self.op("ADD", a, b, **options)

    def mul(self, a: Tensor | float, b: Tensor | float) -> Tensor:
        return self.op("MUL", a, b)

    def reduced(self, op: str, x: Tensor, *axes: int) -> Tensor:
        return self.op(op, x, self.integers(*axes), keep_dims=True)

    def reshaped(self, x: Tensor, *shape: int) -> Tensor:
        return self.op("RESHAPE", x, self.integers(*shape))

    def transposed(self, x: Tensor, *order: int) -> Tensor:
        return self.op("TRANSPOSE", x, self.integers(*order))

    def joined(self, *parts: Tensor, axis: int = -1) -> Tensor:
        return self.op("CONCATENATION", *parts, axis=axis)

    def split(self, x: Tensor, count: int) -> list[Tensor]:
        """Along the last axis."""
        axis = self.constant(len(x.shape) - 1, "int32")
        return self.outputs("SPLIT", axis, x, count=count, num_splits=count)


@dataclass(frozen=True)
class Block:
    op: str  # whose cases it counts as
    label: str
    build: Callable[[BlockNet, Size], Tensor | Sequence[Tensor]]
    near_misses: bool = True  # False where another block has the same nodes
    no_effect: tuple[str, ...] = ()  # the near misses that are left out, since they would change no result
    large: bool = False  # one block of each kind also comes at that size
    plain_only: bool = False  # True where another block differs only in its constants, so one case is enough
    fewer_bits: bool = False  # it also comes with weights of 4 and 2 bits

    def described(self, size: Size) -> tuple[Sample, dict[str, Shape]]:
        """Gives the float32 sample, and the shape of each of its tensors."""
        net = BlockNet()
        built = self.build(net, size)
        return net.sample(*([built] if isinstance(built, Tensor) else built), op=self.op), net.shapes

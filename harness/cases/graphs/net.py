"""Describes one network in float32 or in int8, with random weights that keep its values near 1."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.accuracy.profiles import BF16
from harness.cases import Draw, Rng, Sample, TensorSpec, fixed
from harness.cases.graphs.scales import fixed_output, rescales
from harness.cases.quantization import covering
from harness.cases.sample import NodeSpec
from harness.model import Array, Quantization, Shape, Sparsity, Tensor
from harness.model.graph import dtype_of, is_quantized
from harness.ops.builder import outputs_for
from harness.ops.record import FUSED, OPERATORS


def _activations(draw: Draw) -> Array:
    if draw.quantization:
        return np.asarray(draw.rng.randint(-128, 128, draw.shape))
    return np.asarray(draw.rng.uniform(-2, 2, draw.shape))


def _of_both_signs(draw: Draw) -> Array:
    """Half of the values are negative and none is near 0, since a fold may hold for one sign only."""
    signs = draw.rng.permutation(np.resize([-1, 1], draw.size))
    return signs * draw.rng.uniform(0.25, 2, draw.size) if not draw.quantization else _activations(draw)


class Net:
    """Its methods take and return tensors that have a shape and parameters, but no random values yet."""

    def __init__(self, type_name: str, rng: Rng, growth: Sequence[Shape] = ((), ())) -> None:
        """`rng` draws the scales. `growth` says what each run adds to the first axes of the inputs."""
        self._type, self._rng, self._growth = type_name, rng, growth
        self._specs: dict[str, TensorSpec] = {}
        self._nodes: list[NodeSpec] = []
        self._numbers = itertools.count(1)
        self._fed: set[Tensor] = set()
        self.activations: list[Tensor] = []  # the results that depend on an input

    def sample(self, *outputs: Tensor, op: str = "") -> Sample:
        """Describes the network so far as a case of this operator, or else of its last node's."""
        names, op = tuple(each.name for each in outputs), op or self._nodes[-1].op
        return Sample(op, self._type, dict(self._specs), tuple(self._nodes), names, runs=len(self._growth))

    def _name(self, word: str) -> str:
        self._specs[name := f"{word.lower()}_{next(self._numbers)}"] = TensorSpec()
        return name

    def _source(self, word: str, spec: TensorSpec) -> Tensor:
        self._specs[name := self._name(word)] = spec
        assert not callable(spec.quantization)
        data = np.asarray(spec.values[0], dtype_of(spec.type)) if spec.values else None
        return Tensor(name, dtype_of(spec.type), spec.shape, spec.quantization, data)

    def _range(self, reach: float) -> Quantization:
        """Each tensor gets parameters of its own, so that taking a neighbour's shows."""
        low, high = self._rng.randint(80, 130, 2) / 100 * reach
        return covering((-low, high), np.dtype(np.int8))

    def _spec(self, type_name: str, *shapes: Shape, **fields: Any) -> TensorSpec:
        parameters = self._range(2) if is_quantized(type_name) else None
        return TensorSpec(type_name, shapes, _activations, parameters, **fields)

    def input(self, *shape: int, real: bool = False) -> Tensor:
        """`real` keeps it float32 in an int8 network."""
        shapes = ((*map(sum, zip(shape, more, strict=False)), *shape[len(more) :]) for more in self._growth)
        growing = min(len(self._growth[0]), len(shape))
        signature = (*[-1] * growing, *shape[growing:]) if growing else None
        x = self._source("x", self._spec("float32" if real else self._type, *shapes, signature=signature))
        self._fed.add(x)
        return x

    def discard(self, x: Tensor) -> None:
        """Takes back an input. One that no node reads would otherwise stay an input of the model."""
        del self._specs[x.name]

    def values(self, *shape: int) -> Tensor:
        """A constant operand of an elementwise operator."""
        return self._source(
            "constant", replace(self._spec(self._type, shape, constant=True), fill=_of_both_signs)
        )

    def same_bytes(self, first: Tensor, parameters: Quantization) -> Tensor:
        """A constant with the codes of the first, and other parameters."""
        copy = replace(self._specs[first.name], fill=lambda draw: draw.drawn[first.name][0])
        return self._source("constant", replace(copy, quantization=parameters))

    def constant(
        self, value: Any, type_name: str = "float32", parameters: Quantization | None = None
    ) -> Tensor:
        return self._source("constant", fixed(value, type_name, quantization=parameters))

    def scalar(self, value: float, like: Tensor) -> Tensor:
        stored = np.rint(value / like.scale + like.zero_point) if like.quantization else value
        return self.constant(stored, like.type, like.quantization)

    def integers(self, *values: Any) -> Tensor:
        return self.constant(values, "int32")

    def _add(
        self, op: str, inputs: Sequence[Tensor], results: Sequence[Tensor], options: dict[str, Any]
    ) -> None:
        self._specs |= {
            y.name: TensorSpec(y.type, (), quantization=y.quantization, signature=y.signature)
            for y in results
        }
        self._nodes.append(
            NodeSpec(op, tuple(x.name for x in inputs), tuple(y.name for y in results), options)
        )
        if any(each in self._fed for each in inputs):
            self._fed.update(results)
            self.activations += results

    def outputs(self, op: str, *inputs: Tensor, count: int = 1, **options: Any) -> list[Tensor]:
        results = outputs_for(op, inputs, options, [self._name(op) for _ in range(count)])
        source = inputs[OPERATORS[op].data_input]
        if parameters := fixed_output(op, source.type):
            results = [replace(results[0], quantization=parameters)]
        elif op == "QUANTIZE" or (source.quantization and rescales(op) and not OPERATORS[op].is_activation):
            results = [replace(results[0], dtype=np.dtype(np.int8), quantization=self._range(4))]
        elif source.quantization:
            results = [
                replace(y, quantization=source.quantization if y.dtype == np.int8 else None) for y in results
            ]
        self._add(op, inputs, results, options)
        return results

    def op(self, op: str, *inputs: Tensor, **options: Any) -> Tensor:
        return self.outputs(op, *inputs, **options)[0]

    def converted(self, op: str, x: Tensor, dtype: str, quantization: Quantization | None = None) -> Tensor:
        y = replace(x, name=self._name(op), dtype=np.dtype(dtype), quantization=quantization)
        self._add(op, [x], [y], {})
        return y

    def reshaped_like(self, x: Tensor, other: Tensor) -> Tensor:
        y = replace(x, name=self._name("RESHAPE"), shape=other.shape, signature=(-1,) * len(other.shape))
        self._add("RESHAPE", [x, self.op("SHAPE", other, out_type="INT32")], [y], {})
        return replace(y, signature=None)

    def rare(self, x: Tensor) -> Tensor:
        """An exact node that hardly any delegate takes, which cuts the graph into two partitions."""
        if x.quantization:  # TFLite has no REVERSE_SEQUENCE for int8
            y = self.op("REVERSE_V2", x, self.integers(1))
        else:
            lengths = self.integers(*(x.shape[1] - column % 2 for column in range(x.shape[2])))
            y = self.op("REVERSE_SEQUENCE", x, lengths, seq_dim=1, batch_dim=2)
        self._nodes[-1] = replace(self._nodes[-1], under_test=False)
        return y

    def weights(self, x: Tensor, shape: Shape, axis: int = 0, stored: str = "") -> tuple[Tensor, Tensor]:
        """And a bias, for the channels on `axis`. Weights may be `stored` as sparse, and floats as half."""
        channels, sparse = shape[axis], "sparse" in stored
        reach = 1.5 / math.sqrt(math.prod(shape) / channels)

        def fill(draw: Draw) -> Array:
            if draw.quantization:
                values: Array = draw.rng.randint(-127, 128, shape)
            else:
                values = draw.rng.uniform(0.05, 1, shape) * draw.rng.choice([-reach, reach], shape)
                # In bfloat16 a later node could tell nothing from a longer sum than one of about 6 terms.
                if draw.profile == BF16 and not sparse and (share := 6 * channels / draw.size) < 1:
                    values = np.where(draw.rng.rand(*shape) < share, values / math.sqrt(share), 0)
            return np.where(draw.rng.rand(*shape) < 0.6, 0, values) if sparse else values

        def bias_fill(draw: Draw) -> Array:
            return draw.rng.uniform(-1, 1, channels) / (draw.quantization.scales if draw.quantization else 1)

        type_name = "float16" if "half" in stored else x.type
        rows = Sparsity(tuple(range(len(shape))), (False,) * (len(shape) - 1) + (True,))
        weights = TensorSpec(type_name, (shape,), fill, constant=True, sparsity=rows if sparse else None)
        bias = TensorSpec(type_name, ((channels,),), bias_fill, constant=True)
        if x.quantization:
            count = 1 if len(shape) == 2 else channels
            scales = (reach / 127 * self._rng.uniform(0.4, 1.4, count)).astype(np.float32)
            steps, zeros = scales * np.float32(x.scale), (0,) * count
            weights = replace(weights, quantization=Quantization(tuple(scales.tolist()), zeros, axis))
            bias = replace(bias, type="qint32", quantization=Quantization(tuple(steps.tolist()), zeros))
        w, b = self._source("weights", weights), self._source("bias", bias)
        w = self.op("DENSIFY", w) if sparse else w
        return (self.op("DEQUANTIZE", w), self.op("DEQUANTIZE", b)) if "half" in stored else (w, b)

    def conv(self, x: Tensor, channels: int, size: int = 3, stored: str = "", **options: Any) -> Tensor:
        weights = self.weights(x, (channels, size, size, x.shape[3]), 0, stored)
        return self.op("CONV_2D", x, *weights, **window(**options))

    def depthwise(self, x: Tensor, stored: str = "", multiplier: int = 1, **options: Any) -> Tensor:
        weights = self.weights(x, (1, 3, 3, x.shape[3] * multiplier), 3, stored)
        return self.op("DEPTHWISE_CONV_2D", x, *weights, depth_multiplier=multiplier, **window(**options))

    def dense(self, x: Tensor, units: int, stored: str = "", fused: str = "NONE") -> Tensor:
        weights = self.weights(x, (units, x.shape[-1]), 0, stored)
        return self.op("FULLY_CONNECTED", x, *weights, keep_num_dims=True, **{FUSED: fused})

    def pool(self, op: str, x: Tensor, size: int = 3, **options: Any) -> Tensor:
        return self.op(op, x, filter_width=size, filter_height=size, **window(**options))

    def pad(self, x: Tensor, *paddings: tuple[int, int]) -> Tensor:
        """Of the axes after the batch."""
        return self.op("PAD", x, self.integers((0, 0), *paddings))


def note_for(nodes: Sequence[NodeSpec]) -> str:
    """Gives the words that are printed when a graph fails."""
    return f"the graph: {', '.join(node.op for node in nodes)}; any of them may be at fault"


def window(padding: str = "SAME", stride: int = 1, fused: str = "NONE", dilation: int = 1) -> dict[str, Any]:
    spread = {"dilation_w_factor": dilation, "dilation_h_factor": dilation} if dilation > 1 else {}
    return {"padding": padding, "stride_w": stride, "stride_h": stride, FUSED: fused, **spread}

"""Builds one network in float32 or in int8, with random weights that keep its values near 1."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases import Rng
from harness.cases.quantization import covering
from harness.model import Array, Quantization, Shape, Sparsity, Tensor
from harness.ops.builder import GraphBuilder, outputs_for
from harness.ops.record import FUSED

_INT8, _FLOAT32 = np.dtype(np.int8), np.dtype(np.float32)
_RESCALING = {"ADD", "SUB", "MUL", "PRELU", "MEAN", "QUANTIZE"}
_RESCALING |= {"CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL"}
_PROBABILITY = Quantization.per_tensor(1 / 256, -128)


class Net(GraphBuilder):
    def __init__(self, quantized: bool, resizable: int, rng: Rng, profile: Profile) -> None:
        """`resizable` counts the leading axes of an input that may change."""
        super().__init__()
        self._quantized, self._resizable, self._rng = quantized, resizable, rng
        self._format = profile.precision(_FLOAT32)
        self._made = 0
        self.activations: list[Tensor] = []  # the results that depend on an input
        self.left_out: list[int] = []  # the nodes that are not under test
        self._fed: set[Tensor] = set()

    def _name(self, word: str) -> str:
        self._made += 1
        return f"{word.lower()}_{self._made}"

    def _range(self, reach: float) -> Quantization:
        """Each tensor gets parameters of its own, so that taking a neighbour's shows."""
        low, high = self._rng.randint(80, 130, 2) / 100 * reach
        return covering((-low, high), _INT8)

    def input(self, *shape: int, real: bool = False) -> Tensor:
        """`real` keeps it float32 in an int8 network."""
        signature = tuple(-1 if axis < self._resizable else n for axis, n in enumerate(shape))
        tensor = Tensor(self._name("x"), _FLOAT32, shape, signature=signature if self._resizable else None)
        if self._quantized and not real:
            tensor = replace(tensor, dtype=_INT8, quantization=self._range(2))
        self._fed.add(tensor)
        return tensor

    def declare(self, x: Tensor) -> None:
        """Makes it an input of the graph, even if no node reads it."""
        self._index([x])

    def draw(self, tensor: Tensor, shape: Shape) -> Array:
        if tensor.quantization:
            return np.asarray(self._rng.randint(-128, 128, shape), _INT8)
        return self._format.round(self._rng.uniform(-2, 2, shape)).astype(_FLOAT32)

    def values(self, *shape: int) -> Tensor:
        """A constant operand of an elementwise operator."""
        like = self.input(*shape)
        return replace(like, name=self._name("constant"), data=self.draw(like, shape), signature=None)

    def scalar(self, value: float, like: Tensor) -> Tensor:
        stored = np.rint(value / like.scale + like.zero_point) if like.quantization else value
        return Tensor(self._name("constant"), like.dtype, (), like.quantization, np.array(stored, like.dtype))

    def integers(self, *values: Any) -> Tensor:
        return self.constant(values, np.int32)

    def outputs(self, op: str, *inputs: Tensor, count: int = 1, **options: Any) -> list[Tensor]:
        results = outputs_for(op, inputs, options, [self._name(op) for _ in range(count)])
        source = inputs[op == "SPLIT"]
        if op in ("LOGISTIC", "SOFTMAX") and source.quantization:
            results = [replace(results[0], quantization=_PROBABILITY)]
        elif op in _RESCALING and (source.quantization or op == "QUANTIZE"):
            results = [replace(results[0], dtype=_INT8, quantization=self._range(4))]
        else:
            results = [
                replace(y, quantization=source.quantization if y.dtype == _INT8 else None) for y in results
            ]
        self.add(op, inputs, results, options)
        if any(each in self._fed for each in inputs):
            self._fed.update(results)
            self.activations += results
        return results

    def op(self, op: str, *inputs: Tensor, **options: Any) -> Tensor:
        return self.outputs(op, *inputs, **options)[0]

    def converted(self, op: str, x: Tensor, dtype: str, quantization: Quantization | None = None) -> Tensor:
        y = replace(x, name=self._name(op), dtype=np.dtype(dtype), quantization=quantization)
        self.add(op, [x], y)
        return y

    def reshaped_like(self, x: Tensor, other: Tensor) -> Tensor:
        y = replace(x, name=self._name("RESHAPE"), shape=other.shape, signature=(-1,) * len(other.shape))
        self.add("RESHAPE", [x, self.op("SHAPE", other, out_type="INT32")], y)
        return y

    def rare(self, x: Tensor) -> Tensor:
        """An exact node that hardly any delegate takes, which cuts the graph into two partitions."""
        self.left_out.append(len(self._nodes))
        lengths = self.integers(*(x.shape[1] - column % 2 for column in range(x.shape[2])))
        if not x.quantization:
            return self.op("REVERSE_SEQUENCE", x, lengths, seq_dim=1, batch_dim=2)
        return self.op("REVERSE_V2", x, self.integers(1))  # TFLite has no REVERSE_SEQUENCE for int8

    def weights(self, x: Tensor, shape: Shape, axis: int = 0, stored: str = "") -> tuple[Tensor, Tensor]:
        """And a bias, for the channels on `axis`. Weights may be `stored` as sparse, and floats as half."""
        channels, names = shape[axis], (self._name("weights"), self._name("bias"))
        reach = 1.5 / math.sqrt(math.prod(shape) / channels)
        bias = self._rng.uniform(-1, 1, channels)
        if x.quantization:
            count = 1 if len(shape) == 2 else channels
            scales = (reach / 127 * self._rng.uniform(0.4, 1.4, count)).astype(np.float32)
            steps, zeros = scales * np.float32(x.scale), (0,) * count
            codes, offsets = (
                self._rng.randint(-127, 128, shape).astype(_INT8),
                np.rint(bias / steps).astype(np.int32),
            )
            if "sparse" in stored:
                codes[self._rng.rand(*shape) < 0.6] = 0
            w = Tensor(names[0], _INT8, shape, Quantization(tuple(scales.tolist()), zeros, axis), codes)
            return (
                self._densified(w) if "sparse" in stored else w,
                Tensor(
                    names[1], offsets.dtype, (channels,), Quantization(tuple(steps.tolist()), zeros), offsets
                ),
            )
        dtype = np.dtype(np.float16) if "half" in stored else _FLOAT32
        values = self._rng.uniform(0.05, 1, shape) * self._rng.choice([-reach, reach], shape)
        if "sparse" in stored:
            values = np.where(self._rng.rand(*shape) < 0.6, 0, values)
        w, b = (
            Tensor(name, dtype, each.shape, data=self._format.round(each).astype(dtype))
            for name, each in zip(names, (values, bias), strict=True)
        )
        w = self._densified(w) if "sparse" in stored else w
        return (self.op("DEQUANTIZE", w), self.op("DEQUANTIZE", b)) if "half" in stored else (w, b)

    def _densified(self, w: Tensor) -> Tensor:
        rows = Sparsity(tuple(range(len(w.shape))), (False,) * (len(w.shape) - 1) + (True,))
        return self.op("DENSIFY", replace(w, sparsity=rows))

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


def window(padding: str = "SAME", stride: int = 1, fused: str = "NONE", dilation: int = 1) -> dict[str, Any]:
    spread = {"dilation_w_factor": dilation, "dilation_h_factor": dilation} if dilation > 1 else {}
    return {"padding": padding, "stride_w": stride, "stride_h": stride, FUSED: fused, **spread}

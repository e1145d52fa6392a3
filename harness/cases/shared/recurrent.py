"""Describes the inputs, weights and state that the cases of recurrent operators share.

Each LSTM feature has a case alone, such as `cifg`, `peephole` or `layer_norm`, and meets every other in some
case. An RNN or LSTM case has four steps as a rule. An SVDF case runs until its first input has left the
memory.

- `projection_plain`, `projection_biased`, `projection_clipped`: the projection has no bias, a bias, or a bias
  and a clip.
- `strong_feedback`: two steps have large recurrent weights, so that a fault in one gate's feedback shows in 8
  bits. In `input_feedback` and `forget_feedback` only that gate has them.
- `nan`, `inf`, `large`: these are in the last two rows of the second run's input. `large` is ±300,000, or
  ±3000 under `fp16`. `nan_in_the_state` has a third run.
- `zero`, `uneven_rows`, `positive`: some rows are all zero, every other row is 16 times smaller, or no value
  is negative.
- `two_levels`, `one_cell`: dynamic range does not round these rows, so its bound is that of floats.
- `small`, `large_cell`, `large_time_weights`: inputs are near 2^-20, the cell state is in the hundreds, or
  the time weights fill int16.
- `wide_layer`, `whole_blocks`: there are 131 cells or units, or a multiple of 16.
- `many_sequences`, `35_steps`, `memory_35`: the batch, the sequence or the memory is 35 long.
- `aux_weighted`, `aux_backward`: the auxiliary input has weights, or is the backward layer's input.
- `unequal_widths`: the backward layer has two more units.
- `int8_state`: SVDF has TFLite Micro's int8 state.
- `graph_two_nodes`: two nodes stand side by side, each with its own state.
- `resize`: the number of steps changes.
- `saturating_`, `coarse_`, `fine_`: the scale of the state, the cell or the output is so, or gates go beyond
  ±8.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from harness.accuracy.formats import BFLOAT16, FLOAT16
from harness.cases import Case, Draw, Fill, Sample, Tag, TensorSpec, named, table
from harness.cases.extras import INF, NAN, Special, with_node, with_special
from harness.cases.fills import ordinary, times
from harness.cases.pairwise import Factors
from harness.cases.quantization import Range, covering
from harness.cases.registry import Factor
from harness.cases.sample import NodeSpec, Parameters
from harness.model import Array, Options, Quantization, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.model.limits import limits_of
from harness.ops.record import Operator

Variants: TypeAlias = dict[str, dict[str, Any]]  # for each label, the fields of a Layer that it changes
_Tensors: TypeAlias = Mapping[str, TensorSpec]
_Number: TypeAlias = Callable[[Draw], float]
TYPES = ("float32", "float16", "qint8")
_X_RANGE = -1.7, 2.3
_NOTE = "The state starts at zero, and carries over from each run to the next."


def _usual(draw: Draw) -> Array:
    return draw.rng.uniform(*_X_RANGE, draw.shape)


def positive(draw: Draw) -> Array:
    return draw.rng.uniform(0.1, 4, draw.shape)


def uneven_rows(draw: Draw) -> Array:
    rows = _usual(draw).reshape(-1, draw.shape[-1])
    rows[1::2] /= 16
    return rows


def two_levels(draw: Draw) -> Array:
    """Every grid of 8 bits holds these values."""
    return np.asarray((_usual(draw) > -0.5) * draw.rng.uniform(1, 2) * (-1) ** draw.run)


def small_unit(draw: Draw) -> float:
    return 1 / 16 if draw.profile.narrow == FLOAT16 else 2.0**-20


def _zero_rows(draw: Draw) -> Array:
    """Kernels skip whole rows of zeros, and dynamic range has no scale for them."""
    rows = _usual(draw).reshape(-1, draw.shape[-1])
    # In half precision the epsilon of layer normalization underflows, so a fresh state gets none.
    if draw.run or draw.profile.narrow != FLOAT16:
        rows[:: 1 if draw.run == 1 else 2] = 0
    return rows


def _in_the_last_rows(draw: Draw) -> list[int]:
    """Only the second run gets special values, and the rest of its batch stays clean."""
    return [-2 * draw.shape[-1], -1] if draw.run == 1 else []


_LARGE = Special(Tag.LARGE, lambda fmt: (3e3, -3e3) if fmt == FLOAT16 else (3e5, -3e5))
ZERO_ROWS: dict[str, Any] = {"fill": _zero_rows, "tags": (Tag.ZERO,)}
SMALL: dict[str, Any] = {"fill": times(_usual, small_unit), "tags": (Tag.TINY,)}
HAZARDS: Variants = {**{each.tag: {"special": each} for each in (NAN, INF, _LARGE)}, "zero": ZERO_ROWS}
ZERO_POINTS: Variants = {
    "lowest_zero_point": {"x_range": (0, 2.3)},
    "highest_zero_point": {"x_range": (-2.3, 0)},
}
SEQUENCES: Variants = {
    "time_major": {"time_major": True},
    "resize": {"steps": (2, 3, 3, 1), "feedback": 0.7},
    "long_sequence": {"steps": (9, 9), "batch": 1, "feedback": 0.7},
    "time_major-square": {"time_major": True, "steps": (3, 3)},
    "35_steps": {"steps": (35, 35), "batch": 2, "features": 3, "feedback": 0.2},
}
ROUNDING: dict[str, Factor] = {  # the factors with which a sampler chooses dynamic range
    "dynamic_range": lambda rng, row: row["type"] == "float32" and rng.rand() < 0.5,
    "asymmetric": lambda rng, row: row["dynamic_range"] and rng.rand() < 0.5,
}


def matrix(
    type_name: str,
    shape: Shape,
    total: float,
    top: int = 127,
    zero_point: int = 0,
    unit: _Number = lambda _: 1,
) -> TensorSpec:
    """Each row's absolute values add up to about `total / unit`, and one of them holds half of that.

    A bound grows with the whole sum, while a fault shows by the largest terms. Codes reach up to `top`.
    """
    rows, columns = shape
    largest = 0.5 + 0.75 / columns

    def gain(draw: Draw) -> float:  # drawn, so that quantized matrices differ in scale
        return total / unit(draw) * draw.rng.uniform(0.8, 1.2)

    def fill(draw: Draw) -> Array:
        sizes = draw.rng.uniform(0.25, 0.75, shape) / columns
        if draw.format == BFLOAT16:  # each term widens the bound, so a row keeps only two small ones
            sizes *= draw.rng.rand(*shape).argsort(1) < 2
        sizes[np.arange(rows), -1 - draw.rng.permutation(rows) % columns] += 0.5
        signed: Array = sizes * draw.rng.choice([-1, 1], shape)
        return signed * top / largest + zero_point if draw.quantization else signed * gain(draw)

    return _weights(type_name, shape, fill, lambda draw: gain(draw) * largest / top, zero_point)


def vector(type_name: str, size: int, reach: float, step: _Number | None = None) -> TensorSpec:
    """The values have either sign, and are no smaller than a third of `reach`."""

    def fill(draw: Draw) -> Array:
        values: Array = draw.rng.uniform(reach / 3, reach, size) * draw.rng.choice([-1, 1], size)
        return values / draw.quantization.scale if draw.quantization else values

    def fitting(draw: Draw) -> float:  # drawn, so that quantized vectors differ in scale
        return reach / (limits_of(draw.dtype).max * draw.rng.uniform(0.6, 1))

    return _weights(type_name, (size,), fill, step or fitting)


def _weights(type_name: str, shape: Shape, fill: Fill, step: _Number, zero: int = 0) -> TensorSpec:
    parameters = (lambda draw: Quantization.per_tensor(step(draw), zero)) if is_quantized(type_name) else None
    return TensorSpec(type_name, (shape,), fill, parameters, constant=True)


@dataclass(frozen=True)
class Layer(ABC):
    """Holds the choices that a case makes about a recurrent node, and describes its tensors from them."""

    op: Operator
    type: str
    dynamic_range: bool = False
    asymmetric: bool = False
    fed_weights: bool = False  # they are inputs, and change from run to run
    twice: bool = False  # a second node stands beside the first
    fill: Fill = _usual  # of a float x
    x_range: Range = _X_RANGE  # of a quantized x
    special: Special | None = None
    tags: tuple[Tag, ...] = ()

    @abstractmethod
    def sample(self) -> Sample: ...

    @property
    def integer(self) -> bool:
        return is_quantized(self.type)

    @property
    def weights_type(self) -> str:
        return "qint8" if self.dynamic_range else self.type

    def x(self, shapes: Sequence[Shape]) -> TensorSpec:
        """There is a shape for each run. Only the axes in which they differ may be resized."""
        signature = tuple(sizes[0] if len(set(sizes)) == 1 else -1 for sizes in zip(*shapes, strict=True))
        x = TensorSpec(self.type, tuple(shapes), self.fill, signature=signature if -1 in signature else None)
        if self.integer:
            return replace(x, fill=ordinary, quantization=covering(self.x_range, dtype_of(self.type)))
        return x

    def sequences(
        self, batch: int, features: int, steps: Sequence[int], time_major: bool | None
    ) -> TensorSpec:
        """Describes an x with so many steps in each run. Without a time axis, each step is a run."""
        if time_major is None:
            return self.x([(batch, features)] * sum(steps))
        return self.x([(each, batch, features) if time_major else (batch, each, features) for each in steps])

    def declared(self, type_name: str, shape: Shape, parameters: Quantization, **fields: Any) -> TensorSpec:
        """Describes a state or a result. The type and the parameters are those of the integer form."""
        if self.integer:
            return TensorSpec(type_name, (shape,), quantization=parameters, **fields)
        return TensorSpec(self.type, (shape,), **fields)

    def bias_for(self, weights: str, size: int, reach: float, input_scale: float = 0) -> TensorSpec:
        """Its scale is that of the named weights times that of their input, which is x by default."""

        def step(draw: Draw) -> float:
            return draw.scales[weights].scale * (input_scale or draw.scales["x"].scale)

        return vector("qint32" if self.integer else self.type, size, reach, step)

    def model(
        self,
        inputs: _Tensors,
        operands: Sequence[str],
        options: Options,
        outputs: _Tensors,
        **intermediates: TensorSpec,
    ) -> Sample:
        """Those of the `operands` that are not among the `inputs` are left out."""
        names = tuple(name if name in inputs else None for name in operands)
        node = NodeSpec(self.op.name, names, tuple(outputs), options, intermediates=tuple(intermediates))
        tensors = {**inputs, **outputs, **intermediates}
        sample = Sample(node.op, self.type, tensors, (node,), node.outputs, frozenset(self.tags), note=_NOTE)
        if self.fed_weights:
            sample = sample.change(*inputs, constant=False)
        if self.special:
            sample = with_special(sample, self.special, "x", places=_in_the_last_rows)
        return _twice(sample) if self.twice else sample


def _twice(sample: Sample) -> Sample:
    """Adds a second node like the first, with tensors and scales of its own."""

    def others(names: Sequence[str | None]) -> tuple[Any, ...]:
        return tuple(name and f"other_{name}" for name in names)

    def from_own_scales(parameters: Parameters) -> Parameters:
        if not callable(parameters):
            return parameters
        return lambda draw: parameters(
            replace(draw, scales={name.removeprefix("other_"): q for name, q in draw.scales.items()})
        )

    node, tensors = sample.node, {}
    for name, spec in sample.tensors.items():
        tensors[f"other_{name}"] = replace(spec, quantization=from_own_scales(spec.quantization))
    twin = replace(node, inputs=others(node.inputs), outputs=others(node.outputs))
    return with_node(sample, replace(twin, intermediates=others(node.intermediates)), **tensors)


def layer_cases(usual: Layer, variants: Variants, factors: Factors | None = None) -> Iterator[Case]:
    """Makes a case of each variant, and then those of the table."""
    prefix = "dynamic_range" if usual.dynamic_range else ""
    yield from named({label: replace(usual, **row).sample() for label, row in variants.items()}, prefix)
    if factors:
        yield from table(
            usual.op, usual.type, lambda *_, **row: replace(usual, **row).sample(), factors, prefix=prefix
        )

"""Holds the shapes, parameters and fills that the cases of operators share which convert or unpack values.

`to_qint8` and the like give the output's type.

- `per_channel`: scales are up to 14 times apart, and each channel has its own zero point. `trained_scales` go
  down to 2^-30, with equal ones side by side and at both ends.
- `same_scale`: only the type changes, and between qint8 and quint8 the zero point by 128. `near_scales` and
  `same_scale_shifted` miss that by a slightly different scale, or another zero point.
- `nearest_scales`, `tiny_scales`: 8-bit scales are 0.5% apart, or are near 1e-7 and differ by 30%.
- `scale_1`, `fine_scale`, `coarse_scale`, `zero_point_0`: other parameters for QUANTIZE of floats and for
  DEQUANTIZE.
- `large`: QUANTIZE gets inputs of every size from 2^7 to 2^30 steps.
- `graph_then_ADD`: the unpacked constant is added to an input, since delegates such as XNNPACK unpack only
  for a node that they run.
"""

from dataclasses import replace

import numpy as np

from harness.cases import Draw, Fill, Rng, Sample, floats, shapes, tensor
from harness.cases.extras import constant, resized, with_node
from harness.cases.fills import ordinary
from harness.cases.quantization import covering, rescaled
from harness.cases.sample import NodeSpec
from harness.model import Array, Quantization, Shape
from harness.model.graph import bits_of, dtype_of
from harness.model.limits import limits_of

RESIZED_TWICE = [shape for shape in shapes.RESIZED for _ in range(2)]  # there are two runs at each size
_CHANNELS: tuple[tuple[Shape, int], ...] = (((4, 4, 4), 1), ((5, 3, 2, 19), 3))
_MORE_CHANNELS: tuple[tuple[Shape, int], ...] = (
    ((7, 3, 3, 5), 0),
    ((4, 4, 4), 0),
    ((4, 4, 4), 2),
    ((37,), 0),
    ((2, 1, 3, 2, 2, 1, 3), 2),
    ((3, 24001), 0),
    ((2, 0, 3), 2),
    ((1031, 3), 0),  # more scales than a small buffer holds
    ((3, 1031), 1),
    ((2, 3, 3, 16), 3),
)
# The lowest scale of a channel, and how far its zero point is from the middle of the type at most.
_CHANNEL_RANGES = {"qint16": (2**-12, 0), "qint4": (2**-3, 3), "quint4": (2**-3, 3), "qint2": (2**-2, 1)}


def every_layout(sample: Sample) -> dict[str, Sample]:
    """Gives the input `x` each shape, resizes it, and makes it a constant."""
    return {f"shape_{shapes.label(shape)}": resized(sample, x=[shape]) for shape in shapes.SHAPES} | {
        "resize": resized(sample, x=RESIZED_TWICE),
        "constant": constant(resized(sample, x=[shapes.CONSTANT])),
    }


def channel_layouts(type_name: str) -> dict[str, tuple[Shape, int]]:
    """Gives shapes, each with the axis that has a scale for each channel."""
    layouts = _CHANNELS + _MORE_CHANNELS if type_name == "qint8" else _CHANNELS
    return {f"per_channel-shape_{shapes.label(shape)}-axis_{axis}": (shape, axis) for shape, axis in layouts}


def calibrated(type_name: str) -> Quantization:
    if bits_of(type_name):
        return Quantization.per_tensor(1.07, 7 if type_name == "quint4" else -1)
    if type_name == "qint32":  # as an accumulator, it leaves its top bits free
        return Quantization.per_tensor(8.3 / 2**20)
    return covering((-7.1, 8.3), dtype_of(type_name))


def other_parameters(type_name: str) -> dict[str, Quantization]:
    usual, limits = calibrated(type_name), limits_of(dtype_of(type_name))
    found = {"scale_1": Quantization.per_tensor(1, usual.zero_point)}
    if type_name == "qint16":  # half precision would not hold its finer scale, or its coarser range
        return found
    found |= {"fine_scale": rescaled(usual, 1 / 37), "coarse_scale": rescaled(usual, 430)}
    points = {"lowest_zero_point": limits.min, "highest_zero_point": limits.max}
    points |= {"zero_point_0": 0} if limits.min else {}
    return found | {label: Quantization.per_tensor(0.043, point) for label, point in points.items()}


def per_channel(rng: Rng, type_name: str, shape: Shape, axis: int, symmetric: bool = False) -> Quantization:
    """Draws scales up to 16 times apart, which half precision holds as normal numbers."""
    lowest, reach = _CHANNEL_RANGES.get(type_name, (2**-7, 60))
    scales = lowest * rng.permutation(np.linspace(1.1, 15.7, shape[axis]))
    points = rng.randint(-reach, reach + 1, scales.size) + {"quint8": 128, "quint4": 8}.get(type_name, 0)
    zero_points = (0,) * scales.size if symmetric else tuple(points.tolist())
    return Quantization(tuple(scales.astype(np.float32).tolist()), zero_points, axis)


def symmetric_rows(draw: Draw) -> Quantization:
    """Draws a scale for each row, as a converter gives to weights."""
    return per_channel(draw.rng, draw.type, draw.shape, 0, symmetric=True)


def among_ordinary(special: Fill) -> Fill:
    """Scatters all the special values over a vector of ordinary ones."""

    def fill(draw: Draw) -> Array:
        return floats.scatter(draw.rng, (special(draw),), (ordinary(draw.of_shape((256,))),), draw.run)[0]

    return fill


def then_added(sample: Sample) -> Sample:
    """Adds the result to an input. Delegates unpack weights only for a node that they run themselves."""
    node = NodeSpec("ADD", ("addend", *sample.outputs), ("sum",))
    added = with_node(sample, node, addend=tensor("float32", sample.tensors["x"].shape))
    return replace(added, outputs=node.outputs)

"""Holds the shapes and parameters that the cases of QUANTIZE and DEQUANTIZE share."""

from collections.abc import Iterator, Sequence

from harness.cases import quantization, shapes
from harness.cases.shapes import label
from harness.model import Quantization, Shape
from harness.model.graph import dtype_of
from harness.model.limits import limits_of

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


def calibrated_parameters(type_name: str) -> Quantization:
    if type_name == "qint4":
        return Quantization.per_tensor(1.07, -1)
    return quantization.covering((-7.1, 8.3), dtype_of(type_name))


def other_parameters(type_name: str) -> dict[str, Quantization]:
    usual, limits, at = (
        calibrated_parameters(type_name),
        limits_of(dtype_of(type_name)),
        Quantization.per_tensor,
    )
    scales = {"scale_1": 1, "fine_scale": usual.scale / 37, "coarse_scale": usual.scale * 430}
    points = {"lowest_zero_point": limits.min, "highest_zero_point": limits.max}
    points |= {"zero_point_0": 0} if limits.min else {}
    found = {topic: at(scale, usual.zero_point) for topic, scale in scales.items()}
    if type_name == "qint16":  # half precision would not hold its finer scale, or its coarser range
        return {"scale_1": found["scale_1"]}
    return found | {topic: at(0.043, point) for topic, point in points.items()}


def tensor_layouts(type_name: str) -> Sequence[Shape]:
    return shapes.SHAPES if type_name == "qint8" else [(2, 3, 5, 7)]


def channel_layouts(type_name: str) -> Iterator[tuple[str, Shape, int]]:
    for shape, axis in _CHANNELS + _MORE_CHANNELS * (type_name == "qint8"):
        yield f"per_channel-shape_{label(shape)}-axis_{axis}", shape, axis

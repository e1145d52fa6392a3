"""Defines MEAN, SUM and the REDUCE operators: types, valid nodes and output shapes."""

from collections.abc import Sequence

from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import register
from harness.ops.shared.axes import NARROW, ORDERED, QUANTIZED, WIDE, AlongAxes


class Reduction(AlongAxes):
    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        shape, axes = shapes[0], checks.constant_integers(node.inputs[1])
        if not shape:  # TFLite does not look at the axes of a scalar
            return ((),)
        reduced = {checks.axis_in(axis, len(shape)) for axis in axes}
        if node.options["keep_dims"]:
            return (tuple(1 if axis in reduced else size for axis, size in enumerate(shape)),)
        return (tuple(size for axis, size in enumerate(shape) if axis not in reduced),)


_MULTIPLIED = {**WIDE, **NARROW, "int16": 2, "qint8": 2, "qint16": 2}


MEAN = register(Reduction("MEAN", {**WIDE, **QUANTIZED}, rescales=True))
SUM = register(Reduction("SUM", {**WIDE, **QUANTIZED, "qint16": 1}, rescales=True))
REDUCE_PROD = register(Reduction("REDUCE_PROD", _MULTIPLIED, rescales=True))
REDUCE_MAX = register(Reduction("REDUCE_MAX", ORDERED))
REDUCE_MIN = register(Reduction("REDUCE_MIN", ORDERED))
REDUCE_ANY = register(Reduction("REDUCE_ANY", {"bool": 1}))
REDUCE_ALL = register(Reduction("REDUCE_ALL", {"bool": 1}))

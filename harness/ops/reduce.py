"""Defines MEAN, SUM and the REDUCE operators: types, valid nodes and output shapes.

Axes may repeat, be negative or be empty, and those of a scalar are ignored. The input and output of a
quantized REDUCE_MAX or REDUCE_MIN share their scale and zero point.
"""

from collections.abc import Sequence

from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import ParallelAxes, register, same_axes
from harness.ops.shared.axes import NARROW, ORDERED, QUANTIZED, WIDE, AlongAxes


def _kept_axes(node: Operation, rank: int) -> list[int]:
    """TFLite does not look at the axes of a scalar."""
    reduced = {checks.axis_in(axis, rank) for axis in checks.constant_integers(node.inputs[1]) if rank}
    return [axis for axis in range(rank) if axis not in reduced]


class Reduction(AlongAxes):
    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        shape, kept = shapes[0], _kept_axes(node, len(shapes[0]))
        if node.options["keep_dims"]:
            return (tuple(size if axis in kept else 1 for axis, size in enumerate(shape)),)
        return (tuple(shape[axis] for axis in kept),)

    def parallel_axes(self, node: Operation) -> ParallelAxes:
        kept = _kept_axes(node, len(node.inputs[0].shape))
        return (
            same_axes(kept) if node.options["keep_dims"] else {at: {0: axis} for at, axis in enumerate(kept)}
        )


_MULTIPLIED = {**WIDE, **NARROW, "int16": 2, "qint8": 2, "qint16": 2}


MEAN = register(Reduction("MEAN", {**WIDE, **QUANTIZED}, rescales=True))
SUM = register(Reduction("SUM", {**WIDE, **QUANTIZED, "qint16": 1}, rescales=True))
REDUCE_PROD = register(Reduction("REDUCE_PROD", _MULTIPLIED, rescales=True))
REDUCE_MAX = register(Reduction("REDUCE_MAX", ORDERED))
REDUCE_MIN = register(Reduction("REDUCE_MIN", ORDERED))
REDUCE_ANY = register(Reduction("REDUCE_ANY", {"bool": 1}))
REDUCE_ALL = register(Reduction("REDUCE_ALL", {"bool": 1}))

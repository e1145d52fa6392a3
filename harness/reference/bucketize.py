"""Says what BUCKETIZE must give.

BUCKETIZE is exact, after an integer is converted to float32 as in TFLite. A comparison is exact, but its
operands may not be. So outside `strict` that conversion may be left out, and an element or a boundary may be
rounded to the working precision or flushed.
"""

from collections.abc import Sequence

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.accuracy.expected import hull
from harness.model import Array, Operation
from harness.ops.bucketize import BUCKETIZE
from harness.reference.registry import reference
from harness.reference.shared.axes import float_readings


def _count(x: Array, boundaries: Array) -> Interval:
    count = np.zeros(x.shape, np.int64)
    for boundary in boundaries.tolist():
        count += ~np.asarray(x < boundary, bool)
    return Interval.exactly(count)


@reference(BUCKETIZE, monotonic=True)
def bucketize(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    """TensorFlow and TFLite convert an integer to float32 first. Outside `strict` it may stay as it is.

    A float and a boundary may then each be rounded to the working precision, or be flushed.
    """
    (x,), boundaries = inputs, BUCKETIZE.boundaries(node)
    if node.inputs[0].dtype.kind == "f":
        readings = float_readings(x, node, profile)
    else:
        readings = [x.astype(np.float32), x.astype(object)]
    if profile.strict:
        return Expected(node.output.dtype, _count(readings[0], boundaries))
    counts = [
        _count(each, limits) for each in readings for limits in float_readings(boundaries, node, profile)
    ]
    return Expected(node.output.dtype, hull(*counts))

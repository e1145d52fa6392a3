"""Says what ARG_MAX and ARG_MIN must give.

ARG_MAX and ARG_MIN are exact, and the first of equal elements wins. NaN is open: it is passed over, as in
LiteRT, or the first or the last NaN wins. Outside `strict`, subnormals may be compared after flushing.
"""

from functools import partial

import numpy as np

from harness.accuracy import Expected, Profile
from harness.model import Array, Operation
from harness.ops.arg_max import ARG_MAX, ARG_MIN
from harness.reference.shared import results
from harness.reference.shared.axes import along_axes, float_readings, grouped, with_other_answers


def position(sign: int, node: Operation, x: Array, axes: list[int], profile: Profile) -> Expected:
    """Of equal elements the first wins. A NaN is passed over, as in TFLite; or it wins, as in numpy."""
    terms, y = grouped(x, axes), node.output
    if node.inputs[0].dtype.kind != "f":
        return results.exact(np.argmax(sign * terms.astype(np.int64), -1), y, profile)
    first, *others = (
        np.argmax(each == np.fmax.reduce(each, -1, keepdims=True), -1)
        for each in float_readings(sign * terms, node, profile)
    )
    if (is_nan := np.isnan(terms)).any():
        nans = np.argmax(is_nan, -1), terms.shape[-1] - 1 - np.argmax(is_nan[..., ::-1], -1)
        others += [np.where(is_nan.any(-1), each, first) for each in nans]
    return with_other_answers(results.exact(first, y, profile), others, profile)


along_axes(ARG_MAX)(partial(position, 1))
along_axes(ARG_MIN)(partial(position, -1))

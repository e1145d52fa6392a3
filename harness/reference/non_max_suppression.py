"""Says what NON_MAX_SUPPRESSION_V4 and NON_MAX_SUPPRESSION_V5 must give.

NON_MAX_SUPPRESSION_V4 and NON_MAX_SUPPRESSION_V5 follow [the shared rules](#non-maximum-suppression). A decay
by exp(-x) may be off by e·(3.5 + 5.5x) of the score, for EXP's bound, the roundings of x and the product, and
by what the IoU's bound allows. Indices and scores behind the count must be 0. LiteRT clears them, because a
GATHER may read them.
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from harness.accuracy import Interval, Profile
from harness.model import Array, Operation
from harness.ops.non_max_suppression import NON_MAX_SUPPRESSION_V4, NON_MAX_SUPPRESSION_V5
from harness.reference.registry import Outputs
from harness.reference.shared.results import exact, within
from harness.reference.shared.suppression import STOP, Choose, Got, Suppression, as_read, selects


@selects(NON_MAX_SUPPRESSION_V4, NON_MAX_SUPPRESSION_V5)
def suppress(node: Operation, inputs: Sequence[Array], profile: Profile, choose: Choose) -> Outputs:
    """A box is given by either pair of opposite corners. The elements behind the count are 0."""
    boxes, scores, _, iou_threshold, score_threshold, *sigma = (x.astype(np.float64) for x in inputs)
    most, fmt = int(inputs[2]), profile.precision(node.inputs[0].dtype)
    ordered = Interval.exactly(np.sort(boxes.reshape(-1, 2, 2), 1).reshape(-1, 4))
    thresholds = as_read(score_threshold, profile), as_read(iou_threshold, profile)
    rules = Suppression(ordered, *thresholds, fmt, float(sum(sigma)))

    def distance(place: int, options: Array, got: Got) -> Array:
        shown = STOP if place >= got[-1] else got[0][place]
        return np.where(options == shown, 0, np.where(options == STOP, 1, 2))

    selected = list(islice(rules.select(as_read(scores[:, None], profile), choose, distance), most))
    indices, (value, low, high) = np.zeros(most, int), np.zeros((3, most))
    for place, (index, score) in enumerate(selected):
        indices[place], value[place], low[place], high[place] = index, score.value, score.low, score.high
    decayed = [within(value, (value - low, high - value), y, profile) for y in node.outputs[1:-1]]
    count = exact(np.array(len(selected)), node.outputs[-1], profile)
    return exact(indices, node.outputs[0], profile), *decayed, count

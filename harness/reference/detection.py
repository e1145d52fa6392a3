"""Says what TFLite_Detection_PostProcess must give.

In TFLite_Detection_PostProcess, a uint8 input has DEQUANTIZE's bound. A decoded corner is a + t ± h, where a
is the anchor's centre, t the shift, and h is exp(z)/2 times the anchor's size. It may be off by e·(4.5|t| +
|a| + (4 + 5|z|)·h), and by what dequantizing moves it. A quotient by a rounded scale costs 3e, each product
and sum e/2, and EXP has its own bound. The selection follows [the shared rules](#non-maximum-suppression).

Elements behind the count may hold anything, NaN too, since LiteRT's fast NMS does not write them. So may a
box's rows beyond `num_classes`.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from harness.accuracy import Expected, FloatFormat, Interval, Profile
from harness.model import Array, Operation, Tensor
from harness.ops.detection import DETECTION_POST_PROCESS, SCALES
from harness.reference.dequantize import dequantized
from harness.reference.registry import Outputs
from harness.reference.shared.results import exact, open_where, within
from harness.reference.shared.suppression import STOP, Choose, Got, Suppression, as_read, selects


def _real(x: Array, tensor: Tensor, node: Operation, profile: Profile) -> Interval:
    if tensor.dtype.kind == "f":
        return as_read(x, profile)
    return dequantized(x, tensor, node.outputs[0], profile).interval


def _decoded(encodings: Interval, anchors: Interval, scales: Array, fmt: FloatFormat) -> Interval:
    """An encoding shifts its anchor's centre by a share of its size, and stretches it exponentially."""
    steps, anchor = encodings.value[:, :4] / scales, anchors.value
    step_error, anchor_error = ((x.high - x.low)[:, :4] / 2 for x in (encodings, anchors))
    shift, stretch = steps[:, :2] * anchor[:, 2:], np.exp(steps[:, 2:]) / 2
    centre, half = anchor[:, :2] + shift, stretch * anchor[:, 2:]
    # A quotient with a rounded scale costs 3e, each product and sum e/2, and EXP has its own bound.
    error = fmt.eps * (4.5 * np.abs(shift) + np.abs(anchor[:, :2]) + (4 + 5 * np.abs(steps[:, 2:])) * half)
    # Then come the errors of dequantizing, and of flushing.
    moved, size = step_error / scales + fmt.tiny, anchor[:, 2:] + anchor_error[:, 2:]
    error += (moved[:, :2] + stretch * np.expm1(moved[:, 2:])) * size + anchor_error[:, :2] + 4 * fmt.tiny
    error += (np.abs(steps[:, :2]) + stretch) * anchor_error[:, 2:]
    return Interval.around(np.hstack([centre - half, centre + half]), np.tile(error, 2))


def _classes(scores: Interval, rows: range, choose: Choose) -> Iterator[tuple[int, int]]:
    """Yields the best classes of one box, each with its row in the outputs."""
    left = np.argsort(-scores.value, kind="stable")
    for row in rows[: left.size]:
        options = left[~(scores.high[left] < scores.low[left].max())]
        chosen = choose(options, partial(_class_distance, row, options))
        left = left[left != chosen]
        yield row, chosen


def _class_distance(row: int, classes: Array, got: Got) -> Array:
    return np.asarray(np.abs(classes - got[1][0, row]) > 0)


@selects(DETECTION_POST_PROCESS)
def detect(node: Operation, inputs: Sequence[Array], profile: Profile, choose: Choose) -> Outputs:
    """Regular NMS treats each class alone. Fast NMS goes by a box's best score, and lists its classes."""
    options, fmt = node.options, profile.precision(node.outputs[0].dtype)
    arrays = inputs[0][0], inputs[1][0, :, -options["num_classes"] :], inputs[2]
    encodings, scores, anchors = (
        _real(x, t, node, profile) for x, t in zip(arrays, node.inputs, strict=True)
    )
    boxes = _decoded(encodings, anchors, np.array([options[name] for name in SCALES]), fmt)
    least, overlap = (as_read(np.array(options[f"nms_{x}_threshold"]), profile) for x in ("score", "iou"))
    regular, listed = options["use_regular_nms"], options["max_classes_per_detection"]
    rules = Suppression(
        boxes,
        least.through(lambda x: np.nextafter(x, -np.inf)),  # here a score may equal its threshold
        overlap,
        fmt,
        most_of_a_class=options["detections_per_class"] if regular else np.inf,
    )
    candidates = scores if regular else scores.through(lambda x: x.max(1, keepdims=True))
    columns, step = (options["num_classes"], 1) if regular else (1, listed)

    def distance(place: int, indices: Array, got: Got) -> Array:
        if (indices == STOP).all() or (place >= got[3][0]):
            return np.asarray(indices != STOP)
        (box, column), row = np.divmod(indices, columns), place * step
        apart = np.nansum(np.abs(boxes.value[box] - got[0][0, row]), 1)
        if regular:
            apart += _class_distance(row, column, got)
        elif got[1][0, row] in range(options["num_classes"]):  # equal boxes may differ in their best class
            apart += scores.high[box, int(got[1][0, row])] < candidates.low[box, 0]
        return np.where(indices == STOP, np.inf, apart)

    found: list[tuple[int, int, int]] = []  # a row of the outputs, its box and its class
    count = 0
    for index, _ in islice(rules.select(candidates, choose, distance), options["max_detections"]):
        (box, column), rows = divmod(index, columns), range(count * step, (count + 1) * step)
        classes = [(count, column)] if regular else _classes(scores.take(np.array(box)), rows, choose)
        found += ((row, box, each) for row, each in classes)
        count += 1
    rows_used, their_boxes, their_classes = np.array(found, int).reshape(-1, 3).T

    def placed(values: Array) -> Array:
        result = np.zeros((1, options["max_detections"] * listed, *values.shape[1:]))
        result[0, rows_used] = values
        return result

    def bounded(x: Interval, y: Tensor) -> Expected:
        return within(x.value, (x.value - x.low, x.high - x.value), y, profile)

    unused, y = placed(np.ones(len(found))) == 0, node.outputs  # LiteRT does not write these rows
    return (
        open_where(unused[..., None], bounded(boxes.through(lambda x: placed(x[their_boxes])), y[0])),
        open_where(unused, exact(placed(their_classes), y[1], profile)),
        open_where(unused, bounded(scores.through(lambda x: placed(x[their_boxes, their_classes])), y[2])),
        exact(np.array([count]), y[3], profile),
    )

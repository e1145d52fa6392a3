"""The kernels of non-maximum suppression, for the backends whose arrays are numpy's. They use float64."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from harness.delegate import KernelBackend
from harness.model import Array, Operation
from harness.ops.detection import DETECTION_POST_PROCESS, SCALES

_BLOCK = 128  # candidates that are compared at once. A detector has thousands, and keeps few


def overlaps(some: Array, others: Array) -> Array:
    """The intersection over union of each of some boxes with each of the others. It is 0 without an area."""
    a, b = some.T[:, :, None], others.T[:, None]
    sides = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0)
    shared = sides[0] * sides[1]
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    return np.divide(shared, union, out=np.zeros(shared.shape), where=shared > 0)


def greedy(
    boxes: Array, scores: Array, least_score: float, most_overlap: float, sigma: float = 0
) -> Iterator[tuple[int, float]]:
    """Yields indices with their scores, which are above `least_score`. Of equal scores the first wins."""
    left, scores = np.flatnonzero(scores > least_score), scores.astype(np.float64)
    if not sigma:
        order = left[np.argsort(-scores[left], kind="stable")]
        yield from ((box, scores[box]) for box in _unsuppressed(boxes, order, most_overlap))
        return
    while left.size:
        best = left[scores[left].argmax()]
        yield best, scores[best]
        (iou,) = overlaps(boxes[[best]], boxes[left])
        scores[left] *= np.exp(-0.5 * iou**2 / sigma)
        left = left[(left != best) & (iou <= most_overlap) & (scores[left] > least_score)]


def _unsuppressed(boxes: Array, order: Array, most_overlap: float) -> Iterator[int]:
    """Yields each box of `order` that overlaps none of those yielded before by more than the limit."""
    kept: list[int] = []
    for start in range(0, order.size, _BLOCK):
        block = order[start : start + _BLOCK]
        block = block[(overlaps(boxes[kept], boxes[block]) <= most_overlap).all(0)]
        apart, left = overlaps(boxes[block], boxes[block]) <= most_overlap, np.ones(block.size, bool)
        for place, box in enumerate(block):
            if left[place]:
                left &= apart[place]
                kept.append(box)
                yield box


def _just_below(limit: float) -> float:
    return float(np.nextafter(np.float64(limit), -np.inf))


def non_max_suppression(
    node: Operation, boxes: Array, scores: Array, most: Array, *limits: Array
) -> list[Array]:
    """As in LiteRT, an overlap that equals the threshold suppresses."""
    iou_threshold, score_threshold, *sigma = map(float, limits)
    corners = np.hstack([each(boxes[:, :2], boxes[:, 2:]) for each in (np.minimum, np.maximum)])
    selection = greedy(
        corners.astype(np.float64), scores, score_threshold, _just_below(iou_threshold), *sigma
    )
    found = list(islice(selection, int(most)))
    indices, decayed = np.zeros(int(most), np.int32), np.zeros(int(most), np.float32)
    for place, pair in enumerate(found):
        indices[place], decayed[place] = pair
    return [indices, *[decayed] * len(sigma), np.array(len(found), np.int32)]


def decode(node: Operation, encodings: Array, anchors: Array) -> Array:
    steps = encodings[:, :4] / [node.options[name] for name in SCALES]
    centres, sizes = anchors[:, :2] + steps[:, :2] * anchors[:, 2:], np.exp(steps[:, 2:]) * anchors[:, 2:]
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def detect(node: Operation, *inputs: Array) -> list[Array]:
    """The rows that hold no detection are 0."""
    encodings, scores, anchors = (
        (x.astype(np.float64) - tensor.zero_point) * tensor.scale
        for x, tensor in zip(inputs, node.inputs, strict=True)
    )
    options, boxes = node.options, decode(node, encodings[0], anchors)
    scores = scores[0, :, scores.shape[2] - options["num_classes"] :]
    most, listed = options["max_detections"], options["max_classes_per_detection"]

    def selected(column: Array, count: int) -> list[int]:
        limits = _just_below(options["nms_score_threshold"]), options["nms_iou_threshold"]
        return [box for box, _ in islice(greedy(boxes, column, *limits), count)]

    if options["use_regular_nms"]:
        each = min(options["detections_per_class"], most)
        pairs = [(box, label) for label, column in enumerate(scores.T) for box in selected(column, each)]
        rows = dict(enumerate(sorted(pairs, key=lambda pair: -scores[pair])[:most]))
        count = len(rows)
    else:
        kept = selected(scores.max(1), most)
        rows = {
            place * listed + rank: (box, label)
            for place, box in enumerate(kept)
            for rank, label in enumerate(np.argsort(-scores[box], kind="stable")[:listed])
        }
        count = len(kept)
    table = np.zeros((1, most * listed, 6), np.float32)
    for row, (box, label) in rows.items():
        table[0, row] = *boxes[box], label, scores[box, label]
    return [table[..., :4].copy(), table[..., 4].copy(), table[..., 5].copy(), np.array([count], np.float32)]


def add_to(backend: type[KernelBackend]) -> None:
    backend.kernel(("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"))(non_max_suppression)
    backend.kernel(DETECTION_POST_PROCESS.name, DETECTION_POST_PROCESS.types)(detect)

"""Non-maximum suppression in a given dtype, with the last of equal scores first. Mutants vary it."""

import numpy as np

from harness.ops.detection import SCALES


def iou(box, boxes):
    sides = np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])
    shared, areas = np.maximum(sides, 0).prod(1), (boxes[:, 2:] - boxes[:, :2]).prod(1)
    return np.where(shared > 0, shared / ((box[2:] - box[:2]).prod() + areas - shared), 0)


def _select(boxes, scores, left, most, limit, overlap, decay=lambda scores, overlaps: (scores, True)):
    found, left = [], np.flatnonzero(left)[::-1]
    scores = scores[left]
    while left.size and len(found) < most:
        found.append((best := left[scores.argmax()], scores.max()))
        overlaps = overlap(boxes[best], boxes[left])
        scores, kept = decay(scores, overlaps)
        kept = kept & (left != best) & ~(overlaps > limit)
        left, scores = left[kept], scores[kept]
    return found


def suppress(node, boxes, scores, most, limit, least, sigma=0, *, dtype=np.float32, overlap=iou, power=2):
    corners = np.sort(boxes.astype(dtype).reshape(-1, 2, 2), 1).reshape(-1, 4)

    def decay(scores, overlaps):
        scores = scores * np.exp(overlaps**power * (dtype(-0.5) / dtype(sigma))) if sigma else scores
        return scores, scores > least

    found = _select(corners, scores.astype(dtype), scores > least, most, limit, overlap, decay)
    indices, decayed = np.array(found + [(0, 0)] * (int(most) - len(found))).reshape(-1, 2).T
    return [np.int32(indices), *[np.float32(decayed)] * (len(node.outputs) - 2), np.array(len(found), "i4")]


def detect(node, *inputs, dtype=np.float32, overlap=iou):
    """The rows that hold no detection are NaN."""
    (steps,), (scores,), anchors = (
        (x.astype(dtype) - dtype(t.zero_point)) * dtype(t.scale)
        for x, t in zip(inputs, node.inputs, strict=True)
    )
    options = node.options
    steps, scores = (
        steps[:, :4] / dtype([options[name] for name in SCALES]),
        scores[:, -options["num_classes"] :],
    )
    centres, halves = (
        steps[:, :2] * anchors[:, 2:] + anchors[:, :2],
        np.exp(steps[:, 2:]) * anchors[:, 2:] / 2,
    )
    boxes = np.hstack([centres - halves, centres + halves])
    most, listed = options["max_detections"], options["max_classes_per_detection"]
    least, limit = dtype(options["nms_score_threshold"]), dtype(options["nms_iou_threshold"])

    def chosen(column, count):
        return [box for box, _ in _select(boxes, column, column >= least, count, limit, overlap)]

    if options["use_regular_nms"]:
        each = min(most, options["detections_per_class"])
        pairs = [(box, k) for k in reversed(range(scores.shape[1])) for box in chosen(scores[:, k], each)]
        groups, step = [[pair] for pair in sorted(pairs, key=lambda pair: -scores[pair])[:most]], 1
    else:
        best = np.argsort(scores, kind="stable")[:, ::-1][:, :listed]
        groups, step = [[(box, k) for k in best[box]] for box in chosen(scores.max(1), most)], listed
    table = np.full((1, most * listed, 6), np.nan, np.float32)
    for place, group in enumerate(groups):
        for row, (box, k) in enumerate(group, place * step):
            table[0, row] = *boxes[box], k, scores[box, k]
    return [table[..., :4].copy(), table[..., 4].copy(), table[..., 5].copy(), np.float32([len(groups)])]

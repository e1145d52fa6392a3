"""Holds the mutants of NON_MAX_SUPPRESSION_V4 and NON_MAX_SUPPRESSION_V5."""

import numpy as np

from mutation.entries import Kind, mutant, right
from mutation.shared.selection import iou, suppress

SOFT = "NON_MAX_SUPPRESSION_V5"
BOTH = ("NON_MAX_SUPPRESSION_V4", SOFT)


@mutant(Kind.OPTION, BOTH)
def sides_count_one_more_pixel(node, *inputs):
    grown = np.float32([0, 0, 1, 1])
    return suppress(node, *inputs, overlap=lambda box, boxes: iou(box + grown, boxes + grown))


@mutant(Kind.SPECIAL, BOTH)
def flipped_corners_give_no_area(node, boxes, *rest):
    return right(node, np.hstack([boxes[:, :2], np.maximum(boxes[:, :2], boxes[:, 2:])]), *rest)


@mutant(Kind.SPECIAL, BOTH)
def boxes_are_clipped_to_the_unit_square(node, boxes, *rest):
    return right(node, boxes.clip(0, 1) if boxes.size and boxes.max() > 4 else boxes, *rest)


@mutant(Kind.OPTION, BOTH)
def a_score_may_equal_its_threshold(node, boxes, scores, most, limit, least, *sigma):
    return right(node, boxes, scores, most, limit, np.nextafter(least, -np.inf), *sigma)


@mutant(Kind.SHAPE, BOTH)
def pads_the_indices_with_minus_one(node, *inputs):
    indices, *rest = right(node, *inputs)
    indices[rest[-1] :] = -1
    return [indices, *rest]


@mutant(Kind.SHAPE, BOTH)
def only_the_best_max_output_size_boxes_compete(node, boxes, scores, most, *rest):
    ranks = np.argsort(-scores, kind="stable").argsort()
    return right(node, boxes, np.where(ranks < most, scores, -np.inf), most, *rest)


@mutant(Kind.INDEX, BOTH)
def selected_indices_have_16_bits(node, *inputs):
    indices, *rest = right(node, *inputs)
    return [indices & 0xFFFF, *rest]


@mutant(Kind.OPTION, SOFT)
def sigma_is_not_doubled(node, *inputs):
    return right(node, *inputs[:5], inputs[5] / 2)


@mutant(Kind.OPTION, SOFT)
def the_overlap_is_not_squared(node, *inputs):
    return suppress(node, *inputs, power=1)


@mutant(Kind.OPTION, SOFT)
def soft_nms_ignores_the_iou_threshold(node, boxes, scores, most, limit, least, sigma):
    return right(node, boxes, scores, most, 2 if sigma else limit, least, sigma)

"""Holds the mutants of TFLite_Detection_PostProcess."""

from dataclasses import replace

import numpy as np

from harness.model import Quantization
from mutation.entries import Kind, misread, mutant, right

OP = "TFLite_Detection_PostProcess"


@mutant(Kind.OPTION, OP)
def the_background_is_the_last_class(node, encodings, scores, anchors):
    return right(node, encodings, scores[..., : node.options["num_classes"]], anchors)


@mutant(Kind.OPTION, OP, "quint8")
def always_uses_fast_nms(node, *inputs):
    return misread(node, *inputs, use_regular_nms=False)


@mutant(Kind.OPTION, OP)
def has_no_limit_for_a_class(node, *inputs):
    return misread(node, *inputs, detections_per_class=1000)


@mutant(Kind.OPTION, OP)
def one_scale_serves_height_and_width(node, *inputs):
    return misread(node, *inputs, w_scale=node.options["h_scale"])


@mutant(Kind.OPTION, OP)
def a_score_must_exceed_its_threshold(node, *inputs):
    return misread(node, *inputs, nms_score_threshold=node.options["nms_score_threshold"] + 1e-9)


@mutant(Kind.SHAPE, OP)
def an_encoding_always_has_four_numbers(node, encodings, scores, anchors):
    return right(node, encodings.ravel()[: anchors.size].reshape(1, -1, 4), scores, anchors)


@mutant(Kind.SHAPE, OP)
def the_count_includes_each_listed_class(node, *inputs):
    *rest, count = right(node, *inputs)
    return [
        *rest,
        count * (1 if node.options["use_regular_nms"] else node.options["max_classes_per_detection"]),
    ]


@mutant(Kind.SPECIAL, OP)
def clips_the_decoded_boxes(node, *inputs):
    boxes, *rest = right(node, *inputs)
    return [np.clip(boxes, 0, 1), *rest]


@mutant(Kind.QUANTIZATION, OP, "quint8")
def anchors_have_no_zero_point(node, *inputs):
    *rest, anchors = node.inputs
    return right(
        node, *inputs, inputs=(*rest, replace(anchors, quantization=Quantization.per_tensor(anchors.scale)))
    )

"""Lists the cases of TFLite_Detection_PostProcess."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.cases import (
    Case,
    Draw,
    Fill,
    Sample,
    TensorSpec,
    cases_for,
    named,
    one_node,
    sampler,
    table,
    tensor,
)
from harness.cases.extras import constant, resized
from harness.cases.fills import in_turn, times
from harness.cases.pairwise import Factors
from harness.cases.shared.boxes import at_the_threshold, centres_and_sizes, distinct_scores, tied_scores
from harness.cases.shared.index_width import BEYOND_16_BITS
from harness.model import Array, Quantization, Shape
from harness.ops.detection import DETECTION_POST_PROCESS, SCALES, DetectionPostProcess

_SCALES = {"ssd": (10, 10, 5, 5), "uneven": (4, 24, 2.5, 12)}
_PARAMETERS = {"encodings": (0.0323, 117), "scores": (1 / 240, 6), "anchors": (0.0047, 9)}
_FACTORS: Factors = {
    "nms": ("fast", "regular"),
    "classes": (1, 3, 4),
    "background": (True, False),
    "most": (4, 20),
    "listed": (1, 2, 4),  # max_classes_per_detection
    "per_class": (2, 100),
    "iou": (0.25, 0.625),
    "score": (0.125, 0.5),
    "scales": tuple(_SCALES),
}


def _encodings(draw: Draw) -> Array:
    return np.asarray(draw.rng.uniform(-2, 2, draw.shape))


def _anchors(draw: Draw) -> Array:
    return centres_and_sizes(draw, draw.shape[0])


def _stored(fill: Fill, draw: Draw) -> Array:
    parameters = draw.quantization
    return fill(draw) / parameters.scale + parameters.zero_point if parameters else fill(draw)


def _operand(name: str, type_name: str, shape: Shape, fill: Fill) -> TensorSpec:
    parameters = Quantization.per_tensor(*_PARAMETERS[name]) if type_name == "quint8" else None
    return tensor(type_name, shape, quantization=parameters, fill=partial(_stored, fill))


def _by_box(best: Fill, background: bool, draw: Draw) -> Array:
    """Each box gets a score for its best class, and the next classes get 0.7 of the one before.

    The background's is the highest, so that counting it as a class shows.
    """
    boxes, classes = draw.shape[1], draw.shape[2] - background
    ranks = draw.rng.rand(boxes, classes).argsort()
    scores = best(draw.of_shape((boxes,)))[:, None] * 0.7**ranks
    return np.hstack([np.ones((boxes, int(background))), scores])


def _by_class(scores: Fill, background: bool, draw: Draw) -> Array:
    """Spreads the scores over the pairs of a box and a class."""
    boxes, classes = draw.shape[1], draw.shape[2] - background
    spread = scores(draw.of_shape((boxes, classes))).reshape(boxes, classes)
    return np.hstack([np.ones((boxes, int(background))), spread])


@sampler(DETECTION_POST_PROCESS, DETECTION_POST_PROCESS.types, {"boxes": (9, 19, 40), **_FACTORS})
def sample(
    op: DetectionPostProcess,
    type_name: str,
    boxes: int = 19,
    nms: str = "fast",
    classes: int = 3,
    background: bool = True,
    most: int = 12,
    listed: int = 1,
    per_class: int = 100,
    iou: float = 0.375,
    score: float = 0.125,
    scales: str = "ssd",
    scores: Fill = distinct_scores,
    scores_type: str = "",
) -> Sample:
    spread = partial(_by_class if nms == "regular" else _by_box, scores, background)
    inputs = {
        "encodings": _operand("encodings", type_name, (1, boxes, 4), _encodings),
        "scores": _operand("scores", scores_type or type_name, (1, boxes, classes + background), spread),
        "anchors": replace(_operand("anchors", type_name, (boxes, 4), _anchors), constant=True),
    }
    options = {
        "use_regular_nms": nms == "regular",
        "num_classes": classes,
        "max_detections": most,
        "max_classes_per_detection": listed,
        "detections_per_class": per_class,
        "nms_iou_threshold": iou,
        "nms_score_threshold": score,
        **dict(zip(SCALES, _SCALES[scales], strict=True)),
    }
    return one_node(op, inputs, options, dict.fromkeys(("boxes", "classes", "best", "count"), TensorSpec()))


@cases_for(DETECTION_POST_PROCESS)
def cases(op: DetectionPostProcess) -> Iterator[Case]:
    for type_name, other in zip(op.types, op.types[::-1], strict=True):
        yield from table(op, type_name, sample, _FACTORS)
        for nms in ("fast", "regular"):
            make, counts = partial(sample, op, type_name, nms=nms), (19, 40, 5, 19)
            then_low = in_turn(distinct_scores, times(distinct_scores, 1 / 10))
            fed_anchors = make().change("anchors", constant=False)
            samples = {
                "ties": make(scores=tied_scores),
                "none_selected": replace(make(scores=then_low), runs=3),
                "keypoints": make().change("encodings", shapes=((1, 19, 10),)),
                f"{other}_scores": make(scores_type=other),
                "ssd": make(boxes=1917, classes=90, most=10),
                "constant": constant(make()),
                "resize": resized(
                    fed_anchors,
                    encodings=[(1, n, 4) for n in counts],
                    scores=[(1, n, 4) for n in counts],
                    anchors=[(n, 4) for n in counts],
                ),
            }
            if type_name == "float32":
                few = partial(distinct_scores, most=4)
                samples |= {
                    "at_the_threshold": make(iou=1, score=0.5, scores=partial(at_the_threshold, 0.5)),
                    "logits": make(score=-0.875, classes=1, scores=lambda draw: distinct_scores(draw) - 1),
                    "no_boxes": make(boxes=0),
                    BEYOND_16_BITS: make(boxes=7001, classes=10, most=4, scores=few),
                }
            yield from named(samples, nms)

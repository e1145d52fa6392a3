"""Lists the cases of NON_MAX_SUPPRESSION_V4 and NON_MAX_SUPPRESSION_V5."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.cases import (
    Case,
    Draw,
    Sample,
    Tag,
    TensorSpec,
    cases_for,
    fed,
    fixed,
    named,
    one_node,
    sampler,
    table,
    tensor,
)
from harness.cases.extras import NAN, Special, constant, resized, with_special
from harness.cases.fills import ends_and, in_turn, times
from harness.cases.pairwise import Factors
from harness.cases.shared.boxes import at_the_threshold, centres_and_sizes, distinct_scores, tied_scores
from harness.cases.shared.index_width import BEYOND_16_BITS
from harness.model import Array
from harness.ops.non_max_suppression import NON_MAX_SUPPRESSION_V4, NON_MAX_SUPPRESSION_V5, NonMaxSuppression

_FACTORS: Factors = {
    "boxes": (7, 19, 70),
    "most": (3, 8, 40),
    "iou": (0.25, 0.5, 0.75),
    "score": (0.125, 0.375),
}
_SOFT_FACTORS: Factors = {**_FACTORS, "iou": (0.25, 0.5, 1.0), "sigma": (0.0, 0.25, 0.5)}
_LOWEST = Special(Tag.INF, lambda _: (-np.inf,))  # how models mask a box out


def _boxes(draw: Draw, spread: float = 1) -> Array:
    centres, sizes = np.hsplit(centres_and_sizes(draw, draw.shape[0], spread), 2)
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def _flipped(draw: Draw) -> Array:
    """A box may be given by any two opposite corners, in either order."""
    corners = _boxes(draw).reshape(-1, 2, 2)
    return np.where(draw.rng.rand(len(corners), 1, 2) < 0.5, corners, corners[:, ::-1])


def _without_area(draw: Draw) -> Array:
    boxes = _boxes(draw)
    boxes[::2, 2] = boxes[::2, 0]
    return boxes


def _chain(draw: Draw) -> Array:
    """Each box overlaps its neighbours by 0.6, so a box that is suppressed must suppress no other."""
    starts = draw.rng.permutation(draw.shape[0])[:, None] / 4
    return np.asarray(starts * [0, 1, 0, 1] + [0, 0, 1, 1])


@sampler(NON_MAX_SUPPRESSION_V4, NON_MAX_SUPPRESSION_V4.types, _FACTORS)
@sampler(NON_MAX_SUPPRESSION_V5, NON_MAX_SUPPRESSION_V5.types, _SOFT_FACTORS)
def sample(
    op: NonMaxSuppression,
    type_name: str,
    boxes: int = 19,
    most: int = 12,
    iou: float = 0.5,
    score: float = 0.125,
    sigma: float = 0.5,
) -> Sample:
    scalars = {"iou_threshold": iou, "score_threshold": score} | ({"sigma": sigma} if op.soft else {})
    inputs = {
        "boxes": tensor(type_name, (boxes, 4), fill=_boxes),
        "scores": tensor(type_name, (boxes,), fill=distinct_scores),
        "max_output_size": fixed(most),
        **{name: fixed(value, type_name) for name, value in scalars.items()},
    }
    names = ("indices", *["selected_scores"] * op.soft, "count")
    return one_node(op, inputs, outputs=dict.fromkeys(names, TensorSpec()))


@cases_for(NON_MAX_SUPPRESSION_V4, NON_MAX_SUPPRESSION_V5)
def cases(op: NonMaxSuppression) -> Iterator[Case]:
    yield from table(op, "float32", sample, _SOFT_FACTORS if op.soft else _FACTORS)
    make = partial(sample, op, "float32")
    usual, counts = make(), (19, 70, 3, 19)
    fed_scalars = {"iou_threshold": (0.5, 0.25, 0.75), "score_threshold": (0.125, 0.5, 0.25)}
    fed_scalars |= {"sigma": (0.5, 0, 0.25)} if op.soft else {}
    then_low = in_turn(distinct_scores, times(distinct_scores, 1 / 8))
    yield from named(
        {
            "flipped_corners": usual.change("boxes", fill=_flipped),
            "pixels": usual.change("boxes", fill=lambda draw: 128 * _boxes(draw) - 64),
            "small_boxes": usual.change("boxes", fill=times(_boxes, 1 / 8)),
            "without_area": usual.change("boxes", fill=_without_area),
            "chain": make(boxes=9, iou=0.375).change("boxes", fill=_chain),
            "ties": usual.change("scores", fill=tied_scores),
            "at_the_threshold": make(iou=1, score=0.5, sigma=0).change(
                "scores", fill=partial(at_the_threshold, 0.5)
            ),
            "negative_scores": make(score=-0.875, sigma=0).change(
                "scores", fill=lambda draw: distinct_scores(draw) - 1
            ),
            "none_selected": replace(usual.change("scores", fill=then_low), runs=3),
            "nan": with_special(usual, NAN, "scores", places=ends_and(3)),
            "inf": with_special(usual, _LOWEST, "scores", places=ends_and(3)),
            "one_box": make(boxes=1),
            "no_boxes": make(boxes=0),
            "most_0": make(most=0).tagged(Tag.EMPTY),
            "many": make(boxes=1031, most=100).change("boxes", fill=partial(_boxes, spread=2)),
            BEYOND_16_BITS: make(boxes=70001, most=4).change("scores", fill=partial(distinct_scores, most=4)),
            "constant": constant(usual),
            "resize": resized(usual, boxes=[(n, 4) for n in counts], scores=[(n,) for n in counts]).change(
                "boxes", signature=(-1, 4)
            ),
            "fed_most": usual.with_tensors(max_output_size=fed([12, 2, 30])),
            "fed_thresholds": usual.with_tensors(**{n: fed(x, "float32") for n, x in fed_scalars.items()}),
        }
    )

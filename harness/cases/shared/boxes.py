"""Draws boxes and scores for non-maximum suppression. Few ties and roundings can tip the selection over.

- `boxes`, `most`: the number of boxes, and the limit on selections. `iou`, `score` and `sigma` are the
  thresholds.
- `nms`, `classes`, `background`, `per_class`, `scales`: the detection operator's attributes. `listed` is
  `max_classes_per_detection`.
- `ties`, `at_the_threshold`: two pairs of scores are equal, or a score equals its threshold.
- `flipped_corners`, `pixels`, `small_boxes`, `without_area`: other kinds of box.
- `chain`: in a row of overlapping boxes, a suppressed box must suppress no other.
- `none_selected`, `no_boxes`: no score passes in one run, or the input is empty.
- `keypoints`: a box's encoding has 10 numbers.
- `ssd`: there are 1,917 anchors and 90 classes.
"""

import math

import numpy as np

from harness.cases import Draw
from harness.model import Array

LOW_SCORE = 1 / 16  # below every threshold that the cases use


def centres_and_sizes(draw: Draw, count: int, spread: float = 1) -> Array:
    """Gives rows of y, x, height and width, within about `spread` of the origin. Many pairs overlap."""
    sizes = draw.rng.uniform(0.2, 0.5, (count, 2))
    rows = np.hstack([draw.rng.uniform(0.1, 0.9 * spread, (count, 2)), sizes])
    near = rows[
        draw.rng.randint(max(count // 3, 1), size=count)
    ]  # as a detector gives several for one object
    return np.asarray(near + np.tile(near[:, 2:], 2) * draw.rng.uniform(-0.2, 0.2, (count, 4)))


def distinct_scores(draw: Draw, most: int = 96) -> Array:
    """Up to `most` elements, the last among them, get distinct scores from 1/8 to 1. The others are low.

    A narrow format gets fewer, since each pair of candidates is a chance for rounding to decide.
    """
    count = min(draw.size, most, int(math.sqrt(1 / draw.format.eps) / 2) + 1)
    scores = np.full(draw.size, LOW_SCORE) * draw.rng.uniform(0.5, 1, draw.size)
    if count:
        places = np.append(draw.rng.permutation(draw.size - 1)[: count - 1], draw.size - 1)
        steps = draw.rng.permutation(count) + draw.rng.uniform(0.4, 0.6, count)
        scores[places] = 1 / 8 + 7 / 8 * steps / count
    return scores


def tied_scores(draw: Draw) -> Array:
    """The two best scores are equal, and so are the next two."""
    scores = distinct_scores(draw)
    order = np.argsort(-scores)
    scores[order[1:4:2]] = scores[order[0:3:2]]
    return scores


def at_the_threshold(threshold: float, draw: Draw) -> Array:
    """One score equals the threshold, and three are above it."""
    scores = distinct_scores(draw, 4)
    best = np.argsort(-scores)[:4]
    scores[best] = threshold + np.append(scores[best[:3]] * (1 - threshold), 0)
    return scores

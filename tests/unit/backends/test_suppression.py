"""Non-maximum suppression among more candidates than it compares at once."""

import numpy as np

from harness.backends.suppression import greedy


def test_a_kept_box_suppresses_its_neighbours_wherever_they_are_in_the_order():
    """In a row of boxes that are 3 long and 1 apart, each overlaps the next two."""
    starts = np.arange(400.0)
    boxes = np.stack([0 * starts, starts, 0 * starts + 1, starts + 3], 1)[::-1]
    found = list(greedy(boxes, starts + 1, least_score=0, most_overlap=0.1))
    assert found == [(box, box + 1) for box in range(399, -1, -3)]
